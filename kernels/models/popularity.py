"""A click counter. Of n rows with the sum s, an arm scores (s + h) / (n + 1).

Over all N rows, of A different arms, h = mean + deviation * N / (N + 30 A). Without the last
term, the first of a few arms that paid would never be left.

The one feature is 1, or 0 for a counter that sees nothing.
"""

import math

from dynucb.kernels.jit.compiling import routine
from dynucb.kernels.jit.pointers import Floats
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.policy import PolicyState

ROWS, SUM, SQUARES, ARMS, FIRST_ARM = range(5)


class Counts(PolicyState):
    tallies: Floats  # of all rows, and then n and s for each slot


@routine
def score(policy: Counts, candidates: Candidates) -> None:
    tallies, prior = policy.tallies, 0.0
    if tallies[ROWS] > 0.0:
        mean, damping = tallies[SUM] / tallies[ROWS], 1.0 + 30.0 * tallies[ARMS] / tallies[ROWS]
        prior = mean + math.sqrt(max(tallies[SQUARES] / tallies[ROWS] - mean * mean, 0.0)) / damping
    for i in range(candidates.count):
        slot = candidates.arms[candidates.items[i]]
        own = tallies + (FIRST_ARM + 2 * slot)
        value = (own[SUM] + prior) / (own[ROWS] + 1.0) if slot >= 0 else prior
        candidates.means[i], candidates.widths[i], candidates.scores[i] = value, 0.0, value


@routine
def learn(policy: Counts, slot: int) -> None:
    x, reward, tallies = policy.row[0], policy.row[1], policy.tallies
    own = tallies + (FIRST_ARM + 2 * slot)
    tallies[ARMS] += own[ROWS] == 0.0
    tallies[SQUARES] += reward * reward
    for tally in tallies, own:
        tally[ROWS] += x * x
        tally[SUM] += x * reward
