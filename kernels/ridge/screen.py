"""Find the best candidate in single precision, at twice the speed, where that is provably safe.

Most choices need only to know who leads. With u = 2^-24, rounding the inputs and every operation
moves a mean by at most (dim + 2) u |w| |x|, and a width by at most (1.5 dim + 4) u |x| times
sqrt(trace M^-1), which is at most sqrt(dim / ridge). If the leader is ahead by more than twice the
sum of these, exact scores would name the same one. Otherwise they are computed.
"""

import math

from dynucb.kernels.language.jit import inline, routine
from dynucb.kernels.language.loads import (
    SINGLE_LANES,
    load_singles,
    load_square_roots,
    store_singles,
    transpose_to_singles,
)
from dynucb.kernels.language.pointers import Floats, Ints, Pointer, Singles, Vectors, view
from dynucb.kernels.language.simd import (
    LANES,
    Vector,
    VectorType,
    broadcast,
    count_bits,
    keep_first,
    lane_max,
    lane_sum,
    lanes_reaching,
    lowest_bit,
    maximum,
    zeros,
)
from dynucb.kernels.offer import Offer
from dynucb.kernels.ridge.layout import TILE, Model, panel_count
from dynucb.kernels.ridge.tiles import score_tiles, start_tile, variance

WIDTH = 2 * SINGLE_LANES  # candidates in a tile
UNDERFLOW = 1e-15  # more than any error that underflow can cause, given the next
SMALLEST_DIAGONAL = 1e-20

# A failure costs two successes. Where they are common, as with repeated candidates, stop trying.
PENALTY, PATIENCE = 8, 16


class Rough(Pointer[Vector], element=VectorType(SINGLE_LANES, SINGLE_LANES, bits=32)):
    """A tile in single precision."""


@inline
def error_per_length(model: Model, weights: Floats, exploration: float) -> float:
    """A bound on a rough score's error, divided by |x|. Infinite if D is too small to round."""
    dim, squares, in_range = model.dim, zeros(), 0
    for p in range(panel_count(dim)):
        squares += view(Vectors, weights)[p] * view(Vectors, weights)[p]
        in_range += count_bits(lanes_reaching(view(Vectors, model.diagonal)[p], SMALLEST_DIAGONAL))
    reach = math.sqrt(lane_sum(squares)) + exploration * math.sqrt(dim / model.ridge)
    return (2 * dim + 8) * 2.0**-24 * reach if in_range == dim else math.inf


@inline
def write_rough(
    out: Rough, weights: Singles, dim: int, tile: Rough, offer: Offer, is_last: bool
) -> None:
    """out = the means, the squared lengths and the variances. D and W lie behind the weights."""
    mean, length = weights[0] * tile[0], tile[0] * tile[0]
    for j in range(1, dim):
        mean, length = mean + weights[j] * tile[j], length + tile[j] * tile[j]
    out[0], out[1], padded = mean, length, LANES * panel_count(dim + 1)
    out[2] = variance(weights + 2 * padded, weights + padded, dim, tile, offer, is_last)


@routine
def screen(
    model: Model, taste: Floats, offer: Offer, exploration: float, slack: float, work: Floats
) -> int:
    """Write rough scores, with `taste` as the weights. Return who is sure to lead, or else -1.

    The exact scores may hold something more, from 0 to slack * |x|.
    """
    dim, count, scores = model.dim, offer.count, view(Vectors, offer.scores)
    starts, results = view(Ints, work), view(Singles, work + TILE)
    weights, tile = results + 3 * TILE, results + (3 * TILE + 2 * LANES * (model.factor_size >> 1))
    slope = error_per_length(model, taste, exploration) + 0.5 * slack
    for p in range(model.factor_size - 1):
        store_singles(weights + LANES * p, view(Vectors, model.weights)[p])
    for p in range(panel_count(dim)):
        store_singles(weights + LANES * p, view(Vectors, taste)[p])

    lengths, highs = zeros(), broadcast(-math.inf)
    for first in range(0, count, WIDTH):
        start_tile(tile, WIDTH, dim, offer, first, starts)
        for i in range(0, WIDTH, SINGLE_LANES):
            for j in range(0, dim & -LANES, LANES):
                transpose_to_singles(tile + (j * WIDTH + i), WIDTH, offer.features + j, starts + i)
        is_last = first + WIDTH >= count
        write_rough(view(Rough, results), weights, dim, view(Rough, tile), offer, is_last)
        for i in range(0, WIDTH, LANES):
            width = load_square_roots(results + (2 * WIDTH + i))
            score = load_singles(results + i) + exploration * width
            # Adding score - score turns an overflow into NaN, which counts as a contender below.
            score = keep_first(score + (score - score), count - first - i, -math.inf)
            scores[(first + i) >> 3], highs = score, maximum(score, highs)
            lengths = maximum(load_singles(results + (WIDTH + i)), lengths)

    error = slope * (math.sqrt(lane_max(lengths)) + UNDERFLOW) + UNDERFLOW * (1.0 + exploration)
    offer.level = level = lane_max(highs) - 2.0 * error
    contenders = leader = 0
    for p in range(panel_count(count)):
        close = lanes_reaching(scores[p], level)
        contenders += count_bits(close)
        leader += LANES * p + lowest_bit(close) if close else 0
    return leader if contenders == 1 else -1


@routine
def score_candidates(model: Model, offer: Offer, exploration: float, work: Floats) -> None:
    """As `score_tiles`, but where only the leader is needed the scores may be left rough."""
    if offer.leader_only and offer.count > LANES:
        offer.doubt = max(offer.doubt - 1, 0)
        if offer.doubt < PATIENCE:
            offer.leader = screen(model, model.weights, offer, exploration, 0.0, work)
            if offer.leader >= 0:
                return
            offer.doubt += PENALTY
    score_tiles(model, offer, exploration, work)
