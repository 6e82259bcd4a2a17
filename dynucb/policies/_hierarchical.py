"""Shared plus personal weights."""

import math

from dynucb.explorers._explorers import Explorer
from dynucb.kernels.models import hierarchical as model
from dynucb.policies._pooled import Pooled
from dynucb.storage._archive import Snapshot
from dynucb.validation._arrays import IntArray
from dynucb.validation._ids import Id
from dynucb.validation._settings import real_number


class HierarchicalUCB(Pooled):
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
        self._struct = struct = model.Hierarchy()
        self._set_up(struct, model, "user", n_features, alpha, ridge, explore, seed, n_jobs)
        self._set_up_pooling(struct, 1.0)

    def _withdraw(self, user: Id, slot: int) -> None:
        if slot >= 0:
            model.withdraw(self._state.address, slot)
            if self._struct.peak:  # Left exact, less the energy it would be her sum of r^2.
                self._struct.peak = 16.0 ** math.ceil(math.log2(self._struct.peak) / 4)

    def _rebuild(self) -> None:
        model.rebuild(self._state.address)

    def _export(self, snapshot: Snapshot) -> None:
        self._export_shared(self._struct, snapshot)
        snapshot.arrays["shared_sums"][:, -1] = 0  # Never read, and `forget` cannot correct it.
        snapshot.header |= {"energy": self._struct.energy, "peak": self._struct.peak}

    def _restore(self, snapshot: Snapshot, slots: IntArray) -> None:
        self._restore_shared(self._struct, snapshot)
        for name in "energy", "peak":
            setattr(self._struct, name, real_number(name, snapshot.header[name], 0, 1e200))
