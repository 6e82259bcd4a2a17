"""Bound a width from a copy of W in bfloat16, which takes a quarter of the memory.

With a model for each arm, a choice is bound by the reading of all their factors. Let V be the
rounded W, and |.| Frobenius's norm. The width |D^(1/2) W x| differs from |D^(1/2) V x| by at most
|D^(1/2) (W - V)| |x|, which is measured when V is written. Working out V x in single precision adds
at most (dim + 3) 2^-24 |D^(1/2) V| |x|.

V is stored by groups of eight rows. Within one, each two panels give a packed pair for each row.
"""

import math

from dynucb.kernels.jit.bfloats import (
    Narrows,
    first_of,
    narrow,
    narrow_zeros,
    pack,
    second_of,
    widen,
)
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Floats, Vectors, view
from dynucb.kernels.jit.simd import LANES, lane_sum, zeros
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.jit.wide import Narrow, narrow_sums
from dynucb.kernels.linalg.layout import Model, panel_count, panel_of


class Rounded(Struct):
    """The first cache line. V follows."""

    stamp: int  # tells which state of the model this is a copy of. 0 is none
    error: float  # the most that a rough width can be off, divided by |x|


@inline
def rounded_size(dim: int) -> int:
    """Floats in a `Rounded` with its V."""
    return LANES + LANES * LANES // 2 * ((panel_count(dim) + 1) ** 2 >> 2)


@inline
def pairs_of(rounded: Rounded) -> Narrows:
    return view(Narrows, view(Floats, rounded) + LANES)


@routine
def round_factor(rounded: Rounded, model: Model) -> None:
    """Write V and its error."""
    dim, lower, pairs, errors, sizes = model.dim, model.lower, pairs_of(rounded), zeros(), zeros()
    for group in range(panel_count(dim)):
        for p in range(0, group + 1, 2):
            for i in range(LANES * group, min(LANES * group + LANES, dim)):
                left = panel_of(lower, dim, p)[i]
                right = panel_of(lower, dim, p + 1)[i] if p < group else zeros()
                pairs[i & 7] = pair = pack(narrow(left), narrow(right))
                first, second = widen(first_of(pair)), widen(second_of(pair))
                left, right = left - first, right - second
                errors += model.diagonal[i] * (left * left + right * right)
                sizes += model.diagonal[i] * (first * first + second * second)
            pairs = pairs + LANES
    rounding = (dim + 3) * 2.0**-24 * math.sqrt(lane_sum(sizes))
    rounded.error = math.sqrt(lane_sum(errors)) + rounding


@inline
def round_row(singles: Narrows, row: Floats, dim: int) -> None:
    """Write the features, which end in zeros up to a whole vector, and one vector of zeros."""
    for p in range(panel_count(dim)):
        singles[p] = narrow(view(Vectors, row)[p])
    singles[panel_count(dim)] = narrow_zeros()


@inline
def add_pair(total: Narrow, pair: Narrow, left: Narrow, right: Narrow) -> Narrow:
    return total + first_of(pair) * left + second_of(pair) * right


@inline
def rough_width(rounded: Rounded, model: Model, x: Narrows) -> float:
    """|D^(1/2) V x|. It is infinite or NaN after an overflow."""
    pairs, variance = pairs_of(rounded), zeros()
    for group in range(panel_count(model.dim)):
        a = b = c = d = e = f = g = h = narrow_zeros()
        for p in range(0, group + 1, 2):
            both = x[p], x[p + 1]
            a, b = add_pair(a, pairs[0], *both), add_pair(b, pairs[1], *both)
            c, d = add_pair(c, pairs[2], *both), add_pair(d, pairs[3], *both)
            e, f = add_pair(e, pairs[4], *both), add_pair(f, pairs[5], *both)
            g, h = add_pair(g, pairs[6], *both), add_pair(h, pairs[7], *both)
            pairs = pairs + LANES
        y = narrow_sums(a, b, c, d, e, f, g, h)
        variance += view(Vectors, model.diagonal)[group] * y * y
    return math.sqrt(lane_sum(variance))
