"""A graph of friends whose nodes are a model's owners."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynucb.engine._friend_graph import FriendGraph, in_order
from dynucb.engine._model import Merge, Model
from dynucb.storage import Snapshot, require
from dynucb.validation import IntArray, Pairs, distinct_edges, id_array, whole_number


class Friends:
    """The graph in the struct's field `friends`, in which each user publishes `width` floats.

    Whoever has a friend is one of the model's owners, even without rows.
    """

    def __init__(self, model: Model, width: int) -> None:
        self._model, self._index = model, model.state.index
        self._graph = FriendGraph(model.state.fields, width)
        self.struct = self._graph.struct
        self._pairs: NDArray[Any] | None = None

    def add(self, pairs: Pairs) -> IntArray:
        """Add those edges that are new, and return the slots of the users in `pairs`.

        Users are taken in the order of their ids, so that the order of the pairs does not matter.
        """
        users, edges = in_order(pairs)
        slots = self._model.enrol(users)
        self._link(slots[edges])
        return slots

    def _link(self, edges: IntArray) -> None:
        if len(edges):
            self._pairs = None
            self._graph.add(edges)

    def remove(self, slot: int) -> None:
        """Erase a user's edges, and all that she has published."""
        if 0 <= slot < self.struct.size:
            self._pairs = None
            self._graph.remove(slot)

    def of(self, slot: int, most: int) -> IntArray:
        """The slots of at most so many of a user's friends."""
        return self._graph.friends_of(slot, most)

    def pairs(self) -> NDArray[Any]:
        """Every edge as a row of two ids, sorted and read-only."""
        if self._pairs is None:
            ids, slots = self._index.entries()
            users, edges = in_order(Pairs(ids, self._positions(np.array(slots, np.int64))))
            # Others' ids must not set the type.
            used, edges = np.unique(edges, return_inverse=True)
            pairs = id_array([users[i] for i in used.tolist()])[edges.reshape(-1, 2)]
            pairs.flags.writeable = False
            self._pairs = pairs
        return self._pairs

    def _positions(self, slots: IntArray) -> IntArray:
        """Every edge, oldest first and keeper first, as two positions in the ascending `slots`."""
        return np.asarray(np.searchsorted(slots, self._graph.edges()))

    def blend(self, merge: Merge) -> None:
        """Add the edges that the other has gained since the base, between users who are here."""
        other, base, slots, _ = merge
        if "friends" not in other.arrays:
            return
        edges = distinct_edges(other.arrays["friends"])
        if base is not None and "friends" in base.arrays:
            position = {name: i for i, name in enumerate(other.header["ids"])}
            theirs = np.array([position.get(name, -1) for name in base.header["ids"]], np.int64)
            inherited = np.sort(theirs[base.arrays["friends"]], axis=1)
            key = [len(slots) + 1, 1]
            edges = edges[~np.isin(edges @ key, inherited @ key)]
        self._link(slots[edges[(slots[edges] >= 0).all(axis=1)]])

    def export(self, snapshot: Snapshot) -> None:
        slots, size = snapshot.arrays["slots"], self.struct.size
        snapshot.header["friend_slots"], snapshot.arrays["friends"] = size, self._positions(slots)
        snapshot.arrays["friend_nodes"] = self._graph.read(slots[slots < size])

    def restore(self, snapshot: Snapshot, slots: IntArray) -> None:
        """The reverse of `export`, into a graph without edges."""
        size = whole_number("friend_slots", snapshot.header["friend_slots"], 0, self._index.n_slots)
        edges = slots[snapshot.get("friends", "i", None, 2, low=0, high=len(slots) - 1)]
        require((edges < size).all(), "a friend has no node")
        slots = slots[slots < size]
        numbers = snapshot.get("friend_nodes", "f", len(slots), len(self._graph.words))
        self._graph.reserve(size, 0)
        self._graph.restore(edges, slots, numbers)
        self._pairs = None
