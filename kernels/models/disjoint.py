"""LinUCB with a model for each arm. Each candidate meets another model, so tiles do not apply."""

import math

from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.loads import within
from dynucb.kernels.jit.pointers import Floats, ShortInts, Vectors, view
from dynucb.kernels.jit.simd import LANES, lane_sum, zeros
from dynucb.kernels.linalg.int16_bound import (
    Rounded,
    rough_width,
    round_factor,
    round_row,
    rounded_size,
)
from dynucb.kernels.linalg.layout import Model, panel_count
from dynucb.kernels.linalg.shortlist import UNDERFLOW
from dynucb.kernels.linalg.update import project, write_row
from dynucb.kernels.models.independent import learn
from dynucb.kernels.state.candidates import Candidates, fetch_share
from dynucb.kernels.state.owners import owner_at
from dynucb.kernels.state.policy import PolicyState
from dynucb.kernels.state.random import Random, normal

__all__ = ["learn", "sample", "score"]

SLACK = 1.0 + 1e-6  # for the rounding of a width
FEW = 4  # arms. For so few, rough widths do not pay


@inline
def arm_model(policy: PolicyState, slot: int) -> Model:
    """Arms never hold rows, so one without a model has seen nothing."""
    if slot >= 0 and owner_at(policy, slot).model:
        return owner_at(policy, slot).model
    return policy.prior


@inline
def score_arm(policy: PolicyState, candidates: Candidates, i: int, model: Model) -> None:
    """Score candidate i, given her mean, and her features in `policy.work`."""
    dim, x, variance = policy.dim, view(Vectors, policy.work), zeros()
    for p in range(panel_count(dim)):
        y = project(model.lower, dim, x, p)
        variance += view(Vectors, model.diagonal)[p] * y * y
    candidates.widths[i] = math.sqrt(lane_sum(variance))
    candidates.scores[i] = candidates.means[i] + policy.alpha * candidates.widths[i]


@inline
def load_row(policy: PolicyState, candidates: Candidates, i: int) -> None:
    write_row(
        policy.work,
        candidates.features + candidates.stride * candidates.items[i],
        policy.dim,
        0.0,
        1.0,
    )


@inline
def dot_row(policy: PolicyState, weights: Floats) -> float:
    total = zeros()
    for p in range(panel_count(policy.dim)):
        total += view(Vectors, weights)[p] * view(Vectors, policy.work)[p]
    return lane_sum(total)


@inline
def write_means(policy: PolicyState, candidates: Candidates) -> int:
    """Write each mean, and as its score the most that it could be. Return who has the highest.

    No width passes the prior's, which is |x| / sqrt(ridge), by more than its model's stretch.
    """
    count, slope, bonus = (
        candidates.count,
        SLACK * policy.alpha / math.sqrt(policy.prior.ridge),
        0.0,
    )
    favourite, highest = 0, -math.inf
    for i in range(count):
        if candidates.stride or i == 0:
            load_row(policy, candidates, i)
            bonus = slope * (math.sqrt(dot_row(policy, policy.work)) + UNDERFLOW)
        fetch_share(candidates.wanted, candidates.n_wanted, i, count)
        model = arm_model(policy, candidates.arms[candidates.items[i]])
        candidates.means[i] = dot_row(policy, model.weights)
        candidates.scores[i] = most = candidates.means[i] + bonus * (1.0 + model.stretch)
        favourite, highest = i if most > highest else favourite, max(highest, most)
    return favourite


@routine
def tighten(policy: PolicyState, candidates: Candidates, favourite: int) -> int:
    """After `write_means`, lower the scores of those in the running by their rough widths.

    Return who then has the highest. An arm's rounded copy is renewed if she has learned since.
    """
    dim, count, level = policy.dim, candidates.count, candidates.means[favourite]
    means, scores, running = candidates.means, candidates.scores, 0
    for i in range(count):
        running += scores[i] >= level
    if running <= FEW:
        return favourite
    x, x_step, highest = view(ShortInts, policy.work + LANES * panel_count(dim + 1)), 0.0, -math.inf
    for turn in range(count):
        i = count - 1 - turn if candidates.backward else turn
        slot = candidates.arms[candidates.items[i]]
        if scores[i] >= level and 0 <= slot < policy.n_rounded:
            if candidates.stride or x_step == 0.0:
                load_row(policy, candidates, i)
                length = math.sqrt(dot_row(policy, policy.work)) + UNDERFLOW
                x_step = round_row(x, policy.work, dim, length)
            rounded = view(Rounded, policy.rounded + slot * rounded_size(dim))
            stamp = owner_at(policy, slot).n_rows + 1
            if rounded.stamp != stamp:
                round_factor(rounded, arm_model(policy, slot))
                rounded.stamp = stamp
            width, error = rough_width(rounded, dim, x, x_step)
            most = means[i] + policy.alpha * (width + error)
            if most < scores[i]:
                scores[i], level = most, max(level, means[i] + policy.alpha * (width - error))
        favourite, highest = i if scores[i] > highest else favourite, max(highest, scores[i])
    return favourite


@routine
def score_arms(policy: PolicyState, candidates: Candidates, places: int) -> None:
    """For one place, an arm that cannot reach it is not read any further.

    Calls run through the arms in turn forward and backward, to begin with what is in cache.
    """
    favourite, count, level = write_means(policy, candidates), candidates.count, -math.inf
    leader, poison = -1, 0.0
    candidates.backward = backward = 1 - candidates.backward
    if places == 1 and policy.n_rounded:
        favourite = tighten(policy, candidates, favourite)
    for step in range(-1, count):
        i = favourite if step < 0 else count - 1 - step if backward else step
        if candidates.scores[i] < level or (i == favourite and step >= 0):
            continue
        if candidates.stride:
            load_row(policy, candidates, i)
        score_arm(policy, candidates, i, arm_model(policy, candidates.arms[candidates.items[i]]))
        if places == 1:
            own = candidates.scores[i]
            leader = i if own > level else -1 if own == level else leader
            level, poison = max(level, own), poison + (own - own)
    if places == 1 and poison == 0.0 and within(candidates.means, count, 1e308):
        candidates.leader = leader


@routine
def score(policy: PolicyState, candidates: Candidates) -> None:
    score_arms(policy, candidates, candidates.places)


@routine
def sample(policy: PolicyState, candidates: Candidates, scale: float, random: Random) -> None:
    """An arm's draw meets only its own x, so w'x itself is drawn: N(mean, (scale * width)^2)."""
    score_arms(policy, candidates, 0)
    for i in range(candidates.count):
        candidates.scores[i] = candidates.means[i] + scale * candidates.widths[i] * normal(random)
