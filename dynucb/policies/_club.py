"""CLUB (Gentile, Li and Zappella, ICML 2014)."""

from collections.abc import Iterable
from typing import Any, Literal, Self

import numpy as np

from dynucb.engine import (
    WORDS,
    Adjacency,
    Clusters,
    Graph,
    Kernel,
    Merge,
    Model,
    State,
    attach,
    link,
    whole_vectors,
)
from dynucb.explorers import Explorer
from dynucb.policies import _edges
from dynucb.policies._policy import Policy
from dynucb.storage import Snapshot, require
from dynucb.validation import (
    FloatArray,
    Id,
    IdLike,
    IdsLike,
    IntArray,
    as_distinct_ids,
    as_id,
    id_array,
    one_of,
    real_number,
    whole_number,
)

_KERNEL = Kernel("club")
_NAMED_GRAPHS = "random", "complete"


class CLUB(Policy, short_name="club"):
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

    _engine_model: "_Components"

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
        state = State(_KERNEL, "user", n_features, alpha, ridge, seed)
        self._compose(_Components(state, users, alpha2, graph), explore, n_jobs)

    @property
    def alpha2(self) -> float:
        """How far apart two users' weights must be for their edge to go."""
        return float(self._engine.state.fields.alpha2)

    @property
    def cluster_sizes(self) -> IntArray:
        """The number of users in each cluster."""
        with self._lock:
            return self._engine_model.clusters.column("size")

    def cluster_of(self, user: IdLike) -> int:
        """The cluster that serves a user. For a stranger, the largest, or -1 if there is none.

        Examples
        --------
        >>> CLUB(1, users=[1, 2], graph="complete").cluster_of(2)
        0
        """
        with self._lock:
            state = self._engine.state
            slot = state.index.find(as_id("user", user))
            return state.home_of(slot) if slot >= 0 else int(_KERNEL.find_largest(state))

    @classmethod
    def _blank(cls, settings: dict[str, Any], snapshot: Snapshot) -> Self:
        users, graph = as_distinct_ids("users", settings.pop("users")), settings.pop("graph")
        self = cls(**settings, users=[], graph="complete")
        self._engine_model.founders = {user: i for i, user in enumerate(users)}
        if graph is None:
            self._engine_model.start = snapshot.get(
                "first_edges", "i", None, 2, low=0, high=len(users) - 1
            )
        else:
            self._engine_model.start = one_of("graph", graph, _NAMED_GRAPHS)
        return self


