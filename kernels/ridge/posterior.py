"""Thompson sampling from one model."""

import math

from dynucb.kernels.language.jit import routine
from dynucb.kernels.language.pointers import Floats
from dynucb.kernels.language.simd import LANES
from dynucb.kernels.offer import Offer
from dynucb.kernels.random import Random, normal
from dynucb.kernels.ridge.factor import multiply_transposed
from dynucb.kernels.ridge.layout import Model, panel_count
from dynucb.kernels.ridge.update import dot


@routine
def sample_scores(model: Model, offer: Offer, scale: float, random: Random, work: Floats) -> None:
    """Score every candidate by one draw w + scale * W' sqrt(D) z of the weights, z ~ N(0, I)."""
    dim = model.dim
    drawn, noise = work, work + LANES * panel_count(dim)
    for k in range(dim):
        noise[k] = scale * math.sqrt(model.diagonal[k]) * normal(random)
    multiply_transposed(drawn, model, noise, 1)
    for j in range(dim):
        drawn[j] += model.weights[j]
    for i in range(offer.count):
        offer.scores[i] = dot(drawn, offer.features + dim * offer.items[i], dim)
