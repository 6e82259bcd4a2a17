"""Recompute W, D and w from the sums, in O(dim^3).

Gaussian elimination turns [G + ridge I, b, I] into [U, W b, W], with U upper triangular and
D = 1 / diag(U). By symmetry the multiple of row k taken from row i is D_k U[k, i]. Rows are
finished BLOCK at a time: first remove all earlier rows from them, then each other.

U lies in working memory, in panels of eight columns. Panel p holds rows 0 to 8p + 7.
"""

import math
from typing import NamedTuple, TypeAlias

from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.loads import transpose
from dynucb.kernels.jit.pointers import Floats, Ints, Vectors, view
from dynucb.kernels.jit.simd import LANES, Vector, one_hot, zeros
from dynucb.kernels.linalg.layout import BLOCK, Model, panel_count, panel_of
from dynucb.kernels.linalg.sums import trace_of_gram

#: A pivot below this fraction of its diagonal entry is rounding noise.
NOISE = 2.0**-50
#: The most that rounding moves an eigenvalue of G, against its trace. It allows for cancellation.
SUMS_NOISE = 2.0**-34

Rows: TypeAlias = tuple[Vector, Vector, Vector, Vector]


class Pivots(NamedTuple):
    """The elimination inside one block: mij is the multiple of row j taken from row i."""

    diagonal: tuple[float, float, float, float]
    m10: float
    m20: float
    m21: float
    m30: float
    m31: float
    m32: float


@inline
def upper_panel(upper: Floats, panel: int) -> Vectors:
    return view(Vectors, upper) + LANES // 2 * panel * (panel + 1)


@inline
def upper_column(upper: Floats, column: int) -> Floats:
    """Entry [k, column + i] is at 8k + i, as far as the edge of the panel."""
    return view(Floats, upper_panel(upper, column >> 3)) + (column & 7)


@inline
def load_sums(upper: Floats, model: Model, starts: Ints) -> None:
    """upper = the transpose of the sums. Columns past the last repeat it."""
    size = model.dim + 1
    for p in range(panel_count(size)):
        for i in range(LANES):
            starts[i] = LANES * min(LANES * p + i, size - 1)
        for q in range(p + 1):
            target, source = upper_panel(upper, p) + LANES * q, panel_of(model.sums, size, q)
            transpose(view(Floats, target), LANES, view(Floats, source), starts)


@inline
def remove_earlier(rows: Rows, panel: Vectors, multiples: Floats, start: int, stop: int) -> Rows:
    """rows[i] - sum of multiples[8k + i] * panel[k] over start <= k < stop."""
    row0, row1, row2, row3 = rows
    for k in range(start, stop):
        row0 -= multiples[LANES * k] * panel[k]
        row1 -= multiples[LANES * k + 1] * panel[k]
        row2 -= multiples[LANES * k + 2] * panel[k]
        row3 -= multiples[LANES * k + 3] * panel[k]
    return row0, row1, row2, row3


@inline
def invert_pivot(pivot: float, ridge: float, gram: float) -> float:
    """A true pivot is at least the ridge. Rounding must not take it to zero or below."""
    return 1.0 / max(abs(pivot), max(ridge, NOISE * gram))


@inline
def find_pivots(u: Floats, ridge: float, grams: tuple[float, float, float, float]) -> Pivots:
    """Eliminate within the symmetric 4 x 4 matrix u + ridge I, whose rows are 8 floats apart."""
    d0 = invert_pivot(u[0] + ridge, ridge, grams[0])
    u01, u02, u03 = u[1], u[2], u[3]
    m10, m20, m30 = d0 * u01, d0 * u02, d0 * u03

    d1 = invert_pivot(u[9] + ridge - m10 * u01, ridge, grams[1])
    u12, u13 = u[10] - m10 * u02, u[11] - m10 * u03
    m21, m31 = d1 * u12, d1 * u13

    d2 = invert_pivot(u[18] + ridge - m20 * u02 - m21 * u12, ridge, grams[2])
    u23 = u[19] - m20 * u03 - m21 * u13
    m32 = d2 * u23

    d3 = invert_pivot(u[27] + ridge - m30 * u03 - m31 * u13 - m32 * u23, ridge, grams[3])
    return Pivots((d0, d1, d2, d3), m10, m20, m21, m30, m31, m32)


@inline
def remove_each_other(rows: Rows, pivots: Pivots) -> Rows:
    row0, row1, row2, row3 = rows
    row1 = row1 - pivots.m10 * row0
    row2 = row2 - pivots.m20 * row0 - pivots.m21 * row1
    row3 = row3 - pivots.m30 * row0 - pivots.m31 * row1 - pivots.m32 * row2
    return row0, row1, row2, row3


@routine
def allow_for_rounding(model: Model) -> None:
    """Set `stretch`. Where no row has pointed, noise in the sums eats into the ridge."""
    left = model.ridge - SUMS_NOISE * abs(trace_of_gram(model))
    model.stretch = math.sqrt(model.ridge / left) - 1.0 if left > 0.0 else math.inf


@routine
def refactor(model: Model, work: Floats) -> None:
    """The last block may run past dim. Its spare rows are computed, but no real row reads them."""
    dim, lower, panels = model.dim, model.lower, panel_count(model.dim + 1)
    upper = work + LANES  # [U, W b]
    scaled = view(Floats, upper_panel(upper, panels))  # the same, with row k times D_k
    load_sums(upper, model, view(Ints, work))

    for row in range(0, dim, BLOCK):
        multiples, block = upper_column(scaled, row), upper_column(upper, row) + LANES * row
        grams = block[0], block[9], block[18], block[27]
        for p in range(row >> 3, panels):
            u = upper_panel(upper, p) + row
            rows = remove_earlier(
                (u[0], u[1], u[2], u[3]), upper_panel(upper, p), multiples, 0, row
            )
            u[0], u[1], u[2], u[3] = rows

        pivots = find_pivots(block, model.ridge, grams)
        for p in range((row >> 3) + 1):
            panel, lane = panel_of(lower, dim, p), row - LANES * p
            rows = one_hot(lane), one_hot(lane + 1), one_hot(lane + 2), one_hot(lane + 3)
            rows = remove_earlier(rows, panel, multiples, LANES * p, row)
            rows = remove_each_other(rows, pivots)
            for i in range(BLOCK):
                if row + i < dim:
                    panel[row + i] = rows[i]
                    model.diagonal[row + i] = pivots.diagonal[i]

        for p in range(row >> 3, panels):
            u = upper_panel(upper, p) + row
            rows = remove_each_other((u[0], u[1], u[2], u[3]), pivots)
            for i in range(BLOCK):
                u[i] = rows[i]
                upper_panel(scaled, p)[row + i] = pivots.diagonal[i] * rows[i]

    multiply_transposed(model.weights, model, upper_column(scaled, dim), LANES)
    allow_for_rounding(model)


@inline
def multiply_transposed(out: Floats, model: Model, z: Floats, stride: int) -> None:
    """out = W' z, where z_k is z[stride * k]."""
    dim = model.dim
    for p in range(panel_count(dim)):
        panel, even, odd = panel_of(model.lower, dim, p), zeros(), zeros()
        for k in range(LANES * p, dim):
            even, odd = odd + z[stride * k] * panel[k], even
        view(Vectors, out)[p] = even + odd
