"""LinUCB with a model for each arm. Each candidate meets another model, so tiles do not apply."""

import math

from dynucb.kernels.language.jit import inline, routine
from dynucb.kernels.language.loads import within
from dynucb.kernels.language.pointers import Floats, Vectors, view
from dynucb.kernels.language.simd import lane_sum, zeros
from dynucb.kernels.models.independent import learn
from dynucb.kernels.offer import Offer, fetch_share
from dynucb.kernels.owners import owner_at
from dynucb.kernels.policy import Policy
from dynucb.kernels.random import Random, normal
from dynucb.kernels.ridge.layout import Model, panel_count
from dynucb.kernels.ridge.shortlist import UNDERFLOW
from dynucb.kernels.ridge.update import project, write_row

__all__ = ["learn", "sample", "score"]

SLACK = 1.0 + 1e-6  # for the rounding of a width


@inline
def arm_model(policy: Policy, slot: int) -> Model:
    """Arms never hold rows, so one without a model has seen nothing."""
    if slot >= 0 and owner_at(policy, slot).model:
        return owner_at(policy, slot).model
    return policy.prior


@inline
def score_arm(policy: Policy, offer: Offer, i: int, model: Model) -> None:
    """Score candidate i, given her mean, and her features in `policy.work`."""
    dim, x, variance = policy.dim, view(Vectors, policy.work), zeros()
    for p in range(panel_count(dim)):
        y = project(model.lower, dim, x, p)
        variance += view(Vectors, model.diagonal)[p] * y * y
    offer.widths[i] = math.sqrt(lane_sum(variance))
    offer.scores[i] = offer.means[i] + policy.alpha * offer.widths[i]


@inline
def load_row(policy: Policy, offer: Offer, i: int) -> None:
    write_row(policy.work, offer.features + offer.stride * offer.items[i], policy.dim, 0.0, 1.0)


@inline
def dot_row(policy: Policy, weights: Floats) -> float:
    total = zeros()
    for p in range(panel_count(policy.dim)):
        total += view(Vectors, weights)[p] * view(Vectors, policy.work)[p]
    return lane_sum(total)


@inline
def write_means(policy: Policy, offer: Offer) -> int:
    """Write each mean, and as its score the most that it could be. Return who has the highest.

    No width passes the prior's, which is |x| / sqrt(ridge), by more than its model's stretch.
    """
    count, slope, bonus = offer.count, SLACK * policy.alpha / math.sqrt(policy.prior.ridge), 0.0
    favourite, highest = 0, -math.inf
    for i in range(count):
        if offer.stride or i == 0:
            load_row(policy, offer, i)
            bonus = slope * (math.sqrt(dot_row(policy, policy.work)) + UNDERFLOW)
        fetch_share(offer.wanted, offer.n_wanted, i, count)
        model = arm_model(policy, offer.arms[offer.items[i]])
        offer.means[i] = dot_row(policy, model.weights)
        offer.scores[i] = most = offer.means[i] + bonus * (1.0 + model.stretch)
        favourite, highest = i if most > highest else favourite, max(highest, most)
    return favourite


@routine
def score_arms(policy: Policy, offer: Offer, places: int) -> None:
    """For one place, an arm that cannot reach it is not read any further.

    Calls run through the arms in turn forward and backward, to begin with what is in cache.
    """
    favourite, count, level = write_means(policy, offer), offer.count, -math.inf
    leader, poison = -1, 0.0
    offer.backward = backward = 1 - offer.backward
    for step in range(-1, count):
        i = favourite if step < 0 else count - 1 - step if backward else step
        if offer.scores[i] < level or (i == favourite and step >= 0):
            continue
        if offer.stride:
            load_row(policy, offer, i)
        score_arm(policy, offer, i, arm_model(policy, offer.arms[offer.items[i]]))
        if places == 1:
            own = offer.scores[i]
            leader = i if own > level else -1 if own == level else leader
            level, poison = max(level, own), poison + (own - own)
    if places == 1 and poison == 0.0 and within(offer.means, count, 1e308):
        offer.leader = leader


@routine
def score(policy: Policy, offer: Offer) -> None:
    score_arms(policy, offer, offer.places)


@routine
def sample(policy: Policy, offer: Offer, scale: float, random: Random) -> None:
    """An arm's draw meets only its own x, so w'x itself is drawn: N(mean, (scale * width)^2)."""
    score_arms(policy, offer, 0)
    for i in range(offer.count):
        offer.scores[i] = offer.means[i] + scale * offer.widths[i] * normal(random)
