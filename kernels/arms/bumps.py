"""Choose a fit's size, and place its bumps on rows from all over the buffer."""

import math

from dynucb.kernels.arms.basis import inputs_of, padded_bumps
from dynucb.kernels.arms.buffer import recall
from dynucb.kernels.arms.inputs import choose_inputs
from dynucb.kernels.arms.state import MOST_INPUTS, WIDEST, Arm, BanditState, Fit, uses_bumps
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Singles, view

BUDGET, NARROWEST = 2.0**17, 16  # Arms times features squared sets the time of a round.
SPARE_BUMPS = 48  # for an arm that has had no use for them so far
MOST_BY_ERROR = 0.9


@inline
def share_by_error(arm: Arm) -> float:
    """The share of the bumps that go where the arm has erred.

    It is 0 while the errors are as large as the rewards' own spread: bumps there would fit noise.
    """
    mean, variation, unexplained = 0.0, 1e-300, 0.0
    for i in range(arm.n_rows):
        mean += arm.rewards[i] / arm.n_rows
    for i in range(arm.n_rows):
        variation += (arm.rewards[i] - mean) ** 2
        unexplained += arm.errors[i] ** 2
    return min(max(10.0 * (1.0 - unexplained / variation), 0.0), MOST_BY_ERROR)


@inline
def set_centre(fit: Fit, m: int, centre: Singles) -> None:
    length = 0.0
    for j in range(fit.n_inputs):
        view(Singles, fit.pulls)[padded_bumps(fit) * j + m] = 2.0 * fit.metric[j] * centre[j]
        length += fit.metric[j] * centre[j] * centre[j]
    view(Singles, fit.offsets)[m] = -length


@inline
def place_bumps(policy: BanditState, arm: Arm, fit: Fit) -> None:
    """By systematic sampling, with no row twice."""
    for i in range(padded_bumps(fit) * fit.n_inputs):
        view(Singles, fit.pulls)[i] = 0.0
    for m in range(padded_bumps(fit)):
        view(Singles, fit.offsets)[m] = 0.0
    total, i, passed, share = 1e-300, -1, 0.0, share_by_error(arm)
    for k in range(arm.n_rows):
        total += abs(arm.errors[k])
    for m in range(fit.n_bumps):
        while i < arm.n_rows - fit.n_bumps + m:
            i += 1
            passed += share * abs(arm.errors[i]) / total + (1.0 - share) / arm.n_rows
            if passed * fit.n_bumps >= m + 0.5:
                break
        recall(policy, arm, i)
        set_centre(fit, m, view(Singles, inputs_of(policy, fit).x))


@routine
def choose_features(policy: BanditState, arm: Arm, fit: Fit) -> None:
    size = max(int(math.sqrt(BUDGET / max(policy.n_tried, 1))), NARROWEST)
    choose_inputs(policy, fit, min(size >> 1, MOST_INPUTS))
    fit.n_bumps = min(min(size, WIDEST) - 1 - fit.n_inputs, arm.n_rows) if fit.n_inputs else 0
    if arm.fit.n_bumps and not uses_bumps(arm.fit):
        fit.n_bumps = min(fit.n_bumps, SPARE_BUMPS)
    place_bumps(policy, arm, fit)
