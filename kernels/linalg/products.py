"""One vector against one model's M^-1 = W' diag(D) W. Vectors are finite up to a whole panel."""

from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Floats, Vectors, view
from dynucb.kernels.jit.simd import LANES, lane_sum, zeros
from dynucb.kernels.linalg.factor import multiply_transposed
from dynucb.kernels.linalg.layout import Model, panel_count, panel_of
from dynucb.kernels.linalg.update import project


@routine
def variance_of(model: Model, x: Floats, work: Floats) -> float:
    """Return x' M^-1 x, and leave D W x in `work`."""
    total = zeros()
    for p in range(panel_count(model.dim)):
        y = project(model.lower, model.dim, view(Vectors, x), p)
        view(Vectors, work)[p] = scaled = view(Vectors, model.diagonal)[p] * y
        total += scaled * y
    return lane_sum(total)


@routine
def solve(model: Model, x: Floats, out: Floats, work: Floats) -> float:
    """out = M^-1 x, which may overwrite x. Return x' M^-1 x."""
    variance = variance_of(model, x, work)
    multiply_transposed(out, model, work, 1)
    return variance


@inline
def trace_of_inverse(model: Model) -> float:
    dim, total = model.dim, zeros()
    for p in range(panel_count(dim)):
        panel, squares = panel_of(model.lower, dim, p), zeros()
        for i in range(LANES * p, dim):
            squares += model.diagonal[i] * panel[i] * panel[i]
        total += squares
    return lane_sum(total)
