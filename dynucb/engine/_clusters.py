"""The cluster records of DynUCB and CLUB, on the Python side."""

import numpy as np
from numpy.typing import ArrayLike

from dynucb.engine._memory import Slabs, link, load_words, store_words
from dynucb.engine._owners import MAX_COUNT
from dynucb.engine._regressions import Regressions
from dynucb.engine._state import State
from dynucb.kernels.clustering.clusters import HEADER, Cluster
from dynucb.storage import Snapshot, require
from dynucb.validation import FloatArray, IntArray


class Clusters(Slabs):
    """The table in the struct's field `clusters`. They are numbered from 0, with no gaps."""

    def __init__(self, state: State) -> None:
        super().__init__(HEADER + state.dim + 1)
        self._state, self._history = state, HEADER + np.arange(state.dim + 1)
        link(state.fields, clusters=self.table)

    @property
    def numbers(self) -> IntArray:
        return np.arange(self.table.used)

    def resize(self, count: int) -> None:
        self.reserve(count)
        self.table.used = count

    def column(self, field: str) -> IntArray:
        return self.read(self.numbers, Cluster, field)

    def set_column(self, field: str, values: ArrayLike) -> None:
        self.write(self.numbers, Cluster, field, values)

    def penalties(self, slots: IntArray, weights: FloatArray) -> FloatArray:
        """Each of these users' even part in the ridge's penalty on her cluster's weights."""
        sizes = self.read(self._state.read_owners(slots, "home"), Cluster, "size")
        return np.asarray(self._state.ridge * (weights**2).sum(axis=1) / np.maximum(sizes, 1))

    def sums(self) -> FloatArray:
        """A row for each cluster, which is zeros if it has no model."""
        models = self.column("model")
        found = Regressions(self._state, models).read("sums")
        sums = np.zeros((len(models), found.shape[1]))
        sums[models != 0] = found
        return sums

    def solve(self, sums: FloatArray) -> None:
        """The reverse of `sums`, once the sizes are set."""
        models = self.column("model")
        models += Regressions.take(self._state, (models == 0) * self.column("size")).starts
        self.set_column("model", models)
        Regressions(self._state, models).solve(sums[models != 0])

    def export(self, snapshot: Snapshot) -> None:
        starts = self.starts(self.numbers)
        snapshot.arrays["cluster_changes"] = self.column("changes")
        snapshot.arrays["cluster_history"] = load_words(starts, self._history, np.float64)
        Regressions(self._state, self.column("model")).export(snapshot, "cluster")

    def restore(self, snapshot: Snapshot, homes: IntArray, smallest_with_model: int) -> None:
        """The reverse of `export`, once the sizes are set. `homes` has an entry for each owner."""
        count, dim, arrays = self.table.used, self._state.dim, snapshot.arrays
        changes = snapshot.get("cluster_changes", "i", count, low=0, high=MAX_COUNT)
        self.set_column("changes", changes)
        history = snapshot.get("cluster_history", "f", count, dim + 1, low=0, high=np.inf)
        store_words(self.starts(self.numbers), self._history, history)
        models = Regressions.restore(self._state, count, snapshot, "cluster").starts
        self.set_column("model", models)

        summed = self.column("size") >= smallest_with_model
        has_rows = np.bincount(homes[arrays["owner_n_rows"] > 0], minlength=count) > 0
        require(models[summed & has_rows].all(), "a cluster's model is missing")
        rewarded = np.bincount(homes[arrays["owner_paid"] > 0], minlength=count)
        self.set_column("rewarded", summed * rewarded)
