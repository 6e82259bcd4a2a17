"""A spanning forest of the graph, so that most deleted edges need no search.

`graph.parents` holds for each node 1 more than a neighbour's slot, or 0 for a root. Nodes with the
same root are connected. The reverse need not hold, so where roots differ a search decides.
"""

from dynucb.kernels.clustering.graph import Graph, Search, cut_off, node_at
from dynucb.kernels.jit.compiling import entry, inline, routine
from dynucb.kernels.jit.pointers import view

DEEPEST = 64  # steps that are followed toward a root
TRIED = 16  # neighbours among whom a node looks for a new parent
TURNS = 8  # nodes of a loose tree that look


@inline
def root_of(graph: Graph, slot: int) -> tuple[int, int]:
    """A node's root and its depth, or else its ancestor at `DEEPEST`."""
    depth = 0
    while graph.parents[slot] and depth < DEEPEST:
        slot, depth = graph.parents[slot] - 1, depth + 1
    return slot, depth


@routine
def adopt(graph: Graph, root: int) -> None:
    """Hang a root on a neighbour in another tree, the least deep of a few, if there is one."""
    node, least, tried, parent = node_at(graph, root), DEEPEST, 0, 0
    for position in range(node.length):
        neighbour = node.neighbours[position]
        if neighbour >= 0:
            (other_root, depth), tried = root_of(graph, neighbour), tried + 1
            if other_root != root and depth < least:
                parent, least = neighbour + 1, depth
            if tried == TRIED:
                break
    graph.parents[root] = parent


@inline
def rejoin(graph: Graph, root: int) -> None:
    """`adopt`. If all her neighbours are in her tree, one of them becomes its root, and tries."""
    for turn in range(TURNS):
        adopt(graph, root)
        node = node_at(graph, root)
        if graph.parents[root] or not node.degree:
            return
        position = turn % node.length
        while node.neighbours[position] < 0:
            position = (position + 1) % node.length
        heir = node.neighbours[position]
        graph.parents[heir], graph.parents[root], root = 0, heir + 1, heir


@routine
def loose_side(graph: Graph, u: int, v: int) -> Search:
    """`cut_off`, which is asked only if the forest does not show u and v to be connected."""
    for child, parent in (u, v), (v, u):
        if graph.parents[child] == parent + 1:
            graph.parents[child] = 0
            rejoin(graph, child)
    (near, near_depth), (far, far_depth) = root_of(graph, u), root_of(graph, v)
    if near == far:
        return view(Search, 0)
    side = cut_off(graph, u, v)
    if not side and max(near_depth, far_depth) < DEEPEST:
        adopt(graph, near)
        adopt(graph, far)
    return side


@entry
def span(graph: Graph, n_slots: int) -> None:
    """Make a breadth-first tree of each component."""
    queue, parents, head, tail = graph.near.found, graph.parents, 0, 0
    for slot in range(n_slots):
        parents[slot] = -1
    for root in range(n_slots):
        if parents[root] < 0:
            parents[root], queue[tail], tail = 0, root, tail + 1
        while head < tail < n_slots:
            node = node_at(graph, queue[head])
            for position in range(node.length):
                neighbour = node.neighbours[position]
                if parents[neighbour] < 0:
                    parents[neighbour], queue[tail], tail = queue[head] + 1, neighbour, tail + 1
            head += 1
