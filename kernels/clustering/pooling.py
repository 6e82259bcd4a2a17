"""A user's weights are a centre plus her own offset: theta ~ N(centre, I / ridge).

Her own model has P = (G + ridge I)^-1 and w = P b. The centre has the covariance Q. With y = P x:

    theta    = w + ridge P centre
    variance = x'y + ridge^2 y'Q y + excess ridge y'y

The last term is for offsets whose variance is really 1 + excess times what the prior says.

What her rows say of the centre is a message: the precision A = ridge (I - ridge P) and h = ridge w.
"""

import math

from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Floats, Singles, Vectors, view
from dynucb.kernels.jit.simd import LANES, zeros
from dynucb.kernels.linalg.factor import remove_earlier
from dynucb.kernels.linalg.float32_bound import bound_in_float32, is_worth_bounding
from dynucb.kernels.linalg.layout import BLOCK, Model, panel_count, panel_of
from dynucb.kernels.linalg.posterior import add_draw, score_by
from dynucb.kernels.linalg.products import solve, trace_of_inverse, variance_of
from dynucb.kernels.linalg.sums import sum_at, trace_of_gram
from dynucb.kernels.linalg.update import dot, write_row
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.policy import PolicyState
from dynucb.kernels.state.random import Random


class Pooled(PolicyState):
    shared: Model  # its M^-1 is Q
    noise: float  # the deviation of a reward, by which widths are multiplied
    message: Model  # scratch, like the next two, which are rows
    taste: Floats
    gain: Floats
    excess: float  # above -1
    # Null, or a row by which features are multiplied first. Weights are then those of the product.
    scales: Floats
    rough_scales: Singles  # the same, rounded
    least_scale: float


@inline
def scale_row(policy: PolicyState, row: Floats, scale: float) -> None:
    for p in range(panel_count(policy.dim)):
        view(Vectors, row)[p] = scale * view(Vectors, row)[p]


@inline
def add_to_row(policy: PolicyState, row: Floats, scale: float, added: Floats) -> None:
    for p in range(panel_count(policy.dim)):
        view(Vectors, row)[p] += scale * view(Vectors, added)[p]


@inline
def apply_scales(policy: Pooled, row: Floats) -> None:
    if policy.scales:
        for p in range(panel_count(policy.dim)):
            view(Vectors, row)[p] *= view(Vectors, policy.scales)[p]


@routine
def find_taste(policy: Pooled, own: Model, centre: Floats) -> None:
    """taste = theta. The centre may be `policy.taste` itself."""
    solve(own, centre, policy.taste, policy.work)
    scale_row(policy, policy.taste, own.ridge)
    add_to_row(policy, policy.taste, 1.0, own.weights)


@inline
def bound_pooled(
    policy: Pooled, own: Model, candidates: Candidates, alpha: float, boost: float
) -> None:
    """Write rough scores by `policy.taste`, the level of a place, and any sure leader.

    The exact scores have a bonus of `alpha` widths, in which Q counts `boost` times.
    """
    # The bound takes the least multiple of x'y that a variance can be, and leaves Q out. As
    # ridge / (ridge + trace G) <= ridge y'y / x'y <= 1 and x'y <= |x|^2 / ridge, no width passes
    # `widest` |x|.
    ridge, factor, least, most = own.ridge, 1.0 + own.stretch, 1.0, 1.0
    if policy.excess:
        partial = policy.excess * ridge / (ridge + trace_of_gram(own)) / (factor * factor)
        least, most = 1.0 + min(policy.excess, partial), 1.0 + max(policy.excess, partial)
    widest = math.sqrt(most / ridge + boost * factor * factor * trace_of_inverse(policy.shared))
    exploration = alpha * policy.noise
    slack = exploration * factor * (widest - math.sqrt(least / ridge))
    exploration *= math.sqrt(least)
    candidates.leader = bound_in_float32(
        own, policy.taste, candidates, exploration, slack, policy.rough_scales, policy.work
    )
    if policy.scales:
        candidates.peak /= policy.least_scale


@inline
def score_one(policy: Pooled, own: Model, candidates: Candidates, i: int) -> None:
    """Write the exact mean, width and score of candidate i, by `policy.taste`."""
    dim, gain = policy.dim, policy.gain
    write_row(gain, candidates.features + dim * candidates.items[i], dim, 0.0, 1.0)
    apply_scales(policy, gain)
    candidates.means[i] = dot(policy.taste, gain, dim)
    variance = solve(own, gain, gain, policy.work)
    scale_row(policy, gain, own.ridge)
    if policy.excess:
        variance += policy.excess * min(dot(gain, gain, dim) / own.ridge, variance)
    variance += variance_of(policy.shared, gain, policy.work)
    candidates.widths[i] = policy.noise * math.sqrt(variance)
    candidates.scores[i] = candidates.means[i] + policy.alpha * candidates.widths[i]


@routine
def score_pooled(policy: Pooled, own: Model, centre: Floats, candidates: Candidates) -> None:
    """Those who surely miss a place may keep rough scores."""
    level = math.nan
    find_taste(policy, own, centre)
    if is_worth_bounding(candidates, 2):
        bound_pooled(policy, own, candidates, policy.alpha, 1.0)
        if candidates.leader >= 0:
            return
        level = candidates.level
    for i in range(candidates.count):
        if not candidates.scores[i] < level:
            score_one(policy, own, candidates, i)


@routine
def sample_pooled(
    policy: Pooled, own: Model, centre: Floats, candidates: Candidates, scale: float, random: Random
) -> None:
    """Draw the centre, and then her weights around it."""
    write_row(policy.taste, centre, policy.dim, 0.0, 1.0)
    add_draw(policy.taste, policy.shared, scale * policy.noise, random, policy.work)
    find_taste(policy, own, policy.taste)
    add_draw(policy.taste, own, scale * policy.noise, random, policy.work)
    apply_scales(policy, policy.taste)
    score_by(policy.taste, candidates, policy.dim)


@routine
def write_message(policy: Pooled, own: Model) -> None:
    """Set the sums of `policy.message` to A, with h as their last row."""
    dim, ridge, message, scaled = policy.dim, own.ridge, policy.message, policy.work
    for q in range(panel_count(dim)):
        for k in range(LANES * q, dim):
            view(Vectors, scaled)[k] = ridge * own.diagonal[k] * panel_of(own.lower, dim, q)[k]
        for row in range(LANES * q, min(LANES * q + LANES, dim), BLOCK):
            for p in range(q + 1):
                rows, panel = (zeros(), zeros(), zeros(), zeros()), panel_of(own.lower, dim, p)
                rows = remove_earlier(rows, panel, scaled + (row & 7), row, dim)
                for i in range(BLOCK):
                    if row + i < dim:
                        panel_of(message.sums, dim + 1, p)[row + i] = ridge * rows[i]
    for i in range(dim):
        sum_at(message, i, i)[0] = max(sum_at(message, i, i)[0] + ridge, 0.0)
    for p in range(panel_count(dim + 1)):
        panel_of(message.sums, dim + 1, p)[dim] = ridge * view(Vectors, own.weights)[p]
