"""Find the best candidates in single precision, at twice the speed, where that is provably safe.

Most choices need only to know who leads. With u = 2^-24, rounding the inputs and every operation
moves a mean by at most (dim + 2) u |w| |x|, and a width by at most (1.5 dim + 4) u |x| times
sqrt(trace M^-1), which is at most sqrt(dim / ridge) (1 + stretch). If the leader is ahead by more
than twice the sum of these, exact scores would name the same one. Otherwise they are computed, for
those who are that close. The same goes for the places of a slate.
"""

import math

from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.loads import (
    SINGLE_LANES,
    load_singles,
    load_square_roots,
    store_singles,
    transpose_to_singles,
)
from dynucb.kernels.jit.pointers import Floats, Ints, Pointer, Singles, Vectors, view
from dynucb.kernels.jit.simd import (
    LANES,
    Vector,
    VectorType,
    count_bits,
    lane_max,
    lane_sum,
    lanes_reaching,
    maximum,
    zeros,
)
from dynucb.kernels.linalg.layout import TILE, Model, factor_size, panel_count
from dynucb.kernels.linalg.shortlist import UNDERFLOW, shortlist
from dynucb.kernels.linalg.tiles import (
    plan_fetching,
    start_tile,
    variance,
)
from dynucb.kernels.state.candidates import Candidates

WIDTH = 2 * SINGLE_LANES  # candidates in a tile
SMALLEST_DIAGONAL = 1e-20  # Below this, underflow could cause more error than is allowed for.
SCALES = 1e-25, 1e15  # Likewise beyond these. The bound has room for the two roundings of scaling.

# A failure costs two successes. Where they are common, as with repeated candidates, stop trying.
PENALTY, PATIENCE = 8, 16
CROWD = 128  # With fewer candidates to a place of a slate, too many would be scored twice.


class Rough(Pointer[Vector], element=VectorType(SINGLE_LANES, SINGLE_LANES, bits=32)):
    """A tile in single precision."""


@inline
def error_per_length(model: Model, weights: Floats, exploration: float) -> float:
    """A bound on a rough score's error, divided by |x|. Infinite if D is too small to round."""
    dim, squares, in_range = model.dim, zeros(), 0
    for p in range(panel_count(dim)):
        squares += view(Vectors, weights)[p] * view(Vectors, weights)[p]
        in_range += count_bits(lanes_reaching(view(Vectors, model.diagonal)[p], SMALLEST_DIAGONAL))
    widest = (1.0 + model.stretch) * math.sqrt(dim / model.ridge)
    reach = math.sqrt(lane_sum(squares)) + exploration * widest
    return (2 * dim + 8) * 2.0**-24 * reach if in_range == dim else math.inf


@inline
def error_at(slope: float, square: float, exploration: float) -> float:
    """A bound on the error of a rough score, given one from `error_per_length` and |x|^2."""
    return slope * (math.sqrt(square) + UNDERFLOW) + UNDERFLOW * (1.0 + exploration)


@inline
def round_model(rounded: Singles, model: Model, taste: Floats) -> None:
    """Write the weights, which are `taste`, and then D and W. That is all but the header."""
    source = view(Vectors, model.weights)
    for p in range(factor_size(model) - 1):
        store_singles(rounded + LANES * p, source[p])
    for p in range(panel_count(model.dim)):
        store_singles(rounded + LANES * p, view(Vectors, taste)[p])


@inline
def fill_rough(tile: Singles, dim: int, candidates: Candidates, first: int, starts: Ints) -> None:
    """tile[j * WIDTH + i] = feature j of candidate first + i, rounded."""
    start_tile(tile, WIDTH, dim, candidates, first, starts)
    features = candidates.features
    for i in range(0, WIDTH, SINGLE_LANES):
        for j in range(0, dim & -LANES, LANES):
            transpose_to_singles(tile + (j * WIDTH + i), WIDTH, features + j, starts + i)


@inline
def scale_rough(filled: Singles, dim: int, scales: Singles) -> None:
    """Multiply each feature of a tile by its scale."""
    tile = view(Rough, filled)
    for j in range(dim):
        tile[j] = scales[j] * tile[j]


@routine
def score_rough(
    results: Singles,
    rounded: Singles,
    dim: int,
    filled: Singles,
    candidates: Candidates,
    fetches_all: int,
) -> None:
    """results = the means, the squared lengths and the variances of one tile."""
    out, tile, padded = view(Rough, results), view(Rough, filled), LANES * panel_count(dim + 1)
    mean, length = rounded[0] * tile[0], tile[0] * tile[0]
    for j in range(1, dim):
        mean, length = mean + rounded[j] * tile[j], length + tile[j] * tile[j]
    out[0], out[1] = mean, length
    out[2] = variance(
        rounded + 2 * padded, rounded + padded, dim, tile, candidates, fetches_all != 0
    )


@inline
def rough_scores(results: Singles, lane: int, exploration: float) -> Vector:
    """Eight scores from `score_rough`. An overflow becomes NaN, which is never ruled out."""
    width = load_square_roots(results + (2 * WIDTH + lane))
    score = load_singles(results + lane) + exploration * width
    return score + (score - score)


@inline
def is_worth_bounding(candidates: Candidates, fewest: int) -> bool:
    """Whether there are over `fewest` candidates for one place, or a crowd for several."""
    return (
        candidates.count > (fewest if candidates.places == 1 else CROWD * candidates.places)
        and candidates.places > 0
    )


@routine
def bound_in_float32(
    model: Model,
    taste: Floats,
    candidates: Candidates,
    exploration: float,
    slack: float,
    scales: Singles,
    work: Floats,
) -> int:
    """Write rough scores, with `taste` as the weights, and the level below which none has a place.

    Return the leader if there is one place and it is surely hers, or else -1. The exact scores may
    hold something more, from 0 to slack * |x|. Unless `scales` is null, x is the features times
    these, which lie within `SCALES`. The peak is then that of x.
    """
    dim, count, scores = model.dim, candidates.count, view(Vectors, candidates.scores)
    starts, results = view(Ints, work), view(Singles, work + TILE)
    rounded, tile = results + 3 * TILE, results + (3 * TILE + 2 * LANES * (factor_size(model) >> 1))
    slope = error_per_length(model, taste, exploration) + 0.5 * slack
    round_model(rounded, model, taste)

    lengths = zeros()
    for first in range(0, count, WIDTH):
        fill_rough(tile, dim, candidates, first, starts)
        if scales:
            scale_rough(tile, dim, scales)
        fetches_all = plan_fetching(candidates, dim, first + WIDTH, WIDTH)
        score_rough(results, rounded, dim, tile, candidates, fetches_all)
        for i in range(0, WIDTH, LANES):
            scores[(first + i) >> 3] = rough_scores(results, i, exploration)
            lengths = maximum(load_singles(results + (WIDTH + i)), lengths)

    candidates.peak = 2.0 * math.sqrt(lane_max(lengths)) + UNDERFLOW
    shortlist(candidates, 2.0 * error_at(slope, lane_max(lengths), exploration))
    return candidates.leader
