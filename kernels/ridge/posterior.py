"""Thompson sampling from one model."""

import math

from dynucb.kernels.language.jit import inline, routine
from dynucb.kernels.language.pointers import Floats
from dynucb.kernels.language.simd import LANES
from dynucb.kernels.offer import Offer
from dynucb.kernels.random import Random, normal
from dynucb.kernels.ridge.factor import multiply_transposed
from dynucb.kernels.ridge.layout import Model, panel_count
from dynucb.kernels.ridge.update import dot, write_row


@routine
def add_draw(weights: Floats, model: Model, scale: float, random: Random, work: Floats) -> None:
    """weights += scale * W' sqrt(D) z, with z ~ N(0, I)."""
    dim = model.dim
    drawn, noise = work, work + LANES * panel_count(dim)
    for k in range(dim):
        noise[k] = scale * math.sqrt(model.diagonal[k]) * normal(random)
    multiply_transposed(drawn, model, noise, 1)
    for j in range(dim):
        weights[j] += drawn[j]


@inline
def score_by(weights: Floats, offer: Offer, dim: int) -> None:
    for i in range(offer.count):
        offer.scores[i] = dot(weights, offer.features + dim * offer.items[i], dim)


@routine
def sample_scores(model: Model, offer: Offer, scale: float, random: Random, work: Floats) -> None:
    """Score every candidate by one draw of the weights."""
    dim = model.dim
    write_row(work, model.weights, dim, 0.0, 1.0)
    add_draw(work, model, scale, random, work + LANES * panel_count(dim + 1))
    score_by(work, offer, dim)
