"""CLUB (Gentile, Li and Zappella, 2014): clusters are the components of a graph that loses edges.

Serving user u deletes each edge (u, v) with |w_u - w_v| > alpha2 (F(n_u) + F(n_v)), where
F(n) = sqrt((1 + ln(1 + n)) / (1 + n)). A cluster of one has no model: its member's serves.
"""

import math

from dynucb.kernels.clustering.clusters import (
    Cluster,
    add_evidence,
    clear_evidence,
    ensure_model,
    exploration,
    remove_evidence,
)
from dynucb.kernels.clustering.forest import adopt, loose_side
from dynucb.kernels.clustering.graph import (
    MOST_LINKS,
    NODE_HEADER,
    Graph,
    Search,
    add_neighbour,
    component,
    cut,
    expect_cut,
    new_mark,
    node_at,
    room_to_join,
    tidy_if_sparse,
)
from dynucb.kernels.jit.compiling import entry, inline, routine
from dynucb.kernels.jit.pointers import Floats, Ints, Vectors, address, view
from dynucb.kernels.jit.simd import lane_sum, zeros
from dynucb.kernels.linalg.factor import refactor
from dynucb.kernels.linalg.layout import Model, panel_count
from dynucb.kernels.linalg.posterior import sample_scores
from dynucb.kernels.linalg.scoring import score_candidates
from dynucb.kernels.linalg.update import update_model
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.owners import add_row, own_model, owner_at, prepare
from dynucb.kernels.state.policy import PolicyState
from dynucb.kernels.state.random import Random, below
from dynucb.kernels.state.table import Table, give_back, record_at, wipe

# Behind each node lie its user's F(n) and w, so that testing an edge reads nothing else.
RADIUS = NODE_HEADER - 1


class Club(PolicyState):
    alpha2: float
    graph: Graph
    n_users: int  # in the graph
    n_slots: int  # no slot from this one on is in the graph
    clusters: Table  # of `Cluster`, with no gaps, and room for one each
    largest: int  # the first of the largest clusters, or -1 if that has to be found again
    runner_up: int  # no other cluster is larger than this
    linking: Random
    #: For each slot, |w| - alpha2 F(n). By the triangle inequality, two users whose excesses add up
    #: to less than 0 agree. That settles most edges, from an array that stays in the cache.
    excess: Floats
    disputes: Ints  # scratch, with room for every slot


@inline
def cluster_at(policy: Club, k: int) -> Cluster:
    return view(Cluster, record_at(policy.clusters, k))


@inline
def margin(graph: Graph) -> int:
    """Each edge that a user loses can start a cluster, also those that she has just been given."""
    return graph.most_neighbours + MOST_LINKS + 2


@inline
def summary_of(policy: Club, slot: int) -> Floats:
    return view(Floats, node_at(policy.graph, slot))


@routine
def summarise(policy: Club, slot: int, weights: Floats) -> None:
    summary, n, squares = summary_of(policy, slot), owner_at(policy, slot).n_rows, zeros()
    for p in range(panel_count(policy.dim)):
        w = view(Vectors, weights)[p]
        view(Vectors, summary + NODE_HEADER)[p] = w
        squares += w * w
    summary[RADIUS] = math.sqrt((1.0 + math.log(1.0 + n)) / (1.0 + n))
    policy.excess[slot] = math.sqrt(lane_sum(squares)) - policy.alpha2 * summary[RADIUS]


@inline
def disagree(policy: Club, own: Floats, other: Floats) -> bool:
    bound, squares = policy.alpha2 * (own[RADIUS] + other[RADIUS]), zeros()
    for p in range(panel_count(policy.dim)):
        gap = view(Vectors, own + NODE_HEADER)[p] - view(Vectors, other + NODE_HEADER)[p]
        squares += gap * gap
    return lane_sum(squares) > bound * bound


