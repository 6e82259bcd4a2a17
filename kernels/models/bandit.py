"""`Bandit`: a regression for each arm on raw rows. `arms/state.py` has the model.

The engine's one feature is a stand-in. These routines go by the row at hand, from `look_up`.
"""

import math

from dynucb.kernels.arms.basis import expand, look_up, squared_length
from dynucb.kernels.arms.buffer import keep_row
from dynucb.kernels.arms.changes import follow_change, follow_record, has_grown
from dynucb.kernels.arms.effects import learn_effects, neglected_variance, sum_effects
from dynucb.kernels.arms.factor import add_row, leverage, weighted_sum
from dynucb.kernels.arms.refitting import LATEST, review
from dynucb.kernels.arms.state import (
    ROWS,
    Arm,
    BanditState,
    Fit,
    arm_at,
    has_learned,
)
from dynucb.kernels.arms.summing import make_room
from dynucb.kernels.features.vocabulary import observe
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Floats, Singles, view
from dynucb.kernels.monitors.change import observe as watch
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.random import Random, normal

UNTRIED = 100.0  # the width of an arm without rows, in the rewards' own sizes
NARROW = 32  # features of a fit whose width costs less than a bound on it
FIRST_ROWS, BORROWED_ROWS = 4.0, 300.0  # that a first guess of the noise is worth: for all, for one
MOST_TRIES = 64.0  # rows that it takes to believe that an arm is below average
USUAL_LEVERAGE = 0.3  # More earns no bonus, so that a bound can spare most widths.
RECENT = 1024.0  # the weight that the rewards' mean and variance remember


@inline
def shared_noise(policy: BanditState) -> float:
    """The variance of a reward about its expectation. At first, that of all rewards stands in."""
    freedom = max(policy.total_weight - policy.n_tried, 0.0)
    noise = (policy.loss + FIRST_ROWS * policy.reward_variance) / (freedom + FIRST_ROWS)
    if noise > 1e-200:
        return noise
    return policy.reward_mean**2 if abs(policy.reward_mean) > 1e-100 else 1.0


@inline
def noise_of(policy: BanditState, fit: Fit, shared: float) -> float:
    """An arm that has never paid shows no noise, and so must borrow it."""
    own = (fit.loss + BORROWED_ROWS * shared) / (fit.weight + BORROWED_ROWS)
    return max(own, 0.5 * shared)


@inline
def bonus(policy: BanditState, arm: Arm, noise: float, variance: float) -> float:
    """Alpha widths, and more for two kinds of arm that would otherwise be given up too soon.

    One with less than its share of the rows gets a term that grows without end, as in UCB1. One
    that has paid little in a few rows is drawn toward the mean of all rewards.
    """
    weight, share = arm.fit.weight, policy.total_weight / policy.n_tried
    neglect = math.log(min(share / weight, 1e18)) / (weight + 1.0) if share > weight else 0.0
    tries = min(2.0 * policy.n_tried, MOST_TRIES)
    gap = max(policy.reward_mean - arm.fit.level, 0.0) * tries / (tries + weight)
    return math.sqrt(policy.alpha**2 * (noise * variance + arm.doubt) + noise * neglect) + gap


@inline
def most_leverage(fit: Fit, x: Singles) -> float:
    """What counts toward a bonus. It is high for an input that the arm has hardly seen."""
    usual = max(USUAL_LEVERAGE, 100.0 / fit.weight)
    return usual + squared_length(fit.diagonal, x, fit.n_inputs) if fit.dim > NARROW else math.inf


@routine
def score_arm(policy: BanditState, candidates: Candidates, i: int, shared: float) -> None:
    """Write the mean, width and score of a candidate that has learned."""
    arm = arm_at(policy, candidates.arms[candidates.items[i]])
    row, noise = expand(policy, arm.fit, arm.fit.dim), noise_of(policy, arm.fit, shared)
    (effects, variance), x = sum_effects(policy, arm.fit, row), view(Singles, row.x)
    candidates.means[i] = mean = arm.fit.level + weighted_sum(arm.fit, x) + effects
    own = leverage(arm.fit, x)
    candidates.widths[i] = math.sqrt(noise * (variance + own) + arm.doubt)
    variance += min(own, most_leverage(arm.fit, x))
    variance += neglected_variance(policy, arm.fit, row) if row.n_others else 0.0
    candidates.scores[i] = mean + bonus(policy, arm, noise, variance)


@inline
def write_mean(policy: BanditState, candidates: Candidates, i: int, arm: Arm) -> None:
    """And in place of the score, the most variance that counts toward it. A width of -1 says so."""
    row = expand(policy, arm.fit, arm.fit.dim)
    (effects, variance), x = sum_effects(policy, arm.fit, row), view(Singles, row.x)
    candidates.means[i] = arm.fit.level + weighted_sum(arm.fit, x) + effects
    variance += neglected_variance(policy, arm.fit, row) if row.n_others else 0.0
    candidates.scores[i], candidates.widths[i] = variance + most_leverage(arm.fit, x), -1.0


