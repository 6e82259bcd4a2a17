"""One offer at a time. These check their own input, since a check in Python costs a round."""

from dynucb.kernels.drivers.checking import (
    BAD_SHAPE,
    BEYOND_LIMIT,
    NOT_FINITE,
    score_and_check,
)
from dynucb.kernels.explore.choose import choose, write_chances
from dynucb.kernels.explore.state import THOMPSON
from dynucb.kernels.language.jit import entry, inline
from dynucb.kernels.language.loads import within
from dynucb.kernels.language.objects import Object, matrix_of
from dynucb.kernels.language.pointers import Floats, Ints
from dynucb.kernels.policy import Policy
from dynucb.kernels.ridge.layout import TILE
from dynucb.kernels.ridge.screen import is_worth_screening
from dynucb.kernels.ridge.tiles import CACHED

SCREENED = 2**16  # candidates whose rough scores stay in the cache


@inline
def pose(policy: Policy, features: Object, user: int, arms: Ints) -> bool:
    """Set up `policy.offer` from a row for each candidate, if their shape is right.

    For a per-arm policy, `arms` is their number and then their slots. One row may serve them all.
    """
    offer, (start, axes, rows, columns) = policy.offer, matrix_of(features)
    count = arms[0] if policy.per_arm else rows
    offer.features, offer.stride = start, columns if rows == count else 0
    offer.count, offer.items, offer.arms = count, offer.in_order, arms + 1
    offer.user, offer.n_wanted = user, 0
    fits = rows == count or rows == 1 if policy.per_arm else axes == 2
    return fits and columns == policy.dim and 0 < count <= offer.capacity


@entry
def score_part(
    policy: Policy, features: Object, user: int, arms: Ints, k: int, first: int, stop: int
) -> int:
    """`score_offer` for candidates `first`, at the start of a tile, to `stop` - 1.

    It goes piece by piece. Whoever has a place in the whole has one in her piece, so her score is
    exact. Under Thompson sampling each piece is scored by the same draw.
    """
    if not pose(policy, features, user, arms):
        return BAD_SHAPE
    offer, drawn, status = policy.offer, policy.random.state, 0
    means, widths, scores = offer.means, offer.widths, offer.scores
    offer.places = places = 2 if k == 1 else k  # The leader of a piece needs her score too.
    size = SCREENED if is_worth_screening(offer, 0) else max(CACHED // policy.dim & -TILE, TILE) * 2
    if policy.per_arm and k and policy.explorer.kind == THOMPSON:
        size = stop  # Each arm has a draw of its own.
    for start in range(first, stop, size):
        offer.count, offer.items = min(size, stop - start), offer.in_order + start
        offer.means, offer.widths, offer.scores = means + start, widths + start, scores + start
        policy.random.state = drawn
        if not score_and_check(policy, places):
            status = BEYOND_LIMIT
        elif not within(offer.scores, offer.count, 1e308):
            status = NOT_FINITE
    offer.means, offer.widths, offer.scores = means, widths, scores
    return status


@entry
def rank(policy: Policy, features: Object, user: int, arms: Ints, tickets: Floats, k: int) -> None:
    """Write k tickets, once all parts have been scored for them."""
    pose(policy, features, user, arms)
    policy.offer.leader = -1
    choose(policy, tickets, k)


@entry
def probabilities(policy: Policy, features: Object, user: int, arms: Ints, chances: Floats) -> None:
    """Write each candidate's chance over the zeros in `chances`, once all parts are scored."""
    pose(policy, features, user, arms)
    write_chances(policy, chances)
