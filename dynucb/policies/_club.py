"""CLUB (Gentile, Li and Zappella, ICML 2014)."""

from collections.abc import Iterable
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from dynucb.engine._memory import address_of
from dynucb.explorers._explorers import Explorer
from dynucb.kernels.jit.simd import LANES
from dynucb.kernels.linalg.layout import panel_count
from dynucb.kernels.models import club as model
from dynucb.kernels.state.owners import Owner
from dynucb.kernels.state.random import Random
from dynucb.policies import _graph
from dynucb.policies._clusters import Clusters
from dynucb.policies._policy import Policy
from dynucb.storage._archive import Snapshot, require
from dynucb.validation._arrays import IntArray
from dynucb.validation._ids import Id, IdLike, IdsLike, as_distinct_ids, as_id, id_array
from dynucb.validation._settings import one_of, real_number, whole_number

_NAMED_GRAPHS = "random", "complete"


class CLUB(Policy):
    """LinUCB whose clusters are the connected parts of a graph of users that only loses edges.

    A user is served as in `DynUCB`. Learning from her deletes her edge to each neighbour whose
    weights differ from hers by more than ``alpha2 * (F(n_u) + F(n_v))``, where n counts a user's
    rows and ``F(n) = √((1 + ln(1 + n)) / (1 + n))``.

    Parameters
    ----------
    n_features : int
    users : sequence of ids
        The N users known at the start. A later one is linked to about 3 ln N random members of
        the largest cluster.
    alpha2 : float
        The smaller it is, the sooner users part.
    graph : "random", "complete" or pairs of users
        "random" has each edge with probability 3 ln(N) / N. "complete" takes up to 10,000 users.
    alpha, ridge, explore, seed, n_jobs
        As for `LinUCB`.

    Examples
    --------
    >>> policy = CLUB(1, users=["ann", "bo", "cy"], graph=[("ann", "bo")])
    >>> policy.cluster_of("ann") == policy.cluster_of("bo") != policy.cluster_of("cy")
    True
    """

    def __init__(
        self,
        n_features: int,
        users: IdsLike,
        *,
        alpha2: float = 1.0,
        graph: Literal["random", "complete"] | Iterable[Any] = "random",
        alpha: float = 1.0,
        ridge: float = 1.0,
        explore: Explorer | None = None,
        seed: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._struct = struct = model.Club(alpha2=real_number("alpha2", alpha2, 0))
        self._set_up(struct, model, "user", n_features, alpha, ridge, explore, seed, n_jobs)
        ids = as_distinct_ids("users", users)
        self._founders = {user: i for i, user in enumerate(ids)}  # less the forgotten
        self._start: str | IntArray
        if isinstance(graph, str) or not (
            isinstance(graph, Iterable) or hasattr(graph, "to_numpy")
        ):
            self._start = one_of("graph", graph, _NAMED_GRAPHS)
        else:
            self._start = _graph.given_edges(graph, ids)
        if not isinstance(self._start, str):
            adjacency = _graph.sparse(len(ids), self._start)
        elif self._start == "random":
            adjacency = _graph.sparse(len(ids), _graph.random_edges(len(ids), self._model_seed))
        else:
            adjacency = _graph.complete(len(ids))

        self._graph = _graph.Graph(extra=LANES * panel_count(self._n_features))
        self._clusters, self._linking = Clusters(self._state), Random(self._model_seed)
        struct.graph, struct.linking = address_of(self._graph.struct), address_of(self._linking)
        struct.clusters, self._excess = address_of(self._clusters.table), np.zeros(0)
        self._set_graph(adjacency, np.array(self._enrol(ids), np.int64))
        model.summarise_all(self._state.address)

    @property
    def alpha2(self) -> float:
        """How far apart two users' weights must be for their edge to go."""
        return self._struct.alpha2

    @property
    def cluster_sizes(self) -> IntArray:
        """The number of users in each cluster."""
        with self._lock:
            return self._clusters.column("size")

    def cluster_of(self, user: IdLike) -> int:
        """The cluster that serves a user. For a stranger, the largest, or -1 if there is none.

        Examples
        --------
        >>> CLUB(1, users=[1, 2], graph="complete").cluster_of(2)
        0
        """
        with self._lock:
            slot = self._owners.find(as_id("user", user))
            return (
                self._state.owner(slot).home
                if slot >= 0
                else model.find_largest(self._state.address)
            )

    def _set_graph(self, adjacency: _graph.Adjacency, slots: IntArray) -> None:
        """Make a cluster of each component of the users in `slots`. None may have a model yet."""
        _, first, homes = np.unique(
            adjacency.components[slots], return_index=True, return_inverse=True
        )
        self._graph.replace(adjacency, slots)
        self._state.owners.write(slots, Owner, "home", homes)
        self._clusters.table.used = len(first)
        self._clusters.set_column("size", np.bincount(homes))
        self._clusters.set_column("root", slots[first])
        struct = self._struct
        struct.n_users, struct.n_slots, struct.largest = len(slots), self._owners.n_slots, -1
        struct.margin, struct.cramped = model.margin(self._graph.struct), True

    def _founding(self) -> tuple[list[Id], str | IntArray]:
        """The users and the graph of the settings, without those who have been forgotten."""
        if isinstance(self._start, str):
            return list(self._founders), self._start
        remaining = np.array(list(self._founders.values()), np.int64)
        edges = self._start[np.isin(self._start, remaining).all(axis=1)]
        return list(self._founders), np.searchsorted(remaining, edges)

    def _settings(self) -> dict[str, Any]:
        users, start = self._founding()
        graph = start if isinstance(start, str) else id_array(users)[start]
        return super()._settings() | {"users": users, "alpha2": self.alpha2, "graph": graph}

    def _reserve_owners(self, count: int) -> None:
        super()._reserve_owners(count)
        self._graph.reserve(count)
        self._clusters.reserve(count)
        if count > len(self._excess):
            self._excess, self._disputes = np.resize(self._excess, 2 * count), np.arange(2 * count)
            self._struct.excess = address_of(self._excess)
            self._struct.disputes = address_of(self._disputes)

    def _make_room(self, rows: int) -> None:
        super()._make_room(rows)
        self._graph.make_room_to_join()
        self._struct.cramped = False

    def _withdraw(self, user: Id, slot: int) -> None:
        if slot >= 0:
            self._make_room(1)
            model.withdraw(self._state.address, slot)
        self._founders.pop(user, None)

    def _rebuild(self) -> None:
        self._make_room(int((self._clusters.column("size") > 1).sum()))
        model.summarise_all(self._state.address)
        model.rebuild(self._state.address)

    def _blend(self, other: Snapshot, slots: IntArray, is_new: NDArray[np.bool_]) -> None:
        """Between users whom both policies know, an edge stays only if both have it."""
        n, where = self._owners.n_slots, np.full(other.arrays["slots"].max(initial=0) + 1, -1)
        where[other.arrays["slots"]] = slots
        theirs = np.sort(where[other.arrays["edges"]], axis=1)
        theirs, mine = theirs[theirs[:, 0] >= 0], self._graph.edges(n).astype(np.int64)
        is_shared = np.isin(np.arange(n), slots[~is_new])
        agreed = np.isin(mine @ [n, 1], theirs @ [n, 1]) | ~is_shared[mine].all(axis=1)
        adjacency = _graph.sparse(
            n, np.vstack([mine[agreed], theirs[~is_shared[theirs].all(axis=1)]])
        )
        self._clusters.set_column("size", 1)
        model.rebuild(self._state.address)  # A cluster of one gives its model back.
        self._set_graph(adjacency, np.array(self._owners.entries()[1], np.int64))

    def _export(self, snapshot: Snapshot) -> None:
        start = self._founding()[1]
        if not isinstance(start, str):
            snapshot.header["settings"]["graph"], snapshot.arrays["first_edges"] = None, start
        snapshot.header |= {"linking": self._linking.state, "linked_slots": self._struct.n_slots}
        snapshot.arrays["edges"] = self._graph.edges(self._owners.n_slots)
        snapshot.arrays["cluster_root"] = self._clusters.column("root")
        self._clusters.export(snapshot)

    @classmethod
    def _blank(cls, settings: dict[str, Any], snapshot: Snapshot) -> Self:
        users, graph = as_distinct_ids("users", settings.pop("users")), settings.pop("graph")
        self = cls(**settings, users=[], graph="complete")
        self._founders = {user: i for i, user in enumerate(users)}
        if graph is None:
            self._start = snapshot.get(
                "first_edges", "i", None, 2, low=0, high=len(self._founders) - 1
            )
        else:
            self._start = one_of("graph", graph, _NAMED_GRAPHS)
        return self

    def _restore(self, snapshot: Snapshot, slots: IntArray) -> None:
        n, header = self._owners.n_slots, snapshot.header
        edges = snapshot.get("edges", "i", None, 2, low=0, high=n - 1)
        roots = snapshot.get("cluster_root", "i", None, low=0, high=n - 1)
        homes = snapshot.get("owner_home", "i", len(slots), low=0, high=len(roots) - 1)
        home_of = np.full(n, -1)
        home_of[slots] = homes
        require((home_of[edges] >= 0).all(), "an edge leads to nobody")
        adjacency = _graph.sparse(n, edges)
        is_component = (adjacency.components[roots][homes] == adjacency.components[slots]).all()
        is_rooted = np.array_equal(home_of[roots], np.arange(len(roots)))
        is_apart = len(np.unique(adjacency.components[roots])) == len(roots)
        require(is_component and is_rooted and is_apart, "the clusters do not match the graph")

        self._set_graph(adjacency._replace(components=home_of), slots)
        self._clusters.set_column("root", roots)
        self._clusters.restore(snapshot, homes, smallest_with_model=2)
        self._linking.state = whole_number("linking", header["linking"], -(2**63), 2**63 - 1)
        lowest = int(slots.max(initial=-1)) + 1
        self._struct.n_slots = whole_number("linked_slots", header["linked_slots"], lowest, n)
        model.summarise_all(self._state.address)
