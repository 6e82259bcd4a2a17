"""A fit's M^-1 = W' diag(D) W, as in `linalg/layout.py`, but with W in 32-bit floats.

Reading W is most of a round's time, and this halves it. Its rounding does not pile up, since each
review solves afresh from the sums, in 64 bits.

W lies in groups of 8 rows, and each group in panels of 16 columns, as far as its diagonal. Past
`fit.dim`, W, D and the weights are zeros, so x only has to be finite there.
"""

from dynucb.kernels.arms.state import WIDEST, Fit
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.loads import load_singles, store_singles
from dynucb.kernels.jit.pointers import Singles, Vectors, view
from dynucb.kernels.jit.simd import (
    LANES,
    Vector,
    keep_first,
    lane_sum,
    last_lane,
    running_sum,
    shift_in,
    zeros,
)
from dynucb.kernels.jit.wide import Narrow, Wides, add_halves, narrow_sums, wide_zeros
from dynucb.kernels.linalg.layout import Model, panel_count, panel_of

LIGHTEST = 1e-200  # A row of less weight is learned as if it had this, which changes nothing.


@inline
def group_start(group: int) -> int:
    """In wide vectors."""
    return LANES * ((group + 1) * (group + 1) >> 2)


@inline
def adopt(fit: Fit, model: Model) -> None:
    """Take the factor of a model that has been solved."""
    fit.dim = dim = model.dim
    for group in range(panel_count(dim)):
        first, rows = LANES * group, view(Wides, fit.lower) + group_start(group)
        diagonal = keep_first(view(Vectors, model.diagonal)[group], dim - first, 0.0)
        view(Vectors, fit.diagonal)[group] = diagonal
        for p in range((group | 1) + 1):
            panel, half = panel_of(model.lower, dim, p), LANES * (p & 1)
            for i in range(LANES):
                part = panel[first + i] if p <= group and first + i < dim else zeros()
                store_singles(view(Singles, rows + (LANES * (p >> 1) + i)) + half, part)


@inline
def weighted_sum(fit: Fit, x: Singles) -> float:
    """w'x"""
    even, odd = zeros(), zeros()
    for p in range(panel_count(fit.dim)):
        even, odd = odd + view(Vectors, fit.coefficients)[p] * load_singles(x + LANES * p), even
    return lane_sum(even + odd)


@inline
def four_products(rows: Wides, x: Wides, panels: int) -> tuple[Narrow, Narrow, Narrow, Narrow]:
    """AVX2 has the registers for no more at a time."""
    a = b = c = d = wide_zeros()
    for p in range(panels):
        w, z = rows + LANES * p, x[p]
        a, b, c, d = a + w[0] * z, b + w[1] * z, c + w[2] * z, d + w[3] * z
    return add_halves(a), add_halves(b), add_halves(c), add_halves(d)


@inline
def project(fit: Fit, x: Singles, group: int) -> Vector:
    """Entries 8 * group to 8 * group + 7 of W x."""
    rows, panels = view(Wides, fit.lower) + group_start(group), (group >> 1) + 1
    a, b, c, d = four_products(rows, view(Wides, x), panels)
    e, f, g, h = four_products(rows + 4, view(Wides, x), panels)
    return narrow_sums(a, b, c, d, e, f, g, h)


@inline
def leverage(fit: Fit, x: Singles) -> float:
    """x' M^-1 x"""
    total = zeros()
    for group in range(panel_count(fit.dim)):
        y = project(fit, x, group)
        total += view(Vectors, fit.diagonal)[group] * y * y
    return lane_sum(total)


@inline
def correct_group(fit: Fit, group: int, work: Singles) -> None:
    rows, gains = view(Wides, fit.lower) + group_start(group), view(Wides, work)
    gain_weights, corrections = work + (WIDEST + LANES * group), work + (2 * WIDEST + LANES * group)
    for p in range((group >> 1) + 1):
        gain, panel = gains[p], rows + LANES * p
        for i in range(LANES):
            old_row = panel[i]
            panel[i] = old_row - corrections[i] * gain
            gain += gain_weights[i] * old_row
        gains[p] = gain


@routine
def add_row(fit: Fit, x: Singles, residual: float, weight: float, work: Singles) -> float:
    """Bierman's update, as in `linalg/update.py`. Return the share of the residual that is left.

    A group is corrected just after the next is projected, while it is still in the first cache.
    """
    groups, diagonal = panel_count(fit.dim), view(Vectors, fit.diagonal)
    spread = noise = 1.0 / max(weight, LIGHTEST)
    for p in range((groups + 1) >> 1):
        view(Wides, work)[p] = wide_zeros()
    for group in range(groups + 1):
        if group < groups:
            y = project(fit, x, group)
            after = spread + running_sum(diagonal[group] * y * y)
            before = shift_in(spread, after)
            store_singles(work + (WIDEST + LANES * group), diagonal[group] * y)
            store_singles(work + (2 * WIDEST + LANES * group), y / before)
            diagonal[group] *= before / after
            spread = last_lane(after)
        if group:
            correct_group(fit, group - 1, work)
    for p in range(groups):
        view(Vectors, fit.coefficients)[p] += residual / spread * load_singles(work + LANES * p)
    return noise / spread
