"""Logistic regression, learned online as ridge regression on stand-in rows.

Along x, the posterior's logit is N(m, v). A row of weight c moves it to the mode

    logit = m + c v (r - p),    p = sigmoid(logit),

and adds the curvature there, c p (1 - p) x x', to M. A ridge row of that weight, with the target
logit + (r - p) / (p (1 - p)), does exactly this. So such a row is what the models keep.
"""

import math

from dynucb.kernels.explore.state import SQUARE
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.linalg.products import variance_of
from dynucb.kernels.linalg.update import dot, write_row
from dynucb.kernels.models.disjoint import sample as sample_arms
from dynucb.kernels.models.disjoint import score as score_arms
from dynucb.kernels.models.independent import sample as sample_rows
from dynucb.kernels.models.independent import score as score_rows
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.owners import add_row, owner_at, prepare
from dynucb.kernels.state.policy import PolicyState
from dynucb.kernels.state.random import Random

LEAST_CURVATURE = 1e-12
STEPS = 400  # Newton's method takes a few, or about ln(variance) where that is huge.


@inline
def sigmoid(logit: float) -> float:
    return 1.0 / (1.0 + math.exp(-logit))


@routine
def score(policy: PolicyState, candidates: Candidates) -> None:
    """Logits rank as probabilities do, and never saturate. Only SquareCB needs the true gaps."""
    if policy.per_arm:
        score_arms(policy, candidates)
    else:
        score_rows(policy, candidates)
    if policy.explorer.kind == SQUARE:
        for i in range(candidates.count):
            candidates.scores[i] = sigmoid(candidates.scores[i])


@routine
def sample(policy: PolicyState, candidates: Candidates, scale: float, random: Random) -> None:
    if policy.per_arm:
        sample_arms(policy, candidates, scale, random)
    else:
        sample_rows(policy, candidates, scale, random)


@inline
def find_mode(mean: float, variance: float, reward: float) -> float:
    """Solve logit = mean + variance (reward - sigmoid(logit)) by Newton's method.

    Steps across the sigmoid's inflection can cycle. So a mode above 0 is mirrored, and the search
    stays below 0, where the equation is convex and no step after the first overshoots.
    """
    side = 1.0
    if mean + variance * (reward - 0.5) > 0.0:
        side, mean, reward = -1.0, -mean, 1.0 - reward
    logit = min(mean, 0.0)
    for _ in range(STEPS):
        p = sigmoid(logit)
        step = (logit - mean - variance * (reward - p)) / (1.0 + variance * p * (1.0 - p))
        logit = min(logit - step, 0.0)
        if abs(step) <= 1e-8:  # The error that is left is its square.
            break
    return side * logit


@routine
def learn(policy: PolicyState, slot: int) -> None:
    owner, dim, row, root = owner_at(policy, slot), policy.dim, policy.row, math.sqrt(policy.weight)
    model = prepare(policy, owner)
    mean, reward = dot(model.weights, row, dim) / root, min(row[dim] / root, 1.0)
    logit = find_mode(mean, variance_of(model, row, policy.work), reward)
    p = sigmoid(logit)
    curvature = max(p * (1.0 - p), LEAST_CURVATURE)
    write_row(row, row, dim, root * (logit + (reward - p) / curvature), math.sqrt(curvature))
    add_row(policy, owner, model)
