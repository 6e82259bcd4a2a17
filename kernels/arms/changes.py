"""When an arm's rewards change, its older rows fade, and the other arms are tried again."""

from dynucb.kernels.arms.refitting import freedom_of, review
from dynucb.kernels.arms.state import Arm, BanditState, arm_at, has_learned, sums_of, term_at
from dynucb.kernels.arms.summing import sum_rows, triangle_floats
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import address
from dynucb.kernels.monitors.change import LEVEL, share_to_keep

SHORTEST = 8  # rows since a change
FEWEST_TRIES = 32.0  # rows for which another arm is in doubt
PATIENCE = 4.0  # After a jump, so many more for each row that it took to notice.
RECORD, PAYING_TRIES = 2.5, 24.0  # times the largest kept reward; rows that pay, to try an arm
CALM = 1e3  # Against so many deviations no error is wild, which dates a jump most sharply.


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


@inline
def moments(arm: Arm, start: int, stop: int) -> tuple[float, float]:
    """The mean and the variance of these rows' rewards."""
    weight, total, squares = 1e-300, 0.0, 0.0
    for i in range(start, stop):
        weight, total = weight + arm.weights[i], total + arm.weights[i] * arm.rewards[i]
    for i in range(start, stop):
        squares += arm.weights[i] * (arm.rewards[i] - total / weight) ** 2
    return total / weight, squares / weight


@inline
def jump_of(policy: BanditState, arm: Arm, count: int) -> tuple[float, float]:
    """The squared rise of so many latest rewards, and the variance before it.

    They must rise above the arm's earlier rewards, and above those of the other arms too, unless
    one of them has just jumped and left this arm in so much doubt.
    """
    level, variance = moments(arm, 0, arm.n_rows - count)
    weight = total = loss = 0.0
    for slot in range(policy.n_slots):
        other = arm_at(policy, slot)
        if has_learned(other) and address(other) != address(arm):
            weight, loss = weight + other.fit.weight, loss + other.fit.loss
            total += other.fit.weight * other.fit.level
    if weight > 0.0 and arm.doubt <= variance:
        level, variance = max(level, total / weight), max(variance, loss / weight)
    rise = moments(arm, arm.n_rows - count, arm.n_rows)[0] - level
    return max(rise, 0.0) ** 2 if arm.n_rows - count >= SHORTEST else 0.0, variance


@routine
def follow_change(policy: BanditState, arm: Arm, deviation: float, shift: float) -> None:
    """`shift` is the detector's, in deviations of the noise.

    It understates a jump, which swells the noise too. If all arms have jumped, as when prices rise,
    the others must be in doubt by the whole of it, and until their own detectors can fire.
    """
    count, squared_shift = rows_since_change(arm, deviation, shift), shift * shift
    doubt, tries = (shift * deviation) ** 2, max((LEVEL / shift) ** 2, FEWEST_TRIES)
    latest = rows_since_change(arm, CALM * deviation, shift)
    jump, variance = jump_of(policy, arm, latest)
    if shift > 0.0 and jump > max(variance, doubt):
        count, doubt, tries = latest, jump, FEWEST_TRIES + PATIENCE * latest
        squared_shift = max(squared_shift, doubt / max(variance, 1e-6 * doubt))
    for slot in range(policy.n_slots):
        other = arm_at(policy, slot)
        if has_learned(other) and (shift < 0.0 or other.doubt < doubt):
            other.doubt, other.doubted = doubt, tries
    fade(policy, arm, share_to_keep(freedom_of(arm.fit) / arm.fit.weight, squared_shift), count)
    arm.settled = arm.doubt = arm.doubted = 0.0
    review(policy, arm)


@routine
def follow_record(policy: BanditState, arm: Arm, reward: float) -> None:
    """After a reward far above all that are kept, this arm and the leading ones are tried.

    If rewards have grown, an arm with few rows soon has the highest mean, whichever is best. It
    would then keep the traffic, and no detector would fire.
    """
    for i in range(arm.n_rows):  # Nearly always, one of the latest settles it.
        if RECORD * arm.rewards[arm.n_rows - 1 - i] >= reward:
            return
    rows = paying = 0.0
    for slot in range(policy.n_slots):
        other = arm_at(policy, slot)
        for i in range(other.n_rows if has_learned(other) else 0):
            if RECORD * other.rewards[i] >= reward:
                return
            rows, paying = rows + 1.0, paying + (other.rewards[i] > 0.0)
    if paying < FEWEST_TRIES:
        return
    for slot in range(policy.n_slots):
        other, share = arm_at(policy, slot), 0.5 * policy.total_weight / policy.n_tried
        if has_learned(other) and (other.fit.weight > share or address(other) == address(arm)):
            other.doubt = max(other.doubt, reward * reward)
            other.doubted = max(PAYING_TRIES * rows / paying, FEWEST_TRIES)


@routine
def has_grown(arm: Arm, reward: float) -> bool:
    """Whether a few recent rewards are of this size, and all earlier ones far smaller.

    The detector can miss that: the first of them swells the noise, and hides the others.
    """
    count = age = 0
    paying = 0.0
    for i in range(arm.n_rows):
        earlier = arm.rewards[arm.n_rows - 1 - i]
        if RECORD * earlier >= reward:
            count, age, paying = count + 1, i, 0.0
            if count > 2 * SHORTEST:
                return False
        else:
            paying += earlier > 0.0
    return count >= SHORTEST and paying >= SHORTEST and arm.n_rows >= 2 * age
