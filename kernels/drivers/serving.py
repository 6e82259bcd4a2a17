"""One round at a time. These check their own input, since a check in Python costs a round."""

from dynucb.kernels.drivers.checking import (
    BAD_SHAPE,
    BEYOND_LIMIT,
    NOT_FINITE,
    score_and_check,
)
from dynucb.kernels.explore.choose import choose, write_chances
from dynucb.kernels.explore.state import THOMPSON
from dynucb.kernels.jit.compiling import entry, inline
from dynucb.kernels.jit.loads import within
from dynucb.kernels.jit.objects import Object, matrix_of
from dynucb.kernels.jit.pointers import Floats, Ints
from dynucb.kernels.linalg.float32_bound import is_worth_bounding
from dynucb.kernels.linalg.layout import TILE
from dynucb.kernels.linalg.tiles import CACHED
from dynucb.kernels.state.policy import PolicyState

ROUGH_SCORES = 2**16  # candidates whose rough scores stay in the cache


@inline
def point_at(policy: PolicyState, features: Object, user: int, arms: Ints) -> bool:
    """Set up `policy.candidates` from a row for each candidate, if their shape is right.

    For a per-arm policy, `arms` is their number and then their slots. One row may serve them all.
    """
    candidates, (start, axes, rows, columns) = policy.candidates, matrix_of(features)
    count = arms[0] if policy.per_arm else rows
    candidates.features, candidates.stride = start, columns if rows == count else 0
    candidates.count, candidates.items, candidates.arms = count, candidates.in_order, arms + 1
    candidates.user, candidates.n_wanted = user, 0
    fits = rows == count or rows == 1 if policy.per_arm else axes == 2
    return fits and columns == policy.dim and 0 < count <= candidates.capacity


@entry
def score_part(
    policy: PolicyState, features: Object, user: int, arms: Ints, k: int, first: int, stop: int
) -> int:
    """`score_for_choice` for candidates `first`, at the start of a tile, to `stop` - 1.

    It goes piece by piece. Whoever has a place in the whole has one in her piece, so her score is
    exact. Under Thompson sampling each piece is scored by the same draw.
    """
    if not point_at(policy, features, user, arms):
        return BAD_SHAPE
    candidates, drawn, status = policy.candidates, policy.random.state, 0
    means, widths, scores = candidates.means, candidates.widths, candidates.scores
    candidates.places = places = 2 if k == 1 else k  # The leader of a piece needs her score too.
    size = (
        ROUGH_SCORES
        if is_worth_bounding(candidates, 0)
        else max(CACHED // policy.dim & -TILE, TILE) * 2
    )
    if policy.per_arm and k and policy.explorer.kind == THOMPSON:
        size = stop  # Each arm has a draw of its own.
    for start in range(first, stop, size):
        candidates.count, candidates.items = min(size, stop - start), candidates.in_order + start
        candidates.means, candidates.widths, candidates.scores = (
            means + start,
            widths + start,
            scores + start,
        )
        policy.random.state = drawn
        if not score_and_check(policy, places):
            status = BEYOND_LIMIT
        elif not within(candidates.scores, candidates.count, 1e308):
            status = NOT_FINITE
    candidates.means, candidates.widths, candidates.scores = means, widths, scores
    return status


@entry
def rank(
    policy: PolicyState, features: Object, user: int, arms: Ints, records: Floats, k: int
) -> None:
    """Write k records, once all parts have been scored for them."""
    point_at(policy, features, user, arms)
    policy.candidates.leader = -1
    choose(policy, records, k)


@entry
def probabilities(
    policy: PolicyState, features: Object, user: int, arms: Ints, chances: Floats
) -> None:
    """Write each candidate's chance over the zeros in `chances`, once all parts are scored."""
    point_at(policy, features, user, arms)
    write_chances(policy, chances)
