"""A user's prior leans toward her friends' weights.

A user publishes s (theta - m) and s, after each of her rows and when a sweep passes. Here m is
everybody's centre, and her share s = n / (n + 10) grows with her n rows. With sums over a user's
friends, and her centre c:

    pull = sum s (theta - m) + (m - c) sum s        prior = c + pull / (sum s + k)

So her centre counts as k well-known friends. What she publishes includes her own leaning, which is
how friends of friends are heard. It is in the features' own units, as the scales keep moving.
"""

from dynucb.kernels.clustering.friends import (
    Friends,
    degree_of,
    node_at,
    publish,
    published,
    sum_friends,
)
from dynucb.kernels.clustering.mixture import Mixed
from dynucb.kernels.effects.fading import Fading
from dynucb.kernels.effects.shrinkage import GRID, STRENGTHS, Shrinkage, best_strength
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Floats, Ints, prefetch_aside, view
from dynucb.kernels.jit.simd import LANES
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.linalg.update import write_row

FIRST_STRENGTH = 2.0
#: k is this times the strength that predicts best. Leaning further passes more on to others.
BOLDNESS = 0.5
USEFUL = 8.0  # a strength
MILD = STRENGTHS.index(USEFUL)
PATIENCE = 15_000.0  # trials
CLEAR = 4.0  # times noise^2: a difference of losses that is no accident
RESTING = 4  # Useless friends are tried, and publish, in one row of so many.
HALF_KNOWN = 10.0  # rows
FETCHED = 16  # friends


class Leaning(Struct):
    friends: Friends  # each publishes dim + 1 floats
    nodes: Ints  # for each user's slot, her node or -1. A friend need not be a user yet
    shrinkage: Shrinkage
    fading: Fading


@inline
def node_of(leaning: Leaning, user: int) -> int:
    """The node of a user who has friends, or else -1. A stranger comes as -2 - her node."""
    node = leaning.nodes[user] if user >= 0 else -2 - user
    return node if degree_of(leaning.friends, node) else -1


@inline
def is_useful(leaning: Leaning) -> bool:
    """Whether friends count for enough that it pays to keep what they publish fresh."""
    return best_strength(leaning.shrinkage) <= USEFUL


@inline
def is_resting(leaning: Leaning, n_updates: int) -> bool:
    shrinkage = leaning.shrinkage
    return shrinkage.best == GRID - 1 and shrinkage.trials >= PATIENCE and n_updates % RESTING != 0


@inline
def settle_doubt(leaning: Leaning, noise: float) -> None:
    """Where losses do not tell clearly, friends count at first, and later do not.

    They need time to show their worth, as what they publish grows by being passed on.
    """
    shrinkage, losses, margin = leaning.shrinkage, leaning.shrinkage.losses, CLEAR * noise * noise
    if shrinkage.trials >= PATIENCE:
        if losses[shrinkage.best] > -margin:
            shrinkage.best = GRID - 1
    elif shrinkage.best > MILD and losses[MILD] < losses[shrinkage.best] + margin:
        shrinkage.best = MILD


@inline
def fetch_friends(leaning: Leaning, node: int) -> None:
    """Start loading the nodes that `lean` and `tell_friends` will need."""
    graph, first = leaning.friends, node_at(leaning.friends, node)
    link = first.first
    for _ in range(min(first.n_kept, FETCHED)):
        for p in range(2 * graph.panels):
            prefetch_aside(view(Floats, published(graph, link.friend) + p))
        link = link.following


@inline
def step_of(leaning: Leaning, known: float) -> float:
    """What the pull is multiplied by, where the friends' shares add up to `known`."""
    return 1.0 / (known + BOLDNESS * best_strength(leaning.shrinkage))


@routine
def lean(policy: Mixed, leaning: Leaning, node: int, pull: Floats) -> float:
    """Write the pull, turn her centre in `policy.centre` into her prior, and return sum s."""
    dim, centre, common, scales = policy.dim, policy.centre, policy.centres, policy.scales
    sum_friends(leaning.friends, node, pull)
    known, pull[dim] = max(leaning.fading.weights * pull[dim], 0.0), 0.0
    step, totals = step_of(leaning, known), leaning.fading.totals
    for j in range(dim):
        pull[j] = totals * pull[j] / scales[j] + known * (common[j] - centre[j])
        centre[j] += step * pull[j]
    return known


@routine
def tell_friends(policy: Mixed, leaning: Leaning, node: int, rows: float, work: Floats) -> None:
    """Publish `policy.taste` for a user who has so many rows. `work` is a row."""
    dim, taste, common, scales = policy.dim, policy.taste, policy.centres, policy.scales
    share = rows / (rows + HALF_KNOWN)
    for j in range(dim):
        work[j] = (taste[j] - common[j]) * scales[j]
    write_row(work, work, dim, 0.0, share / leaning.fading.totals)
    work[dim] = share / leaning.fading.weights
    publish(leaning.friends, node, work)


@inline
def settle_published(leaning: Leaning, dim: int) -> None:
    graph, fading = leaning.friends, leaning.fading
    for node in range(graph.size):
        for start in 0, LANES * graph.panels:  # what she has published, and what she has received
            values = view(Floats, published(graph, node)) + start
            for j in range(dim):
                values[j] *= fading.totals
            values[dim] *= fading.weights
        node_at(graph, node).peak *= max(fading.totals, fading.weights)
