import numpy as np
import pytest

from dynucb import engine
from dynucb.engine._memory import address_of
from dynucb.kernels.clustering.graph import Graph, cut, cut_off, node_at
from dynucb.kernels.jit.compiling import entry
from dynucb.kernels.jit.pointers import Ints
from dynucb.policies import _edges


@entry
def _delete(graph: Graph, u: int, v: int, n: int, loose: Ints) -> int:
    node, position = node_at(graph, u), 0
    while node.neighbours[position] != v:
        position += 1
    cut(graph, u, position, n)
    side = cut_off(graph, u, v)
    if not side:
        return 0
    for i in range(side.count):
        loose[i] = side.found[i]
    return side.count


def reachable(linked, start):
    return set(
        np.flatnonzero(np.linalg.matrix_power(linked | np.eye(len(linked), dtype=bool), 64)[start])
    )


@pytest.mark.parametrize("seed", range(5))
def test_deleting_an_edge_finds_exactly_what_comes_loose(seed):
    n, random = 30, np.random.default_rng(seed)
    edges, graph = (
        _edges.random_edges(n, seed),
        engine.Graph(engine.State(engine.Kernel("club"), "user", 1, 0, 1, 0), extra=0),
    )
    graph.reserve(n)
    graph.replace(_edges.sparse(n, edges), np.arange(n))
    linked, loose = np.zeros((n, n), bool), np.zeros(n, np.int64)
    linked[*edges.T] = linked[*edges.T[::-1]] = True

    for u, v in random.permuted(random.permutation(edges), axis=1):
        count = _delete(address_of(graph.struct), u, v, n, address_of(loose))
        linked[u, v] = linked[v, u] = False
        sides = reachable(linked, u), reachable(linked, v)
        assert set(loose[:count]) in ([set()] if sides[0] == sides[1] else sides)
        np.testing.assert_array_equal(graph.edges(n), np.argwhere(np.triu(linked)))
