"""With probability epsilon a uniform candidate, and otherwise the best. Greedy is epsilon = 0."""

from dynucb.kernels.explore.leaders import GONE
from dynucb.kernels.explore.state import DECREASING, GRADIENT, Explorer
from dynucb.kernels.jit.compiling import inline
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.random import Random, below, uniform


@inline
def open_decision(explorer: Explorer, n_updates: int) -> None:
    """Set this decision's rates, and what an onlooker would believe of them."""
    if explorer.kind == DECREASING:
        explorer.epsilons[0] = min(1.0, explorer.setting / (n_updates + 1))
    for j in range(explorer.count):
        explorer.beliefs[j] = explorer.chances[j]


@inline
def draw_rate(explorer: Explorer, random: Random) -> int:
    """Which of the rates this decision explores at."""
    draw = 0
    if explorer.kind == GRADIENT:
        point = uniform(random)
        for j in range(explorer.count - 1):  # No early exit: it could not be predicted.
            point -= explorer.chances[j]
            draw += point >= 0.0
    return draw


@inline
def any_left(candidates: Candidates, random: Random) -> int:
    """A uniform candidate among those that are left."""
    while True:
        index = below(random, candidates.count)
        if candidates.scores[index] != GONE:
            return index


@inline
def likelihood(epsilon: float, greedy_share: float, uniform_share: float) -> float:
    return (1.0 - epsilon) * greedy_share + epsilon * uniform_share


@inline
def epsilon_propensity(explorer: Explorer, greedy_share: float, uniform_share: float) -> float:
    """A candidate's chance, from its chances under a greedy choice and under a uniform one."""
    epsilon = 0.0
    for j in range(explorer.count):
        epsilon += explorer.beliefs[j] * explorer.epsilons[j]
    return likelihood(min(epsilon, 1.0), greedy_share, uniform_share)


@inline
def observe(explorer: Explorer, greedy_share: float, uniform_share: float, chance: float) -> None:
    """A slate's slots share one rate, so each is evidence of it for the next (Bayes' rule)."""
    for j in range(explorer.count):
        explorer.beliefs[j] *= (
            likelihood(explorer.epsilons[j], greedy_share, uniform_share) / chance
        )
