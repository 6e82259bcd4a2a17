"""Add one row to a model, given as z = sqrt(weight) [x r 0 ...], in O(dim^2)."""

from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.loads import load_first
from dynucb.kernels.jit.pointers import Floats, Vectors, view
from dynucb.kernels.jit.simd import (
    LANES,
    Vector,
    lane_sum,
    lane_sums,
    last_lane,
    one_hot,
    running_sum,
    shift_in,
    zeros,
)
from dynucb.kernels.linalg.layout import Model, panel_count, panel_of


@inline
def write_row(row: Floats, x: Floats, dim: int, reward: float, scale: float) -> None:
    """row = scale * [x reward 0 ...]"""
    whole, rest = dim >> 3, dim & 7
    for p in range(whole):
        view(Vectors, row)[p] = scale * view(Vectors, x)[p]
    last = load_first(x + LANES * whole, rest) + reward * one_hot(rest)
    view(Vectors, row)[whole] = scale * last


@routine
def update_sums(model: Model, row: Floats, sign: float) -> None:
    """sums += sign * z z'"""
    size, sums = model.dim + 1, model.sums
    for p in range(panel_count(size)):
        panel, columns = panel_of(sums, size, p), sign * view(Vectors, row)[p]
        for i in range(LANES * p, size):
            panel[i] += row[i] * columns


@inline
def dot(weights: Floats, x: Floats, dim: int) -> float:
    """w'x, where w ends in zeros up to a whole vector and x has `dim` entries."""
    total = zeros()
    for j in range(0, dim, LANES):
        total += view(Vectors, weights + j)[0] * load_first(x + j, dim - j)
    return lane_sum(total)


@inline
def project(lower: Floats, dim: int, x: Vectors, group: int) -> Vector:
    """Entries 8 * group to 8 * group + 7 of W x, and zeros past the last row."""
    first = LANES * group
    if first + LANES > dim:
        y = zeros()
        for i in range(first, dim):
            terms = zeros()
            for p in range(group + 1):
                terms += panel_of(lower, dim, p)[i] * x[p]
            y += lane_sum(terms) * one_hot(i - first)
        return y
    y0 = y1 = y2 = y3 = y4 = y5 = y6 = y7 = zeros()
    for p in range(group + 1):
        w, columns = panel_of(lower, dim, p) + first, x[p]
        y0, y1, y2, y3 = (
            y0 + w[0] * columns,
            y1 + w[1] * columns,
            y2 + w[2] * columns,
            y3 + w[3] * columns,
        )
        y4, y5, y6, y7 = (
            y4 + w[4] * columns,
            y5 + w[5] * columns,
            y6 + w[6] * columns,
            y7 + w[7] * columns,
        )
    return lane_sums(y0, y1, y2, y3, y4, y5, y6, y7)


@inline
def update_factor(model: Model, row: Floats, work: Floats) -> None:
    """Add the row to W, D and w, but not to the sums."""
    update(model, row, work, 0)


@inline
def update_model(model: Model, row: Floats, work: Floats) -> None:
    """`update_factor` and `update_sums`. The sums fill the time in which the factor waits."""
    update(model, row, work, 1)


@routine
def update(model: Model, row: Floats, work: Floats, with_sums: int) -> None:
    """Bierman's update of W, D and w. Unlike Sherman-Morrison it cannot make a variance negative.

    With y = W x, s_i = 1 + sum_{k < i} D_k y_k^2 and gain_i = sum_{k < i} D_k y_k W_k:

        D_i *= s_i / s_{i+1}
        W_i -= y_i / s_i * gain_i
        w   += (r - w'x) / s_dim * gain_dim
    """
    dim, lower, panels = model.dim, model.lower, panel_count(model.dim)
    weights, diagonal = view(Vectors, model.weights), view(Vectors, model.diagonal)
    gain_weights, corrections = work, work + LANES * panels  # D_i y_i, and y_i / s_i
    residual = row[dim] - dot(model.weights, row, dim)

    spread = 1.0  # s at the start of the panel
    for p in range(panels):
        y = project(lower, dim, view(Vectors, row), p)
        after = spread + running_sum(diagonal[p] * y * y)
        before = shift_in(spread, after)
        view(Vectors, gain_weights)[p] = diagonal[p] * y
        view(Vectors, corrections)[p] = y / before
        diagonal[p] *= before / after
        spread = last_lane(after)

    step, all_sums = residual / spread, model.sums
    for p in range(panels):
        panel, gain = panel_of(lower, dim, p), zeros()
        sums, columns = panel_of(all_sums, dim + 1, p), view(Vectors, row)[p]
        for i in range(LANES * p, dim):
            old_row = panel[i]
            panel[i] = old_row - corrections[i] * gain
            gain += gain_weights[i] * old_row
            if with_sums:
                sums[i] += row[i] * columns
        weights[p] += step * gain
    if with_sums:
        for p in range(panel_count(dim + 1)):
            panel_of(all_sums, dim + 1, p)[dim] += row[dim] * view(Vectors, row)[p]
