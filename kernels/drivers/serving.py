"""One decision at a time. These check their own input, since a check in Python costs a round."""

import math

from dynucb.kernels.explore.choose import choose, write_chances
from dynucb.kernels.explore.gradient import give_feedback
from dynucb.kernels.explore.state import TICKET_HEADER, Ticket
from dynucb.kernels.language.jit import Matrix, entry, inline, routine
from dynucb.kernels.language.loads import load_first
from dynucb.kernels.language.pointers import Floats, Ints, view
from dynucb.kernels.language.simd import LANES, lane_max, lane_sum, maximum, zeros
from dynucb.kernels.owners import expect
from dynucb.kernels.policy import Policy, has_room
from dynucb.kernels.ridge.update import write_row

#: Why a driver did nothing. Python finds the words, or the memory, and may call again.
BAD_SHAPE, BEYOND_LIMIT, NOT_FINITE, NO_ROOM = -1, -2, -3, -4


@inline
def within(values: Floats, count: int, limit: float) -> bool:
    """Whether no value is NaN or has a magnitude above `limit`."""
    peak, poison = zeros(), zeros()
    for i in range(0, count, LANES):
        some = load_first(values + i, count - i)
        peak, poison = maximum(maximum(some, 0.0 - some), peak), poison + (some - some)
    return lane_max(peak) + lane_sum(poison) <= limit


@inline
def pose(policy: Policy, features: Matrix, count: int, user: int, arms: Ints) -> int:
    """Set up `policy.offer`. `features` has a row for each candidate, or one row for all arms."""
    offer, (rows, columns) = policy.offer, features.shape
    shares_row = rows == 1 and policy.per_arm
    if (
        columns != policy.dim
        or not 0 < count <= offer.capacity
        or not (rows == count or shares_row)
    ):
        return BAD_SHAPE
    offer.n_wanted = 0
    if user >= 0 and policy.compact_rows:
        expect(policy, offer, user)
    if not within(view(Floats, features), rows * columns, policy.limit):
        return BEYOND_LIMIT
    offer.features, offer.stride = view(Floats, features), 0 if shares_row else columns
    offer.count, offer.items, offer.user, offer.arms = count, offer.in_order, user, arms
    return 0


@entry
def select(
    policy: Policy, features: Matrix, count: int, user: int, arms: Ints, tickets: Floats, k: int
) -> int:
    """Write k tickets, and return the index of the first choice."""
    status = pose(policy, features, count, user, arms)
    if status < 0:
        return status
    return int(view(Ticket, tickets).index) if choose(policy, tickets, k) else NOT_FINITE


@entry
def predict(policy: Policy, features: Matrix, count: int, user: int, arms: Ints) -> int:
    """Leave the means, widths and scores in the offer."""
    status = pose(policy, features, count, user, arms)
    if status < 0:
        return status
    policy.score(policy, policy.offer)
    return 0 if within(policy.offer.scores, count, 1e308) else NOT_FINITE


@entry
def probabilities(
    policy: Policy, features: Matrix, count: int, user: int, arms: Ints, chances: Floats
) -> int:
    """Write each candidate's chance over the zeros in `chances`."""
    status = pose(policy, features, count, user, arms)
    if status < 0:
        return status
    return 0 if write_chances(policy, chances) else NOT_FINITE


@routine
def learn_row(policy: Policy, slot: int, x: Floats, reward: float, weight: float) -> None:
    """Teach one row of positive weight to the owner in `slot`. There must be room."""
    write_row(policy.row, x, policy.dim, reward, math.sqrt(weight))
    policy.learn(policy, slot)
    policy.n_updates += 1


@entry
def update(policy: Policy, slot: int, ticket: Floats, reward: float, weight: float) -> int:
    """Learn from one decision."""
    if not has_room(policy, 1):
        return NO_ROOM
    learn_row(policy, slot, ticket + TICKET_HEADER, reward, weight)
    give_feedback(policy.explorer, view(Ticket, ticket), reward)
    return 0
