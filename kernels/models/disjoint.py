"""LinUCB with a model for each arm. Each candidate meets another model, so tiles do not apply."""

import math

from dynucb.kernels.language.jit import inline, routine
from dynucb.kernels.language.pointers import Vectors, view
from dynucb.kernels.language.simd import lane_sum, zeros
from dynucb.kernels.models.independent import learn
from dynucb.kernels.offer import Offer, fetch_share
from dynucb.kernels.owners import owner_at
from dynucb.kernels.policy import Policy
from dynucb.kernels.random import Random, normal
from dynucb.kernels.ridge.layout import Model, panel_count
from dynucb.kernels.ridge.update import project, write_row

__all__ = ["learn", "sample", "score"]


@inline
def arm_model(policy: Policy, slot: int) -> Model:
    """Arms never hold rows, so one without a model has seen nothing."""
    if slot >= 0 and owner_at(policy, slot).model:
        return owner_at(policy, slot).model
    return policy.prior


@routine
def score(policy: Policy, offer: Offer) -> None:
    """Calls run through the arms in turn forward and backward, to begin with what is in cache."""
    dim, x, count = policy.dim, view(Vectors, policy.work), offer.count
    offer.backward = backward = 1 - offer.backward
    for step in range(count):
        i = count - 1 - step if backward else step
        item = offer.items[i]
        if offer.stride or step == 0:
            write_row(policy.work, offer.features + offer.stride * item, dim, 0.0, 1.0)
        model = arm_model(policy, offer.arms[item])
        mean, variance = zeros(), zeros()
        fetch_share(offer.wanted, offer.n_wanted, step, count)
        for p in range(panel_count(dim)):
            y = project(model.lower, dim, x, p)
            mean += view(Vectors, model.weights)[p] * x[p]
            variance += view(Vectors, model.diagonal)[p] * y * y
        offer.means[i], offer.widths[i] = lane_sum(mean), math.sqrt(lane_sum(variance))
        offer.scores[i] = offer.means[i] + policy.alpha * offer.widths[i]


@routine
def sample(policy: Policy, offer: Offer, scale: float, random: Random) -> None:
    """An arm's draw meets only its own x, so w'x itself is drawn: N(mean, (scale * width)^2)."""
    score(policy, offer)
    for i in range(offer.count):
        offer.scores[i] = offer.means[i] + scale * offer.widths[i] * normal(random)
