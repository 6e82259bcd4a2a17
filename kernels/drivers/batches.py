"""Many decisions or rows in one call.

Each driver works from `batch.done` on and counts it up, so Python can add memory and call again.
"""

from dynucb.kernels.drivers.serving import BAD_SHAPE, NO_ROOM, NOT_FINITE, learn_row, within
from dynucb.kernels.explore.choose import choose
from dynucb.kernels.explore.gradient import give_feedback
from dynucb.kernels.explore.state import TICKET_HEADER, Ticket
from dynucb.kernels.language.jit import entry, inline
from dynucb.kernels.language.pointers import WORD, Floats, Ints, address, prefetch, view
from dynucb.kernels.language.structs import Struct
from dynucb.kernels.offer import MOST_WANTED, want
from dynucb.kernels.owners import expect, owner_at
from dynucb.kernels.policy import LARGEST, Policy, has_room

LOOKAHEAD = 4  # rows


class Log(Struct):
    """Rows to learn. Row i has its features at `features + i * stride`."""

    done: int
    size: int
    features: Floats
    stride: int
    rewards: Floats
    weights: Floats  # all positive
    slots: Ints


class Batch(Struct):
    """Offers of `count` candidates. Arrays have a row for each offer, unless its stride is 0."""

    done: int
    size: int
    count: int
    k: int  # slots to fill from each offer
    features: Floats
    offer_stride: int
    candidate_stride: int
    items: Ints  # null, or `count` rows of `features` for each offer
    n_items: int
    users: Ints
    arms: Ints
    arms_stride: int
    tickets: Floats  # out: k for each offer. `play` reuses the first k

    # For `play` only.
    rewards: Floats
    picks: Ints  # out, like the next three: k for each offer
    picked_items: Ints
    paid: Floats
    propensities: Floats


@entry
def learn(policy: Policy, log: Log) -> int:
    """Learn the rows one by one."""
    for i in range(log.done, log.size):
        if not has_room(policy, 1):
            return NO_ROOM
        prefetch(view(Floats, owner_at(policy, log.slots[min(i + LOOKAHEAD, log.size - 1)])))
        x = log.features + i * log.stride
        learn_row(policy, log.slots[i], x, log.rewards[i], log.weights[i])
        log.done = i + 1
    return 0


@entry
def credit(policy: Policy, tickets: Floats, count: int, rewards: Floats) -> None:
    """Tell the explorer what each of `count` decisions paid."""
    for i in range(count):
        ticket = view(Ticket, tickets + i * (TICKET_HEADER + policy.dim))
        give_feedback(policy.explorer, ticket, rewards[i])


@inline
def pose(policy: Policy, batch: Batch, t: int) -> bool:
    """Set up `policy.offer`. Return whether its items are all rows of the table."""
    offer = policy.offer
    offer.count, offer.user = batch.count, batch.users[t]
    offer.features, offer.stride = batch.features + t * batch.offer_stride, batch.candidate_stride
    offer.arms = batch.arms + t * batch.arms_stride
    offer.items = batch.items + t * batch.count if batch.items else offer.in_order
    items, last, signs = offer.items, batch.n_items - 1, 0
    for i in range(batch.count):
        signs |= items[i] | (last - items[i])
    return signs >= 0


@inline
def look_ahead(policy: Policy, batch: Batch, t: int) -> None:
    """Fetch what offer t will need, while the one before it is scored."""
    offer, count, size = policy.offer, batch.count, WORD * policy.dim
    offer.n_wanted = 0
    if t + 1 >= batch.size:
        return
    if policy.compact_rows:  # Only users are too many to stay in the cache.
        if batch.users[t] >= 0:
            expect(policy, offer, batch.users[t])
        if batch.users[t + 1] >= 0:
            prefetch(view(Floats, owner_at(policy, batch.users[t + 1])))
    if batch.rewards:
        want(offer, address(batch.rewards + t * count), WORD * count)
    if not batch.items:
        want(offer, address(batch.features + t * batch.offer_stride), WORD * batch.offer_stride)
        return
    want(offer, address(batch.items + (t + 1) * count), WORD * count)
    table, items, wanted = (
        address(batch.features),
        batch.items + t * count,
        offer.wanted + offer.n_wanted,
    )
    rows = min(count, MOST_WANTED - offer.n_wanted)
    for i in range(rows):  # The processor follows a longer row by itself.
        wanted[i] = table + size * items[i]
    offer.n_wanted += rows


@entry
def select_many(policy: Policy, batch: Batch) -> int:
    """Write the tickets of every offer, with no learning in between."""
    for t in range(batch.done, batch.size):
        look_ahead(policy, batch, t + 1)
        if not pose(policy, batch, t):
            return BAD_SHAPE
        if not choose(policy, batch.tickets + t * batch.k * (TICKET_HEADER + policy.dim), batch.k):
            return NOT_FINITE
        batch.done = t + 1
    return 0


@entry
def play(policy: Policy, batch: Batch) -> int:
    """For each offer in turn, choose and then learn from the rewards of what was chosen."""
    offer, k, stride = policy.offer, batch.k, TICKET_HEADER + policy.dim
    for t in range(batch.done, batch.size):
        if not has_room(policy, k):
            return NO_ROOM
        look_ahead(policy, batch, t + 1)
        if not pose(policy, batch, t):
            return BAD_SHAPE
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
