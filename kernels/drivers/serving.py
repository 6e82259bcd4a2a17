"""One round at a time. Each driver scores and answers in one call, so nothing can come between.

They check the numbers themselves, since a check in Python costs a round. A refusal draws nothing.
"""

from dynucb.kernels.drivers.checking import BEYOND_LIMIT, NOT_FINITE, score_and_check
from dynucb.kernels.explore.choose import choose, write_chances
from dynucb.kernels.explore.state import THOMPSON
from dynucb.kernels.jit.compiling import entry, inline, routine
from dynucb.kernels.jit.loads import within
from dynucb.kernels.jit.pointers import Floats, Ints
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.linalg.float32_bound import is_worth_bounding
from dynucb.kernels.linalg.layout import TILE
from dynucb.kernels.linalg.tiles import CACHED
from dynucb.kernels.state.policy import PolicyState

ROUGH_SCORES = 2**16  # candidates whose rough scores stay in the cache


class Round(Struct):
    """The first five are as in `Candidates`, which must have room for them."""

    features: Floats
    stride: int
    count: int
    user: int
    arms: Ints
    k: int  # slots to fill, or 0 for every mean, width and score
    is_scored: int  # whether `score_part` has been over all candidates already


@inline
def point_at(
    policy: PolicyState, features: Floats, stride: int, count: int, user: int, arms: Ints
) -> None:
    """Set up `policy.candidates` from a row for each candidate, or one for all."""
    candidates = policy.candidates
    candidates.features, candidates.stride, candidates.count = features, stride, count
    candidates.user, candidates.arms = user, arms
    candidates.items, candidates.n_wanted = candidates.in_order, 0


@routine
def score_range(policy: PolicyState, given: Round, first: int, stop: int) -> int:
    """`score_for_choice` for candidates `first`, at the start of a tile, to `stop` - 1.

    It goes piece by piece. Whoever has a place in the whole has one in her piece, so her score is
    exact. Under Thompson sampling each piece is scored by the same draw.
    """
    point_at(policy, given.features, given.stride, given.count, given.user, given.arms)
    candidates, drawn, k, status = policy.candidates, policy.random.state, given.k, 0
    means, widths, scores = candidates.means, candidates.widths, candidates.scores
    candidates.places = places = 2 if k == 1 else k  # The leader of a piece needs her score too.
    size = max(CACHED // policy.dim & -TILE, TILE) * 2
    if is_worth_bounding(candidates, 0):
        size = ROUGH_SCORES
    if policy.per_arm and k and policy.explorer.kind == THOMPSON:
        size = given.count  # Each arm has a draw of its own.
    for start in range(first, stop, size):
        candidates.count, candidates.items = min(size, stop - start), candidates.in_order + start
        candidates.means, candidates.widths = means + start, widths + start
        candidates.scores, policy.random.state = scores + start, drawn
        if not score_and_check(policy, places):
            status = BEYOND_LIMIT
        elif not within(candidates.scores, candidates.count, 1e308):
            status = NOT_FINITE
    candidates.means, candidates.widths, candidates.scores = means, widths, scores
    candidates.count, candidates.items, candidates.leader = given.count, candidates.in_order, -1
    candidates.n_wanted = 0
    if status:
        policy.random.state = drawn
    return status


@entry
def score_part(policy: PolicyState, given: Round, first: int, stop: int) -> int:
    """One thread's share of the scoring."""
    return score_range(policy, given, first, stop)


@inline
def score_rest(policy: PolicyState, given: Round) -> int:
    return score_range(policy, given, given.count if given.is_scored else 0, given.count)


@entry
def rank(policy: PolicyState, given: Round, records: Floats) -> int:
    """Write k records."""
    status = score_rest(policy, given)
    if not status:
        choose(policy, records, given.k)
    return status


@entry
def predict(policy: PolicyState, given: Round, table: Floats) -> int:
    """Write a row of means, one of widths and one of scores."""
    status, candidates, count = score_rest(policy, given), policy.candidates, given.count
    means, widths, scores = candidates.means, candidates.widths, candidates.scores
    for i in range(count):
        table[i], table[count + i], table[2 * count + i] = means[i], widths[i], scores[i]
    return status


@entry
def probabilities(policy: PolicyState, given: Round, chances: Floats) -> int:
    """Write each candidate's chance over the zeros in `chances`."""
    status = score_rest(policy, given)
    if not status:
        write_chances(policy, chances)
    return status
