"""Floors and caps on the arms' chances.

Each arm first gets its floor, and the explorer shares out the rest. What that puts above a cap
goes to the arms with the highest scores, as far as their own caps allow.
"""

from dynucb.kernels.arms.state import BanditState
from dynucb.kernels.explore.choose import score_for_choice, write_chances, write_header
from dynucb.kernels.explore.square import draw_from
from dynucb.kernels.explore.state import PYTHON
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Floats

SLACK = 1e-9  # for shares that add up to 1 but for rounding


@inline
def bounds_of(policy: BanditState, i: int) -> tuple[float, float]:
    """Candidate i's floor and cap."""
    slot = policy.candidates.arms[i]
    return (policy.shares[2 * slot], policy.shares[2 * slot + 1]) if slot >= 0 else (0.0, 1.0)


@inline
def can_be_obeyed(policy: BanditState) -> bool:
    """Whether the candidates' caps leave room, and no arm with a bound is named twice."""
    room, arms = 0.0, policy.candidates.arms
    for i in range(policy.candidates.count):
        floor, cap = bounds_of(policy, i)
        room += cap
        for j in range(i if floor > 0.0 or cap < 1.0 else 0):
            if arms[j] == arms[i]:
                return False
    return room >= 1.0 - SLACK


@routine
def write_bounded_chances(policy: BanditState) -> None:
    """Score the candidates, and write `policy.chances`. An explorer in Python has filled it.

    If the caps leave no room, as in the last slots of a slate, all are passed in proportion.
    """
    candidates, chances, order = policy.candidates, policy.chances, policy.order
    count, free, total = candidates.count, 1.0, 0.0
    score_for_choice(policy, candidates, 0)
    for i in range(count):
        order[i], free = candidates.scores[i], free - bounds_of(policy, i)[0]
        chances[i] = chances[i] if policy.explorer.kind == PYTHON else 0.0
    if policy.explorer.kind != PYTHON:
        write_chances(policy, chances)
    for i in range(count):
        floor, cap = bounds_of(policy, i)
        chances[i] = min(floor + max(free, 0.0) * chances[i], cap)
        total += chances[i]
    while total < 1.0 - SLACK:
        best = -1
        for i in range(count):
            if chances[i] < bounds_of(policy, i)[1] and (best < 0 or order[i] > order[best]):
                best = i
        if best < 0:
            for i in range(count):
                chances[i] = chances[i] / total if total > 0.0 else 1.0 / count
            return
        raised = min(chances[best] + (1.0 - total), bounds_of(policy, best)[1])
        chances[best], total = raised, total + (raised - chances[best])


@inline
def choose_within_bounds(policy: BanditState, record: Floats) -> None:
    """Write the header of one choice."""
    write_bounded_chances(policy)
    index = draw_from(policy.chances, policy.candidates.count, policy.random)
    write_header(policy, record, index, policy.chances[index], 0)
