"""Many candidates against one model: mean = w'x and width = sqrt(x' W' diag(D) W x).

Candidates are scored a tile at a time, one in each lane: tile[j] is feature j of all of them. Every
lane of every tile goes through the same operations in the same order, so equal candidates get
bit-identical scores. To keep that true, never add two products: a * b + c * d can fuse two ways.
"""

import math

from dynucb.kernels.jit.compiling import has_avx512, inline, routine
from dynucb.kernels.jit.loads import locate, transpose
from dynucb.kernels.jit.pointers import Floats, Ints, Pointer, Vectors, view
from dynucb.kernels.jit.simd import (
    LANES,
    Vector,
    VectorType,
    lane_max,
    lanes_reaching,
    maximum,
    sqrt,
    zeros,
)
from dynucb.kernels.linalg.layout import BLOCK, TILE, Model, panel_count, panel_origin
from dynucb.kernels.state.candidates import Candidates, fetch_share, want_rows

# Scoring holds five tile-wide vectors at once. Only AVX-512 has the registers for wide tiles.
HAS_WIDE_TILES = has_avx512()

CACHED = 2**15  # floats. A larger table is taken to lie outside the cache.


class Wide(Pointer[Vector], element=VectorType(*[LANES] * (TILE // LANES))):
    """A tile of 32 candidates."""


@inline
def find_starts(starts: Ints, width: int, stride: int, candidates: Candidates, first: int) -> None:
    """Where each lane's row starts. Lane i is candidate first + i. Spare ones have row 0."""
    items, count = candidates.items + first, candidates.count - first
    for i in range(0, width, LANES):
        locate(starts + i, 0, stride, items + i, count - i)


@inline
def start_tile(
    tile: Pointer[float], width: int, dim: int, candidates: Candidates, first: int, starts: Ints
) -> None:
    """`find_starts`, and copy the features past the last whole vector."""
    find_starts(starts, width, dim, candidates, first)
    features = candidates.features
    for j in range(dim & -LANES, dim):
        for i in range(width):
            tile[j * width + i] = features[starts[i] + j]


@inline
def fill_tile(
    tile: Floats, width: int, dim: int, candidates: Candidates, first: int, starts: Ints
) -> None:
    """tile[j * width + i] = feature j of candidate first + i."""
    start_tile(tile, width, dim, candidates, first, starts)
    features = candidates.features
    for i in range(0, width, LANES):
        for j in range(0, dim & -LANES, LANES):
            transpose(tile + (j * width + i), width, features + j, starts + i)


@inline
def plan_fetching(candidates: Candidates, dim: int, stop: int, width: int) -> bool:
    """Before a tile that ends at `stop`: whether to fetch all that is wanted during it."""
    if stop < candidates.count and candidates.count * dim > CACHED:
        want_rows(
            candidates,
            candidates.features,
            dim,
            candidates.items + stop,
            min(width, candidates.count - stop),
        )
        return True
    return stop >= candidates.count


@inline
def block_of(lower: Pointer[float], dim: int, row: int, column: int) -> Pointer[float]:
    """W[row + i, column + j] is at 8i + j, as far as the edge of the panel."""
    return lower + (LANES * (panel_origin(dim, column >> 3) + row) + (column & 7))


@inline
def mean_and_size(
    weights: Pointer[float], dim: int, tile: Pointer[Vector]
) -> tuple[Vector, Vector]:
    """w'x, and the sum of |x_j|, which costs the multipliers nothing."""
    mean, size = weights[0] * tile[0] + 0.0, abs(tile[0])
    for j in range(1, dim):
        mean, size = mean + weights[j] * tile[j], size + abs(tile[j])
    return mean, size


@inline
def variance(
    lower: Pointer[float],
    diagonal: Pointer[float],
    dim: int,
    tile: Pointer[Vector],
    candidates: Candidates,
    fetches_all: bool,
) -> Vector:
    """sum D_i y_i^2, where y = W x. Meanwhile fetch all that is wanted, or half of it."""
    n_wanted = candidates.n_wanted if fetches_all else candidates.n_wanted >> 1
    candidates.n_wanted -= n_wanted
    wanted, step = candidates.wanted + candidates.n_wanted, 0
    total, whole = tile[0] - tile[0], dim & -BLOCK
    steps = whole * (whole + BLOCK) >> 5  # the blocks of W
    for row in range(0, whole, BLOCK):
        # Fetch first. A branch between a load and its use costs LLVM a separate broadcast.
        step = fetch_share(wanted, n_wanted, step, steps)
        x, w = tile + row, block_of(lower, dim, row, row)
        y0 = x[0]
        y1 = x[1] + w[8] * x[0]
        y2 = x[2] + w[16] * x[0] + w[17] * x[1]
        y3 = x[3] + w[24] * x[0] + w[25] * x[1] + w[26] * x[2]
        for column in range(0, row, BLOCK):
            step = fetch_share(wanted, n_wanted, step, steps)
            x, w = tile + column, block_of(lower, dim, row, column)
            for j in range(BLOCK):
                y0 += w[j] * x[j]
                y1 += w[8 + j] * x[j]
                y2 += w[16 + j] * x[j]
                y3 += w[24 + j] * x[j]
        total += diagonal[row] * y0 * y0
        total += diagonal[row + 1] * y1 * y1
        total += diagonal[row + 2] * y2 * y2
        total += diagonal[row + 3] * y3 * y3

    for row in range(whole, dim):
        y, rest = tile[row], tile[0] - tile[0]
        for column in range(0, whole, BLOCK):
            x, w = tile + column, block_of(lower, dim, row, column)
            y, rest = y + w[0] * x[0] + w[1] * x[1], rest + w[2] * x[2] + w[3] * x[3]
        y += rest
        for j in range(row - whole):
            y += block_of(lower, dim, row, whole)[j] * tile[whole + j]
        total += diagonal[row] * y * y
    return total


@routine
def score_tiles(
    model: Model, candidates: Candidates, exploration: float, level: float, work: Floats
) -> None:
    """Write the candidates' means, widths and scores = mean + exploration * width.

    Unless `level` is NaN, they have rough scores, and those below it may be left as they are.
    """
    dim, weights, diagonal, lower = model.dim, model.weights, model.diagonal, model.lower
    starts, tile, done = view(Ints, work), work + TILE, 0
    longest = zeros()
    if HAS_WIDE_TILES and math.isnan(level):
        wide = view(Wide, tile)
        while candidates.count - done > TILE // 2:
            fill_tile(tile, TILE, dim, candidates, done, starts)
            fetches_all = plan_fetching(candidates, dim, done + TILE, TILE)
            view(Wide, candidates.means + done)[0], view(Wide, work)[0] = mean_and_size(
                weights, dim, wide
            )
            for p in range(TILE // LANES):
                longest = maximum(view(Vectors, work)[p], longest)
            view(Wide, candidates.widths + done)[0] = variance(
                lower, diagonal, dim, wide, candidates, fetches_all
            )
            done += TILE

    narrow, scores = view(Vectors, tile), view(Vectors, candidates.scores)
    means, widths = view(Vectors, candidates.means), view(Vectors, candidates.widths)
    for p in range(panel_count(candidates.count)):
        if not lanes_reaching(scores[p], level):
            continue
        if LANES * p >= done:
            fill_tile(tile, LANES, dim, candidates, LANES * p, starts)
            fetches_all = math.isnan(level) and plan_fetching(
                candidates, dim, LANES * (p + 1), LANES
            )
            means[p], size = mean_and_size(weights, dim, narrow)
            longest = maximum(size, longest)
            widths[p] = variance(lower, diagonal, dim, narrow, candidates, fetches_all)
        widths[p] = sqrt(widths[p])
        scores[p] = means[p] + exploration * widths[p]
    if math.isnan(level):
        candidates.peak = lane_max(longest)
