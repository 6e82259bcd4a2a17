"""Add many rows to a model's sums at once, at the speed of a matrix product."""

from dynucb.kernels.jit.compiling import has_avx512, inline, routine
from dynucb.kernels.jit.pointers import Floats, Vectors, view
from dynucb.kernels.jit.simd import LANES, lane_max, lane_sum, maximum, zeros
from dynucb.kernels.linalg.factor import Rows
from dynucb.kernels.linalg.layout import BLOCK, TILE, Model, panel_count, panel_of
from dynucb.kernels.linalg.sums import diagonal_sum
from dynucb.kernels.state.candidates import Candidates, fetch_share

# Two sets of running totals hide the latency of a multiply-add. AVX2 has the registers for one.
SETS = 2 if has_avx512() else 1


@inline
def add_products(totals: Rows, row: Floats, first: int, panel: int) -> Rows:
    """totals[i] + row[first + i] * the panel's part of the row."""
    z, columns, (t0, t1, t2, t3) = row + first, view(Vectors, row)[panel], totals
    return t0 + z[0] * columns, t1 + z[1] * columns, t2 + z[2] * columns, t3 + z[3] * columns


@routine
def add_tile(sums: Floats, dim: int, rows: Floats, candidates: Candidates) -> None:
    """sums += z z' for each of `TILE` padded rows. Meanwhile fetch what is wanted."""
    size, panels = dim + 1, panel_count(dim + 1)
    padded, step, steps = LANES * panels, 0, panels * panels
    for p in range(panels):
        panel = panel_of(sums, size, p)
        for first in range(LANES * p, size, BLOCK):
            if step < steps:
                step = fetch_share(candidates.wanted, candidates.n_wanted, step, steps, True)
            even = odd = zeros(), zeros(), zeros(), zeros()
            if size - first > 2:
                for r in range(0, TILE, SETS):
                    even = add_products(even, rows + r * padded, first, p)
                    if SETS == 2:
                        odd = add_products(odd, rows + (r + 1) * padded, first, p)
            else:  # The same, but LLVM drops the totals that are not needed.
                for r in range(0, TILE, 2):
                    even = add_products(even, rows + r * padded, first, p)
                    odd = add_products(odd, rows + (r + 1) * padded, first, p)
                even, odd = (even[0], even[1], zeros(), zeros()), (odd[0], odd[1], zeros(), zeros())
            for i in range(BLOCK):
                if first + i < size:
                    panel[first + i] += even[i] + odd[i]


@inline
def condition(model: Model, work: Floats) -> float:
    """The highest M_jj (M^-1)_jj: about how much solving from the sums magnifies their rounding."""
    dim, highest = model.dim, zeros()
    for j in range(LANES * panel_count(dim)):
        work[j] = diagonal_sum(model, j) + model.ridge if j < dim else 0.0
    for p in range(panel_count(dim)):
        panel, squares = panel_of(model.lower, dim, p), zeros()
        for i in range(LANES * p, dim):
            squares += model.diagonal[i] * panel[i] * panel[i]
        ratios = squares * view(Vectors, work)[p]
        highest = maximum(ratios, highest) + (ratios - ratios)
    return lane_max(highest) + lane_sum(highest - highest)
