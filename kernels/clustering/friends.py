"""A graph of friends that grows, in which each user publishes a vector and can sum her friends'.

Neither pulling from all friends nor pushing to all will do, as one user may have 100,000. So each
edge has a keeper: the end that kept fewer edges when it was made. Only she works on it:

    publish:      she adds her change to `received`, at the far end of each edge that she keeps
    sum_friends:  her own `received`, plus what is published at the far end of each of those edges

Both take a step for each edge that she keeps, and a star's centre keeps at most one. Where many
users are all friends of each other, each keeps about half of her edges.

A user's links form a ring. First come those that she keeps, newest first, and then the rest, oldest
first. So adding the edges again in their order, with the same keepers, gives the same rings.
"""

from dynucb.kernels.jit.compiling import entry, inline, routine
from dynucb.kernels.jit.pointers import WORD, Floats, Ints, Vectors, address, view
from dynucb.kernels.jit.simd import LANES, lane_max, maximum, zeros
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.state.table import Table, give_back, record_at, take, wipe

NODE_HEADER = 8  # words before a node's vectors
LINK_WORDS = 4
#: Taking a vector out of a sum leaves its rounding behind. Past this ratio of sizes, sum afresh.
CANCELLATION_LIMIT = 2.0**16


class Link(Struct):
    """An edge, seen from one end. Its record is the keeper's link, and then the other's."""

    friend: int  # the slot of the far end
    serial: int  # counts edges from 1, in the order in which they were made. 0 in a spare record
    following: "Link"
    preceding: "Link"


class Node(Struct):
    """Followed by two vectors of `Friends.panels` panels: `published`, and then `received`."""

    first: Link
    degree: int
    n_kept: int
    peak: float  # the largest magnitude that she has published since rounding was last checked


class Friends(Struct):
    nodes: Table  # of `Node`, by the user's slot
    size: int  # users from this slot on have no node, and so no friends
    edges: Table  # of pairs of `Link`
    last_serial: int
    panels: int  # vectors of eight floats in what a user publishes


@inline
def node_at(graph: Friends, slot: int) -> Node:
    return view(Node, record_at(graph.nodes, slot))


@inline
def degree_of(graph: Friends, slot: int) -> int:
    """Any slot will do, even a stranger's."""
    return node_at(graph, slot).degree if 0 <= slot < graph.size else 0


@inline
def published(graph: Friends, slot: int) -> Vectors:
    return view(Vectors, view(Floats, node_at(graph, slot)) + NODE_HEADER)


@inline
def received(graph: Friends, slot: int) -> Vectors:
    """The sum of what is published by those friends who keep the edge."""
    return published(graph, slot) + graph.panels


@inline
def magnitude(graph: Friends, values: Vectors) -> float:
    largest = zeros()
    for p in range(graph.panels):
        largest = maximum(largest, abs(values[p]))
    return lane_max(largest)


@inline
def add_vectors(graph: Friends, total: Vectors, scale: float, added: Vectors) -> None:
    for p in range(graph.panels):
        total[p] += scale * added[p]


@routine
def sum_friends(graph: Friends, slot: int, out: Floats) -> None:
    """out = the sum of what the user's friends have published. Any slot will do."""
    total, has_friends = view(Vectors, out), degree_of(graph, slot) > 0
    for p in range(graph.panels):
        total[p] = received(graph, slot)[p] if has_friends else zeros()
    if has_friends:
        link = node_at(graph, slot).first
        for _ in range(node_at(graph, slot).n_kept):
            add_vectors(graph, total, 1.0, published(graph, link.friend))
            link = link.following


@routine
def recount(graph: Friends, slot: int) -> None:
    """Sum `received` afresh. This takes a step for each friend."""
    node, total = node_at(graph, slot), received(graph, slot)
    for p in range(graph.panels):
        total[p] = zeros()
    link = node.first
    for _ in range(node.degree - node.n_kept):
        link = link.preceding
        add_vectors(graph, total, 1.0, published(graph, link.friend))


@inline
def recount_if_cancelled(graph: Friends, slot: int, removed: float) -> None:
    if removed > CANCELLATION_LIMIT * magnitude(graph, received(graph, slot)):
        recount(graph, slot)


