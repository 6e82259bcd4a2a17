"""CLUB's graph on the Python side: the edges that it starts with, and their memory."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynucb.engine._memory import Slabs, address_of
from dynucb.kernels.clustering import graph as kernel
from dynucb.validation._arrays import IntArray
from dynucb.validation._ids import Id, encode

MAX_COMPLETE = 10_000  # users: 400 MB of edges


class Adjacency(NamedTuple):
    """Node i has the sorted neighbours `neighbours[starts[i]:starts[i + 1]]`."""

    starts: IntArray
    neighbours: NDArray[np.int32]
    components: IntArray


def complete(n: int) -> Adjacency:
    if n > MAX_COMPLETE:
        raise ValueError(
            f"a complete graph of {n:,} users has {n * (n - 1) // 2:,} edges, and each round "
            f'tests {n - 1:,} of them. The limit is {MAX_COMPLETE:,} users. Use graph="random", '
            "or pass pairs of users."
        )
    others = np.arange(n - 1, dtype=np.int32)
    neighbours = others + (others >= np.arange(n, dtype=np.int32)[:, None])
    return Adjacency(np.arange(n + 1) * (n - 1), neighbours.ravel(), np.zeros(n, np.int64))


def random_edges(n: int, seed: int) -> IntArray:
    """Each pair with probability 3 ln(n) / n, in time that follows the number of edges."""
    random, pairs = np.random.default_rng(seed % 2**64), n * (n - 1) // 2
    count = random.binomial(pairs, min(3 * math.log(n) / n, 1.0)) if pairs else 0
    numbers = np.sort(random.choice(pairs, count, replace=False, shuffle=False))
    firsts = np.arange(n) * (np.arange(n) - 1) // 2  # the number of the pair (v, 0)
    v = np.searchsorted(firsts, numbers, side="right") - 1
    return np.column_stack([numbers - firsts[v], v])


def given_edges(pairs: Any, users: list[Id]) -> IntArray:
    """Pairs of ids, as pairs of positions in `users`."""
    if hasattr(pairs, "to_numpy"):
        pairs = pairs.to_numpy()
    if not isinstance(pairs, np.ndarray):
        pairs = np.array(list(pairs), object)
    if len(pairs) and pairs.shape[1:] != (2,):
        raise ValueError('graph must be "random", "complete", or pairs of users')
    ends, position = encode("graph", pairs.ravel()), {user: i for i, user in enumerate(users)}
    if strangers := [user for user in ends.distinct if user not in position]:
        raise ValueError(f"graph names the user {strangers[0]!r}, who is not among users")
    return np.array([position[user] for user in ends.distinct], np.int64)[ends.codes].reshape(-1, 2)


def sparse(n: int, edges: IntArray) -> Adjacency:
    """Direction, repeats and loops are ignored."""
    if n == 0:
        return complete(0)
    from scipy.sparse import coo_array, csgraph

    u, v = edges[edges[:, 0] != edges[:, 1]].astype(np.int32).T
    ends = np.concatenate([u, v]), np.concatenate([v, u])
    matrix = coo_array((np.ones(2 * len(u), bool), ends), shape=(n, n)).tocsr()
    matrix.sum_duplicates()
    components = csgraph.connected_components(matrix, connection="strong")[1]
    return Adjacency(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), components)


class Graph:
    """The memory behind a kernel's `Graph`. Each node has `extra` words for the model."""

    def __init__(self, extra: int) -> None:
        self.nodes = Slabs(kernel.NODE_HEADER + extra)
        self._near, self._far = kernel.Search(), kernel.Search()
        self.struct = kernel.Graph(nodes=address_of(self.nodes.table))
        self.struct.near, self.struct.far = address_of(self._near), address_of(self._far)
        self._lists: list[NDArray[np.int32]] = []
        self._scratch = np.zeros((3, 0), np.int64)

    def reserve(self, nodes: int) -> None:
        self.nodes.reserve(nodes)
        if nodes > self._scratch.shape[1]:
            self._scratch = np.zeros((3, 2 * nodes), np.int64)
            self.struct.marks, self._near.found, self._far.found = map(address_of, self._scratch)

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

    def edges(self, n_slots: int) -> NDArray[np.int32]:
        """Each edge once, as (u, v) with u < v."""
        degrees = self.nodes.read(np.arange(n_slots), kernel.Node, "degree")
        edges = np.empty((degrees.sum() // 2, 2), np.int32)
        kernel.list_edges(address_of(self.struct), n_slots, address_of(edges))
        return edges
