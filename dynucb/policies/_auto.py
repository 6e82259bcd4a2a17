"""The policy with nothing to tune."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynucb.engine._memory import address_of, aligned_zeros, load_words, store_words
from dynucb.explorers._explorers import Explorer
from dynucb.kernels.clustering.mixture import MOST_CLUSTERS, Fit, Mixed
from dynucb.kernels.clustering.refitting import FIRST_RIDGE, SHARED_RIDGE
from dynucb.kernels.drivers import upkeep
from dynucb.kernels.linalg.layout import Model, padded_size, positions
from dynucb.kernels.models import auto as model
from dynucb.kernels.state.owners import Owner
from dynucb.policies._pooled import Pooled
from dynucb.storage._archive import Snapshot, require
from dynucb.validation._arrays import FloatArray, IntArray
from dynucb.validation._ids import Id, IdLike, as_id
from dynucb.validation._settings import real_number, whole_number

_FEW_USERS = 1000  # Among no more, one user matters enough to refit at once when she is forgotten.
_HUGE = 1e200
_FIT_RANGES = {name: (-_HUGE, _HUGE) for name, *_ in Fit._fields_} | {
    "trust": (0, 1),
    "mass": (0, 1),
    "freshness": (0, 1),
    "credit": (0, 1),
    "length": (1 / _HUGE, _HUGE),
    "power": (1 / _HUGE, _HUGE),
}


class AutoUCB(Pooled):
    """`HierarchicalUCB` with overlapping clusters of users, which finds its own settings.

    It learns the noise of the rewards, the strength of pooling and the number of clusters, a little
    with each row. Clusters count only as far as they have helped to predict new rows. The units of
    the features and of the rewards do not matter.

    Parameters
    ----------
    n_features : int
    alpha : float
        What uncertainty is worth. Widths already include the learned noise, so this has no unit,
        and needs no tuning.
    explore, seed, n_jobs
        As for `LinUCB`.

    Examples
    --------
    >>> from dynucb import datasets, simulate
    >>> world, policy = datasets.planted(n_users=300, n_communities=3, seed=0), AutoUCB(25, seed=0)
    >>> result = simulate(policy, world.rounds(20_000, seed=0))
    >>> policy.n_clusters, round(policy.noise, 1)
    (3, 0.3)
    """

    def __init__(
        self,
        n_features: int,
        *,
        alpha: float = 0.25,
        explore: Explorer | None = None,
        seed: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._struct = struct = Mixed(margin=2 * (MOST_CLUSTERS + 1))
        self._set_up(struct, model, "user", n_features, alpha, FIRST_RIDGE, explore, seed, n_jobs)
        self._set_up_pooling(struct, SHARED_RIDGE)

        dim, room = self._n_features, MOST_CLUSTERS + 1
        self._fit = Fit(mass=1.0, freshness=1.0, length=1.0, power=1.0)
        self._centres = aligned_zeros(room * dim).reshape(room, dim)
        state, self._sizes = self._state, np.zeros(room)
        self._tallies = np.zeros((2, room + 1), np.int64)  # Each list of models ends in a 0.
        state.add_shelf("probe", room).offer.features = address_of(self._centres)
        own = state.blank_model(FIRST_RIDGE)
        state.add_scratch(shares=room, fits=room, centre=padded_size(dim), own=len(own))
        state.scratch["own"][:], self._shares = own, state.scratch["shares"]
        parts: dict[str, Any] = {
            "fit": self._fit,
            "centres": self._centres,
            "sizes": self._sizes,
            "messages": self._tallies[0],
            "scatters": self._tallies[1],
            "squares": np.zeros(room),
            "nobody": Owner(),
        }
        for name, part in parts.items():
            setattr(struct, name, address_of(part))
        self._kept_alive = parts
        self._restart(FIRST_RIDGE)

    @property
    def ridge(self) -> float:
        """The strength of pooling, as learned so far."""
        with self._lock:
            return Model.from_address(self._state.prior_address).ridge

    @property
    def noise(self) -> float:
        """The deviation of a reward around its mean, as learned so far."""
        with self._lock:
            return self._struct.noise

    @property
    def trust(self) -> float:
        """From 0 to 1: how far users are drawn toward their clusters, and not toward everybody."""
        with self._lock:
            return self._fit.trust

    @property
    def n_clusters(self) -> int:
        """How many clusters are in use. It is 1 while `trust` is 0."""
        with self._lock:
            return self._struct.count if self._fit.trust else 1

    def membership(self, user: IdLike) -> FloatArray:
        """A user's share in each of the `n_clusters` clusters. A stranger's are their sizes.

        Clusters split, merge and go, so their numbers hold only until the next row is learned.

        Examples
        --------
        >>> AutoUCB(25).membership("ann")
        array([1.])
        """
        with self._lock:
            slot = self._owners.find(as_id("user", user))
            if not self._fit.trust:
                return np.ones(1)
            model.find_shares(self._state.address, slot)
            return np.array(self._shares[1 : self._struct.count + 1])

    def _restart(self, ridge: float) -> None:
        """Start a sweep from the centres as they are."""
        self._make_room(1)
        model.restart(self._state.address, ridge)

    def _refit(self) -> None:
        self._make_room(1)
        model.refit(self._state.address)

    def _settings(self) -> dict[str, Any]:
        return {name: value for name, value in super()._settings().items() if name != "ridge"}

    def _withdraw(self, user: Id, slot: int) -> None:
        self._struct.met = -1
        if slot >= 0 and self._struct.n_slots <= _FEW_USERS:
            upkeep.erase_owner(self._state.address, slot)
            self._fit.length = self._fit.power = 1.0  # If no other rows have a scale, hers must go.
            self._refit()

    def _fade(self, factor: float) -> None:
        self._fit.mass *= factor
        self._fit.freshness *= factor

    def _rebuild(self) -> None:
        self._struct.n_slots = self._owners.n_slots
        self._refit()

    def _blend(self, other: Snapshot, slots: IntArray, is_new: NDArray[np.bool_]) -> None:
        """Refit from the settings of whichever has seen most of the rows."""
        share = min(other.header["n_updates"] / max(self.n_updates, 1), 1.0)
        fit, theirs = self._fit, other.header["fit"]
        gained = share * theirs["mass"]
        mass, freshness = (1 - share) * fit.mass + gained, fit.freshness
        if gained:
            freshness += gained / mass * (theirs["freshness"] - freshness)
        if share > 0.5:
            self._restore_fit(other)
        fit.mass, fit.freshness = mass, min(freshness, 1.0)

    def _export(self, snapshot: Snapshot) -> None:
        struct, count = self._struct, self._struct.count + 1
        self._export_shared(struct, snapshot)
        snapshot.header |= {name: getattr(struct, name) for name in ("noise", "cursor", "end")}
        snapshot.header |= {"pooling": self.ridge, "swept_slots": struct.n_slots}
        snapshot.header["fit"] = {name: getattr(self._fit, name) for name in _FIT_RANGES}
        arrays, words = snapshot.arrays, positions(self._n_features, "sums")
        arrays |= {"centres": self._centres[:count].copy(), "sizes": self._sizes[:count].copy()}
        for name, starts in zip(("messages", "scatters"), self._tallies, strict=True):
            arrays[name] = load_words(starts[:count], words, np.float64)
        for part in "weights", "diagonal", "lower":  # They are out of date, and never read.
            arrays[f"owner_{part}"][:] = 0

    def _restore_fit(self, snapshot: Snapshot) -> None:
        header, centres = snapshot.header, snapshot.get("centres", "f", None, self._n_features)
        count = len(centres)
        require(count == 1 or 3 <= count <= len(self._centres), f"there are {count} centres")
        self._centres[:count] = centres
        self._sizes[:count] = snapshot.get("sizes", "f", count, low=0)
        require(self._sizes[1:count].all(), "a cluster is empty")
        self._struct.count = count - 1
        self._struct.noise = real_number("noise", header["noise"], 1 / _HUGE, _HUGE)
        self._restart(real_number("pooling", header["pooling"], 1 / _HUGE, _HUGE))
        for name, (low, high) in _FIT_RANGES.items():
            setattr(self._fit, name, real_number(name, header["fit"][name], low, high))
        require(count > 1 or not self._fit.trust, "there is trust in no clusters")

    def _restore(self, snapshot: Snapshot, slots: IntArray) -> None:
        struct, header = self._struct, snapshot.header
        self._restore_shared(struct, snapshot)
        self._restore_fit(snapshot)
        struct.n_slots = whole_number("swept_slots", header["swept_slots"], 0, self._owners.n_slots)
        struct.end = whole_number("end", header["end"], 0, struct.n_slots)
        struct.cursor = whole_number("cursor", header["cursor"], 0, struct.end)
        count, words = struct.count + 1, positions(self._n_features, "sums")
        for name, starts in zip(("messages", "scatters"), self._tallies, strict=True):
            store_words(starts[:count], words, snapshot.get(name, "f", count, len(words)))
