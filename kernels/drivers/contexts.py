"""The leading arm for each of many contexts.

Contexts take the place of candidates in the tiles of `ridge.screen`, so that each arm's model is
read once for a whole block of them. The bound on the error is the same.
"""

import math

from dynucb.kernels.drivers.batches import Batch, ticket_of
from dynucb.kernels.explore.state import TICKET_HEADER
from dynucb.kernels.language.jit import entry, inline
from dynucb.kernels.language.loads import copy_floats, load_singles
from dynucb.kernels.language.pointers import Floats, Ints, Singles, Vectors, address, view
from dynucb.kernels.language.simd import LANES, Vector, broadcast, maximum, where_greater
from dynucb.kernels.models.disjoint import arm_model
from dynucb.kernels.offer import want
from dynucb.kernels.policy import Policy
from dynucb.kernels.ridge.layout import TILE, factor_size
from dynucb.kernels.ridge.screen import (
    WIDTH,
    error_at,
    error_per_length,
    fill_rough,
    rough_scores,
    round_model,
    score_rough,
)

CONTEXTS = 256  # in a block. The offer needs the capacity for them.

#: The standings have a row of `CONTEXTS` floats for each of these.
BEST, SECOND, LEADER, SQUARE, END = range(0, 5 * CONTEXTS, CONTEXTS)


def scratch_size(dim: int) -> int:
    """Floats for the standings, and for a block in single precision."""
    return END + CONTEXTS * dim // 2


@inline
def enter(standings: Floats, arm: int, score: Vector) -> None:
    """Count one arm's scores in, for eight contexts. A NaN stays in second place for good."""
    best, second = view(Vectors, standings + BEST), view(Vectors, standings + SECOND)
    leader = view(Vectors, standings + LEADER)
    second[0] = maximum(where_greater(score, best[0], best[0], score), second[0]) + (score - score)
    leader[0] = where_greater(score, best[0], broadcast(float(arm)), leader[0])
    best[0] = maximum(score, best[0])


@inline
def run_block(policy: Policy, batch: Batch, standings: Floats) -> float:
    """Score the offer's contexts by every arm. Return the highest `error_per_length`."""
    offer, dim, tiles, slope = policy.offer, policy.dim, view(Singles, standings + END), 0.0
    starts, results = view(Ints, policy.work), view(Singles, policy.work + TILE)
    rounded = results + 3 * TILE
    for first in range(0, offer.count, WIDTH):
        fill_rough(tiles + first * dim, dim, offer, first, starts)
    for i in range(LEADER):
        standings[i] = -math.inf

    for arm in range(batch.count):
        model = arm_model(policy, batch.arms[arm])
        error = error_per_length(model, model.weights, policy.alpha)
        slope = max(slope, error) if error < math.inf else math.inf
        round_model(rounded, model, model.weights)
        following = arm_model(policy, batch.arms[min(arm + 1, batch.count - 1)])
        want(offer, address(following), 64 * factor_size(model))
        for first in range(0, offer.count, WIDTH):
            score_rough(results, rounded, dim, tiles + first * dim, offer, 0)
            for i in range(0, WIDTH, LANES):
                enter(standings + (first + i), arm, rough_scores(results, i, policy.alpha))
                squares = load_singles(results + (WIDTH + i))
                view(Vectors, standings + (SQUARE + first + i))[0] = squares
    return slope


@entry
def find_leading_arms(policy: Policy, batch: Batch, standings: Floats) -> int:
    """As `find_leaders`, for a per-arm policy and a context for each offer."""
    offer, dim = policy.offer, policy.dim
    for first in range(batch.done, batch.size, CONTEXTS):
        offer.features, offer.items = batch.features + first * dim, offer.in_order
        offer.count, offer.n_wanted = min(CONTEXTS, batch.size - first), 0
        slope = run_block(policy, batch, standings)
        for i in range(offer.count):
            own = standings + i
            is_clear = own[BEST] - own[SECOND] > 2.0 * error_at(slope, own[SQUARE], policy.alpha)
            is_usual = 2.0 * math.sqrt(own[SQUARE]) <= policy.limit
            batch.leaders[first + i] = int(own[LEADER]) if is_clear and is_usual else -1
            ticket = ticket_of(policy, batch, first + i)
            copy_floats(ticket + TICKET_HEADER, offer.features + i * dim, dim)
    return 0
