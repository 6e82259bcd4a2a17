"""Thompson sampling from one model."""

import math

from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Floats
from dynucb.kernels.jit.simd import LANES
from dynucb.kernels.linalg.factor import multiply_transposed
from dynucb.kernels.linalg.layout import Model, panel_count
from dynucb.kernels.linalg.update import dot, write_row
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.random import Random, normal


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
def score_by(weights: Floats, candidates: Candidates, dim: int) -> None:
    for i in range(candidates.count):
        candidates.scores[i] = dot(weights, candidates.features + dim * candidates.items[i], dim)


@routine
def sample_scores(
    model: Model, candidates: Candidates, scale: float, random: Random, work: Floats
) -> None:
    """Score every candidate by one draw of the weights."""
    dim = model.dim
    write_row(work, model.weights, dim, 0.0, 1.0)
    add_draw(work, model, scale, random, work + LANES * panel_count(dim + 1))
    score_by(work, candidates, dim)
