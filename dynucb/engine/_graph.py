"""The memory of CLUB's graph."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynucb.engine._memory import Slabs, address_of, attach, link
from dynucb.engine._state import State
from dynucb.kernels.clustering import forest
from dynucb.kernels.clustering import graph as kernel
from dynucb.validation import IntArray


class Adjacency(NamedTuple):
    """Node i has the sorted neighbours `neighbours[starts[i]:starts[i + 1]]`."""

    starts: IntArray
    neighbours: NDArray[np.int32]
    components: IntArray


class Graph:
    """The struct's field `graph`. Each node has `extra` words for the model."""

    def __init__(self, state: State, extra: int) -> None:
        self.nodes, self.struct = Slabs(kernel.NODE_HEADER + extra), attach(state.fields, "graph")
        link(self.struct, nodes=self.nodes)
        self._near, self._far = attach(self.struct, "near"), attach(self.struct, "far")
        self._lists: list[NDArray[np.int32]] = []
        self._parents = np.zeros(0, np.int32)

    def reserve(self, nodes: int) -> None:
        self.nodes.reserve(nodes)
        if nodes > len(self._parents):
            marks, near, far = np.zeros((3, 2 * nodes), np.int64)
            self._parents = np.pad(self._parents, (0, 2 * nodes - len(self._parents)))
            link(self.struct, marks=marks, parents=self._parents)
            link(self._near, found=near)
            link(self._far, found=far)

    def make_room_to_join(self) -> None:
        needed = kernel.room_to_join(self.struct)
        if self.struct.n_free < needed:
            self._lists.append(np.empty(4 * needed, np.int32))
            self.struct.free, self.struct.n_free = address_of(self._lists[-1]), 4 * needed

    def replace(self, adjacency: Adjacency, present: IntArray) -> None:
        """Drop all edges, and take these."""
        degrees, slots = np.diff(adjacency.starts), np.arange(len(adjacency.components))
        lists = address_of(adjacency.neighbours) + 4 * adjacency.starts[:-1]
        self.nodes.write(slots, kernel.Node, "neighbours", lists)
        for field in "length", "capacity", "degree":
            self.nodes.write(slots, kernel.Node, field, degrees)
        self.nodes.write(present, kernel.Node, "present", 1)
        self._lists, self.struct.n_free = [adjacency.neighbours], 0
        self.struct.most_neighbours = int(degrees.max(initial=0))
        forest.span(address_of(self.struct), len(slots))

    def edges(self, n_slots: int) -> NDArray[np.int32]:
        """Each edge once, as (u, v) with u < v."""
        degrees = self.nodes.read(np.arange(n_slots), kernel.Node, "degree")
        edges = np.empty((degrees.sum() // 2, 2), np.int32)
        kernel.list_edges(address_of(self.struct), n_slots, address_of(edges))
        return edges