@inline
def bound_scores(policy: BanditState, candidates: Candidates, shared: float) -> None:
    """After `write_mean`. In a loop of their own, the arms' divisions and roots overlap."""
    for i in range(candidates.count):
        if candidates.widths[i] < 0.0:
            arm = arm_at(policy, candidates.arms[candidates.items[i]])
            most = bonus(policy, arm, noise_of(policy, arm.fit, shared), candidates.scores[i])
            candidates.scores[i] = candidates.means[i] + most


@inline
def settle(policy: BanditState, candidates: Candidates, shared: float) -> None:
    """Replace bounds with scores, highest first, until a mean or a score beats all other bounds."""
    while True:
        best, high, second = 0, -math.inf, -math.inf
        for i in range(candidates.count):
            score = candidates.scores[i]
            best, second, high = (
                i if score > high else best,
                max(second, min(score, high)),
                max(score, high),
            )
        is_bound = candidates.widths[best] < 0.0
        if (candidates.means[best] if is_bound else high) > second and high < math.inf:
            candidates.leader = best
            return
        if not is_bound:
            break
        score_arm(policy, candidates, best, shared)
    for i in range(candidates.count):  # There is a tie.
        if candidates.widths[i] < 0.0:
            score_arm(policy, candidates, i, shared)


@routine
def score(policy: BanditState, candidates: Candidates) -> None:
    """A width takes most of the time, so a single choice computes only those that matter."""
    shared, is_single = shared_noise(policy), candidates.places == 1
    untried = UNTRIED * math.sqrt(max(shared, policy.reward_variance) + policy.reward_mean**2)
    for i in range(candidates.count):
        arm = arm_at(policy, candidates.arms[candidates.items[i]])
        if not has_learned(arm):
            candidates.means[i], candidates.widths[i] = policy.reward_mean, untried
            candidates.scores[i] = policy.reward_mean + policy.alpha * untried
        elif is_single and arm.fit.dim > NARROW:
            write_mean(policy, candidates, i, arm)
        else:
            score_arm(policy, candidates, i, shared)
    if is_single:
        bound_scores(policy, candidates, shared)
        settle(policy, candidates, shared)
    policy.is_scored = not is_single


@routine
def sample(policy: BanditState, candidates: Candidates, scale: float, random: Random) -> None:
    if not policy.is_scored:
        candidates.places = 0
        score(policy, candidates)
    for i in range(candidates.count):
        candidates.scores[i] = candidates.means[i] + scale * candidates.widths[i] * normal(random)


@inline
def note_reward(policy: BanditState, reward: float, weight: float) -> None:
    policy.reward_weight = min(policy.reward_weight, RECENT) + weight
    step, surprise = weight / policy.reward_weight, reward - policy.reward_mean
    policy.reward_mean += step * surprise
    policy.reward_variance = (1.0 - step) * (policy.reward_variance + step * surprise * surprise)


@inline
def add_to_fit(
    policy: BanditState, arm: Arm, reward: float, weight: float, noise: float
) -> tuple[float, float]:
    """Learn the row at hand, effects first. Return its error from before, and its loss."""
    fit = arm.fit
    row = expand(policy, fit, fit.dim)
    x = view(Singles, row.x)
    error = residual = reward - fit.level - weighted_sum(fit, x)
    if row.n_others:
        error -= sum_effects(policy, fit, row)[0]
        if learn_effects(policy, fit, row, error, weight, noise):
            arm.due, arm.interval = min(arm.due, ROWS / 4), ROWS / 2
        residual -= sum_effects(policy, fit, row)[0]
    left = residual * add_row(fit, x, residual, weight, view(Singles, policy.work))
    loss = weight * max(error * left, 0.0)
    fit.loss, fit.weight, fit.n_waiting = fit.loss + loss, fit.weight + weight, fit.n_waiting + 1
    policy.loss, policy.total_weight = policy.loss + loss, policy.total_weight + weight
    return error, loss


@routine
def learn_raw(
    policy: BanditState, slot: int, pairs: Floats, count: int, reward: float, weight: float
) -> None:
    """Learn one row of positive weight. The arm must have its memory."""
    arm, error, shift, deviation = arm_at(policy, slot), 0.0, 0.0, 1.0
    make_room(policy, arm, count)
    observe(policy.vocabulary, pairs, count)
    look_up(policy, pairs, count)
    note_reward(policy, reward, weight)
    if has_learned(arm):
        noise = noise_of(policy, arm.fit, shared_noise(policy))
        (error, loss), deviation = add_to_fit(policy, arm, reward, weight, noise), math.sqrt(noise)
        if policy.adapts:
            surprise = math.copysign(math.sqrt(loss / max(weight, 1.0)), error)
            shift = watch(arm.detector, surprise / deviation)
            if reward > max(policy.reward_mean, 0.0) and not shift:
                follow_record(policy, arm, reward)
                shift = 1.0 if arm.doubt and has_grown(arm, reward) else 0.0
    else:
        arm.due, arm.interval = 0.0, LATEST
    keep_row(policy, arm, reward, weight, error)
    arm.count, arm.settled, arm.due = arm.count + 1.0, arm.settled + 1.0, arm.due - 1.0
    arm.doubted = max(arm.doubted - 1.0, 0.0)
    arm.doubt = arm.doubt if arm.doubted else 0.0
    if shift:
        follow_change(policy, arm, deviation, shift)
    elif arm.due <= 0.0:
        review(policy, arm)
    policy.n_updates += 1
