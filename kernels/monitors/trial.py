"""After an alarm, measure on fresh rows what has changed.

An alarm may be chance or a brief outage, and its rows straddle the change. A trial regresses the
errors e on the predictions p of the rows that follow: e = level + slope (p - mean p). A slope of 0
says that the model still tells better from worse, and excuses a change of level, such as a quiet
weekend. A slope of -1 says that it knows nothing.

If the jumps between rewards have another size than before, the rewards have a new unit.
"""

import math

from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.monitors.change import share_to_keep
from dynucb.kernels.monitors.outliers import FEWEST_JUMPS, Jumps

ERRORS = 2.0  # A level or a slope counts as far as it passes so many standard errors.
CURSE = 3.0  # The best of many estimates is too high, by up to so many of their deviations.
SLIGHT = 0.1  # of the predictions' variance. A squared shift this small hardly changes their order.
HASTE = 0.1  # Old rows mislead, which is worse than being noisy. So keep down to this much less.
MILDEST, HARSHEST = 0.7, 1e-12  # shares that are kept
LEAST_GAIN, MOST_GAIN = 1.5, 1e9  # as a factor or a divisor


class Trial(Struct):
    """All zeros while there is none."""

    length: float  # in rows
    noise: float  # the variance of a reward when it began
    origin: float  # from which p is measured
    last: float  # reward
    rows: float

    # Sums over the rows, each times its weight.
    weights: float
    squared_weights: float
    e: float
    p: float
    ee: float
    ep: float
    pp: float
    own_variance: float  # of a prediction, over that of a reward: the part that is one user's
    shared_variance: float  # and the part that is common to all
    powers: float  # r^2, before clipping

    # Sums over the jumps of 1, v and v^2, where v is the logarithm of a jump over the usual one.
    jumps: float
    logs: float
    squared_logs: float


@inline
def close(trial: Trial) -> None:
    trial.length = trial.noise = trial.origin = trial.last = trial.rows = 0.0
    trial.weights = trial.squared_weights = trial.powers = 0.0
    trial.e = trial.p = trial.ee = trial.ep = trial.pp = 0.0
    trial.own_variance = trial.shared_variance = 0.0
    trial.jumps = trial.logs = trial.squared_logs = 0.0


@inline
def add_error(trial: Trial, weight: float, expected: float, error: float) -> None:
    p = expected - trial.origin
    trial.rows += 1.0
    trial.weights += weight
    trial.squared_weights += weight * weight
    trial.e += weight * error
    trial.p += weight * p
    trial.ee += weight * error * error
    trial.ep += weight * error * p
    trial.pp += weight * p * p


@inline
def add_reward(trial: Trial, usual: Jumps, weight: float, reward: float) -> None:
    trial.powers += weight * reward * reward
    if reward != trial.last:
        log = math.log(abs(reward - trial.last)) - usual.log_size
        trial.jumps += 1.0
        trial.logs += log
        trial.squared_logs += log * log
    trial.last = reward


@inline
def find_gain(trial: Trial, usual: Jumps) -> float:
    """1, unless the jumps have surely changed. Then the root of mean r^2 over what was expected."""
    if min(trial.jumps, usual.count) < FEWEST_JUMPS:
        return 1.0
    mean = trial.logs / trial.jumps
    error = math.sqrt(max(trial.squared_logs / trial.jumps - mean * mean, 0.0) / trial.jumps)
    origin = trial.origin
    expected = trial.pp + 2.0 * origin * trial.p + trial.weights * (origin * origin + trial.noise)
    if abs(mean) - 3.0 * error < math.log(LEAST_GAIN) or not min(expected, trial.powers) > 0.0:
        return 1.0
    gain = min(max(math.sqrt(trial.powers / expected), 1.0 / MOST_GAIN), MOST_GAIN)
    return gain if math.copysign(1.0, mean) * math.log(gain) > math.log(LEAST_GAIN) else 1.0


@routine
def find_share_to_keep(trial: Trial) -> float:
    """The factor on all old evidence: 1, or from `HARSHEST` to `MILDEST`."""
    if not trial.squared_weights > 0.0:
        return 1.0
    total, rows = trial.weights, trial.weights**2 / trial.squared_weights
    e, p = trial.e / total, trial.p / total
    ee, ep, pp = trial.ee / total - e * e, trial.ep / total - e * p, trial.pp / total - p * p
    scatter = max(ee, trial.noise) / rows
    level, tilt = max(abs(e) - ERRORS * math.sqrt(scatter), 0.0), 0.0
    if pp > 1e-12 * trial.pp / total:
        slope, error = ep / pp, math.sqrt(scatter / pp)
        level *= min(abs(slope) + error, 1.0)
        tilt = max(-slope - ERRORS * error, 0.0) * math.sqrt(pp)
    own, shared = trial.own_variance / total, trial.shared_variance / total
    shift = max(math.hypot(level, tilt) - CURSE * math.sqrt(trial.noise * shared), 0.0)
    kept = share_to_keep(trial.noise * (own + shared) + SLIGHT * max(pp, 0.0), shift * shift)
    kept *= max(kept, HASTE)
    return max(kept, HARSHEST) if kept < MILDEST else 1.0
