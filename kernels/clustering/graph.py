"""An undirected graph of users that loses edges, and notices when it falls apart.

A node's neighbours are sorted, so an edge is found by search. A deleted neighbour v stays as
~v until the list is tidied. No operation costs more than the part of the graph that it looks at.
"""

from dynucb.kernels.jit.compiling import entry, inline, routine
from dynucb.kernels.jit.pointers import Floats, Ints, ShortInts, prefetch, view
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.state.table import Table, record_at

NODE_HEADER = 8  # words before whatever the model keeps behind a node
MOST_LINKS = 66  # for a new node: 3 ln N, for any N that a ShortInt can count


class Node(Struct):
    neighbours: ShortInts
    length: int  # entries, the deleted ones included
    capacity: int
    degree: int
    present: int  # whether the node is part of the graph


class Search(Struct):
    """A breadth-first search that can be advanced one edge at a time."""

    found: Ints  # room for every node
    count: int
    head: int  # whose neighbours are being read
    position: int
    mark: int


class Graph(Struct):
    nodes: Table
    most_neighbours: int  # no degree is higher
    free: ShortInts  # memory for lists that grow
    n_free: int
    marks: Ints  # for each node, the search that found it last
    last_mark: int
    parents: ShortInts  # see `forest.py`
    near: Search
    far: Search


@inline
def node_at(graph: Graph, slot: int) -> Node:
    return view(Node, record_at(graph.nodes, slot))


@inline
def room_to_join(graph: Graph) -> int:
    """Free entries that are enough to link one more node."""
    return MOST_LINKS * (2 * graph.most_neighbours + 4 * MOST_LINKS + 8)


@inline
def tidy(node: Node, target: ShortInts) -> None:
    """Move the neighbours that are left to `target`, which may be where they are."""
    kept = 0
    for i in range(node.length):
        neighbour = node.neighbours[i]
        if neighbour >= 0:
            target[kept] = neighbour
            kept += 1
    node.neighbours, node.length = target, kept


@inline
def tidy_if_sparse(node: Node) -> None:
    if 4 * node.degree < 3 * node.length:
        tidy(node, node.neighbours)


@routine
def add_neighbour(graph: Graph, slot: int, neighbour: int) -> None:
    node = node_at(graph, slot)
    if node.degree == node.capacity:
        node.capacity = 2 * node.degree + 4
        tidy(node, graph.free)
        graph.free, graph.n_free = graph.free + node.capacity, graph.n_free - node.capacity
    elif node.degree < node.length:
        tidy(node, node.neighbours)
    i = node.length
    while i > 0 and node.neighbours[i - 1] > neighbour:
        node.neighbours[i] = node.neighbours[i - 1]
        i -= 1
    node.neighbours[i] = neighbour
    node.length = node.degree = node.degree + 1
    graph.most_neighbours = max(graph.most_neighbours, node.degree)


@inline
def entry_at(node: Node, position: int) -> int:
    """The neighbour at a position, deleted or not."""
    return max(node.neighbours[position], ~node.neighbours[position])


@inline
def likely_position(node: Node, neighbour: int, n_slots: int) -> int:
    """Where an even spread of the node's neighbours would have this one."""
    return neighbour * node.length // n_slots


@inline
def expect_cut(node: Node, neighbour: int, n_slots: int) -> None:
    """Start fetching the part of the node's list that `cut` will search."""
    prefetch(view(Floats, node.neighbours + likely_position(node, neighbour, n_slots)))


@inline
def position_of(node: Node, neighbour: int, n_slots: int) -> int:
    """Gallop outward from the likely position, and then bisect."""
    low = high = likely_position(node, neighbour, n_slots)
    step = 1
    while entry_at(node, low) > neighbour:
        low, high, step = max(low - step, 0), low, 4 * step
    while entry_at(node, high) < neighbour:
        low, high, step = high, min(high + step, node.length - 1), 4 * step
    while low < high:
        middle = (low + high) >> 1
        if entry_at(node, middle) < neighbour:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def cut(graph: Graph, slot: int, position: int, n_slots: int) -> None:
    """Delete the edge at `position` in a node's list. That list is left untidied."""
    node = node_at(graph, slot)
    other = node_at(graph, node.neighbours[position])
    node.neighbours[position] = ~node.neighbours[position]
    other.neighbours[position_of(other, slot, n_slots)] = ~slot
    node.degree, other.degree = node.degree - 1, other.degree - 1
    tidy_if_sparse(other)


@inline
def new_mark(graph: Graph) -> int:
    graph.last_mark += 1
    return graph.last_mark


@inline
def start(graph: Graph, search: Search, slot: int) -> None:
    search.count, search.head, search.position, search.mark = 1, 0, 0, new_mark(graph)
    search.found[0], graph.marks[slot] = slot, search.mark


@inline
def advance(graph: Graph, search: Search) -> int:
    """Follow one more edge. Return the mark that its end had, or -1 if no edge is left."""
    while search.head < search.count:
        node = node_at(graph, search.found[search.head])
        while search.position < node.length:
            neighbour = node.neighbours[search.position]
            search.position += 1
            if neighbour >= 0:
                mark = graph.marks[neighbour]
                if mark != search.mark:
                    graph.marks[neighbour], search.found[search.count] = search.mark, neighbour
                    search.count += 1
                return mark
        search.head, search.position = search.head + 1, 0
    return -1


@routine
def component(graph: Graph, slot: int, size: int) -> Search:
    """The nodes that are connected to `slot`, of which there are `size`."""
    start(graph, graph.near, slot)
    while graph.near.count < size and advance(graph, graph.near) >= 0:
        pass
    return graph.near


@routine
def cut_off(graph: Graph, u: int, v: int) -> Search:
    """After the edge (u, v) has gone: null if they are still connected, else the smaller side.

    Searching from both ends in turn costs no more than twice the smaller side.
    """
    near, far = graph.near, graph.far
    start(graph, near, u)
    start(graph, far, v)
    while True:
        mark = advance(graph, near)
        if mark < 0:
            return near
        if mark == far.mark:
            return view(Search, 0)
        near, far = far, near


@entry
def list_edges(graph: Graph, n_slots: int, edges: ShortInts) -> None:
    """Write each edge (u, v) with u < v to `edges`, in order."""
    for u in range(n_slots):
        node = node_at(graph, u)
        for i in range(node.length):
            if node.neighbours[i] > u:
                edges[0], edges[1] = u, node.neighbours[i]
                edges = edges + 2
