"""Why a driver may refuse, and the checks that would cost too much in Python."""

from dynucb.kernels.explore.choose import score_offer
from dynucb.kernels.language.jit import entry, routine
from dynucb.kernels.language.loads import within
from dynucb.kernels.language.pointers import Floats
from dynucb.kernels.policy import Policy

#: Why a driver did nothing. Python finds the words, or the memory, and may call again.
BAD_SHAPE, BEYOND_LIMIT, NOT_FINITE, NO_ROOM = -1, -2, -3, -4


@routine
def score_and_check(policy: Policy, k: int) -> bool:
    """`score_offer`, for rows in order. Fail, with nothing drawn, if a feature passes the limit.

    The check comes second, when the rows are in the cache or a quick look has vouched for them.
    """
    offer, before = policy.offer, policy.random.state
    score_offer(policy, offer, k)
    if offer.peak <= policy.limit:  # A NaN may remain, but then a score is NaN too.
        return True
    start = offer.features + offer.stride * offer.items[0]
    if within(start, offer.stride * (offer.count - 1) + policy.dim, policy.limit):
        return True
    policy.random.state = before
    return False


@entry
def check_range(values: Floats, count: int, limit: float) -> int:
    """Refuse NaN, and any magnitude above `limit`."""
    return 0 if within(values, count, limit) else BEYOND_LIMIT