class _Components(Model):
    def __init__(self, state: State, users: IdsLike, alpha2: float, graph: Any) -> None:
        super().__init__(state)
        self._fields, ids = state.fields, as_distinct_ids("users", users)
        self._fields.alpha2 = real_number("alpha2", alpha2, 0)
        self.founders = {user: i for i, user in enumerate(ids)}  # less the forgotten
        self.start: str | IntArray
        if not isinstance(graph, str) and (
            isinstance(graph, Iterable) or hasattr(graph, "to_numpy")
        ):
            self.start = _edges.given_edges(graph, ids)
            adjacency = _edges.sparse(len(ids), self.start)
        elif one_of("graph", graph, _NAMED_GRAPHS) == "random":
            edges = _edges.random_edges(len(ids), state.model_seed)
            self.start, adjacency = graph, _edges.sparse(len(ids), edges)
        else:
            self.start, adjacency = graph, _edges.complete(len(ids))

        self._graph, self.clusters = Graph(state, whole_vectors(state.dim)), Clusters(state)
        self._linking = attach(self._fields, "linking", state=state.model_seed)
        self._excess = np.zeros(0)
        self._set_graph(adjacency, self.enrol(ids))
        _KERNEL.summarise_all(state)

    def _set_graph(self, adjacency: Adjacency, slots: IntArray) -> None:
        """Make a cluster of each component of the users in `slots`. None may have a model yet."""
        _, first, homes = np.unique(
            adjacency.components[slots], return_index=True, return_inverse=True
        )
        self._graph.replace(adjacency, slots)
        self.state.write_owners(slots, "home", homes)
        self.clusters.resize(len(first))
        self.clusters.set_column("size", np.bincount(homes))
        self.clusters.set_column("root", slots[first])
        fields = self._fields
        fields.n_users, fields.n_slots, fields.largest = (
            len(slots),
            self.state.index.n_slots,
            -1,
        )
        fields.margin, fields.cramped = _KERNEL.margin(self._graph.struct), True

    def _founding(self) -> tuple[list[Id], str | IntArray]:
        """The users and the graph of the settings, without those who have been forgotten."""
        if isinstance(self.start, str):
            return list(self.founders), self.start
        remaining = np.array(list(self.founders.values()), np.int64)
        edges = self.start[np.isin(self.start, remaining).all(axis=1)]
        return list(self.founders), np.searchsorted(remaining, edges)

    def settings(self) -> dict[str, Any]:
        users, start = self._founding()
        graph = start if isinstance(start, str) else id_array(users)[start]
        return {"users": users, "alpha2": self._fields.alpha2, "graph": graph}

    def reserve(self, owners: int) -> None:
        super().reserve(owners)
        self._graph.reserve(owners)
        self.clusters.reserve(owners)
        if owners > len(self._excess):
            self._excess = np.resize(self._excess, 2 * owners)
            link(self._fields, excess=self._excess, disputes=np.arange(2 * owners))

    def make_room(self, rows: int) -> None:
        super().make_room(rows)
        self._graph.make_room_to_join()
        self._fields.cramped = False

    def penalties(self, slots: IntArray, weights: FloatArray, fits: FloatArray) -> FloatArray:
        return self.clusters.penalties(slots, weights)

    def withdraw(self, name: Id, slot: int) -> None:
        if slot >= 0:
            self.make_room(1)
            _KERNEL.withdraw(self.state, slot)
        self.founders.pop(name, None)

    def rebuild(self) -> None:
        self.make_room(int((self.clusters.column("size") > 1).sum()))
        _KERNEL.summarise_all(self.state)
        _KERNEL.rebuild(self.state)

    def blend(self, merge: Merge) -> None:
        """Between users whom both policies know, an edge stays only if both have it."""
        other, _, slots, is_new = merge
        n, where = self.state.index.n_slots, np.full(other.arrays["slots"].max(initial=0) + 1, -1)
        where[other.arrays["slots"]] = slots
        theirs = np.sort(where[other.arrays["edges"]], axis=1)
        theirs, mine = theirs[theirs[:, 0] >= 0], self._graph.edges(n).astype(np.int64)
        is_shared = np.isin(np.arange(n), slots[~is_new])
        agreed = np.isin(mine @ [n, 1], theirs @ [n, 1]) | ~is_shared[mine].all(axis=1)
        adjacency = _edges.sparse(
            n, np.vstack([mine[agreed], theirs[~is_shared[theirs].all(axis=1)]])
        )
        self.clusters.set_column("size", 1)
        _KERNEL.rebuild(self.state)  # A cluster of one gives its model back.
        self._set_graph(adjacency, np.array(self.state.index.entries()[1], np.int64))

    def export(self, snapshot: Snapshot) -> None:
        start = self._founding()[1]
        if not isinstance(start, str):
            snapshot.header["settings"]["graph"], snapshot.arrays["first_edges"] = None, start
        snapshot.header |= {"linking": self._linking.state, "linked_slots": self._fields.n_slots}
        snapshot.arrays["edges"] = self._graph.edges(self.state.index.n_slots)
        snapshot.arrays["cluster_root"] = self.clusters.column("root")
        self.clusters.export(snapshot)

    def restore(self, snapshot: Snapshot, slots: IntArray) -> None:
        n, header = self.state.index.n_slots, snapshot.header
        edges = snapshot.get("edges", "i", None, 2, low=0, high=n - 1)
        roots = snapshot.get("cluster_root", "i", None, low=0, high=n - 1)
        homes = snapshot.get("owner_home", "i", len(slots), low=0, high=len(roots) - 1)
        home_of = np.full(n, -1)
        home_of[slots] = homes
        require((home_of[edges] >= 0).all(), "an edge leads to nobody")
        adjacency = _edges.sparse(n, edges)
        is_component = (adjacency.components[roots][homes] == adjacency.components[slots]).all()
        is_rooted = np.array_equal(home_of[roots], np.arange(len(roots)))
        is_apart = len(np.unique(adjacency.components[roots])) == len(roots)
        require(is_component and is_rooted and is_apart, "the clusters do not match the graph")

        self._set_graph(adjacency._replace(components=home_of), slots)
        self.clusters.set_column("root", roots)
        self.clusters.restore(snapshot, homes, smallest_with_model=2)
        self._linking.state = whole_number("linking", header["linking"], *WORDS)
        lowest = int(slots.max(initial=-1)) + 1
        self._fields.n_slots = whole_number("linked_slots", header["linked_slots"], lowest, n)
        _KERNEL.summarise_all(self.state)
