"""Why a driver may refuse, and the checks that would cost too much in Python."""

from dynucb.kernels.explore.choose import score_for_choice
from dynucb.kernels.jit.compiling import entry, routine
from dynucb.kernels.jit.loads import within
from dynucb.kernels.jit.pointers import Floats
from dynucb.kernels.state.policy import PolicyState

#: Why a driver did nothing. Python finds the words, or the memory, and may call again.
BAD_SHAPE, BEYOND_LIMIT, NOT_FINITE, NO_ROOM = -1, -2, -3, -4


@routine
def score_and_check(policy: PolicyState, k: int) -> bool:
    """`score_for_choice`, for rows in order. Fail, with nothing drawn, past the features' limit.

    The check comes second, when the rows are in the cache or a bound has vouched for them.
    """
    candidates, before = policy.candidates, policy.random.state
    score_for_choice(policy, candidates, k)
    if candidates.peak <= policy.limit:  # A NaN may remain, but then a score is NaN too.
        return True
    start = candidates.features + candidates.stride * candidates.items[0]
    if within(start, candidates.stride * (candidates.count - 1) + policy.dim, policy.limit):
        return True
    policy.random.state = before
    return False


@entry
def check_range(values: Floats, count: int, limit: float) -> int:
    """Refuse NaN, and any magnitude above `limit`."""
    return 0 if within(values, count, limit) else BEYOND_LIMIT
