"""The friends of `kernels/effects/leaning.py`, on the Python side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynucb.engine._friend_graph import FriendGraph, in_order
from dynucb.engine._index import UserIndex
from dynucb.engine._memory import attach, link
from dynucb.engine._model import Merge
from dynucb.engine._shrinkage import Shrinkage
from dynucb.engine._state import State
from dynucb.kernels.effects import leaning as kernel
from dynucb.storage import Snapshot, require
from dynucb.validation import Id, IntArray, Pairs, as_distinct_ids, distinct_edges


class Leaning:
    """The memory behind the struct's field `leaning`.

    Friends have an index of their own. As owners, those who never come would slow each sweep.
    """

    def __init__(self, state: State) -> None:
        self._users, self._index = state.index, UserIndex()
        self._struct = attach(state.fields, "leaning")
        self._graph = FriendGraph(self._struct, state.dim + 1)
        self._shrinkage = Shrinkage(self._struct, "friend_fit", kernel.FIRST_STRENGTH)
        self._nodes = np.zeros(0, np.int64)
        self._pairs: NDArray[Any] | None = None
        self.find = self._index.find
        self.reserve(state.index.n_slots)
        state.index.counts.open_until = 0  # Each newcomer must come to `seat`.

    @property
    def strength(self) -> float:
        return kernel.BOLDNESS * self._shrinkage.best

    def reserve(self, owners: int) -> None:
        if owners > len(self._nodes):
            self._nodes = np.append(self._nodes, np.full(2 * owners - len(self._nodes), -1))
            link(self._struct, nodes=self._nodes)

    def warn_of_clashes(self, newcomers: Sequence[Id]) -> None:
        """Warn if a new user's id is a friend's number as text, or the reverse."""
        self._index.warn_of_clashes([name for name in newcomers if self.find(name) < 0])

    def seat(self, newcomers: Sequence[Id], slots: Sequence[int]) -> None:
        """Note which nodes are those of the users who get these slots."""
        for name, slot in zip(newcomers, slots, strict=True):
            self._nodes[slot] = self.find(name)

    def slots(self) -> IntArray:
        """Those of the users who have a node."""
        return np.flatnonzero(self._nodes[: self._users.n_slots] >= 0)

    def add(self, pairs: Pairs) -> IntArray:
        """Add the edges that are new, and return the slots of those in `pairs` who are users.

        They are taken in the order of their ids, so the order of the pairs does not matter.
        """
        (names, edges), index, graph = in_order(pairs), self._index, self._graph
        nodes = index.find_all(names)
        newcomers, known = [names[i] for i in np.flatnonzero(nodes < 0).tolist()], nodes[nodes >= 0]
        index.warn_of_clashes(newcomers)
        self._users.warn_of_clashes([name for name in newcomers if self._users.find(name) < 0])
        graph.reserve(index.n_slots + len(newcomers), len(edges))
        nodes[nodes < 0] = index.next_slots(len(newcomers))
        for name in newcomers:
            index.add(name)
        lonely = known[graph.degrees(known) == 0]  # What they last published is out of date.
        graph.write(lonely, np.zeros((len(lonely), len(graph.words))))
        graph.add(nodes[edges])
        slots, self._pairs = self._users.find_all(names), None
        self._nodes[slots[slots >= 0]] = nodes[slots >= 0]
        return slots[slots >= 0]

    def remove(self, name: Id, slot: int) -> None:
        """Erase a user's id and edges. Her slot may be -1."""
        if (node := self.find(name)) >= 0:
            self._graph.remove(node)
            self._index.remove(name)
            self._pairs = None
        if slot >= 0:
            self._nodes[slot] = -1

    def pairs(self) -> NDArray[Any]:
        """Every edge as a row of two ids, sorted and read-only."""
        if self._pairs is None:
            self._pairs = in_order(self._listed()[0]).as_ids()
            self._pairs.flags.writeable = False
        return self._pairs

    def _listed(self) -> tuple[Pairs, IntArray]:
        """The edges as `FriendGraph` lists them, and their users' nodes in order of appearance."""
        ends, (names, nodes) = self._graph.edges(), self._index.entries()
        used, first, codes = np.unique(ends, return_index=True, return_inverse=True)
        order = first.argsort()
        users = [names[i] for i in np.searchsorted(nodes, used[order]).tolist()]
        return Pairs(users, order.argsort()[codes].reshape(-1, 2)), used[order]

    def blend(self, merge: Merge) -> None:
        self.add(_friends_gained(merge))
        self._shrinkage.blend(merge)

    def export(self, snapshot: Snapshot) -> None:
        (snapshot.header["friend_ids"], snapshot.arrays["friends"]), nodes = self._listed()
        snapshot.arrays["friend_nodes"] = self._graph.read(nodes)
        self._shrinkage.export(snapshot)

    def restore(self, snapshot: Snapshot, slots: IntArray) -> None:
        """The reverse of `export`. The snapshot's owners have these slots."""
        names = as_distinct_ids("friend_ids", snapshot.header["friend_ids"])
        edges = snapshot.get("friends", "i", None, 2, low=0, high=len(names) - 1)
        numbers = snapshot.get("friend_nodes", "f", len(names), len(self._graph.words))
        require(len(np.unique(edges)) == len(names), "a friend has no friends")
        self._graph.restore(edges, np.arange(len(names)), numbers)
        for name in names:
            self._index.add(name)
        self._nodes[slots] = self._index.find_all(snapshot.header["ids"])
        self._shrinkage.restore(snapshot)


def _friends_gained(merge: Merge) -> Pairs:
    """The edges that the other policy has, and the base lacks."""
    other, base, *_ = merge
    names, edges = other.header["friend_ids"], other.arrays["friends"]
    if base is not None and "friends" in base.arrays:
        position, key = {name: i for i, name in enumerate(names)}, [len(names) + 1, 1]
        theirs = np.array([position.get(name, -1) for name in base.header["friend_ids"]], np.int64)
        edges, inherited = distinct_edges(edges), np.sort(theirs[base.arrays["friends"]], axis=1)
        edges = edges[~np.isin(edges @ key, inherited @ key)]
    used, codes = np.unique(edges, return_inverse=True)
    return Pairs([names[i] for i in used.tolist()], codes.reshape(-1, 2))
