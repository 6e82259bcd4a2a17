"""Solve a fit from its sums, with the ridges that the evidence asks for (MacKay, 1992).

The weights of kind g have the prior N(0, noise ratio_g S_g^-1). For inputs, S is their spread
times I. For bumps it is their overlaps, which makes their sum a Gaussian process (Nystrom). Then

    freedom_g = count_g - trace(M^-1 S_g) / ratio_g        ratio_g = w' S_g w / (noise freedom_g)

with both parts summed over all arms, and a first guess that fades as rows come.
"""

import math

from dynucb.kernels.arms.basis import padded_bumps, write_bumps
from dynucb.kernels.arms.factor import adopt
from dynucb.kernels.arms.state import (
    BUMPS,
    INDICATORS,
    KINDS,
    NUMBERS,
    WIDEST,
    Arm,
    BanditState,
    Expansion,
    Fit,
    arm_at,
    has_learned,
    sums_of,
)
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Floats, Ints, Singles, Vectors, address, view
from dynucb.kernels.jit.simd import LANES, keep_first, zeros
from dynucb.kernels.linalg.factor import refactor
from dynucb.kernels.linalg.layout import TILE, panel_count, panel_of
from dynucb.kernels.linalg.sums import sum_at
from dynucb.kernels.linalg.update import dot

FIRST_RATIO, GUESS_ROWS = 16.0, 1000.0  # After so many rows, the guess counts as one weight.
LEAST_RATIO, MOST_RATIO = 1e-6, 1e4  # Rewards without noise would send it to infinity.
JITTER = 1e-3  # on the overlaps' diagonal, since bumps may coincide
SURPRISING = 1.5  # deviations by which the bumps must beat chance
FEWEST_ROWS = 100.0  # for each arm. With fewer, the bumps stay in
STRIDE = WIDEST + TILE  # between rows of the overlaps

#: Where the totals of some fits lie.
SIZES, FREEDOM, RATIOS = 0, KINDS, 2 * KINDS
LOSS, WEIGHT, GAIN, TOTALS = range(3 * KINDS, 3 * KINDS + 4)


@inline
def add_fit(totals: Floats, fit: Fit) -> None:
    for kind in range(KINDS):
        totals[SIZES + kind] += fit.sizes[kind]
        totals[FREEDOM + kind] += fit.freedom[kind]
    totals[LOSS] += fit.loss
    totals[WEIGHT] += fit.weight
    totals[GAIN] += fit.gain


@routine
def pool(policy: BanditState, arm: Arm, fit: Fit, totals: Floats) -> None:
    """Add up all arms, with `fit` in place of this arm's own, and derive the ratios."""
    for i in range(TOTALS):
        totals[i] = 0.0
    for slot in range(policy.n_slots):
        if has_learned(arm_at(policy, slot)) and policy.arms[slot] != address(arm):
            add_fit(totals, arm_at(policy, slot).fit)
    add_fit(totals, fit)
    noise, guess = totals[LOSS] / totals[WEIGHT], (GUESS_ROWS / max(totals[WEIGHT], 1.0)) ** 2
    for kind in range(KINDS):
        size = totals[SIZES + kind] / noise if noise > 0.0 else FIRST_RATIO * totals[FREEDOM + kind]
        ratio = (size + FIRST_RATIO * guess) / (totals[FREEDOM + kind] + guess)
        totals[RATIOS + kind] = min(ratio, MOST_RATIO) if ratio > LEAST_RATIO else LEAST_RATIO


@inline
def write_overlaps(policy: BanditState, fit: Fit) -> None:
    """Row m is the bumps at centre m, as far as the diagonal."""
    row, stride = view(Expansion, policy.expansions[0]), padded_bumps(fit)
    x, nonzero, policy.n_expanded = view(Singles, row.x), view(Ints, row.nonzero), 0
    for m in range(fit.n_bumps):
        row.n_nonzero = 0
        for j in range(fit.n_inputs):
            x[j] = view(Singles, fit.pulls)[stride * j + m] / (2.0 * fit.metric[j])
            nonzero[row.n_nonzero] = j
            row.n_nonzero += x[j] != 0.0
        write_bumps(fit, row)
        for k in range(m + 1):
            policy.overlaps[STRIDE * m + k] = x[fit.n_inputs + 1 + k]
        policy.overlaps[STRIDE * m + m] += JITTER


