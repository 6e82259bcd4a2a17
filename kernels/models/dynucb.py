"""DynUCB (Nguyen and Lauw, 2014): serve from the user's cluster, then move her to the nearest."""

from dynucb.kernels.clustering.centroids import Centroids, nearest_centroid, set_centroid
from dynucb.kernels.clustering.clusters import (
    Cluster,
    add_evidence,
    clear_evidence,
    ensure_model,
    exploration,
    remove_evidence,
)
from dynucb.kernels.clustering.hashing import Hasher, hash_modulo
from dynucb.kernels.jit.compiling import entry, inline, routine
from dynucb.kernels.jit.objects import Object
from dynucb.kernels.jit.pointers import Floats, Ints, Vectors, view
from dynucb.kernels.jit.simd import LANES, zeros
from dynucb.kernels.linalg.factor import refactor
from dynucb.kernels.linalg.layout import Model, panel_count
from dynucb.kernels.linalg.posterior import sample_scores
from dynucb.kernels.linalg.scoring import score_candidates
from dynucb.kernels.linalg.update import update_model, update_sums
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.owners import add_row, own_model, owner_at, prepare
from dynucb.kernels.state.policy import PolicyState
from dynucb.kernels.state.random import Random
from dynucb.kernels.state.table import Table, record_at


class Clustered(PolicyState):
    """A user counts as a member of her home from her first row on."""

    pooled: int  # whether a centroid is the cluster's own w, and not the mean of its members' w
    clusters: Table  # of `Cluster`
    weight_sums: Floats  # for each cluster, the sum of its members' w, in whole vectors
    centroids: Centroids
    traveller: Floats  # scratch: the w of a user who is moving
    hasher: Hasher


@inline
def cluster_at(policy: Clustered, k: int) -> Cluster:
    return view(Cluster, record_at(policy.clusters, k))


@inline
def weight_sum(policy: Clustered, k: int) -> Floats:
    return policy.weight_sums + k * LANES * panel_count(policy.dim)


@inline
def add_weights(policy: Clustered, k: int, weights: Floats, sign: float) -> None:
    total = view(Vectors, weight_sum(policy, k))
    for p in range(panel_count(policy.dim)):
        total[p] += sign * view(Vectors, weights)[p]


@inline
def clear_weights(policy: Clustered, k: int) -> None:
    for p in range(panel_count(policy.dim)):
        view(Vectors, weight_sum(policy, k))[p] = zeros()


@routine
def place_centroid(policy: Clustered, k: int) -> None:
    cluster = cluster_at(policy, k)
    if policy.pooled and cluster.model:
        set_centroid(policy.centroids, k, cluster.model.weights, 1.0)
    else:
        set_centroid(policy.centroids, k, weight_sum(policy, k), 1.0 / max(cluster.size, 1))


@inline
def settle(policy: Clustered, k: int) -> None:
    """Bring a cluster's factor and centroid up to date with its sums."""
    if cluster_at(policy, k).model:
        refactor(cluster_at(policy, k).model, policy.work)
    place_centroid(policy, k)


@routine
def enter(policy: Clustered, slot: int, k: int, weights: Floats) -> None:
    """Add a user, whose w is given, to the sums of cluster k."""
    user, cluster = owner_at(policy, slot), cluster_at(policy, k)
    user.home = k
    cluster.size += 1
    add_evidence(policy, cluster, user)
    add_weights(policy, k, weights, 1.0)


@routine
def sum_afresh(policy: Clustered, first: int, stop: int) -> None:
    """Rebuild the sums of clusters `first` to `stop` - 1 from their members."""
    members = 0
    for k in range(first, stop):
        members += cluster_at(policy, k).size
        cluster_at(policy, k).size = 0
        clear_evidence(policy, cluster_at(policy, k))
        clear_weights(policy, k)
    if members or stop - first == policy.centroids.count:
        for slot in range(policy.owners.used):
            user = owner_at(policy, slot)
            if user.n_rows and first <= user.home < stop:
                enter(policy, slot, user.home, own_model(policy, user).weights)


