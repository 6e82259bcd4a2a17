"""How much each feature matters: the mean squared slope of a fit along it."""

from dynucb.kernels.arms.basis import expand, padded_bumps
from dynucb.kernels.arms.buffer import recall
from dynucb.kernels.arms.effects import effect_of
from dynucb.kernels.arms.state import Arm, BanditState, Fit, term_at, uses_bumps
from dynucb.kernels.features.vocabulary import feature_at
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.loads import load_singles
from dynucb.kernels.jit.pointers import Floats, Singles, Vectors, view
from dynucb.kernels.jit.simd import LANES, lane_sum, zeros
from dynucb.kernels.linalg.layout import panel_count

SAMPLED = 64  # of the latest rows
FEWEST = 16  # An arm with fewer rows says nothing.
FAINT = 1e-9  # A relevance of 0 would mean that it is unknown.


@inline
def add_squared_slopes(fit: Fit, x: Singles, share: float, parts: Floats) -> None:
    """At the features x. `parts` is scratch, for each bump's part in the mean."""
    first, total = fit.n_inputs + 1, 0.0
    count = fit.dim - first
    for m in range(LANES * panel_count(count)):
        parts[m] = fit.coefficients[first + m] * x[first + m] if m < count else 0.0
        total += parts[m]
    for j in range(fit.n_inputs):
        pulls, pull = view(Singles, fit.pulls) + padded_bumps(fit) * j, zeros()
        for p in range(panel_count(count)):
            pull += view(Vectors, parts)[p] * load_singles(pulls + LANES * p)
        slope = fit.coefficients[j] + lane_sum(pull) - 2.0 * fit.metric[j] * x[j] * total
        fit.relevance[j] += share * slope * slope


@routine
def judge_features(policy: BanditState, arm: Arm, fit: Fit) -> None:
    """Set the fit's relevances, with a mean of 1, and move those of the vocabulary toward them."""
    if arm.n_rows < FEWEST:
        return
    rows, mean = min(arm.n_rows, SAMPLED) if uses_bumps(fit) else 1, 0.0
    for j in range(fit.n_inputs):
        fit.relevance[j] = 0.0
    for i in range(arm.n_rows - rows, arm.n_rows):
        recall(policy, arm, i)
        x = view(Singles, expand(policy, fit, fit.dim).x)
        add_squared_slopes(fit, x, 1.0 / rows, policy.row)
    for j in range(fit.n_inputs):
        mean += fit.relevance[j] / fit.n_inputs
    for j in range(fit.n_inputs):
        fit.relevance[j] = fit.relevance[j] / mean if mean > 1e-200 else 1.0
    if not mean > 1e-200:
        return
    step = min(2.0 / (1.0 + policy.n_tried), 1.0)
    for slot in range(policy.vocabulary.size):
        feature, term = feature_at(policy.vocabulary, slot), term_at(fit, slot)
        if term.key == feature.key:
            effect = effect_of(policy, fit, slot, term.key)[0]
            own = fit.relevance[int(term.input) - 1] if term.input else min(effect**2 / mean, 64.0)
            before = feature.relevance if feature.relevance > 0.0 else 1.0
            feature.relevance = max(before + step * (own - before), FAINT)
