"""DynUCB (Nguyen and Lauw, CIKM 2014)."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from dynucb.engine._memory import address_of, aligned_zeros
from dynucb.explorers._explorers import Explorer
from dynucb.kernels.clustering.centroids import Centroids
from dynucb.kernels.jit.simd import LANES
from dynucb.kernels.linalg.layout import panel_count
from dynucb.kernels.models import dynucb as model
from dynucb.kernels.state.owners import Owner
from dynucb.notices._warnings import warn
from dynucb.policies._clusters import Clusters
from dynucb.policies._policy import Policy
from dynucb.storage._archive import Snapshot
from dynucb.validation._arrays import IntArray
from dynucb.validation._ids import Id, IdLike, as_id, stable_hash
from dynucb.validation._settings import one_of, whole_number

MAX_CLUSTERS = 100_000


class DynUCB(Policy):
    """LinUCB that clusters users as it learns, so that those with like tastes share their data.

    Each user is served by her cluster's model, with the score
    ``mean + alpha * width * √ln(t + 1)``. After each reward she moves, with all her rows, to the
    cluster whose centroid is nearest to her own weights.

    Parameters
    ----------
    n_features : int
    n_clusters : int
    centroid : "mean" or "pooled"
        The mean of the members' weights, which reproduces the paper's results; or the cluster
        model's own weights, as its Algorithm 1 is printed.
    initial_clusters : mapping from user to cluster, optional
        Other users start in a cluster that a seeded hash of their id picks.
    alpha, ridge, explore, seed, n_jobs
        As for `LinUCB`.

    Examples
    --------
    >>> policy = DynUCB(2, n_clusters=4, initial_clusters={"ann": 3}, seed=0)
    >>> policy.update(policy.select([[1.0, 0.0], [0.0, 1.0]], user="ann"), reward=1.0)
    >>> policy.cluster_of("ann"), policy.cluster_sizes
    (3, array([0, 0, 0, 1]))
    """

    def __init__(
        self,
        n_features: int,
        *,
        n_clusters: int = 16,
        centroid: Literal["mean", "pooled"] = "mean",
        initial_clusters: Mapping[Any, int] | None = None,
        alpha: float = 1.0,
        ridge: float = 1.0,
        explore: Explorer | None = None,
        seed: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._n_clusters = count = whole_number("n_clusters", n_clusters, 1, MAX_CLUSTERS)
        self._centroid = one_of("centroid", centroid, ("mean", "pooled"))
        self._initial = _first_clusters(initial_clusters, count)
        struct = model.Clustered(pooled=centroid == "pooled")
        self._set_up(struct, model, "user", n_features, alpha, ridge, explore, seed, n_jobs)

        dim, groups = self._n_features, panel_count(count)
        self._padded = padded = LANES * panel_count(dim)
        self._clusters = Clusters(self._state)
        self._clusters.reserve(count)
        self._clusters.table.used = count
        self._weight_sums = aligned_zeros(count * padded).reshape(count, padded)
        points = aligned_zeros(groups * dim * LANES).reshape(groups, dim, LANES)
        points[-1, :, count - LANES * (groups - 1) :] = np.inf
        closeness, traveller = aligned_zeros(LANES * groups), aligned_zeros(padded)
        centroids = Centroids(count, dim, address_of(points), address_of(closeness))
        self._kept_alive = points, closeness, traveller, centroids
        struct.clusters, struct.centroids = address_of(self._clusters.table), address_of(centroids)
        struct.weight_sums, struct.traveller = address_of(self._weight_sums), address_of(traveller)
        struct.margin = 2  # her home, and the cluster that she moves to

    @property
    def n_clusters(self) -> int:
        """The number of clusters, K."""
        return self._n_clusters

    @property
    def centroid(self) -> str:
        """The rule for centroids: "mean" or "pooled"."""
        return self._centroid

    @property
    def cluster_sizes(self) -> IntArray:
        """For each cluster, how many of the users who have been learned from are in it."""
        with self._lock:
            return self._clusters.column("size")

    def cluster_of(self, user: IdLike) -> int:
        """The cluster that serves a user. For a stranger, the one that she would start in.

        Examples
        --------
        >>> DynUCB(2, n_clusters=1).cluster_of("ann")
        0
        """
        with self._lock:
            slot = self._slot_of(as_id("user", user))
            return -1 - slot if slot < 0 else self._state.owner(slot).home

    def recluster(self, *, max_sweeps: int = 300) -> Self:
        """Move all users to their nearest centroids, again and again, until nobody moves.

        Call it after a bulk `learn` or a `merge`: otherwise a user moves only when she is
        rewarded. It warns if they still move after `max_sweeps`, which the "pooled" rule can do.

        Examples
        --------
        >>> policy = DynUCB(1, n_clusters=2, initial_clusters={"ann": 0, "bo": 0, "cy": 1})
        >>> policy = policy.learn([[1], [1], [1]], [1, -1, -1], users=["ann", "bo", "cy"])
        >>> policy.recluster().cluster_of("bo")
        1
        """
        max_sweeps = whole_number("max_sweeps", max_sweeps)
        with self._lock:
            state = self._state
            self._make_room(min(self._n_clusters, self._owners.n_slots * max_sweeps))
            weights = aligned_zeros(self._owners.n_slots * self._padded)
            model.list_weights(state.address, address_of(weights))
            at_rest = any(
                not model.sweep(state.address, address_of(weights)) for _ in range(max_sweeps)
            )
        if not at_rest:
            warn(f"users were still moving after {max_sweeps} sweeps, and stay where they are now")
        return self

    def _settings(self) -> dict[str, Any]:
        initial = None if self._initial is None else dict(self._initial)
        own = {
            "n_clusters": self._n_clusters,
            "centroid": self._centroid,
            "initial_clusters": initial,
        }
        return super()._settings() | own

    def _stranger(self, user: Id) -> int:
        if self._initial and user in self._initial:
            return -1 - self._initial[user]
        return -1 - stable_hash(user, self._salt) % self._n_clusters

    def _withdraw(self, user: Id, slot: int) -> None:
        if slot >= 0:
            model.withdraw(self._state.address, slot)
        if self._initial:
            self._initial.pop(user, None)

    def _rebuild(self) -> None:
        self._make_room(min(self._n_clusters, self._owners.n_slots))
        model.rebuild(self._state.address)

    def _blend(self, other: Snapshot, slots: IntArray, is_new: NDArray[np.bool_]) -> None:
        self._state.owners.write(slots[is_new], Owner, "home", other.arrays["owner_home"][is_new])

    def _export(self, snapshot: Snapshot) -> None:
        if self._initial is not None:  # As keys in JSON, ints would turn into text.
            snapshot.header["settings"]["initial_clusters"] = list(self._initial.items())
        snapshot.arrays["cluster_weight_sums"] = self._weight_sums[:, : self._n_features].copy()
        self._clusters.export(snapshot)

    @classmethod
    def _blank(cls, settings: dict[str, Any], snapshot: Snapshot) -> Self:
        snapshot.get("cluster_weight_sums", "f", settings["n_clusters"], settings["n_features"])
        pairs = settings["initial_clusters"]
        settings["initial_clusters"] = None if pairs is None else dict(pairs)
        return cls(**settings)

    def _restore(self, snapshot: Snapshot, slots: IntArray) -> None:
        homes = snapshot.get("owner_home", "i", len(slots), low=0, high=self._n_clusters - 1)
        members = homes[snapshot.arrays["owner_n_rows"] > 0]
        self._clusters.set_column("size", np.bincount(members, minlength=self._n_clusters))
        self._clusters.restore(snapshot, homes, smallest_with_model=1)
        self._weight_sums[:, : self._n_features] = snapshot.arrays["cluster_weight_sums"]
        model.place_centroids(self._state.address)


def _first_clusters(given: Any, n_clusters: int) -> dict[Id, int] | None:
    if given is None:
        return None
    if not hasattr(given, "items"):
        raise TypeError(
            f"initial_clusters must map each user to a cluster, but it is {given!r:.80}"
        )
    return {
        as_id("a user in initial_clusters", user): whole_number(
            f"initial_clusters[{user!r}]", cluster, 0, n_clusters - 1
        )
        for user, cluster in given.items()
    }
