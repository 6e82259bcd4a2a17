import numpy as np

from dynucb.engine._memory import Slabs, address_of
from dynucb.kernels.clustering import friends
from dynucb.kernels.clustering.friends import Friends, Node, publish, sum_friends
from dynucb.kernels.jit.compiling import entry
from dynucb.kernels.jit.pointers import Floats

WIDTH = 16


@entry
def _publish(graph: Friends, slot: int, values: Floats) -> float:
    return publish(graph, slot, values)


@entry
def _sum(graph: Friends, slot: int, out: Floats) -> None:
    sum_friends(graph, slot, out)


class Graph:
    def __init__(self, size):
        self.nodes, self.edges = Slabs(friends.node_size(WIDTH // 8)), Slabs(8)
        self.nodes.reserve(size)
        self.struct = Friends(
            address_of(self.nodes.table), size, address_of(self.edges.table), 0, WIDTH // 8
        )
        self.address = address_of(self.struct)

    def link(self, pairs):
        pairs = np.array(pairs, np.int64)
        self.edges.keep_spare(len(pairs))
        friends.link_all(self.address, address_of(pairs), len(pairs), False)

    def publish(self, slot, values):
        values = np.full(WIDTH, values, float)
        return _publish(self.address, slot, address_of(values))

    def sum(self, slot):
        out = np.full(WIDTH, np.nan)
        _sum(self.address, slot, address_of(out))
        return out

    def read(self, field):
        return self.nodes.read(np.arange(self.struct.size), Node, field)


def test_sums_follow_a_dense_graph_through_any_changes():
    rng, n = np.random.default_rng(0), 12
    graph, linked, values = Graph(n), np.zeros((n, n), bool), np.zeros((n, WIDTH))
    for step in rng.choice(["link", "publish", "unlink"], 600, p=[0.55, 0.35, 0.1]):
        u, v = rng.choice(n, 2, replace=False).tolist()
        if step == "link":
            graph.link([(u, v), (v, u)])
            linked[u, v] = linked[v, u] = True
        elif step == "publish":
            before, values[u] = values[u].copy(), rng.normal(size=WIDTH)
            assert graph.publish(u, values[u]) == np.abs(values[u] - before).max()
        else:
            friends.unlink_user(graph.address, u)
            linked[u] = linked[:, u] = values[u] = 0
        np.testing.assert_allclose([*map(graph.sum, range(n))], linked @ values, atol=1e-12)
        np.testing.assert_array_equal(graph.read("degree"), linked.sum(axis=1))
        assert graph.read("n_kept").sum() == linked.sum() // 2
    assert not graph.sum(-3).any()
    assert not graph.sum(n).any()


def test_two_users_who_know_everybody_keep_few_edges():
    graph = Graph(2_000)
    graph.link([(hub, fan) for hub in (0, 1) for fan in range(2, 2_000)])
    assert graph.read("n_kept").max() <= 3


def test_a_huge_vector_leaves_no_rounding_behind():
    graph = Graph(6)
    graph.link([(fan, 0) for fan in range(1, 6)])
    graph.publish(1, 0.1)
    for value in 1e20 * 0.5 ** np.arange(80):
        graph.publish(2, value * np.pi)
    graph.publish(2, 0.2)
    np.testing.assert_allclose(graph.sum(0), 0.3, rtol=1e-10)
    graph.publish(3, 1e20)
    friends.unlink_user(graph.address, 3)
    np.testing.assert_allclose(graph.sum(0), 0.3, rtol=1e-10)
