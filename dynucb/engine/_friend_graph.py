"""The memory behind the graph of `kernels/clustering/friends.py`, whose nodes are numbers."""

from typing import Any

import numpy as np

from dynucb.engine._memory import Slabs, address_of, attach, link, load_words, store_words
from dynucb.kernels.clustering import friends as kernel
from dynucb.kernels.jit.pointers import WORD
from dynucb.kernels.jit.simd import LANES
from dynucb.kernels.linalg.layout import panel_count
from dynucb.storage import require
from dynucb.validation import FloatArray, Id, IntArray, Pairs, distinct_edges

_FRIEND, _SERIAL = (getattr(kernel.Link, name).offset // WORD for name in ("friend", "serial"))


class FriendGraph:
    """The graph in a struct's field `friends`, in which each node publishes `width` floats."""

    def __init__(self, holder: Any, width: int) -> None:
        panels = panel_count(width)
        self._nodes, self._edges = Slabs(kernel.node_size(panels)), Slabs(2 * kernel.LINK_WORDS)
        self.struct = attach(holder, "friends", panels=panels)
        link(self.struct, nodes=self._nodes, edges=self._edges)
        published = kernel.NODE_HEADER + np.arange(width)
        peak = kernel.Node.peak.offset // WORD  # type: ignore[attr-defined]
        #: Where a node's numbers are: what it publishes, what it has received, and its peak.
        self.words = np.concatenate([published, published + LANES * panels, [peak]])

    def reserve(self, nodes: int, edges: int) -> None:
        """Find the memory for so many nodes in all, and so many more edges."""
        self._nodes.reserve(nodes)
        self._edges.keep_spare(edges)
        self.struct.size = max(self.struct.size, nodes)

    def add(self, edges: IntArray, keeps_sides: bool = False) -> None:
        """Add those edges that are new. With `keeps_sides`, each one's first end keeps it."""
        if len(edges):
            edges = np.ascontiguousarray(edges)
            self.reserve(int(edges.max()) + 1, len(edges))
            kernel.link_all(address_of(self.struct), address_of(edges), len(edges), keeps_sides)

    def remove(self, node: int) -> None:
        """Erase a node's edges, and all that it has published."""
        kernel.unlink_user(address_of(self.struct), node)

    def friends_of(self, node: int, most: int) -> IntArray:
        """At most so many of a node's friends."""
        nodes = np.empty(most, np.int64)
        return nodes[: kernel.list_friends(address_of(self.struct), node, address_of(nodes), most)]

    def degrees(self, nodes: IntArray) -> IntArray:
        return self._nodes.read(nodes, kernel.Node, "degree")

    def edges(self) -> IntArray:
        """Every edge, oldest first and keeper first."""
        starts = self._edges.starts(np.arange(self._edges.table.used))
        table = load_words(starts, [_SERIAL, kernel.LINK_WORDS + _FRIEND, _FRIEND], np.int64)
        table = table[table[:, 0] != 0]
        return np.asarray(table[table[:, 0].argsort(), 1:])

    def read(self, nodes: IntArray) -> FloatArray:
        """A row of numbers for each node."""
        return load_words(self._nodes.starts(nodes), self.words, np.float64)

    def write(self, nodes: IntArray, numbers: FloatArray) -> None:
        store_words(self._nodes.starts(nodes), self.words, numbers)

    def restore(self, edges: IntArray, nodes: IntArray, numbers: FloatArray) -> None:
        """The reverse of `edges` and `read`, into a graph without edges."""
        require((edges[:, 0] != edges[:, 1]).all(), "a user is her own friend")
        require(len(distinct_edges(edges)) == len(edges), "two users are friends twice")
        self.reserve(int(nodes.max(initial=-1)) + 1, len(edges))
        self.add(edges, keeps_sides=True)
        self.write(nodes, numbers)


def in_order(pairs: Pairs) -> Pairs:
    """The same graph, with ints before strings and each in ascending order."""
    ids: list[Id] = pairs.users
    order = sorted(range(len(ids)), key=lambda i: (isinstance(ids[i], str), ids[i]))
    return Pairs([ids[i] for i in order], distinct_edges(np.argsort(order)[pairs.edges]))
