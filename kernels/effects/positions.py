"""How much attention each slot of a slate gets: E[reward] = attention[position] * worth.

Where that is learned, a table holds the rewards that each group of items has earned in each
position, beside those that the model expected of them at full attention. Alternating ratios fit

    earned[group, position] = attention[position] * correction[group] * expected[group, position]

The corrections take up what the model has wrong, perhaps because of the positions themselves. So
attention is told by the same items in different places, and not by which items are shown first.
"""

from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Floats
from dynucb.kernels.jit.structs import Struct

GROUPS = 256  # An item's is its slot, modulo this.
LEARNED = 32  # positions. Later ones count as the last of them.
PRIOR_RATIO = 0.85  # Until rewards say otherwise, a position has this share of the one before.
PRIOR_REWARDS = 4.0  # That belief is worth so many rewards,
CORRECTION_REWARDS = 0.5  # and the belief that a group needs no correction so many.
LEAST = 0.01  # attention
FLOOR = 0.2  # times the mean reward: the least that a row is expected to earn
PERIOD = 32  # rows between two steps of the fit


class Positions(Struct):
    attention: Floats
    count: int  # positions in `attention`. Later ones count as the last
    learns: int
    used: int  # no position from this one on has had a row
    earned: Floats  # a row of `LEARNED` for each group
    expected: Floats
    totals: Floats  # the sums of w, of w r and of w r^2, with negative rewards as 0


@inline
def attention_at(positions: Positions, position: int) -> float:
    """That of a position, counted from 0. A negative one is unknown, and has it all."""
    return positions.attention[min(position, positions.count - 1)] if position >= 0 else 1.0


@routine
def refit_attention(positions: Positions, work: Floats) -> None:
    """One step of the fit. The most attention is 1. `work` has room for 2 `LEARNED` floats."""
    attention, used, totals = positions.attention, positions.used, positions.totals
    earned, expected, size = work, work + LEARNED, totals[2] / totals[1]
    for k in range(LEARNED):
        earned[k] = expected[k] = 0.0
    for first in range(0, GROUPS * LEARNED, LEARNED):
        won = due = CORRECTION_REWARDS * size
        for k in range(used):
            won += positions.earned[first + k]
            due += attention[k] * positions.expected[first + k]
        for k in range(used):
            earned[k] += positions.earned[first + k]
            expected[k] += won / due * positions.expected[first + k]
    prior, most = attention[0], 0.0
    for k in range(LEARNED):
        attention[k] = (earned[k] + PRIOR_REWARDS * size * prior) / (
            expected[k] + PRIOR_REWARDS * size
        )
        prior, most = PRIOR_RATIO * attention[k], max(most, attention[k])
    for k in range(LEARNED):
        attention[k] = max(attention[k] / most, LEAST)


@inline
def note_position(
    positions: Positions, position: int, item: int, reward: float, worth: float, weight: float
) -> None:
    """Add a row, for which the model expected `worth` at full attention."""
    totals, position, reward = positions.totals, min(position, LEARNED - 1), max(reward, 0.0)
    totals[0] += weight
    totals[1] += weight * reward
    totals[2] += weight * reward * reward
    cell, positions.used = (item % GROUPS) * LEARNED + position, max(positions.used, position + 1)
    positions.earned[cell] += weight * reward
    positions.expected[cell] += weight * max(worth, FLOOR * totals[1] / totals[0])


@inline
def fade_positions(positions: Positions, kept: float, gain: float) -> None:
    for cell in range(GROUPS * LEARNED if positions.used else 0):
        positions.earned[cell] *= kept * gain
        positions.expected[cell] *= kept * gain
    for power in range(3):
        positions.totals[power] *= kept * gain**power