@routine
def largest_cluster(policy: Club) -> int:
    """The first of the largest clusters, or -1 if there are no users."""
    if policy.largest < 0:
        most = policy.runner_up = 0
        for k in range(policy.clusters.used):
            size = cluster_at(policy, k).size
            policy.runner_up = max(policy.runner_up, min(size, most))
            if size > most:
                policy.largest, most = k, size
    return policy.largest


@routine
def sum_afresh(policy: Club, cluster: Cluster) -> None:
    """Rebuild a cluster's model from its members."""
    clear_evidence(policy, cluster)
    if cluster.size > 1:
        members = component(policy.graph, cluster.root, cluster.size)
        for i in range(members.count):
            if owner_at(policy, members.found[i]).n_rows:
                add_evidence(policy, cluster, owner_at(policy, members.found[i]))
        if cluster.model:
            refactor(cluster.model, policy.work)
    elif cluster.model:
        give_back(policy.models, address(cluster.model))
        cluster.model = view(Model, 0)


@inline
def new_cluster(policy: Club, root: int, size: int) -> int:
    k = policy.clusters.used
    policy.clusters.used += 1
    cluster_at(policy, k).root, cluster_at(policy, k).size = root, size
    return k


@routine
def split(policy: Club, side: Search, staying: int) -> None:
    """Make a cluster of `side`, which has come loose from the cluster of the user `staying`."""
    home = owner_at(policy, staying).home
    old, k = cluster_at(policy, home), new_cluster(policy, side.found[0], side.count)
    old.root, old.size = staying, old.size - side.count
    changed = cancelled = False
    for i in range(side.count):
        user = owner_at(policy, side.found[i])
        user.home = k
        if user.n_rows:
            changed, cancelled = True, remove_evidence(policy, old, user) != 0
    policy.runner_up = max(policy.runner_up, side.count)
    if home == policy.largest and old.size <= policy.runner_up:
        policy.largest = -1

    if cancelled or old.size == 1:
        sum_afresh(policy, old)
    elif changed:
        refactor(old.model, policy.work)
    sum_afresh(policy, cluster_at(policy, k))


@inline
def list_disputes(policy: Club, slot: int) -> int:
    """Write where the user's list has those who disagree with her. Return how many they are."""
    node, own, places = node_at(policy.graph, slot), summary_of(policy, slot), policy.disputes
    neighbours, excess, level, doubtful = node.neighbours, policy.excess, -policy.excess[slot], 0
    for position in range(node.length):  # No branch: it could not be predicted.
        places[doubtful] = position
        doubtful += excess[max(neighbours[position], 0)] > level
    count = 0
    for i in range(doubtful):
        other = neighbours[places[i]]
        if other >= 0 and disagree(policy, own, summary_of(policy, other)):
            expect_cut(node_at(policy.graph, other), slot, policy.n_slots)
            places[count] = places[i]
            count += 1
    return count


@routine
def prune(policy: Club, slot: int, all_edges: int) -> None:
    """Delete the user's edges to those who disagree with her, or all of them."""
    graph, node = policy.graph, node_at(policy.graph, slot)
    # Backwards, because searches read lists forwards: a common neighbour stays until last.
    for i in range((node.length if all_edges else list_disputes(policy, slot)) - 1, -1, -1):
        position = i if all_edges else policy.disputes[i]
        other = node.neighbours[position]
        if other >= 0:
            cut(graph, slot, position, policy.n_slots)
            side = loose_side(graph, slot, other)
            if side:
                split(policy, side, other if side.found[0] == slot else slot)
    tidy_if_sparse(node)


