import numpy as np
import pytest

from dynucb import engine
from dynucb.engine._memory import address_of
from dynucb.kernels.clustering.forest import loose_side
from dynucb.kernels.clustering.graph import Graph, cut, node_at
from dynucb.kernels.jit.compiling import entry
from dynucb.kernels.jit.pointers import Ints
from dynucb.policies import _edges


@entry
def _delete(graph: Graph, u: int, v: int, n: int, loose: Ints) -> int:
    node, position = node_at(graph, u), 0
    while node.neighbours[position] != v:
        position += 1
    cut(graph, u, position, n)
    side = loose_side(graph, u, v)
    if not side:
        return 0
    for i in range(side.count):
        loose[i] = side.found[i]
    return side.count


def reachable(linked, start):
    found, count = np.arange(len(linked)) == start, 0
    while count < (count := found.sum()):
        found |= linked[found].any(axis=0)
    return set(np.flatnonzero(found))


def ladder(n, seed):
    """Its trees are deeper than the forest follows."""
    return np.array([(u, v) for u in range(n) for v in (u + 1, u + 2) if v < n])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("n", "make"), [(30, _edges.random_edges), (150, ladder)])
def test_deleting_an_edge_finds_exactly_what_comes_loose(n, make, seed):
    edges, random = make(n, seed), np.random.default_rng(seed)
    graph = engine.Graph(engine.State(engine.Kernel("club"), "user", 1, 0, 1, 0), extra=0)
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
        children = np.flatnonzero(graph._parents)
        assert linked[children, graph._parents[children] - 1].all()
