"""Put a policy through the rows of a log: its chances in each, or its replay.

Each driver works from `logged.done` on and counts it up. It stops early, with nothing drawn, at a
row that needs Python: one that is refused, or that teaches a new owner or needs more memory.
"""

from dynucb.kernels.drivers.checking import score_and_check
from dynucb.kernels.drivers.learning import learn_row
from dynucb.kernels.drivers.serving import point_at
from dynucb.kernels.explore.choose import choose, write_chances
from dynucb.kernels.explore.epsilon import epsilon_propensity, open_decision
from dynucb.kernels.explore.gradient import give_feedback
from dynucb.kernels.explore.state import RECORD_HEADER, Record
from dynucb.kernels.jit.compiling import entry, routine
from dynucb.kernels.jit.loads import within
from dynucb.kernels.jit.pointers import Floats, Ints, view
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.state.policy import PolicyState, has_room


class Logged(Struct):
    """An arm's features are its first `n_crossed` numbers times the context, and then its rest."""

    done: int
    size: int
    n_arms: int
    contexts: Floats
    width: int  # of a context
    items: Floats  # a row for each arm, or null if the context is all that there is
    item_width: int
    n_crossed: int
    on_offer: Ints  # null, or for each row a flag for each arm
    arm_slots: Ints
    users: Ints  # for each row, an entry of `user_slots`
    user_slots: Ints
    places: Ints  # in the slate, from 0
    shown: Ints
    rewards: Floats

    draws: int  # whether one draw stands in for the chances
    leaders: Ints  # null, or each row's sole leader among all arms, or -1 where it is not known
    chances: Floats  # out, over zeros: for each row, one for each arm
    matched: Ints  # out, over zeros

    # Scratch, for the arms on offer in one row.
    offered: Ints
    offered_slots: Ints
    table: Floats
    shares: Floats
    records: Floats


@routine
def offer(policy: PolicyState, logged: Logged, t: int) -> None:
    """Set up `policy.candidates` for row t."""
    context, width, count = logged.contexts + t * logged.width, logged.width, 0
    for arm in range(logged.n_arms):
        if logged.on_offer and not logged.on_offer[t * logged.n_arms + arm]:
            continue
        logged.offered[count], logged.offered_slots[count] = arm, logged.arm_slots[arm]
        if logged.items:
            item, x = logged.items + arm * logged.item_width, logged.table + count * policy.dim
            for i in range(logged.n_crossed):
                for j in range(width):
                    x[i * width + j] = item[i] * context[j]
            for i in range(logged.n_crossed, logged.item_width):
                x[logged.n_crossed * (width - 1) + i] = item[i]
        count += 1
    user = logged.user_slots[logged.users[t]]
    if logged.items:
        point_at(policy, logged.table, policy.dim, count, user, logged.offered_slots)
    else:
        point_at(policy, context, 0, count, user, logged.offered_slots)


@routine
def draw(policy: PolicyState, logged: Logged, t: int) -> int:
    """The arm that the policy puts in row t's place, or -1."""
    k = logged.places[t] + 1
    if k > policy.candidates.count or not score_and_check(policy, k):
        return -1
    if not choose(policy, logged.records, k):
        return -1
    last = view(Record, logged.records + (k - 1) * (RECORD_HEADER + policy.dim))
    return logged.offered[int(last.index)]


@entry
def chances(policy: PolicyState, logged: Logged) -> int:
    """Write each arm's chance of being chosen in each row. It learns nothing."""
    candidates = policy.candidates
    for t in range(logged.done, logged.size):
        out, before = logged.chances + t * logged.n_arms, policy.random.state
        if logged.leaders and logged.leaders[t] >= 0:
            open_decision(policy.explorer, policy.n_updates)
            other = epsilon_propensity(policy.explorer, 0.0, 1.0 / logged.n_arms)
            for i in range(logged.n_arms):
                out[i] = other
            out[logged.leaders[t]] = epsilon_propensity(policy.explorer, 1.0, 1.0 / logged.n_arms)
        elif logged.draws:
            offer(policy, logged, t)
            arm = draw(policy, logged, t)
            if arm < 0:
                policy.random.state = before
                return 0
            out[arm] = 1.0
        else:
            offer(policy, logged, t)
            if not score_and_check(policy, 0):
                return 0
            if not within(candidates.scores, candidates.count, 1e308):
                return 0
            write_chances(policy, logged.shares)
            for i in range(candidates.count):
                out[logged.offered[i]], logged.shares[i] = logged.shares[i], 0.0
        logged.done = t + 1
    return 0


@entry
def replay(policy: PolicyState, logged: Logged) -> int:
    """Choose in each row, and learn from those in which the choice is the arm that was shown."""
    for t in range(logged.done, logged.size):
        offer(policy, logged, t)
        before, arm = policy.random.state, logged.shown[t]
        chosen = draw(policy, logged, t)
        item = logged.arm_slots[arm] if policy.reads_arms else 0
        owner = item if policy.per_arm else policy.candidates.user
        if chosen < 0 or (chosen == arm and (min(item, owner) < 0 or not has_room(policy, 1))):
            policy.random.state = before
            return 0
        if chosen == arm:
            record = logged.records + logged.places[t] * (RECORD_HEADER + policy.dim)
            policy.item = item if policy.reads_arms else -1
            learn_row(policy, owner, record + RECORD_HEADER, logged.rewards[t], 1.0)
            give_feedback(policy.explorer, view(Record, record), logged.rewards[t])
            logged.matched[t] = 1
        logged.done = t + 1
    return 0
