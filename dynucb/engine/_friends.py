"""The graph of `kernels/clustering/friends.py`, on the Python side."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynucb.engine._memory import Slabs, address_of, attach, link, load_words, store_words
from dynucb.engine._model import Merge, Model
from dynucb.kernels.clustering import friends as kernel
from dynucb.kernels.jit.pointers import WORD
from dynucb.kernels.jit.simd import LANES
from dynucb.kernels.linalg.layout import panel_count
from dynucb.storage import Snapshot, require
from dynucb.validation import Id, IntArray, Pairs, distinct_edges, id_array, whole_number

_FRIEND, _SERIAL = (getattr(kernel.Link, name).offset // WORD for name in ("friend", "serial"))


class Friends:
    """The graph in the struct's field `friends`, in which each user publishes `width` floats.

    Whoever has a friend is one of the model's owners, even without rows.
    """

    def __init__(self, model: Model, width: int) -> None:
        self._model, self._index, panels = model, model.state.index, panel_count(width)
        self._nodes, self._edges = Slabs(kernel.node_size(panels)), Slabs(2 * kernel.LINK_WORDS)
        self.struct = attach(model.state.fields, "friends", panels=panels)
        link(self.struct, nodes=self._nodes, edges=self._edges)
        published = kernel.NODE_HEADER + np.arange(width)
        peak = kernel.Node.peak.offset // WORD  # type: ignore[attr-defined]
        self._numbers = np.concatenate([published, published + LANES * panels, [peak]])
        self._pairs: NDArray[Any] | None = None

    def add(self, pairs: Pairs) -> IntArray:
        """Add those edges that are new, and return the slots of the users in `pairs`.

        Users are taken in the order of their ids, so that the order of the pairs does not matter.
        """
        users, edges = _sorted(pairs)
        slots = self._model.enrol(users)
        self._link(slots[edges], keeps_sides=False)
        return slots

    def _link(self, edges: IntArray, keeps_sides: bool) -> None:
        if len(edges):
            self._make_nodes(int(edges.max()) + 1)
            self._edges.keep_spare(len(edges))
            self._pairs, edges = None, np.ascontiguousarray(edges)
            kernel.link_all(address_of(self.struct), address_of(edges), len(edges), keeps_sides)

    def _make_nodes(self, size: int) -> None:
        self._nodes.reserve(size)
        self.struct.size = max(self.struct.size, size)

    def remove(self, slot: int) -> None:
        """Erase a user's edges, and all that she has published."""
        if 0 <= slot < self.struct.size:
            self._pairs = None
            kernel.unlink_user(address_of(self.struct), slot)

    def of(self, slot: int, most: int) -> IntArray:
        """The slots of at most so many of a user's friends."""
        slots = np.empty(most, np.int64)
        return slots[: kernel.list_friends(address_of(self.struct), slot, address_of(slots), most)]

    def pairs(self) -> NDArray[Any]:
        """Every edge as a row of two ids, sorted and read-only."""
        if self._pairs is None:
            ids, slots = self._index.entries()
            users, edges = _sorted(Pairs(ids, self._positions(np.array(slots, np.int64))))
            used, edges = np.unique(
                edges, return_inverse=True
            )  # Others' ids must not set the type.
            pairs = id_array([users[i] for i in used.tolist()])[edges.reshape(-1, 2)]
            pairs.flags.writeable = False
            self._pairs = pairs
        return self._pairs

    def _positions(self, slots: IntArray) -> IntArray:
        """Every edge, oldest first and keeper first, as two positions in the ascending `slots`."""
        starts = self._edges.starts(np.arange(self._edges.table.used))
        table = load_words(starts, [_SERIAL, kernel.LINK_WORDS + _FRIEND, _FRIEND], np.int64)
        table = table[table[:, 0] != 0]
        return np.asarray(np.searchsorted(slots, table[table[:, 0].argsort(), 1:]))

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
        self._link(slots[edges[(slots[edges] >= 0).all(axis=1)]], keeps_sides=False)

    def export(self, snapshot: Snapshot) -> None:
        slots, size = snapshot.arrays["slots"], self.struct.size
        snapshot.header["friend_slots"], snapshot.arrays["friends"] = size, self._positions(slots)
        starts = self._nodes.starts(slots[slots < size])
        snapshot.arrays["friend_nodes"] = load_words(starts, self._numbers, np.float64)

    def restore(self, snapshot: Snapshot, slots: IntArray) -> None:
        """The reverse of `export`, into a graph without edges."""
        size = whole_number("friend_slots", snapshot.header["friend_slots"], 0, self._index.n_slots)
        edges = slots[snapshot.get("friends", "i", None, 2, low=0, high=len(slots) - 1)]
        require((edges < size).all(), "a friend has no node")
        require((edges[:, 0] != edges[:, 1]).all(), "a user is her own friend")
        require(len(distinct_edges(edges)) == len(edges), "two users are friends twice")
        slots = slots[slots < size]
        numbers = snapshot.get("friend_nodes", "f", len(slots), len(self._numbers))
        self._make_nodes(size)
        self._link(edges, keeps_sides=True)
        store_words(self._nodes.starts(slots), self._numbers, numbers)


def _sorted(pairs: Pairs) -> Pairs:
    """The same graph, with ints before strings and each in ascending order."""
    ids: list[Id] = pairs.users
    order = sorted(range(len(ids)), key=lambda i: (isinstance(ids[i], str), ids[i]))
    return Pairs([ids[i] for i in order], distinct_edges(np.argsort(order)[pairs.edges]))
