"""Many candidates against one model: mean = w'x and width = sqrt(x' W' diag(D) W x).

Candidates are scored a tile at a time, one in each lane: tile[j] is feature j of all of them. Every
lane of every tile goes through the same operations in the same order, so equal candidates get
bit-identical scores. To keep that true, never add two products: a * b + c * d can fuse two ways.
"""

from typing import TypeVar

from dynucb.kernels.language.jit import has_avx512, inline, routine
from dynucb.kernels.language.pointers import Floats, Ints, Pointer, Vectors, transpose, view
from dynucb.kernels.language.simd import LANES, Vector, VectorType, sqrt
from dynucb.kernels.offer import Offer, fetch_share
from dynucb.kernels.ridge.layout import BLOCK, TILE, Model, panel_count, panel_origin

Tile = TypeVar("Tile", bound=Pointer[Vector])

# Scoring holds five tile-wide vectors at once. Only AVX-512 has the registers for wide tiles.
HAS_WIDE_TILES = has_avx512()
TRIMMED = TILE - LANES // 2


class Wide(Pointer[Vector], element=VectorType(LANES, LANES, LANES, LANES)):
    """A tile of 32 candidates."""


class Trimmed(Pointer[Vector], element=VectorType(LANES, LANES, LANES, LANES // 2)):
    """The first 28 of a wide tile. Processors that split each register in two save an eighth."""


@inline
def fill_tile(tile: Floats, width: int, dim: int, offer: Offer, first: int, starts: Ints) -> None:
    """tile[j * width + i] = feature j of candidate first + i. Spare lanes hold another candidate."""
    features, items, count = offer.features, offer.items + first, min(width, offer.count - first)
    whole = dim & -LANES
    for i in range(count):
        starts[i] = dim * items[i]
    for i in range(count, width):
        starts[i] = starts[0]
    for j in range(whole, dim):
        for i in range(width):
            tile[j * width + i] = features[starts[i] + j]
    for i in range(0, width, LANES):
        for j in range(0, whole, LANES):
            transpose(tile + (j * width + i), width, features + j, starts + i)


@inline
def block_of(lower: Floats, dim: int, row: int, column: int) -> Floats:
    """W[row + i, column + j] is at 8i + j, as far as the edge of the panel."""
    return lower + (LANES * (panel_origin(dim, column >> 3) + row) + (column & 7))


@inline
def score_tile(kind: type[Tile], model: Model, features: Floats, offer: Offer, first: int) -> None:
    """Write w'x as the means, and for now sum D_i y_i^2 as the widths, where y = W x."""
    dim, lower, diagonal, weights = model.dim, model.lower, model.diagonal, model.weights
    tile, wanted, n_wanted, step = view(kind, features), offer.wanted, offer.n_wanted, 0
    offer.n_wanted = 0
    mean = weights[0] * tile[0]
    for j in range(1, dim):
        mean += weights[j] * tile[j]
    view(kind, offer.means + first)[0] = mean

    total = 0.0 * tile[0]
    whole = dim & -BLOCK
    for row in range(0, whole, BLOCK):
        x, w = tile + row, block_of(lower, dim, row, row)
        y0 = x[0]
        y1 = x[1] + w[8] * x[0]
        y2 = x[2] + w[16] * x[0] + w[17] * x[1]
        y3 = x[3] + w[24] * x[0] + w[25] * x[1] + w[26] * x[2]
        for column in range(0, row, BLOCK):
            x, w = tile + column, block_of(lower, dim, row, column)
            for j in range(BLOCK):
                y0 += w[j] * x[j]
                y1 += w[8 + j] * x[j]
                y2 += w[16 + j] * x[j]
                y3 += w[24 + j] * x[j]
            fetch_share(wanted, n_wanted, step)
            step += 1
        fetch_share(wanted, n_wanted, step)
        step += 1
        total += diagonal[row] * y0 * y0
        total += diagonal[row + 1] * y1 * y1
        total += diagonal[row + 2] * y2 * y2
        total += diagonal[row + 3] * y3 * y3

    for row in range(whole, dim):
        y = tile[row]
        for column in range(0, whole, BLOCK):
            x, w = tile + column, block_of(lower, dim, row, column)
            for j in range(BLOCK):
                y += w[j] * x[j]
        for j in range(row - whole):
            y += block_of(lower, dim, row, whole)[j] * tile[whole + j]
        total += diagonal[row] * y * y
    view(kind, offer.widths + first)[0] = total


@routine
def score_tiles(model: Model, offer: Offer, exploration: float, work: Floats) -> None:
    """Write every candidate's mean, width and score = mean + exploration * width to the offer."""
    starts, tile, done = view(Ints, work), work + TILE, 0
    if HAS_WIDE_TILES:
        while offer.count - done > 2 * LANES:
            fill_tile(tile, TILE, model.dim, offer, done, starts)
            if offer.count - done > TRIMMED:
                score_tile(Wide, model, tile, offer, done)
            else:
                score_tile(Trimmed, model, tile, offer, done)
            done += TILE
    for first in range(done, offer.count, LANES):
        fill_tile(tile, LANES, model.dim, offer, first, starts)
        score_tile(Vectors, model, tile, offer, first)

    means, widths = view(Vectors, offer.means), view(Vectors, offer.widths)
    for p in range(panel_count(offer.count)):
        widths[p] = sqrt(widths[p])
        view(Vectors, offer.scores)[p] = means[p] + exploration * widths[p]
