"""Many decisions in one call.

Each driver works from `batch.done` on and counts it up, so Python can add memory and call again.
"""

from dynucb.kernels.drivers.checking import (
    BAD_SHAPE,
    BEYOND_LIMIT,
    NO_ROOM,
    NOT_FINITE,
    score_and_check,
)
from dynucb.kernels.drivers.learning import learn_row
from dynucb.kernels.explore.choose import choose, follow_leader, score_offer, write_features
from dynucb.kernels.explore.gradient import give_feedback
from dynucb.kernels.explore.leaders import sole_leader
from dynucb.kernels.explore.state import FIXED, TICKET_HEADER, Ticket
from dynucb.kernels.language.jit import entry, inline, routine
from dynucb.kernels.language.loads import are_below, within
from dynucb.kernels.language.pointers import WORD, Floats, Ints, address, prefetch, view
from dynucb.kernels.language.simd import LANES
from dynucb.kernels.language.structs import Struct
from dynucb.kernels.offer import want, want_rows
from dynucb.kernels.owners import expect, owner_at
from dynucb.kernels.policy import LARGEST, Policy, has_room

CHOSEN = -2  # in place of a leader: the whole ticket is written
FETCHED = 128  # candidates of an offer whose rewards and row numbers are fetched ahead


class Batch(Struct):
    """Offers of `count` candidates. Arrays have a row for each offer, unless its stride is 0."""

    done: int
    size: int
    count: int
    k: int  # slots to fill from each offer
    features: Floats
    offer_stride: int
    candidate_stride: int
    users: Ints
    arms: Ints
    tickets: Floats  # out: k for each offer. `play` reuses the first k

    #: Null, or each offer's sole leader, or -1 where that is not known. Her features are then in
    #: the offer's ticket. Finding leaders draws nothing, so it can be done in any order.
    leaders: Ints

    # For `play` only.
    items: Ints  # null, or `count` rows of `features` for each offer
    n_items: int
    rewards: Floats
    picks: Ints  # out, like the next three: k for each offer
    picked_items: Ints
    paid: Floats
    propensities: Floats


@inline
def ticket_of(policy: Policy, batch: Batch, t: int) -> Floats:
    return batch.tickets + t * (TICKET_HEADER + policy.dim)


@inline
def pose(policy: Policy, batch: Batch, t: int) -> None:
    """Set up `policy.offer`."""
    offer = policy.offer
    offer.count, offer.user, offer.arms = batch.count, batch.users[t], batch.arms
    offer.features, offer.stride = batch.features + t * batch.offer_stride, batch.candidate_stride
    offer.items = batch.items + t * batch.count if batch.items else offer.in_order


@inline
def are_rows(items: Ints, count: int, n_rows: int) -> bool:
    fit = True
    for i in range(0, count, LANES):
        fit &= are_below(items + i, count - i, n_rows)
    return fit


@routine
def look_ahead(policy: Policy, batch: Batch, t: int) -> None:
    """Fetch what offer t will need, while the one before it is scored."""
    offer, count = policy.offer, batch.count
    offer.n_wanted = 0
    if t + 1 >= batch.size:
        return
    if policy.compact_rows:  # Only users are too many to stay in the cache.
        if batch.users[t] >= 0:
            expect(policy, offer, batch.users[t])
        if batch.users[t + 1] >= 0:
            prefetch(view(Floats, owner_at(policy, batch.users[t + 1])))
    for i in range(0, min(count, FETCHED), LANES):
        if batch.rewards:
            prefetch(batch.rewards + (t * count + i))
        if batch.items:
            prefetch(view(Floats, batch.items + ((t + 2) * count + i)))
    if batch.items:
        want_rows(offer, batch.features, policy.dim, batch.items + t * count, count)
    else:
        want(offer, address(batch.features + t * batch.offer_stride), WORD * batch.offer_stride)


@entry
def find_leaders(policy: Policy, batch: Batch) -> int:
    """Fill in `batch.leaders`. What is wrong with an offer is left for `select_many` to find."""
    for t in range(batch.done, batch.size):
        pose(policy, batch, t)
        ticket, leader = ticket_of(policy, batch, t), batch.leaders[t]
        if leader < 0:
            look_ahead(policy, batch, t + 1)
            leader = sole_leader(policy.offer) if score_and_check(policy, 1) else -1
            if leader >= 0:
                write_features(policy, ticket, leader)
        if leader >= 0 and policy.explorer.kind == FIXED and policy.explorer.epsilons[0] == 0.0:
            follow_leader(policy, ticket, leader)  # Without an explorer, this draws nothing.
            leader = CHOSEN
        batch.leaders[t] = leader
    return 0


@entry
def select_many(policy: Policy, batch: Batch) -> int:
    """Write the ticket of every offer, with no learning in between."""
    for t in range(batch.done, batch.size):
        ticket, leader = ticket_of(policy, batch, t), batch.leaders[t] if batch.leaders else -1
        if leader == CHOSEN:
            continue
        pose(policy, batch, t)
        if leader < 0:
            look_ahead(policy, batch, t + 1)
            if not score_and_check(policy, 1):
                return BEYOND_LIMIT
            if not choose(policy, ticket, 1):
                return NOT_FINITE
        else:
            index = follow_leader(policy, ticket, leader)
            if index != leader:
                write_features(policy, ticket, index)
    return 0


@entry
def play(policy: Policy, batch: Batch) -> int:
    """For each offer in turn, choose and then learn from the rewards of what was chosen."""
    offer, k, stride = policy.offer, batch.k, TICKET_HEADER + policy.dim
    for t in range(batch.done, batch.size):
        if not has_room(policy, k):
            return NO_ROOM
        look_ahead(policy, batch, t + 1)
        pose(policy, batch, t)
        if not are_rows(offer.items, batch.count, batch.n_items):
            return BAD_SHAPE
        score_offer(policy, offer, k)
        if not choose(policy, batch.tickets, k):
            return NOT_FINITE

        total = 0.0
        for i in range(t * k, (t + 1) * k):
            start = batch.tickets + (i - t * k) * stride
            index = int(view(Ticket, start).index)
            reward = batch.rewards[t * batch.count + index]
            if not (abs(reward) <= LARGEST and within(start + TICKET_HEADER, policy.dim, LARGEST)):
                return NOT_FINITE
            slot = offer.arms[offer.items[index]] if policy.per_arm else offer.user
            learn_row(policy, slot, start + TICKET_HEADER, reward, 1.0)
            batch.picks[i], batch.picked_items[i], batch.paid[i] = index, offer.items[index], reward
            batch.propensities[i] = view(Ticket, start).propensity
            total += reward
        give_feedback(policy.explorer, view(Ticket, batch.tickets), total / k)
        batch.done = t + 1
    return 0
