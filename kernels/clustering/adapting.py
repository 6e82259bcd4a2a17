"""Follow a changing world: an alarm starts a trial, and its verdict rescales or fades all evidence.

A verdict takes effect at once, but touches no user. It starts a sweep, which carries its factors
to each in turn. Until then they are applied whenever she is met.
"""

import math

from dynucb.kernels.clustering.mixture import Mixed, recent_rows
from dynucb.kernels.clustering.refitting import start_sweep
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.linalg.products import variance_of
from dynucb.kernels.monitors.change import SIZE, observe, reset
from dynucb.kernels.monitors.outliers import MEMORY, convert_jumps
from dynucb.kernels.monitors.trial import (
    add_error,
    add_reward,
    close,
    find_gain,
    find_share_to_keep,
)

EVIDENCE = 12.0  # A trial is long enough for the alarm's shift to be this many squared errors,
PATIENCE = 0.01, 4000.0  # and outlasts a blip of this share of all rows, or of so many.
LENGTHS = 32.0, 20_000.0  # An alarm that would take a longer one is ignored.
WIDEST = 3.0  # deviations. A prediction further from the mean counts as this.
LOOSEST = 1e30  # the most that a prediction's variance counts as, over that of a reward


@inline
def find_shift(policy: Mixed, expected: float, z: float) -> float:
    """Show an error to both detectors. Return the size of the shift if either fires, or else 0."""
    watch, p = policy.watch, expected - policy.watch.mean
    watch.mean += p / policy.jumps.rows
    watch.variance += (p * p - watch.variance) / policy.jumps.rows
    spread = max(math.sqrt(watch.variance), abs(p) / WIDEST)
    level = observe(policy.detectors, z)
    slope = observe(policy.detectors + SIZE, z * p / spread if spread else 0.0)
    return max(abs(level), abs(slope))


@inline
def follow(policy: Mixed, expected: float, variance: float, believed: float, reward: float) -> None:
    """Watch one row's reward, clipped and not. With y = P x in `policy.gain`, `variance` is x'y."""
    trial, usual = policy.trial, max(policy.jumps.weight, 1.0 / LOOSEST)
    weight, error = min(policy.weight / usual, MEMORY), believed - expected
    variance = variance if variance < LOOSEST else LOOSEST
    deviation = policy.noise * math.sqrt(1.0 / usual + variance)
    shift = find_shift(policy, expected, weight * error / deviation)
    patience = min(PATIENCE[0] * recent_rows(policy), PATIENCE[1])
    length = max(EVIDENCE / shift**2, patience, LENGTHS[0]) if shift else math.inf
    if length <= (0.5 * trial.length or LENGTHS[1]):  # A much louder alarm starts a trial again.
        close(trial)
        trial.length, trial.noise = length, policy.noise**2 / usual
        trial.origin, trial.last = policy.watch.mean, reward
    elif trial.length:
        shared = policy.own.ridge**2 * variance_of(policy.shared, policy.gain, policy.work)
        trial.own_variance += weight * usual * variance
        trial.shared_variance += weight * usual * (shared if shared < LOOSEST else LOOSEST)
        add_error(trial, weight, expected, error)
        add_reward(trial, policy.jumps, weight, reward)


@inline
def convert_rewards(policy: Mixed, gain: float) -> None:
    """Make all but users' evidence as if every reward had been multiplied by `gain`."""
    fit, watch = policy.fit, policy.watch
    for j in range(policy.dim * (policy.count + 1)):
        policy.centres[j] *= gain
    convert_jumps(policy.jumps, gain)
    policy.noise *= gain
    fit.power *= gain * gain
    watch.mean *= gain
    watch.variance *= gain * gain
    watch.log_gain += math.log(gain)


@inline
def fade_counts(policy: Mixed, kept: float) -> None:
    fit, watch = policy.fit, policy.watch
    fit.mass *= kept
    fit.freshness *= kept
    for j in range(policy.dim + 1):
        policy.entries[j] *= kept
    watch.forgotten += (1.0 - kept) * (recent_rows(policy) + 1.0)
    watch.log_kept += math.log(kept)


@routine
def apply_verdict(policy: Mixed, kept: float, gain: float) -> None:
    """Close any trial, keep a share of all evidence, and multiply its rewards by `gain`."""
    fit = policy.fit
    close(policy.trial)
    reset(policy.detectors)
    reset(policy.detectors + SIZE)
    if gain != 1.0 or kept != 1.0:
        convert_rewards(policy, gain)
        fade_counts(policy, kept)
        fit.agreement *= kept * gain * gain
        fit.boldness *= kept * gain * gain
        fit.doubt *= (kept * gain * gain) ** 2
        start_sweep(policy)
        policy.watch.kept, policy.watch.gain = kept, gain


@routine
def review(policy: Mixed) -> None:
    """End the trial if it is time. A new unit ends it early: converting back would lose nothing."""
    trial = policy.trial
    gain, kept = find_gain(trial, policy.jumps) if trial.rows >= LENGTHS[0] else 1.0, 1.0
    if gain == 1.0:
        if trial.rows < trial.length:
            return
        kept = find_share_to_keep(trial)
    apply_verdict(policy, kept, gain)
