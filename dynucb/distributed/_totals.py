"""What users share, read from a policy and written to it as a table that adds up over shards.

A row stands for one shared model. It starts with the triangle of that model's sums.
"""

import numpy as np

from dynucb.engine._memory import address_of, load_words, store_words
from dynucb.kernels.drivers import upkeep
from dynucb.kernels.linalg.layout import positions
from dynucb.kernels.models import dynucb as clustered
from dynucb.kernels.state.owners import Owner
from dynucb.policies._dynucb import DynUCB
from dynucb.policies._hierarchical import HierarchicalUCB
from dynucb.policies._linucb import LinUCB
from dynucb.policies._policy import Policy
from dynucb.validation._arrays import FloatArray, IntArray

SIZE, PAID = -2, -1  # the last columns of a cluster's row


class Totals:
    """Users who share nothing have a table without rows."""

    def __init__(self, policy: Policy) -> None:
        dim = policy.n_features
        self._words, self.diagonal = positions(dim, "sums"), np.cumsum(np.arange(1, dim + 2)) - 1
        self._solver = LinUCB(dim, per="arm", ridge=policy.ridge)._state

    def read(self) -> FloatArray:
        return np.zeros((0, len(self._words)))

    def write(self, table: FloatArray) -> None:
        """Make these the policy's totals, and solve its shared models again."""

    def tidy(self, table: FloatArray) -> FloatArray:
        """Remove the residue of a subtraction, where the result must be exactly zero."""
        return table

    def counts_in(self, others: FloatArray) -> bool:
        """Whether `others` are still in the totals. A kernel that sums afresh drops them."""
        return True

    def _solve(self, models: IntArray, sums: FloatArray) -> None:
        """The kernel that solves a model takes owners, so each model is lent to a stand-in."""
        solver, words, slots = self._solver, self._words, np.arange(len(models))
        solver.owners.reserve(len(slots))
        solver.owners.write(slots, Owner, "model", models)
        store_words(models, words, np.zeros(sums.shape))
        sums = np.ascontiguousarray(sums)
        upkeep.absorb_sums(
            solver.address,
            address_of(slots),
            len(slots),
            address_of(sums),
            address_of(words),
            len(words),
        )


class ClusterTotals(Totals):
    """A cluster's sums, the sum of its members' weights, its size, and how many were paid."""

    def __init__(self, policy: DynUCB) -> None:
        super().__init__(policy)
        self._policy, self._clusters = policy, policy._clusters
        self._weight_sums = policy._weight_sums[:, : policy.n_features]

    def read(self) -> FloatArray:
        models, sizes, paid = map(self._clusters.column, ("model", "size", "rewarded"))
        sums = np.zeros((len(models), len(self._words)))
        sums[models != 0] = load_words(models[models != 0], self._words, np.float64)
        return np.column_stack([sums, self._weight_sums, sizes, paid])

    def write(self, table: FloatArray) -> None:
        state, models, width = self._policy._state, self._clusters.column("model"), len(self._words)
        lacking = (models == 0) & (table[:, SIZE] > 0)
        taken = np.zeros(lacking.sum(), np.int64)
        state.models.keep_spare(len(taken))
        upkeep.take_models(state.address, address_of(taken), len(taken))
        models[lacking] = taken
        for field, values in (
            ("model", models),
            ("size", table[:, SIZE]),
            ("rewarded", table[:, PAID]),
        ):
            self._clusters.set_column(field, values.astype(np.int64))
        self._weight_sums[:] = table[:, width:SIZE]
        self._solve(models[models != 0], table[models != 0, :width])
        clustered.place_centroids(state.address)

    def tidy(self, table: FloatArray) -> FloatArray:
        table[table[:, SIZE] == 0] = 0
        table[table[:, PAID] == 0, self.diagonal[-2] + 1 : SIZE] = 0  # b, and so every w
        return table

    def counts_in(self, others: FloatArray) -> bool:
        owners = self._policy._owners
        members = owners.n_slots - len(owners.free) + others[:, SIZE].sum()
        return bool(self._clusters.column("size").sum() == members)


class HierarchyTotals(Totals):
    """The sum of all users' messages, with the sum of squared rewards as its last entry."""

    def __init__(self, policy: HierarchicalUCB) -> None:
        super().__init__(policy)
        self._struct = policy._struct

    def read(self) -> FloatArray:
        table = load_words(np.array([self._struct.shared]), self._words, np.float64)
        table[0, -1] = self._struct.energy
        return table

    def write(self, table: FloatArray) -> None:
        self._solve(np.array([self._struct.shared]), table)
        self._struct.energy = max(table[0, -1], 0.0)


def is_shardable(policy: object) -> bool:
    return isinstance(policy, DynUCB | HierarchicalUCB | LinUCB) and policy._per == "user"


def totals_of(policy: Policy) -> Totals:
    if isinstance(policy, DynUCB):
        return ClusterTotals(policy)
    return HierarchyTotals(policy) if isinstance(policy, HierarchicalUCB) else Totals(policy)


def others_of(tables: list[FloatArray]) -> FloatArray:
    """For each table, the sum of the rest. Taking it from the sum of all would cancel."""
    stacked, others = np.array(tables), np.zeros((len(tables), *tables[0].shape))
    others[1:] += np.cumsum(stacked[:-1], axis=0)
    others[:-1] += np.cumsum(stacked[:0:-1], axis=0)[::-1]
    return others
