"""The cluster records of DynUCB and CLUB, on the Python side."""

import numpy as np

from dynucb.engine._memory import Slabs, load_words, store_words
from dynucb.kernels.clustering.clusters import HEADER, Cluster
from dynucb.policies._evidence import MAX_COUNT, export_models, restore_models
from dynucb.policies._state import State
from dynucb.storage._archive import Snapshot, require
from dynucb.validation._arrays import IntArray


class Clusters(Slabs):
    """A table of `Cluster`, numbered from 0 with no gaps."""

    def __init__(self, state: State) -> None:
        super().__init__(HEADER + state.dim + 1)
        self._state, self._history = state, HEADER + np.arange(state.dim + 1)

    @property
    def numbers(self) -> IntArray:
        return np.arange(self.table.used)

    def column(self, field: str) -> IntArray:
        return self.read(self.numbers, Cluster, field)

    def set_column(self, field: str, values: IntArray | int) -> None:
        self.write(self.numbers, Cluster, field, values)

    def export(self, snapshot: Snapshot) -> None:
        starts = self.starts(self.numbers)
        snapshot.arrays["cluster_changes"] = self.column("changes")
        snapshot.arrays["cluster_history"] = load_words(starts, self._history, np.float64)
        export_models(self._state, self.column("model"), snapshot, "cluster")

    def restore(self, snapshot: Snapshot, homes: IntArray, smallest_with_model: int) -> None:
        """The reverse of `export`, once the sizes are set. `homes` has an entry for each owner."""
        count, dim, arrays = self.table.used, self._state.dim, snapshot.arrays
        self.set_column(
            "changes", snapshot.get("cluster_changes", "i", count, low=0, high=MAX_COUNT)
        )
        history = snapshot.get("cluster_history", "f", count, dim + 1, low=0, high=np.inf)
        store_words(self.starts(self.numbers), self._history, history)
        models = restore_models(self._state, count, snapshot, "cluster")
        self.set_column("model", models)

        summed = self.column("size") >= smallest_with_model
        has_rows = np.bincount(homes[arrays["owner_n_rows"] > 0], minlength=count) > 0
        require(models[summed & has_rows].all(), "a cluster's model is missing")
        self.set_column(
            "rewarded", summed * np.bincount(homes[arrays["owner_paid"] > 0], minlength=count)
        )