@routine
def join(policy: Club, slot: int) -> None:
    """Link a later user to 3 ln N random members of the largest cluster."""
    graph, k, slots = policy.graph, largest_cluster(policy), policy.n_slots
    policy.n_users += 1
    if k < 0:
        k = new_cluster(policy, slot, 0)
    cluster = cluster_at(policy, k)
    links = min(cluster.size, math.ceil(3.0 * math.log(float(policy.n_users))))

    # A large cluster is quicker to hit by chance than to list.
    is_listed = 0 < cluster.size * cluster.size < slots * links
    members = component(graph, cluster.root, cluster.size) if is_listed else graph.near
    linked = new_mark(graph)
    while node_at(graph, slot).degree < links:
        other = below(policy.linking, members.count if is_listed else slots)
        other = members.found[other] if is_listed else other
        is_member = node_at(graph, other).present and owner_at(policy, other).home == k
        if is_member and graph.marks[other] != linked:
            graph.marks[other] = linked
            add_neighbour(graph, slot, other)
            add_neighbour(graph, other, slot)

    adopt(graph, slot)
    node_at(graph, slot).present, owner_at(policy, slot).home = 1, k
    summarise(policy, slot, policy.prior.weights)
    cluster.size += 1
    if cluster.size == 2:
        sum_afresh(policy, cluster)
    policy.n_slots = max(slots, slot + 1)
    policy.margin = margin(graph)
    policy.cramped = graph.n_free < room_to_join(graph)


@inline
def serving_model(policy: Club, user: int) -> Model:
    is_member = user >= 0 and node_at(policy.graph, user).present
    k = owner_at(policy, user).home if is_member else largest_cluster(policy)
    if k < 0:
        return policy.prior
    cluster = cluster_at(policy, k)
    if cluster.size == 1:
        return own_model(policy, owner_at(policy, cluster.root))
    return cluster.model if cluster.model else policy.prior


@routine
def score(policy: Club, candidates: Candidates) -> None:
    score_candidates(
        serving_model(policy, candidates.user), candidates, exploration(policy), policy.work
    )


@routine
def sample(policy: Club, candidates: Candidates, scale: float, random: Random) -> None:
    sample_scores(serving_model(policy, candidates.user), candidates, scale, random, policy.work)


@routine
def learn(policy: Club, slot: int) -> None:
    """Test the user's edges as things stood before the row, then add it to her and her cluster."""
    if not node_at(policy.graph, slot).present:
        join(policy, slot)
    prune(policy, slot, 0)

    user = owner_at(policy, slot)
    cluster, own, was_rewarded = cluster_at(policy, user.home), prepare(policy, user), user.rewarded
    add_row(policy, user, own)
    summarise(policy, slot, own.weights)
    if cluster.size > 1:
        ensure_model(policy, cluster)
        update_model(cluster.model, policy.row, policy.work)
        cluster.rewarded += user.rewarded - was_rewarded
        cluster.changes += 1


@entry
def withdraw(policy: Club, slot: int) -> None:
    """Take a user out of the graph for good. The last cluster takes the number that she frees."""
    prune(policy, slot, 1)
    k, last = owner_at(policy, slot).home, policy.clusters.used - 1
    moved = cluster_at(policy, last)
    members = component(policy.graph, moved.root, moved.size)
    for i in range(members.count):
        owner_at(policy, members.found[i]).home = k
    for p in range(policy.clusters.size >> 6):
        view(Vectors, cluster_at(policy, k))[p] = view(Vectors, moved)[p]
    wipe(policy.clusters, address(moved))
    wipe(policy.graph.nodes, address(node_at(policy.graph, slot)))
    policy.clusters.used, policy.n_users, policy.largest = last, policy.n_users - 1, -1


@entry
def summarise_all(policy: Club) -> None:
    """Bring what edges are tested on up to date with the users' evidence."""
    for slot in range(policy.n_slots):
        if node_at(policy.graph, slot).present:
            summarise(policy, slot, own_model(policy, owner_at(policy, slot)).weights)


@entry
def rebuild(policy: Club) -> None:
    """Recompute every cluster from its members. Each may need a spare model."""
    for k in range(policy.clusters.used):
        sum_afresh(policy, cluster_at(policy, k))


@entry
def find_largest(policy: Club) -> int:
    return largest_cluster(policy)
