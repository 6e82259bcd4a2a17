"""Bound a width from a copy of the factor in 16-bit integers, which takes a quarter of the memory.

With a model for each arm, a choice is bound by the reading of all their factors. A width is |V x|,
where V = D^(1/2) W. Let S be the length of V's longest row. V is rounded in steps of S / LEVELS,
and x in steps of |x| / LEVELS, so no sum overflows. The first moves a width by at most
sqrt(dim (dim + 1) / 8) S |x| / LEVELS, and the second by about dim S |x| / (2 LEVELS).

V is stored in bands of sixteen rows, each with the columns up to its last row.
"""

import math

from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.int16 import PAIRS, band_products, store_pairs
from dynucb.kernels.jit.pointers import Floats, ShortInts, Vectors, view
from dynucb.kernels.jit.simd import LANES, lane_sum, zeros
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.jit.wide import WIDE_LANES as BAND
from dynucb.kernels.jit.wide import wide_sum, wide_zeros
from dynucb.kernels.linalg.layout import Model, panel_count, panel_of

LEVELS = 32000.0
SHORTEST, LONGEST = 1e-100, 1e100  # Beyond these, S or |x| is not trusted.


class Rounded(Struct):
    """The first cache line. V follows, and starts as zeros."""

    stamp: int  # tells which state of the model this is a copy of. 0 is none
    step: float  # S / LEVELS, or NaN


@inline
def floats_before(band: int) -> int:
    """Where a band starts in a `Rounded`."""
    return LANES + 2 * BAND * band * (band + 1)


@inline
def rounded_size(dim: int) -> int:
    """Floats in a `Rounded` with its V."""
    return floats_before((dim + BAND - 1) >> 4)


@inline
def band_of(rounded: Rounded, band: int) -> ShortInts:
    return view(ShortInts, view(Floats, rounded) + floats_before(band))


@routine
def round_factor(rounded: Rounded, model: Model) -> None:
    dim, lower, square = model.dim, model.lower, 0.0
    for i in range(dim):
        squares = zeros()
        for p in range((i >> 3) + 1):
            squares += panel_of(lower, dim, p)[i] * panel_of(lower, dim, p)[i]
        own = model.diagonal[i] * lane_sum(squares)
        square = max(square, own) if own < math.inf else math.inf
    is_sound = SHORTEST < math.sqrt(square) < LONGEST
    rounded.step = step = math.sqrt(square) / LEVELS if is_sound else math.nan
    for i in range(dim if is_sound else 0):
        row, scale = band_of(rounded, i >> 4) + (i & 15), math.sqrt(model.diagonal[i]) / step
        for p in range((i >> 3) + 1):
            store_pairs(row + BAND * PAIRS * p, BAND, scale * panel_of(lower, dim, p)[i])


@inline
def round_row(pairs: ShortInts, row: Floats, dim: int, length: float) -> float:
    """Write features, which end in zeros up to a whole vector. Return their step, or else NaN.

    `length` is at least |x|.
    """
    if not SHORTEST < length < LONGEST:
        return math.nan
    for p in range(panel_count(dim)):
        store_pairs(pairs + PAIRS * p, 1, LEVELS / length * view(Vectors, row)[p])
    return length / LEVELS


@inline
def rough_width(rounded: Rounded, dim: int, x: ShortInts, step: float) -> tuple[float, float]:
    """A width, and the most that it can be off. Both are NaN if either step is."""
    squares = wide_zeros()
    for band in range((dim + BAND - 1) >> 4):
        y = band_products(band_of(rounded, band), x, 2 * band + 2)
        squares += y * y
    unit = rounded.step * step
    return unit * math.sqrt(wide_sum(squares)), unit * LEVELS * (dim + 1)
