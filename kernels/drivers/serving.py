"""One decision at a time. These check their own input, since a check in Python costs a round."""

import math

from dynucb.kernels.explore.choose import choose, write_chances
from dynucb.kernels.explore.gradient import give_feedback
from dynucb.kernels.explore.state import TICKET_HEADER, Ticket
from dynucb.kernels.language.jit import Matrix, entry, inline, routine
from dynucb.kernels.language.loads import load_first
from dynucb.kernels.language.pointers import Floats, Vectors, prefetch, view
from dynucb.kernels.language.simd import LANES, lanes_beyond
from dynucb.kernels.owners import expect, owner_at
from dynucb.kernels.policy import Policy, has_room
from dynucb.kernels.ridge.update import write_row

#: Why a driver did nothing. Python finds the words, or the memory, and may call again.
BAD_SHAPE, BEYOND_LIMIT, NOT_FINITE, NO_ROOM = -1, -2, -3, -4


@inline
def within(values: Floats, count: int, limit: float) -> bool:
    """Whether no value is NaN or has a magnitude above `limit`."""
    whole = count & -LANES
    outliers = lanes_beyond(load_first(values + whole, count - whole), limit)
    for i in range(0, whole, LANES):
        outliers |= lanes_beyond(view(Vectors, values + i)[0], limit)
    return outliers == 0


@inline
def pose(policy: Policy, features: Matrix, user: int) -> int:
    """Set up `policy.offer` from a row for each candidate.

    For a per-arm policy Python has set the count and the arms, and one row may serve them all.
    """
    offer, (rows, columns) = policy.offer, features.shape
    count = offer.count if policy.per_arm else rows
    if columns != policy.dim or not 0 < count <= offer.capacity or (rows != count and rows != 1):
        return BAD_SHAPE
    is_known = user >= 0 and policy.compact_rows != 0
    if is_known:
        prefetch(view(Floats, owner_at(policy, user)))
    if not within(view(Floats, features), rows * columns, policy.limit):
        return BEYOND_LIMIT
    offer.features, offer.stride = view(Floats, features), columns if rows == count else 0
    offer.count, offer.items, offer.user, offer.n_wanted = count, offer.in_order, user, 0
    if is_known:
        expect(policy, offer, user)
    return 0


@entry
def select(policy: Policy, features: Matrix, user: int) -> int:
    """Write `policy.ticket`, and return the index of the choice."""
    status = pose(policy, features, user)
    if status < 0:
        return status
    return (
        int(view(Ticket, policy.ticket).index) if choose(policy, policy.ticket, 1) else NOT_FINITE
    )


@entry
def rank(policy: Policy, features: Matrix, user: int, tickets: Floats, k: int) -> int:
    """Write k tickets, or one for each candidate if they are fewer."""
    status = pose(policy, features, user)
    if status < 0:
        return status
    return 0 if choose(policy, tickets, min(k, policy.offer.count)) else NOT_FINITE


@entry
def predict(policy: Policy, features: Matrix, user: int) -> int:
    """Leave the means, widths and scores in the offer."""
    status = pose(policy, features, user)
    if status < 0:
        return status
    policy.score(policy, policy.offer)
    return 0 if within(policy.offer.scores, policy.offer.count, 1e308) else NOT_FINITE


@entry
def probabilities(policy: Policy, features: Matrix, user: int, chances: Floats) -> int:
    """Write each candidate's chance over the zeros in `chances`."""
    status = pose(policy, features, user)
    if status < 0:
        return status
    return 0 if write_chances(policy, chances) else NOT_FINITE


@routine
def learn_row(policy: Policy, slot: int, x: Floats, reward: float, weight: float) -> None:
    """Teach one row of positive weight to the owner in `slot`. There must be room."""
    write_row(policy.row, x, policy.dim, reward, math.sqrt(weight))
    policy.weight = weight
    policy.learn(policy, slot)
    policy.n_updates += 1


@entry
def update(policy: Policy, slot: int, reward: float, weight: float) -> int:
    """Learn from `policy.ticket`."""
    if not has_room(policy, 1):
        return NO_ROOM
    learn_row(policy, slot, policy.ticket + TICKET_HEADER, reward, weight)
    give_feedback(policy.explorer, view(Ticket, policy.ticket), reward)
    return 0
