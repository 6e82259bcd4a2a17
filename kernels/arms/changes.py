"""When an arm's rewards change, its older rows fade, and the other arms are tried again."""

from dynucb.kernels.arms.refitting import freedom_of, review
from dynucb.kernels.arms.state import Arm, BanditState, arm_at, has_learned, sums_of, term_at
from dynucb.kernels.arms.summing import sum_rows, triangle_floats
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.monitors.change import LEVEL, share_to_keep

SHORTEST = 8  # rows since a change
FEWEST_TRIES = 32.0  # rows for which another arm is in doubt


@routine
def fade(policy: BanditState, arm: Arm, factor: float, spared: int) -> None:
    """Multiply all evidence by `factor`, but not the latest so many rows of the buffer."""
    fit = arm.fit
    sum_rows(policy, arm, fit)
    for i in range(arm.n_rows - spared):
        arm.weights[i] *= factor
    for slot in range(policy.vocabulary.size):
        term_at(fit, slot).precision *= factor
        term_at(fit, slot).total *= factor
    sums = sums_of(fit)
    for j in range(triangle_floats(sums.dim + 1)):
        sums.sums[j] *= factor
    fit.weight, fit.loss, fit.kept = factor * fit.weight, factor * fit.loss, factor * fit.kept
    arm.evicted, arm.count = factor * arm.evicted, spared + factor * max(arm.count - spared, 0.0)


@inline
def rows_since_change(arm: Arm, deviation: float, shift: float) -> int:
    """The number of latest rows whose errors lean most surely the way of the shift."""
    total = variance = highest = 0.0
    best = min(SHORTEST, arm.n_rows)
    for count in range(1, min(arm.n_rows, int(arm.settled)) + 1):
        z = arm.errors[arm.n_rows - count] / deviation
        total, variance = total + z, variance + (z * z + 2.0) / 3.0
        if count >= SHORTEST and total * shift > 0.0 and total * total > highest * variance:
            best, highest = count, total * total / variance
    return best


@routine
def follow_change(policy: BanditState, arm: Arm, deviation: float, shift: float) -> None:
    """`shift` is the detector's, in deviations of the noise."""
    for slot in range(policy.n_slots):
        other = arm_at(policy, slot)
        if has_learned(other):
            other.doubt = (shift * deviation) ** 2
            other.doubted = max((LEVEL / shift) ** 2, FEWEST_TRIES)
    kept = share_to_keep(freedom_of(arm.fit) / arm.fit.weight, shift * shift)
    fade(policy, arm, kept, rows_since_change(arm, deviation, shift))
    arm.settled = arm.doubt = arm.doubted = 0.0
    review(policy, arm)
