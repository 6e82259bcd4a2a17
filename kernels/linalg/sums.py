"""A model's sums as a symmetric matrix: G, with b as one more row."""

from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Floats, Vectors, view
from dynucb.kernels.jit.simd import LANES, keep_first, lane_sum, one_hot, zeros
from dynucb.kernels.linalg.layout import Model, factor_size, panel_count, panel_of


@inline
def sum_at(model: Model, row: int, column: int) -> Floats:
    """Where an entry is, for column <= row."""
    return view(Floats, panel_of(model.sums, model.dim + 1, column >> 3) + row) + (column & 7)


@inline
def diagonal_sum(model: Model, j: int) -> float:
    return sum_at(model, j, j)[0]


@routine
def trace_of_gram(model: Model) -> float:
    total = 0.0
    for first in range(0, model.dim, LANES):
        corner = sum_at(model, first, first)
        for i in range(min(LANES, model.dim - first)):
            total += corner[(LANES + 1) * i]
    return total


@routine
def trace_of_squared_gram(model: Model) -> float:
    dim, below, diagonal = model.dim, zeros(), zeros()
    for p in range(panel_count(dim)):
        panel, first = panel_of(model.sums, dim + 1, p), LANES * p
        corner = edge = rest = zeros()
        for i in range(min(LANES, dim - first)):
            row, entry = keep_first(panel[first + i], i, 0.0), panel[first + i] * one_hot(i)
            corner, edge = corner + row * row, edge + entry * entry
        for i in range(first + LANES, dim):
            rest += panel[i] * panel[i]
        below, diagonal = below + corner + rest, diagonal + edge
    return lane_sum(2.0 * below + diagonal)


@routine
def scale_sums(target: Model, source: Model, scales: Floats, factor: float) -> None:
    """target[i, j] = factor * scales[i] * scales[j] * source[i, j]. They may be one model."""
    size = source.dim + 1
    for p in range(panel_count(size)):
        scaled, sums = panel_of(target.sums, size, p), panel_of(source.sums, size, p)
        columns = factor * view(Vectors, scales)[p]
        for i in range(LANES * p, size):
            scaled[i] = scales[i] * (columns * sums[i])


@routine
def clear_sums(model: Model) -> None:
    for p in range(model.size - factor_size(model)):
        view(Vectors, model.sums)[p] = zeros()


@routine
def add_scaled_sums(target: Model, source: Model, scale: float) -> None:
    total, added = view(Vectors, target.sums), view(Vectors, source.sums)
    for p in range(target.size - factor_size(target)):
        total[p] += scale * added[p]


@routine
def multiply_gram(model: Model, x: Floats, out: Floats) -> None:
    """out = G x. Both are whole panels, and end in zeros."""
    dim = model.dim
    for p in range(panel_count(dim)):
        panel, below = panel_of(model.sums, dim + 1, p), zeros()
        for i in range(LANES * p, dim):
            below += x[i] * keep_first(panel[i], i - LANES * p, 0.0)
        view(Vectors, out)[p] = below
    for i in range(dim):
        left = zeros()
        for p in range((i >> 3) + 1):
            row = keep_first(panel_of(model.sums, dim + 1, p)[i], i + 1 - LANES * p, 0.0)
            left += row * view(Vectors, x)[p]
        out[i] += lane_sum(left)