@routine
def leave(policy: Clustered, slot: int, weights: Floats) -> None:
    """Take a user, whose w is given, out of the sums of her home. It may overwrite `replayed`."""
    user = owner_at(policy, slot)
    home, cluster = user.home, cluster_at(policy, user.home)
    user.home = -1
    cluster.size -= 1
    add_weights(policy, home, weights, -1.0)
    if remove_evidence(policy, cluster, user) or cluster.size == 0:
        sum_afresh(policy, home, home + 1)
    elif cluster.rewarded == 0:
        clear_weights(policy, home)


@inline
def move(policy: Clustered, slot: int, target: int, weights: Floats) -> None:
    for p in range(panel_count(policy.dim)):
        view(Vectors, policy.traveller)[p] = view(Vectors, weights)[p]
    leave(policy, slot, policy.traveller)
    enter(policy, slot, target, policy.traveller)


@routine
def place(policy: Clustered, user: Ints) -> int:
    """A stranger's first cluster is a hash of her id."""
    return hash_modulo(policy.hasher, view(Object, user), policy.salt, policy.centroids.count)


@inline
def serving_model(policy: Clustered, user: int) -> Model:
    cluster = cluster_at(policy, -1 - user if user < 0 else owner_at(policy, user).home)
    return cluster.model if cluster.model else policy.prior


@routine
def score(policy: Clustered, candidates: Candidates) -> None:
    score_candidates(
        serving_model(policy, candidates.user), candidates, exploration(policy), policy.work
    )


@routine
def sample(policy: Clustered, candidates: Candidates, scale: float, random: Random) -> None:
    sample_scores(serving_model(policy, candidates.user), candidates, scale, random, policy.work)


@routine
def learn(policy: Clustered, slot: int) -> None:
    """Add the row to the user and her cluster, then move her to the nearest centroid."""
    user = owner_at(policy, slot)
    home, cluster, is_new = user.home, cluster_at(policy, user.home), user.n_rows == 0
    own = prepare(policy, user)

    cluster.rewarded -= user.rewarded
    add_weights(policy, home, own.weights, -1.0)
    add_row(policy, user, own)
    add_weights(policy, home, own.weights, 1.0)
    cluster.rewarded += user.rewarded
    cluster.size += is_new
    cluster.changes += 1
    ensure_model(policy, cluster)

    if not policy.pooled:
        place_centroid(policy, home)
    # A lone member is her own mean, whatever rounding the sum has gathered.
    must_stay = not policy.pooled and (is_new or cluster.size == 1)
    nearest = home if must_stay else nearest_centroid(policy.centroids, own.weights, home)
    if nearest != home:
        update_sums(cluster.model, policy.row, 1.0)
        move(policy, slot, nearest, own.weights)
        settle(policy, home)
        settle(policy, nearest)
    else:
        update_model(cluster.model, policy.row, policy.work)
        if policy.pooled:
            place_centroid(policy, home)


@entry
def withdraw(policy: Clustered, slot: int) -> None:
    """Take a user out of her cluster for good."""
    user = owner_at(policy, slot)
    if user.n_rows:
        home = user.home
        leave(policy, slot, own_model(policy, user).weights)
        settle(policy, home)


@entry
def rebuild(policy: Clustered) -> None:
    """Recompute every cluster from its members."""
    sum_afresh(policy, 0, policy.centroids.count)
    for k in range(policy.centroids.count):
        settle(policy, k)


@entry
def place_centroids(policy: Clustered) -> None:
    """Recompute the centroids alone."""
    for k in range(policy.centroids.count):
        place_centroid(policy, k)


@entry
def list_weights(policy: Clustered, weights: Floats) -> None:
    """Write every slot's w to `weights`, each in whole vectors."""
    panels = panel_count(policy.dim)
    for slot in range(policy.owners.used):
        own = view(Vectors, own_model(policy, owner_at(policy, slot)).weights)
        for p in range(panels):
            view(Vectors, weights)[slot * panels + p] = own[p]


@entry
def sweep(policy: Clustered, weights: Floats) -> int:
    """One step of Lloyd's algorithm, on the w from `list_weights`. Return the number of moves."""
    moves = 0
    for slot in range(policy.owners.used):
        user, own = owner_at(policy, slot), weights + slot * LANES * panel_count(policy.dim)
        nearest = nearest_centroid(policy.centroids, own, user.home) if user.n_rows else user.home
        if nearest != user.home:
            move(policy, slot, nearest, own)
            moves += 1
    for k in range(policy.centroids.count):
        settle(policy, k)
    return moves
