"""One decision at a time. These check their own input, since a check in Python costs a round."""

import math

from dynucb.kernels.drivers.checking import (
    BAD_SHAPE,
    BEYOND_LIMIT,
    NO_ROOM,
    NOT_FINITE,
    score_and_check,
)
from dynucb.kernels.explore.choose import choose, write_chances
from dynucb.kernels.explore.gradient import give_feedback
from dynucb.kernels.explore.state import THOMPSON, TICKET_HEADER, Ticket
from dynucb.kernels.language.jit import brief_entry, entry, inline, routine
from dynucb.kernels.language.loads import within
from dynucb.kernels.language.objects import Bytes, Matrix, Number, release_gil, take_gil, value_of
from dynucb.kernels.language.pointers import WORD, Floats, Ints, view
from dynucb.kernels.owners import expect
from dynucb.kernels.policy import LARGEST, Policy, has_room
from dynucb.kernels.ridge.layout import TILE
from dynucb.kernels.ridge.screen import is_worth_screening
from dynucb.kernels.ridge.tiles import CACHED
from dynucb.kernels.ridge.update import write_row

BRIEF = 2**17  # rows times dim^2: about 10 microseconds, for which other threads can wait
LARGE = 2**25  # the same, for an offer that is scored in parts
SCREENED = 2**16  # candidates whose rough scores stay in the cache


@inline
def pose(policy: Policy, features: Matrix, user: int, arms: Ints) -> bool:
    """Set up `policy.offer` from a row for each candidate, if their shape is right.

    For a per-arm policy, `arms` is their number and then their slots. One row may serve them all.
    """
    offer, (start, axes, rows, columns) = policy.offer, features
    count = arms[0] if policy.per_arm else rows
    offer.features, offer.stride = view(Floats, start), columns if rows == count else 0
    offer.count, offer.items, offer.arms = count, offer.in_order, arms + 1
    offer.user, offer.n_wanted = user, 0
    fits = rows == count or rows == 1 if policy.per_arm else axes == 2
    return fits and columns == policy.dim and 0 < count <= offer.capacity


@brief_entry
def select(policy: Policy, features: Matrix, user: int, arms: Ints) -> int:
    """Write `policy.ticket`, and return the index of the choice. It refuses a large offer."""
    if not pose(policy, features, user, arms):
        return BAD_SHAPE
    effort, status = policy.offer.count * policy.dim * policy.dim, BEYOND_LIMIT
    if effort > LARGE:
        return BAD_SHAPE
    if user >= 0 and policy.compact_rows:
        expect(policy, policy.offer, user)
    thread = release_gil() if effort * (1 + policy.explorer.samples) > BRIEF else 0
    if score_and_check(policy, 1):
        is_chosen = choose(policy, policy.ticket, 1)
        status = int(view(Ticket, policy.ticket).index) if is_chosen else NOT_FINITE
    if thread:
        take_gil(thread)
    return status


@entry
def score_part(
    policy: Policy, features: Matrix, user: int, arms: Ints, k: int, first: int, stop: int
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
def rank(policy: Policy, features: Matrix, user: int, arms: Ints, tickets: Floats, k: int) -> None:
    """Write k tickets, once all parts have been scored for them."""
    pose(policy, features, user, arms)
    policy.offer.leader = -1
    choose(policy, tickets, k)


@entry
def probabilities(policy: Policy, features: Matrix, user: int, arms: Ints, chances: Floats) -> None:
    """Write each candidate's chance over the zeros in `chances`, once all parts are scored."""
    pose(policy, features, user, arms)
    write_chances(policy, chances)


@routine
def learn_row(policy: Policy, slot: int, x: Floats, reward: float, weight: float) -> None:
    """Teach one row of positive weight to the owner in `slot`. There must be room."""
    write_row(policy.row, x, policy.dim, reward, math.sqrt(weight))
    policy.weight = weight
    policy.learn(policy, slot)
    policy.n_updates += 1


@brief_entry
def update(policy: Policy, ticket: Bytes, slot: int, reward: Number, weight: Number) -> int:
    """Learn from a ticket. It refuses an unknown owner, and a weight of 0."""
    (start, size), paid, mass = ticket, value_of(reward), value_of(weight)
    if size != WORD * (TICKET_HEADER + policy.dim) or slot < 0:
        return BAD_SHAPE
    if not (policy.least_reward <= paid <= policy.most_reward and 0.0 < mass <= LARGEST):
        return BEYOND_LIMIT
    if not has_room(policy, 1):
        return NO_ROOM
    # A row may have a model solved afresh.
    thread = release_gil() if policy.dim * policy.dim * policy.dim > 2 * BRIEF else 0
    learn_row(policy, slot, view(Floats, start) + TICKET_HEADER, paid, mass)
    give_feedback(policy.explorer, view(Ticket, start), paid)
    if thread:
        take_gil(thread)
    return 0