@routine
def publish(graph: Friends, slot: int, values: Floats) -> float:
    """Replace what the user publishes, and return the largest change. `values` is overwritten.

    She must have a node, as all with friends do.
    """
    node, own, change = node_at(graph, slot), published(graph, slot), view(Vectors, values)
    for p in range(graph.panels):
        own[p], change[p] = change[p], change[p] - own[p]
    size, link = magnitude(graph, own), node.first
    has_shrunk = node.peak > CANCELLATION_LIMIT * size
    for _ in range(node.n_kept):
        add_vectors(graph, received(graph, link.friend), 1.0, change)
        if has_shrunk:
            recount_if_cancelled(graph, link.friend, node.peak)
        link = link.following
    node.peak = size if has_shrunk else max(node.peak, size)
    return magnitude(graph, change)


@inline
def insert(node: Node, link: Link, friend: int, serial: int) -> None:
    """Put the link last in the node's ring."""
    link.friend, link.serial = friend, serial
    if not node.degree:
        node.first = link.preceding = link
    link.following, link.preceding = node.first, node.first.preceding
    link.preceding.following = link
    node.first.preceding = link
    node.degree += 1


@inline
def remove(node: Node, link: Link) -> None:
    link.preceding.following, link.following.preceding = link.following, link.preceding
    node.degree -= 1
    if address(node.first) == address(link):
        node.first = link.following if node.degree else view(Link, 0)


@inline
def other_end(link: Link) -> Link:
    return view(Link, address(link) ^ (WORD * LINK_WORDS))


@inline
def add_edge(graph: Friends, keeper: int, other: int) -> None:
    link, node = view(Link, take(graph.edges)), node_at(graph, keeper)
    graph.last_serial += 1
    insert(node, link, other, graph.last_serial)
    insert(node_at(graph, other), other_end(link), keeper, graph.last_serial)
    node.first = link
    node.n_kept += 1
    add_vectors(graph, received(graph, other), 1.0, published(graph, keeper))


@inline
def keeps(graph: Friends, keeper: int, other: int) -> bool:
    link = node_at(graph, keeper).first
    for _ in range(node_at(graph, keeper).n_kept):
        if link.friend == other:
            return True
        link = link.following
    return False


@entry
def link_all(graph: Friends, pairs: Ints, count: int, keeps_sides: bool) -> None:
    """Add an edge for each pair of two different slots, unless they have one.

    All must have nodes, and `count` edges must be spare. With `keeps_sides`, each pair is new,
    and its first is the keeper.
    """
    for i in range(count):
        u, v = pairs[2 * i], pairs[2 * i + 1]
        if not keeps_sides:
            if keeps(graph, u, v) or keeps(graph, v, u):
                continue
            first, second = node_at(graph, u), node_at(graph, v)
            if (first.n_kept, first.degree) > (second.n_kept, second.degree):
                u, v = v, u
        add_edge(graph, u, v)


@entry
def list_friends(graph: Friends, slot: int, out: Ints, most: int) -> int:
    """Write the slots of at most so many of her friends, and return how many."""
    count = min(degree_of(graph, slot), most)
    link = node_at(graph, slot).first if count else view(Link, 0)
    for i in range(count):
        out[i], link = link.friend, link.following
    return count


@entry
def unlink_user(graph: Friends, slot: int) -> None:
    """Erase her edges and all that she has published. This takes a step for each of her friends."""
    if slot >= graph.size:
        return
    node = node_at(graph, slot)
    for i in range(node.degree):
        link = node.first
        friend, edge = link.friend, min(address(link), address(other_end(link)))
        remove(node, link)
        remove(node_at(graph, friend), other_end(link))
        give_back(graph.edges, edge)
        if i < node.n_kept:
            add_vectors(graph, received(graph, friend), -1.0, published(graph, slot))
            recount_if_cancelled(graph, friend, node.peak)
        else:
            node_at(graph, friend).n_kept -= 1
    wipe(graph.nodes, address(node))


def node_size(panels: int) -> int:
    """Words in a node, with its two vectors."""
    return NODE_HEADER + 2 * LANES * panels
