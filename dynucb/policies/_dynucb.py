"""DynUCB (Nguyen and Lauw, CIKM 2014)."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np

from dynucb.engine import (
    LANES,
    Clusters,
    Kernel,
    Merge,
    Model,
    State,
    aligned_zeros,
    attach,
    link,
    squares_among_sums,
    uninterrupted,
    whole_vectors,
)
from dynucb.explorers import Explorer
from dynucb.notices import warn
from dynucb.policies._policy import Policy
from dynucb.storage import Snapshot
from dynucb.validation import (
    FloatArray,
    Id,
    IdLike,
    IntArray,
    as_id,
    one_of,
    stable_hash,
    whole_number,
)

MAX_CLUSTERS = 100_000
_KERNEL = Kernel("dynucb")
_SIZE, _REWARDED = -2, -1  # the last columns of the totals


class DynUCB(Policy, short_name="dynucb"):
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

    _engine_model: "Clustering"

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
        state = State(_KERNEL, "user", n_features, alpha, ridge, seed)
        self._compose(Clustering(state, n_clusters, centroid, initial_clusters), explore, n_jobs)

    @property
    def n_clusters(self) -> int:
        """The number of clusters, K."""
        return self._engine_model.count

    @property
    def centroid(self) -> str:
        """The rule for centroids: "mean" or "pooled"."""
        return self._engine_model.centroid

    @property
    def cluster_sizes(self) -> IntArray:
        """For each cluster, how many of the users who have been learned from are in it."""
        with self._lock:
            return self._engine_model.clusters.column("size")

    def cluster_of(self, user: IdLike) -> int:
        """The cluster that serves a user. For a stranger, the one that she would start in.

        Examples
        --------
        >>> DynUCB(2, n_clusters=1).cluster_of("ann")
        0
        """
        with self._lock:
            slot = self._engine.slot_for(as_id("user", user))
            return -1 - slot if slot < 0 else self._engine.state.home_of(slot)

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
        with self._lock, uninterrupted():
            weights = self._engine_model.list_weights()
            at_rest = any(not self._engine_model.sweep(weights) for _ in range(max_sweeps))
        if not at_rest:
            warn(f"users were still moving after {max_sweeps} sweeps, and stay where they are now")
        return self

    @classmethod
    def _blank(cls, settings: dict[str, Any], snapshot: Snapshot) -> Self:
        snapshot.get("cluster_weight_sums", "f", settings["n_clusters"], settings["n_features"])
        pairs = settings["initial_clusters"]
        settings["initial_clusters"] = None if pairs is None else dict(pairs)
        return cls(**settings)


class Clustering(Model):
    adds_up = True

    def __init__(self, state: State, n_clusters: int, centroid: str, initial: Any) -> None:
        super().__init__(state)
        self.count = count = whole_number("n_clusters", n_clusters, 1, MAX_CLUSTERS)
        self.centroid = one_of("centroid", centroid, ("mean", "pooled"))
        self._initial, self.clusters = _first_clusters(initial, count), Clusters(state)
        self.clusters.resize(count)
        fields, dim, lanes = state.fields, state.dim, whole_vectors(count)
        fields.pooled, fields.places_strangers = centroid == "pooled", True
        fields.margin = 2  # her home, and the cluster that she moves to
        self._weight_sums = state.allocate("weight_sums", count, whole_vectors(dim))[:, :dim]
        state.allocate("traveller", whole_vectors(dim))

        groups = aligned_zeros(lanes * dim).reshape(-1, dim, LANES)
        groups[-1, :, count + LANES - lanes :] = np.inf
        centroids = attach(fields, "centroids", count=count, dim=dim)
        link(centroids, groups=groups, closeness=aligned_zeros(lanes))
        link(attach(fields, "hasher"), head=aligned_zeros(6), state=aligned_zeros(24))

    def settings(self) -> dict[str, Any]:
        initial = None if self._initial is None else dict(self._initial)
        return {"n_clusters": self.count, "centroid": self.centroid, "initial_clusters": initial}

    def first_cluster(self, user: Id) -> int:
        given = self._initial.get(user) if self._initial else None
        return stable_hash(user, self.state.salt) % self.count if given is None else given

    @property
    def places_in_kernel(self) -> bool:
        return not self._initial

    def list_weights(self) -> FloatArray:
        """Every user's own weights, for `sweep`."""
        weights = aligned_zeros(self.state.index.n_slots * whole_vectors(self.state.dim))
        _KERNEL.list_weights(self.state, weights)
        return weights

    def sweep(self, weights: FloatArray) -> int:
        """Move each user to her nearest centroid. Return how many moved."""
        self.make_room(min(self.count, self.state.index.n_slots))
        return int(_KERNEL.sweep(self.state, weights))

    def penalties(self, slots: IntArray, weights: FloatArray, fits: FloatArray) -> FloatArray:
        return self.clusters.penalties(slots, weights)

    def withdraw(self, name: Id, slot: int) -> None:
        if slot >= 0:
            _KERNEL.withdraw(self.state, slot)
        if self._initial:
            self._initial.pop(name, None)

    def blend(self, merge: Merge) -> None:
        homes = merge.other.arrays["owner_home"]
        self.state.write_owners(merge.slots[merge.is_new], "home", homes[merge.is_new])

    def rebuild(self) -> None:
        self.make_room(min(self.count, self.state.index.n_slots))
        _KERNEL.rebuild(self.state)

    def export(self, snapshot: Snapshot) -> None:
        if self._initial is not None:  # As keys in JSON, ints would turn into text.
            snapshot.header["settings"]["initial_clusters"] = list(self._initial.items())
        snapshot.arrays["cluster_weight_sums"] = self._weight_sums.copy()
        self.clusters.export(snapshot)

    def restore(self, snapshot: Snapshot, slots: IntArray) -> None:
        homes = snapshot.get("owner_home", "i", len(slots), low=0, high=self.count - 1)
        members = homes[snapshot.arrays["owner_n_rows"] > 0]
        self.clusters.set_column("size", np.bincount(members, minlength=self.count))
        self.clusters.restore(snapshot, homes, smallest_with_model=1)
        self._weight_sums[:] = snapshot.arrays["cluster_weight_sums"]
        _KERNEL.place_centroids(self.state)

    def totals(self) -> FloatArray:
        """A cluster's sums, the sum of its members' weights, its size, and how many were paid."""
        counts = map(self.clusters.column, ("size", "rewarded"))
        return np.column_stack([self.clusters.sums(), self._weight_sums, *counts])

    def set_totals(self, table: FloatArray) -> None:
        sums, self._weight_sums[:] = np.hsplit(table[:, :_SIZE], [-self.state.dim])
        self.clusters.set_column("size", table[:, _SIZE])
        self.clusters.set_column("rewarded", table[:, _REWARDED])
        self.clusters.solve(sums)
        _KERNEL.place_centroids(self.state)

    def tidy_totals(self, table: FloatArray) -> FloatArray:
        table[table[:, _SIZE] == 0] = 0
        rewards = squares_among_sums(self.state.dim)[-2] + 1  # b starts here. Every w follows.
        table[table[:, _REWARDED] == 0, rewards:_SIZE] = 0
        return table

    def counts_in(self, others: FloatArray) -> bool:
        members = len(self.state.index) + self.sizes_in(others).sum()
        return bool(self.clusters.column("size").sum() == members)

    @staticmethod
    def sizes_in(totals: FloatArray) -> IntArray:
        return totals[:, _SIZE].astype(np.int64)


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
