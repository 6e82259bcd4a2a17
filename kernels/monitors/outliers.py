"""The usual size of a reward's surprise, and how far to believe a much larger one.

A jump is |r - r'| from one reward to the next, where they differ. The yardstick is the mean jump,
times its ratio to the geometric mean, which grows with the length of the tails. For normal noise
it is 1.7 deviations. For clicks it is 1, however rare they are, so no click is an outlier. It has
the rewards' unit, and ignores their origin.
"""

import math

from dynucb.kernels.jit.compiling import inline
from dynucb.kernels.jit.structs import Struct

REACH = 3.5  # in yardsticks
FEWEST_JUMPS = 16.0  # Until then nothing is clipped.
MEMORY = 128.0  # jumps, or rows
SKEW = 4.0  # The mean is at most this times the geometric mean, which outliers hardly move.


class Jumps(Struct):
    """All zeros when new."""

    last: float  # reward
    count: float  # jumps, up to `MEMORY`
    size: float  # their fading mean
    log_size: float  # and that of their logarithms
    rows: float  # up to `MEMORY`
    weight: float  # their fading mean weight


@inline
def note_reward(jumps: Jumps, reward: float, weight: float) -> None:
    if jumps.rows and reward != jumps.last:
        jump, jumps.count = abs(reward - jumps.last), min(jumps.count + 1.0, MEMORY)
        jumps.log_size += (math.log(jump) - jumps.log_size) / jumps.count
        jumps.size += (jump - jumps.size) / jumps.count
        jumps.size = min(jumps.size, SKEW * math.exp(jumps.log_size))
    jumps.last, jumps.rows = reward, min(jumps.rows + 1.0, MEMORY)
    jumps.weight += (weight - jumps.weight) / jumps.rows


@inline
def yardstick(jumps: Jumps) -> float:
    """It is 0 before the first jump."""
    return jumps.size * (jumps.size / math.exp(jumps.log_size)) if jumps.size else 0.0


@inline
def reach_of(jumps: Jumps) -> float:
    """The largest surprise that is believed in full."""
    return REACH * yardstick(jumps) if jumps.count >= FEWEST_JUMPS else math.inf


@inline
def clip(jumps: Jumps, reward: float, expected: float, reach: float) -> float:
    """The nearest reward within `reach` of the range from the expected one to the last."""
    low, high = min(expected, jumps.last), max(expected, jumps.last)
    return min(max(reward, low - reach), high + reach)


@inline
def convert_jumps(jumps: Jumps, gain: float) -> None:
    """Make it as if every reward had been multiplied by `gain`."""
    jumps.last *= gain
    jumps.size *= gain
    jumps.log_size += math.log(gain)
