"""Many candidates against one model: mean = w'x and width = sqrt(x' W' diag(D) W x).

Candidates are scored a tile at a time, one in each lane: tile[j] is feature j of all of them. Every
lane of every tile goes through the same operations in the same order, so equal candidates get
bit-identical scores. To keep that true, never add two products: a * b + c * d can fuse two ways.
"""

from dynucb.kernels.language.jit import has_avx512, inline, routine
from dynucb.kernels.language.pointers import (
    Floats,
    Ints,
    Pointer,
    Vectors,
    prefetch,
    transpose,
    view,
)
from dynucb.kernels.language.simd import LANES, Vector, VectorType, sqrt
from dynucb.kernels.offer import Offer
from dynucb.kernels.ridge.layout import BLOCK, TILE, Model, panel_origin

# Scoring holds five tile-wide vectors at once. Only AVX-512 has the registers for wide tiles.
WIDE = TILE if has_avx512() else LANES
PREFETCH_LINES = 8  # for each block of W: a whole model during one tile at dim = 25


class Wide(Pointer[Vector], element=VectorType(*[LANES] * (WIDE // LANES))):
    """The address of a full tile."""


class Trimmed(Pointer[Vector], element=VectorType(LANES, LANES, LANES, LANES // 2)):
    """A full tile less its last four lanes, for processors that split each register in two."""


@inline
def fill_tile(tile: Floats, width: int, dim: int, offer: Offer, first: int, starts: Ints) -> None:
    """tile[j * width + i] = feature j of candidate first + i. Spare lanes repeat the last."""
    features, items, last = offer.features, offer.items, offer.count - 1
    for i in range(width):
        starts[i] = dim * items[min(first + i, last)]
    whole = dim & -LANES
    for j in range(whole, dim):
        for i in range(width):
            tile[j * width + i] = features[starts[i] + j]
    for i in range(0, width, LANES):
        for j in range(0, whole, LANES):
            transpose(tile + (j * width + i), width, features + j, starts + i)


@inline
def score_tile(
    model: Model,
    tile: Pointer[Vector],
    offer: Offer,
    out: Pointer[Vector],
    squares: Pointer[Vector],
) -> None:
    """out[0] = w'x and squares[0] = sum D_i y_i^2, where y = W x."""
    dim, lower, diagonal, weights = model.dim, model.lower, model.diagonal, model.weights
    upcoming, lines = offer.upcoming, offer.upcoming_lines
    mean = weights[0] * tile[0]
    for j in range(1, dim):
        mean += weights[j] * tile[j]
    out[0] = mean

    total = mean - mean
    whole = dim & -BLOCK
    for row in range(0, whole, BLOCK):
        x, w = tile + row, lower + (LANES * (panel_origin(dim, row >> 3) + row) + (row & 7))
        y0 = x[0]
        y1 = x[1] + w[8] * x[0]
        y2 = x[2] + w[16] * x[0] + w[17] * x[1]
        y3 = x[3] + w[24] * x[0] + w[25] * x[1] + w[26] * x[2]
        for column in range(0, row, BLOCK):
            x = tile + column
            w = lower + (LANES * (panel_origin(dim, column >> 3) + row) + (column & 7))
            for j in range(BLOCK):
                y0 += w[j] * x[j]
                y1 += w[8 + j] * x[j]
                y2 += w[16 + j] * x[j]
                y3 += w[24 + j] * x[j]
            if lines > 0:
                for line in range(PREFETCH_LINES):
                    prefetch(upcoming + LANES * line)
                upcoming, lines = upcoming + LANES * PREFETCH_LINES, lines - PREFETCH_LINES
        total += diagonal[row] * y0 * y0
        total += diagonal[row + 1] * y1 * y1
        total += diagonal[row + 2] * y2 * y2
        total += diagonal[row + 3] * y3 * y3

    for row in range(whole, dim):
        y = tile[row]
        for column in range(row):
            y += lower[LANES * (panel_origin(dim, column >> 3) + row) + (column & 7)] * tile[column]
        total += diagonal[row] * y * y
    squares[0] = total
    offer.upcoming, offer.upcoming_lines = upcoming, lines


@routine
def score_tiles(model: Model, offer: Offer, exploration: float, work: Floats) -> None:
    """Write every candidate's mean, width and score = mean + exploration * width to the offer."""
    starts, tile = view(Ints, work), work + TILE
    done = 0
    while done < offer.count:
        left, means, squares = offer.count - done, offer.means + done, offer.widths + done
        width = WIDE if left > 2 * LANES else LANES
        fill_tile(tile, width, model.dim, offer, done, starts)
        if width == LANES:
            score_tile(
                model, view(Vectors, tile), offer, view(Vectors, means), view(Vectors, squares)
            )
        elif left <= 28:
            score_tile(
                model, view(Trimmed, tile), offer, view(Trimmed, means), view(Trimmed, squares)
            )
        else:
            score_tile(model, view(Wide, tile), offer, view(Wide, means), view(Wide, squares))
        done += width
    mean, widths, scores = (
        view(Vectors, offer.means),
        view(Vectors, offer.widths),
        view(Vectors, offer.scores),
    )
    for p in range((offer.count + LANES - 1) >> 3):
        widths[p] = sqrt(widths[p])
        scores[p] = mean[p] + exploration * widths[p]
