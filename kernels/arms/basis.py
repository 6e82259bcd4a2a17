"""From a raw row to the features of one fit."""

import math

from dynucb.kernels.arms.state import (
    BUMP_TILE,
    EXPANSIONS,
    KNOTS,
    MOST_INPUTS,
    BanditState,
    Expansion,
    Fit,
    term_at,
)
from dynucb.kernels.features.keys import group_of, is_number
from dynucb.kernels.features.vocabulary import feature_at, find, z_score
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.loads import load_singles, store_singles
from dynucb.kernels.jit.pointers import Floats, Ints, Singles, Vectors, view
from dynucb.kernels.jit.simd import LANES, keep_first, lane_sum, maximum, where_greater, zeros
from dynucb.kernels.jit.wide import Wides, power_of_two
from dynucb.kernels.linalg.layout import panel_count

LOG2_E = math.log2(math.e)
FARTHEST = 3.0  # deviations of a number that has an effect


@routine
def look_up(policy: BanditState, pairs: Floats, count: int) -> None:
    """Make this the row at hand."""
    policy.pairs, policy.n_pairs = pairs, count
    policy.is_scored = policy.is_scaled = policy.n_expanded = 0
    vocabulary, slots = policy.vocabulary, policy.slots
    for i in range(count):
        slots[i] = find(vocabulary, pairs[2 * i])


@inline
def scale_for_effects(policy: BanditState) -> None:
    """However many features a column has, they share one variance."""
    vocabulary, pairs, scaled, first = policy.vocabulary, policy.pairs, policy.scaled, 0
    for i in range(policy.n_pairs):
        key, slot, scaled[i] = pairs[2 * i], policy.slots[i], 1.0
        if slot >= 0 and is_number(key) and feature_at(vocabulary, slot).variance > 0.0:
            scaled[i] = z_score(feature_at(vocabulary, slot), pairs[2 * i + 1], FARTHEST)
        if i + 1 == policy.n_pairs or group_of(pairs[2 * i + 2]) != group_of(key):
            for j in range(first, i + 1 if i > first else 0):
                scaled[j] /= math.sqrt(i + 1 - first)
            first = i + 1
    policy.is_scaled = 1


@inline
def gather(policy: BanditState, fit: Fit, row: Expansion) -> None:
    """Write the inputs as they came to `policy.inputs`, and list the features that are none."""
    x, pairs, slots, flags, n_others = policy.inputs, policy.pairs, policy.slots, fit.flags, 0
    others, nonzero, count = view(Ints, row.others), view(Ints, row.nonzero), fit.n_numbers
    for p in range(panel_count(fit.n_inputs)):
        view(Vectors, x)[p] = view(Vectors, fit.absent)[p]
    for i in range(policy.n_pairs):
        if slots[i] < 0:
            continue
        term = term_at(fit, slots[i])
        j = int(term.input) - 1
        if j < 0 or term.key != pairs[2 * i]:
            others[n_others], n_others = i, n_others + 1
            continue
        if j < fit.n_numbers:
            x[j], j = pairs[2 * i + 1], int(flags[j]) - 1
        if j >= fit.n_numbers and not x[j]:
            x[j], nonzero[count], count = 1.0, j, count + 1
    for j in range(fit.n_numbers):
        nonzero[j] = j
    row.n_others, row.n_nonzero = n_others, count


@inline
def scale_inputs(fit: Fit, values: Floats, x: Singles) -> None:
    """Send each number through its curve: straight between the knots, and flat beyond them."""
    stride = MOST_INPUTS // LANES
    for p in range(panel_count(fit.n_inputs)):
        knots, slopes = view(Vectors, fit.knots) + p, view(Vectors, fit.slopes) + p
        height = value = view(Vectors, values)[p]
        if LANES * p < fit.n_numbers:
            height = slopes[0]
            for k in range(1, KNOTS):
                low, high = knots[stride * (k - 1)], knots[stride * k]
                reached = maximum(where_greater(value, high, high, value), low)
                height += slopes[stride * k] * (reached - low)
        store_singles(x + LANES * p, height)
    x[fit.n_inputs] = 1.0


@routine
def write_inputs(policy: BanditState, fit: Fit) -> Expansion:
    policy.n_expanded = min(policy.n_expanded + 1, EXPANSIONS)
    row = view(Expansion, policy.expansions[policy.n_expanded - 1])
    row.scaling = fit.scaling
    gather(policy, fit, row)
    scale_inputs(fit, policy.inputs, view(Singles, row.x))
    if row.n_others and not policy.is_scaled:
        scale_for_effects(policy)
    return row


@inline
def inputs_of(policy: BanditState, fit: Fit) -> Expansion:
    """The row at hand, as far as the constant. Fits with one scaling share this work."""
    for i in range(policy.n_expanded):
        if view(Expansion, policy.expansions[i]).scaling == fit.scaling:
            return view(Expansion, policy.expansions[i])
    return write_inputs(policy, fit)


@inline
def padded_bumps(fit: Fit) -> int:
    return (fit.n_bumps + BUMP_TILE - 1) & -BUMP_TILE


@inline
def squared_length(metric: Floats, x: Singles, count: int) -> float:
    """metric'x^2 over the first `count` entries."""
    total = zeros()
    for p in range(panel_count(count)):
        part = keep_first(load_singles(x + LANES * p), count - LANES * p, 0.0)
        total += view(Vectors, metric)[p] * part * part
    return lane_sum(total)


@routine
def write_bumps(fit: Fit, row: Expansion) -> None:
    """exp(-metric'(x - centre)^2) for each centre. The square is expanded, so zeros are free."""
    x, nonzero, stride = view(Singles, row.x), view(Ints, row.nonzero), padded_bumps(fit)
    step, count, out = stride // BUMP_TILE, row.n_nonzero, view(Wides, x + (fit.n_inputs + 1))
    starts, pulls = view(Wides, fit.offsets), view(Wides, fit.pulls)
    for m in range(0, step, 4):  # Four sums at a time. The last ones may be the same.
        p, q, r = min(m + 1, step - 1), min(m + 2, step - 1), min(m + 3, step - 1)
        a, b, c, d = starts[m], starts[p], starts[q], starts[r]
        for i in range(count):
            value, pull = x[nonzero[i]], pulls + step * nonzero[i]
            a, b = a + value * pull[m], b + value * pull[p]
            c, d = c + value * pull[q], d + value * pull[r]
        out[m], out[p], out[q], out[r] = a, b, c, d
    own = LOG2_E * squared_length(fit.metric, x, fit.n_inputs)
    for m in range(step):
        out[m] = power_of_two(LOG2_E * out[m] - own)


@inline
def expand(policy: BanditState, fit: Fit, dim: int) -> Expansion:
    """The first `dim` features of the row at hand. Finite numbers follow."""
    row = inputs_of(policy, fit)
    if dim > fit.n_inputs + 1:
        write_bumps(fit, row)
    return row
