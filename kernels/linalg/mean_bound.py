"""Rule candidates out by their means alone, in O(dim) for each.

Once a model has learned much, its widths are small beside the gaps between its means. With
W = I + L, no width passes |x| (sqrt(max D) + |D^(1/2) L|), where the second is Frobenius's norm.
A candidate whose mean trails by more than the bonus for such a width cannot catch up.
"""

import math

from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.loads import load_first
from dynucb.kernels.jit.pointers import Floats, Ints, Vectors, prefetch_aside, view
from dynucb.kernels.jit.simd import (
    LANES,
    Vector,
    lane_max,
    lane_sum,
    lane_sums,
    maximum,
    zeros,
)
from dynucb.kernels.linalg.layout import Model, panel_count, panel_of
from dynucb.kernels.linalg.shortlist import UNDERFLOW
from dynucb.kernels.linalg.tiles import CACHED, find_starts
from dynucb.kernels.state.candidates import Candidates, fetch_share

ROUNDING = 2.0**-36  # more than two sums of 4,096 products can differ by, relative to |w| |x|
AHEAD = 1024  # floats. A large table's rows usually follow one another, so this lies ahead.


@inline
def reach_of(model: Model, exploration: float) -> float:
    """How far the gap between two scores can be from that between their means, divided by |x|."""
    dim, diagonal, weights = model.dim, model.diagonal, view(Vectors, model.weights)
    highest = ones = even = odd = squares = zeros()
    for p in range(panel_count(dim)):
        panel, entries = panel_of(model.lower, dim, p), view(Vectors, diagonal)[p]
        highest, ones = maximum(entries, highest), ones + entries
        squares += weights[p] * weights[p]
        for i in range(LANES * p, dim):
            even, odd = odd + diagonal[i] * panel[i] * panel[i], even
    below = lane_sum(even + odd) * (1.0 + ROUNDING) - lane_sum(ones)  # All of W, less its ones.
    widest = math.sqrt(lane_max(highest)) + math.sqrt(below)
    return exploration * widest * (1.0 + ROUNDING) + ROUNDING * math.sqrt(lane_sum(squares))


@inline
def add_terms(
    totals: tuple[Vector, Vector], x: Floats, weights: Vector, count: int
) -> tuple[Vector, Vector]:
    """Go on with w'x and x'x, for the next `count` features or eight of them."""
    entries = load_first(x, count)
    return totals[0] + weights * entries, totals[1] + entries * entries


@routine
def bound_by_means(model: Model, candidates: Candidates, exploration: float, work: Floats) -> float:
    """Write the means as rough scores. Return by how much one must trail another to lose."""
    dim, count, starts = model.dim, candidates.count, view(Ints, work)
    scores, longest = view(Vectors, candidates.scores), zeros()
    step, steps = 0, panel_count(count) * panel_count(dim)
    for first in range(0, count, LANES):
        find_starts(starts, LANES, dim, candidates, first)
        a = b = c = d = e = f = g = h = zeros(), zeros()
        for j in range(0, dim, LANES):
            step = fetch_share(candidates.wanted, candidates.n_wanted, step, steps)
            x, part = candidates.features + j, (view(Vectors, model.weights + j)[0], dim - j)
            if count * dim > CACHED:
                for i in range(LANES):
                    prefetch_aside(x + (starts[i] + AHEAD))
            a, b = add_terms(a, x + starts[0], *part), add_terms(b, x + starts[1], *part)
            c, d = add_terms(c, x + starts[2], *part), add_terms(d, x + starts[3], *part)
            e, f = add_terms(e, x + starts[4], *part), add_terms(f, x + starts[5], *part)
            g, h = add_terms(g, x + starts[6], *part), add_terms(h, x + starts[7], *part)
        scores[first >> 3] = lane_sums(a[0], b[0], c[0], d[0], e[0], f[0], g[0], h[0])
        longest = maximum(lane_sums(a[1], b[1], c[1], d[1], e[1], f[1], g[1], h[1]), longest)

    length = math.sqrt(lane_max(longest)) + UNDERFLOW
    candidates.peak, candidates.n_wanted = 2.0 * length, 0
    return reach_of(model, exploration) * length + UNDERFLOW * UNDERFLOW
