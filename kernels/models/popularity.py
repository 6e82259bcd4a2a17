"""A click counter. Of n rows with the sum s, an arm scores (s + m) / (n + 1).

Here m is the mean of all rewards. The one feature is 1, or 0 for a counter that sees nothing.
"""

from dynucb.kernels.jit.compiling import routine
from dynucb.kernels.jit.pointers import Floats
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.policy import PolicyState


class Counts(PolicyState):
    tallies: Floats  # n and s: of all rows, and then for each slot


@routine
def score(policy: Counts, candidates: Candidates) -> None:
    tallies = policy.tallies
    mean = tallies[1] / tallies[0] if tallies[0] else 0.0
    for i in range(candidates.count):
        slot = candidates.arms[candidates.items[i]]
        own = (tallies[2 * slot + 3] + mean) / (tallies[2 * slot + 2] + 1.0) if slot >= 0 else mean
        candidates.means[i], candidates.widths[i], candidates.scores[i] = own, 0.0, own


@routine
def learn(policy: Counts, slot: int) -> None:
    x, reward = policy.row[0], policy.row[1]
    for tally in policy.tallies, policy.tallies + 2 * (slot + 1):
        tally[0] += x * x
        tally[1] += x * reward
