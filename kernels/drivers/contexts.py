"""The leading arm for each of many contexts.

Contexts take the place of candidates in the tiles of `float32_bound`, so that each arm's model is
read once for a whole block of them. The bound on the error is the same.
"""

import math

from dynucb.kernels.drivers.batches import Batch, record_of
from dynucb.kernels.explore.state import RECORD_HEADER
from dynucb.kernels.jit.compiling import entry, inline
from dynucb.kernels.jit.loads import copy_floats, load_singles
from dynucb.kernels.jit.pointers import Floats, Ints, Singles, Vectors, address, view
from dynucb.kernels.jit.simd import LANES, Vector, broadcast, maximum, where_greater
from dynucb.kernels.linalg.float32_bound import (
    WIDTH,
    error_at,
    error_per_length,
    fill_rough,
    rough_scores,
    round_model,
    score_rough,
)
from dynucb.kernels.linalg.layout import TILE, factor_size
from dynucb.kernels.models.disjoint import arm_model
from dynucb.kernels.state.candidates import want
from dynucb.kernels.state.policy import PolicyState

CONTEXTS = 256  # in a block. The score buffers need room for them.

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
def run_block(policy: PolicyState, batch: Batch, standings: Floats) -> float:
    """Score the block's contexts by every arm. Return the highest `error_per_length`."""
    candidates, dim, tiles, slope = (
        policy.candidates,
        policy.dim,
        view(Singles, standings + END),
        0.0,
    )
    starts, results = view(Ints, policy.work), view(Singles, policy.work + TILE)
    rounded = results + 3 * TILE
    for first in range(0, candidates.count, WIDTH):
        fill_rough(tiles + first * dim, dim, candidates, first, starts)
    for i in range(LEADER):
        standings[i] = -math.inf

    for arm in range(batch.count):
        model = arm_model(policy, batch.arms[arm])
        error = error_per_length(model, model.weights, policy.alpha)
        slope = max(slope, error) if error < math.inf else math.inf
        round_model(rounded, model, model.weights)
        following = arm_model(policy, batch.arms[min(arm + 1, batch.count - 1)])
        want(candidates, address(following), 64 * factor_size(model))
        for first in range(0, candidates.count, WIDTH):
            score_rough(results, rounded, dim, tiles + first * dim, candidates, 0)
            for i in range(0, WIDTH, LANES):
                enter(standings + (first + i), arm, rough_scores(results, i, policy.alpha))
                squares = load_singles(results + (WIDTH + i))
                view(Vectors, standings + (SQUARE + first + i))[0] = squares
    return slope


@entry
def find_leading_arms(policy: PolicyState, batch: Batch, standings: Floats) -> int:
    """As `find_leaders`, for a per-arm policy and a context for each round."""
    candidates, dim = policy.candidates, policy.dim
    for first in range(batch.done, batch.size, CONTEXTS):
        candidates.features, candidates.items = batch.features + first * dim, candidates.in_order
        candidates.count, candidates.n_wanted = min(CONTEXTS, batch.size - first), 0
        slope = run_block(policy, batch, standings)
        for i in range(candidates.count):
            own = standings + i
            is_clear = own[BEST] - own[SECOND] > 2.0 * error_at(slope, own[SQUARE], policy.alpha)
            is_usual = 2.0 * math.sqrt(own[SQUARE]) <= policy.limit
            batch.leaders[first + i] = int(own[LEADER]) if is_clear and is_usual else -1
            record = record_of(policy, batch, first + i)
            copy_floats(record + RECORD_HEADER, candidates.features + i * dim, dim)
    return 0
