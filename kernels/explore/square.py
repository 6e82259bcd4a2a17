"""SquareCB: of A candidates, each but the best gets 1 / (A + gamma * gap)."""

import math

from dynucb.kernels.explore.leaders import GONE
from dynucb.kernels.explore.state import Explorer
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Floats
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.random import Random, uniform


@routine
def square_chances(
    explorer: Explorer, candidates: Candidates, n_updates: int, high: float, ties: int, left: int
) -> Floats:
    """Write each candidate's chance over its mean. Those tied for the best share the rest."""
    gamma = explorer.setting if explorer.setting >= 0.0 else 10.0 * math.sqrt(n_updates + 1.0)
    scores, chances, rest = candidates.scores, candidates.means, 1.0
    for i in range(candidates.count):
        trails = GONE < scores[i] < high
        chances[i] = 1.0 / (left + gamma * (high - scores[i])) if trails else 0.0
        rest -= chances[i]
    for i in range(candidates.count):
        if scores[i] == high:
            chances[i] = rest / ties
    return chances


@inline
def draw_from(chances: Floats, count: int, random: Random) -> int:
    """An index, drawn by its chance. Rounding cannot make it one whose chance is zero."""
    point, index = uniform(random), 0
    for i in range(count):
        if chances[i] > 0.0:
            index, point = i, point - chances[i]
            if point < 0.0:
                break
    return index
