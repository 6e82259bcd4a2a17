"""Many decisions in one call.

Each driver works from `batch.done` on and counts it up, so Python can add memory and call again.
"""

from dynucb.kernels.drivers.checking import (
    BAD_SHAPE,
    NO_ROOM,
    NOT_FINITE,
    score_and_check,
)
from dynucb.kernels.drivers.learning import learn_row
from dynucb.kernels.explore.choose import choose, follow_leader, score_for_choice, write_features
from dynucb.kernels.explore.gradient import give_feedback
from dynucb.kernels.explore.leaders import sole_leader
from dynucb.kernels.explore.state import FIXED, RECORD_HEADER, Record
from dynucb.kernels.jit.compiling import entry, inline, routine
from dynucb.kernels.jit.loads import are_below, within
from dynucb.kernels.jit.pointers import WORD, Floats, Ints, address, prefetch, view
from dynucb.kernels.jit.simd import LANES
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.state.candidates import want, want_rows
from dynucb.kernels.state.owners import expect, owner_at
from dynucb.kernels.state.policy import PolicyState, has_room

CHOSEN = -2  # in place of a leader: the whole record is written
FETCHED = 128  # candidates of a round whose rewards and row numbers are fetched ahead


class Batch(Struct):
    """Rounds of `count` candidates. Arrays have a row for each round, unless its stride is 0."""

    done: int
    size: int
    count: int
    k: int  # slots to fill from each round
    features: Floats
    round_stride: int
    candidate_stride: int
    users: Ints
    arms: Ints
    records: Floats  # out: k for each round. `play` reuses the first k

    #: Null, or each round's sole leader, or -1 where that is not known. Her features are then in
    #: the round's record. Finding leaders draws nothing, so it can be done in any order.
    leaders: Ints

    # For `play` only.
    items: Ints  # null, or `count` rows of `features` for each round
    n_items: int
    rewards: Floats
    picks: Ints  # out, like the next three: k for each round
    picked_items: Ints
    earned: Floats
    propensities: Floats
    free_slots: Ints  # for the arms that are chosen while their entry of `arms` is -1, in turn
    newcomers: Ints  # out: those arms
    n_newcomers: int


@inline
def record_of(policy: PolicyState, batch: Batch, t: int) -> Floats:
    return batch.records + t * (RECORD_HEADER + policy.dim)


@inline
def point_at(policy: PolicyState, batch: Batch, t: int) -> None:
    """Set up `policy.candidates`."""
    candidates = policy.candidates
    candidates.count, candidates.user, candidates.arms = batch.count, batch.users[t], batch.arms
    candidates.features = batch.features + t * batch.round_stride
    candidates.stride = batch.candidate_stride
    candidates.items = batch.items + t * batch.count if batch.items else candidates.in_order


@inline
def are_rows(items: Ints, count: int, n_rows: int) -> bool:
    fit = True
    for i in range(0, count, LANES):
        fit &= are_below(items + i, count - i, n_rows)
    return fit


@routine
def look_ahead(policy: PolicyState, batch: Batch, t: int) -> None:
    """Fetch what round t will need, while the one before it is scored."""
    candidates, count = policy.candidates, batch.count
    candidates.n_wanted = 0
    if t + 1 >= batch.size:
        return
    if policy.per_user:  # Only users are too many to stay in the cache.
        if batch.users[t] >= 0:
            expect(policy, candidates, batch.users[t])
        if batch.users[t + 1] >= 0:
            prefetch(view(Floats, owner_at(policy, batch.users[t + 1])))
    for i in range(0, min(count, FETCHED), LANES):
        if batch.rewards:
            prefetch(batch.rewards + (t * count + i))
        if batch.items:
            prefetch(view(Floats, batch.items + ((t + 2) * count + i)))
    if batch.items:
        want_rows(candidates, batch.features, policy.dim, batch.items + t * count, count)
    else:
        want(
            candidates, address(batch.features + t * batch.round_stride), WORD * batch.round_stride
        )


@entry
def find_leaders(policy: PolicyState, batch: Batch) -> int:
    """Fill in `batch.leaders`. What is wrong with a round is left for `select_many` to find."""
    for t in range(batch.done, batch.size):
        point_at(policy, batch, t)
        record, leader = record_of(policy, batch, t), batch.leaders[t]
        if leader < 0:
            look_ahead(policy, batch, t + 1)
            leader = sole_leader(policy.candidates) if score_and_check(policy, 1) else -1
            if leader >= 0:
                write_features(policy, record, leader)
        if leader >= 0 and policy.explorer.kind == FIXED and policy.explorer.epsilons[0] == 0.0:
            follow_leader(policy, record, leader)  # Without an explorer, this draws nothing.
            leader = CHOSEN
        batch.leaders[t] = leader
    return 0


@entry
def select_many(policy: PolicyState, batch: Batch) -> int:
    """Write the record of every round, with no learning in between. A refusal draws nothing."""
    before = policy.random.state
    for t in range(batch.done, batch.size):
        record, leader = record_of(policy, batch, t), batch.leaders[t] if batch.leaders else -1
        if leader == CHOSEN:
            continue
        point_at(policy, batch, t)
        if leader < 0:
            look_ahead(policy, batch, t + 1)
            if not (score_and_check(policy, 1) and choose(policy, record, 1)):
                policy.random.state = before
                return NOT_FINITE
        else:
            index = follow_leader(policy, record, leader)
            if index != leader:
                write_features(policy, record, index)
    return 0


@inline
def slot_of_arm(batch: Batch, arm: int) -> int:
    """An arm gets its slot when it is first chosen."""
    if batch.arms[arm] < 0:
        batch.arms[arm] = batch.free_slots[batch.n_newcomers]
        batch.newcomers[batch.n_newcomers] = arm
        batch.n_newcomers += 1
    return batch.arms[arm]


@entry
def play(policy: PolicyState, batch: Batch) -> int:
    """For each round in turn, choose and then learn from the rewards of what was chosen."""
    candidates, k, stride = policy.candidates, batch.k, RECORD_HEADER + policy.dim
    for t in range(batch.done, batch.size):
        if not has_room(policy, k):
            return NO_ROOM
        look_ahead(policy, batch, t + 1)
        point_at(policy, batch, t)
        if not are_rows(candidates.items, batch.count, batch.n_items):
            return BAD_SHAPE
        score_for_choice(policy, candidates, k)
        if not choose(policy, batch.records, k):
            return NOT_FINITE

        total = 0.0
        for i in range(t * k, (t + 1) * k):
            start = batch.records + (i - t * k) * stride
            index, x = int(view(Record, start).index), start + RECORD_HEADER
            item, reward = candidates.items[index], batch.rewards[t * batch.count + index]
            if not (abs(reward) <= policy.ceiling and within(x, policy.dim, policy.ceiling)):
                return NOT_FINITE
            policy.item = slot_of_arm(batch, item) if policy.reads_arms else -1
            learn_row(policy, policy.item if policy.per_arm else candidates.user, x, reward, 1.0)
            batch.picks[i], batch.picked_items[i], batch.earned[i] = index, item, reward
            batch.propensities[i] = view(Record, start).propensity
            total += reward
        give_feedback(policy.explorer, view(Record, batch.records), total / k)
        batch.done = t + 1
    return 0
