"""Shared plus personal weights."""

import math

import numpy as np

from dynucb.engine import Kernel, Model, Pooling, State
from dynucb.explorers import Explorer
from dynucb.policies._policy import Policy
from dynucb.storage import Snapshot
from dynucb.validation import FloatArray, Id, IntArray, real_number

_KERNEL = Kernel("hierarchical")


class HierarchicalUCB(Policy, short_name="hierarchical"):
    """LinUCB in which each user's weights are a shared vector plus her own offset.

    The prior is ``mu ~ N(0, I)`` and ``theta ~ N(mu, I / ridge)``, with rewards of variance 1.
    Means and widths are those of the exact posterior. A stranger gets what suits everybody, and
    parts from that as fast as her own rows warrant.

    Parameters
    ----------
    n_features : int
    ridge : float
        How strongly users are pooled.
    alpha, explore, seed, n_jobs
        As for `LinUCB`.

    Examples
    --------
    >>> policy = HierarchicalUCB(1, ridge=1.0).learn([[1.0]], [3.0], users=["ann"])
    >>> [float(policy.predict([[1.0]], user).mean[0].round(9)) for user in ("ann", "bo")]
    [2.0, 1.0]
    """

    def __init__(
        self,
        n_features: int,
        *,
        alpha: float = 0.1,
        ridge: float = 3.0,
        explore: Explorer | None = None,
        seed: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        state = State(_KERNEL, "user", n_features, alpha, ridge, seed)
        self._compose(_Hierarchy(state), explore, n_jobs)


class _Hierarchy(Model):
    adds_up = True

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._fields, self._pooling = state.fields, Pooling(state, ridge=1.0)

    def penalties(self, slots: IntArray, weights: FloatArray, fits: FloatArray) -> FloatArray:
        (centre,), n_users = self._pooling.shared.read("weights"), max(len(self.state.index), 1)
        offsets = ((weights - centre) ** 2).sum(axis=1)
        return np.asarray(self.state.ridge * offsets + centre @ centre / n_users)

    def withdraw(self, name: Id, slot: int) -> None:
        if slot >= 0:
            _KERNEL.withdraw(self.state, slot)
            if self._fields.peak:  # Left exact, less the energy it would be her sum of r^2.
                self._fields.peak = 16.0 ** math.ceil(math.log2(self._fields.peak) / 4)

    def rebuild(self) -> None:
        _KERNEL.rebuild(self.state)

    def export(self, snapshot: Snapshot) -> None:
        self._pooling.export(snapshot)
        snapshot.arrays["shared_sums"][:, -1] = 0  # Never read, and `forget` cannot correct it.
        snapshot.header |= {"energy": self._fields.energy, "peak": self._fields.peak}

    def restore(self, snapshot: Snapshot, slots: IntArray) -> None:
        self._pooling.restore(snapshot)
        for name in "energy", "peak":
            setattr(self._fields, name, real_number(name, snapshot.header[name], 0, 1e200))

    def totals(self) -> FloatArray:
        """The sum of all users' messages, with the sum of squared rewards as its last entry."""
        table = self._pooling.shared.read("sums")
        table[0, -1] = self._fields.energy
        return table

    def set_totals(self, table: FloatArray) -> None:
        self._pooling.shared.solve(table)
        self._fields.energy = max(table[0, -1], 0.0)