@routine
def solve(policy: BanditState, fit: Fit, dim: int, ratios: Floats) -> float:
    """Set the solver, on the first `dim` features. Return its loss."""
    model, sums, first = policy.solver, sums_of(fit), fit.n_inputs + 1
    model.dim = dim
    for p in range(panel_count(dim + 1)):
        target, source = panel_of(model.sums, dim + 1, p), panel_of(sums.sums, sums.dim + 1, p)
        for i in range(LANES * p, dim):
            target[i] = source[i]
        target[dim] = source[sums.dim]
        view(Vectors, model.weights)[p] = view(Vectors, model.diagonal)[p] = zeros()
    for j in range(fit.n_inputs):
        sum_at(model, j, j)[0] += fit.spread / ratios[NUMBERS if j < fit.n_numbers else INDICATORS]
    precision = 1.0 / ratios[BUMPS]
    for m in range(dim - first):
        for k in range(m + 1):
            sum_at(model, first + m, first + k)[0] += precision * policy.overlaps[STRIDE * m + k]
    refactor(model, policy.work)
    loss = sum_at(sums, sums.dim, sums.dim)[0]
    for j in range(dim):
        loss -= model.weights[j] * sum_at(sums, sums.dim, j)[0]
    return max(loss, 0.0)


@inline
def add_penalties(
    policy: BanditState, fit: Fit, w: Floats, dim: int, scale: float, out: Floats
) -> None:
    """out[g] += scale w' S_g w, where only the first `dim` of w count."""
    first = fit.n_inputs + 1
    for j in range(min(fit.n_inputs, dim)):
        out[NUMBERS if j < fit.n_numbers else INDICATORS] += scale * fit.spread * w[j] * w[j]
    bumps, total = w + first, 0.0
    for m in range(dim - first):
        row = policy.overlaps + STRIDE * m
        total += bumps[m] * (2.0 * dot(row, bumps, m) + row[m] * bumps[m])
    out[BUMPS] += scale * total


@routine
def weigh(policy: BanditState, fit: Fit, ratios: Floats) -> None:
    """Set the fit's sizes and freedom, from the solver on all features."""
    model, row = policy.solver, policy.row
    for kind in range(KINDS):
        fit.sizes[kind] = fit.freedom[kind] = 0.0
    add_penalties(policy, fit, model.weights, model.dim, 1.0, fit.sizes)
    for i in range(model.dim):
        for p in range((i >> 3) + 1):
            view(Vectors, row)[p] = panel_of(model.lower, model.dim, p)[i]
        add_penalties(policy, fit, row, i + 1, model.diagonal[i], fit.freedom)
    for kind, count in enumerate((fit.n_numbers, fit.n_inputs - fit.n_numbers, fit.n_bumps)):
        fit.freedom[kind] = max(count - fit.freedom[kind] / ratios[kind], 0.0)


@inline
def surprise(gain: float, noise: float, freedom: float) -> float:
    """Bumps that fit only noise gain `freedom` times that. This is the excess, in deviations."""
    return (gain / noise - freedom) / math.sqrt(2.0 * freedom + 1.0) if noise > 0.0 else 0.0


@routine
def solve_by_evidence(policy: BanditState, arm: Arm, fit: Fit) -> None:
    """Take two steps toward the best ridges, solve, and leave out the bumps unless they help."""
    totals, linear, dim = policy.tile, fit.n_inputs + 1, sums_of(fit).dim
    write_overlaps(policy, fit)
    pool(policy, arm, fit, totals)
    if fit.is_borrowed:
        solve(policy, fit, fit.dim, totals + RATIOS)
        adopt(fit, policy.solver)
        return
    fit.loss = solve(policy, fit, dim, totals + RATIOS)
    weigh(policy, fit, totals + RATIOS)
    pool(policy, arm, fit, totals)
    linear_loss = solve(policy, fit, linear, totals + RATIOS)
    fit.loss = solve(policy, fit, dim, totals + RATIOS)
    fit.gain = max(linear_loss - fit.loss, 0.0)
    weigh(policy, fit, totals + RATIOS)
    pool(policy, arm, fit, totals)
    own = surprise(fit.gain, fit.loss / fit.weight, fit.freedom[BUMPS])
    shared = surprise(totals[GAIN], totals[LOSS] / totals[WEIGHT], totals[FREEDOM + BUMPS])
    if max(own, shared) <= SURPRISING and totals[WEIGHT] >= FEWEST_ROWS * policy.n_tried:
        fit.loss = solve(policy, fit, linear, totals + RATIOS)
    adopt(fit, policy.solver)
    for p in range(panel_count(fit.dim)):
        weights = view(Vectors, policy.solver.weights)[p]
        view(Vectors, fit.coefficients)[p] = keep_first(weights, fit.dim - LANES * p, 0.0)
