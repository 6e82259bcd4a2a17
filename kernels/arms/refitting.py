"""Fit an arm afresh from its buffer, now and then. Only one arm is refitted in any one update.

While the buffer has nearly all of an arm's rows, the new fit replaces the old. After that, the
old one knows more, and stays unless the new one predicts the buffer clearly better.
"""

import math

from dynucb.kernels.arms.basis import expand, inputs_of
from dynucb.kernels.arms.buffer import buffered_weight, recall
from dynucb.kernels.arms.bumps import choose_features
from dynucb.kernels.arms.effects import learn_effects, sum_effects
from dynucb.kernels.arms.evidence import solve_by_evidence
from dynucb.kernels.arms.factor import weighted_sum
from dynucb.kernels.arms.relevance import judge_features
from dynucb.kernels.arms.state import (
    BUMPS,
    INDICATORS,
    KINDS,
    NUMBERS,
    Arm,
    BanditState,
    Fit,
    arm_at,
    has_learned,
    sums_of,
    uses_bumps,
)
from dynucb.kernels.arms.summing import sum_rows, triangle_floats
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Singles, view

SOONEST, LATEST = 3.0, 2.0**14  # rows until the next review, which comes when they have doubled
NEGLIGIBLE = 0.25  # the evicted weight that a refit may lose, against that of the buffer
ROWS_PER_WEIGHT = 4.0  # With fewer, as when long rows fill the buffer, a low loss proves nothing.


@routine
def count_arms(policy: BanditState) -> None:
    """Set the totals over all arms."""
    policy.n_tried, policy.loss, policy.total_weight = 0, 0.0, 0.0
    for slot in range(policy.n_slots):
        arm = arm_at(policy, slot)
        if has_learned(arm):
            policy.n_tried += 1
            policy.loss += arm.fit.loss
            policy.total_weight += arm.fit.weight


@inline
def freedom_of(fit: Fit) -> float:
    """How many weights its rows determine."""
    bumps = fit.freedom[BUMPS] if uses_bumps(fit) else 0.0
    return 1.0 + fit.freedom[NUMBERS] + fit.freedom[INDICATORS] + bumps


@inline
def start_sums(arm: Arm, fit: Fit) -> None:
    """Empty them, and have the whole buffer wait."""
    sums, fit.weight, fit.level = sums_of(fit), buffered_weight(arm), arm.rewards[0]
    for i in range(arm.n_rows):
        fit.level += arm.weights[i] / fit.weight * (arm.rewards[i] - arm.rewards[0])
    sums.dim, fit.n_waiting = fit.n_inputs + 1 + fit.n_bumps, arm.n_rows
    for j in range(triangle_floats(sums.dim + 1)):
        sums.sums[j] = 0.0


@routine
def replay_effects(policy: BanditState, arm: Arm, fit: Fit) -> float:
    """Have the effects learn what the regression leaves. Return the squared error that is saved."""
    saved = 0.0
    for i in range(arm.n_rows):
        recall(policy, arm, i)
        if inputs_of(policy, fit).n_others and arm.weights[i] > 0.0:
            row = expand(policy, fit, fit.dim)
            residual = arm.rewards[i] - fit.level - weighted_sum(fit, view(Singles, row.x))
            error = residual - sum_effects(policy, fit, row)[0]
            saved += arm.weights[i] * (residual * residual - error * error)
            learn_effects(policy, fit, row, error, arm.weights[i], 0.0)
    return saved


@inline
def is_better(policy: BanditState, arm: Arm, fit: Fit, saved: float) -> bool:
    """Whether it beats the errors that the arm made, after allowing for having seen the rewards."""
    incumbent, freedom = 0.0, freedom_of(fit)
    for i in range(arm.n_rows):
        incumbent += arm.weights[i] * arm.errors[i] ** 2
    allowance = 3.0 * (freedom + 2.0 * math.sqrt(2.0 * freedom) + 4.0) / arm.n_rows
    can_tell = arm.n_rows >= ROWS_PER_WEIGHT * freedom
    return can_tell and (fit.loss - saved) * (1.0 + allowance) < incumbent


@routine
def review(policy: BanditState, arm: Arm) -> None:
    fit = policy.spare
    choose_features(policy, arm, fit)
    start_sums(arm, fit)
    has_effects = sum_rows(policy, arm, fit)
    for kind in range(KINDS):  # The search for the ridges goes on from where it was.
        fit.sizes[kind], fit.freedom[kind] = arm.fit.sizes[kind], arm.fit.freedom[kind]
    fit.loss = arm.fit.loss * (fit.weight / arm.fit.weight) if arm.fit.weight > 0.0 else 0.0
    fit.gain, fit.kept, fit.is_borrowed, fit.first_row = 0.0, 1.0, 0, arm.n_learned - arm.n_rows
    solve_by_evidence(policy, arm, fit)
    saved = replay_effects(policy, arm, fit) if has_effects else 0.0
    judge_features(policy, arm, fit)
    if arm.evicted <= NEGLIGIBLE * fit.weight or is_better(policy, arm, fit, saved):
        policy.spare, arm.fit = arm.fit, fit
        arm.evicted, arm.count = 0.0, min(arm.count, arm.n_rows)
    else:
        sum_rows(policy, arm, arm.fit)
        solve_by_evidence(policy, arm, arm.fit)
    arm.due = min(max(arm.count, SOONEST), arm.interval)
    arm.interval = min(2.0 * arm.interval, LATEST)
    count_arms(policy)
