"""`select` and `update` from end to end, since Python would take longer than the maths.

Python calls these as built-in functions. They take plain input only, and refuse the rest with
nothing changed. Each has two kinds of caller:

- One who has not taken the policy's lock passes it. If nobody holds the lock, the GIL keeps all
  other threads out until the call is done. So whatever can change is read here, not by the caller.
- One who holds the lock passes None for it, and adds what it has looked up.
"""

from dynucb.kernels.drivers.checking import BAD_SHAPE, BEYOND_LIMIT, NO_ROOM, score_and_check
from dynucb.kernels.drivers.learning import learn_row
from dynucb.kernels.drivers.serving import point_at
from dynucb.kernels.explore.choose import choose
from dynucb.kernels.explore.gradient import give_feedback
from dynucb.kernels.explore.state import RECORD_HEADER, Record
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.objects import (
    BYTES,
    FALSE,
    INT64,
    LIST,
    NONE,
    TRUE,
    TUPLE,
    Object,
    Objects,
    class_of,
    contents_of,
    dict_item,
    drop,
    hash_of,
    int_of,
    is_id,
    item_of,
    length_of,
    list_item,
    matrix_of,
    new_bytes,
    new_instance,
    new_int,
    next_of,
    number_of,
    plain_int,
    release_gil,
    share,
    take_gil,
    tuple_item,
)
from dynucb.kernels.jit.pointers import WORD, Floats, Ints, address, prefetch, view
from dynucb.kernels.jit.simd import LANES
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.state.candidates import want
from dynucb.kernels.state.owners import expect, owner_at
from dynucb.kernels.state.policy import LARGEST, PolicyState, has_room

BRIEF = 2**20  # rows times dim^2: under 0.1 ms, for which other threads can wait
LARGE = 2**25  # the same, for a table that is better scored in parts
FETCHED = 1024  # floats of a table that are asked for at once, in case they are not in the cache


#: The self of each function is a tuple: a `Mould` as bytes, the policy's address, the dicts of the
#: owners' slots, and the lineup. That is a list of the default arms' ids or None, and their address
#: for `pose`: first for an offer of one row, and then for one of several.
LAYOUT, POLICY, SLOTS, LINEUP = range(4)


class Layout(Struct):
    """How a decision and a lock lie in memory. The ints count words from an object's start."""

    decision_class: Object
    serials: Object  # a list of one iterator
    arm: int
    index: int
    user: int
    _ticket: int
    _columns: int
    _rewarded: int
    _serial: int

    lock_class: Object
    holder: int  # a word that is 0 while nobody holds the lock


@inline
def unpack(own: Object) -> tuple[Layout, PolicyState, Object]:
    layout, policy = contents_of(tuple_item(own, LAYOUT)), int_of(tuple_item(own, POLICY))
    return view(Layout, layout), view(PolicyState, policy), tuple_item(own, SLOTS)


@inline
def may_enter(layout: Layout, lock: Object) -> bool:
    return lock is NONE or (class_of(lock) is layout.lock_class and lock[layout.holder] == 0)


@inline
def find(slots: Object, name: Object) -> int:
    """The slot of an id, or -1. It is in the first of these dicts, or in the one of its hash."""
    found = dict_item(list_item(slots, 0), name)
    if not found:
        found = dict_item(list_item(slots, 1 + hash_of(name) % (length_of(slots) - 1)), name)
    return int_of(found) if found else -1


@inline
def name_arms(policy: PolicyState, slots: Object, arms: Object) -> bool:
    """Check a user's own list of ids, and write it to `candidates.named` as `pose` takes it."""
    kind, named = class_of(arms), policy.candidates.named
    if not (kind is LIST or kind is TUPLE) or length_of(arms) > policy.candidates.capacity:
        return False
    named[0] = length_of(arms)
    for i in range(named[0]):
        name = list_item(arms, i) if kind is LIST else tuple_item(arms, i)
        if not is_id(name):
            return False
        if policy.per_arm:
            named[1 + i] = find(slots, name)
    return True


@inline
def fetch_ahead(policy: PolicyState, follows_last: bool) -> None:
    """Fetch the offer, and the user's evidence for `update`.

    An offer that begins where the last one ended is a slice of a log, so the next one is fetched.
    """
    candidates, is_known = (
        policy.candidates,
        policy.candidates.user >= 0 and policy.compact_rows != 0,
    )
    size = min(candidates.stride * candidates.count, FETCHED)
    if is_known:
        prefetch(view(Floats, owner_at(policy, candidates.user)))
    for j in range(0, size, LANES):
        prefetch(candidates.features + j)
    if is_known:
        expect(policy, candidates, candidates.user)
    if follows_last:
        want(
            candidates,
            address(candidates.features + candidates.stride * candidates.count),
            WORD * size,
        )


@inline
def new_decision(layout: Layout, policy: PolicyState, ids: Object, user: Object) -> Object:
    """The decision of `policy.ticket`, or null if memory is short."""
    position = int(view(Record, policy.record).index)
    index, serial = new_int(position), next_of(list_item(layout.serials, 0))
    arm = new_int(position) if ids is NONE else item_of(ids, position)
    record = new_bytes(policy.record, WORD * (RECORD_HEADER + policy.dim))
    user = plain_int(user) if class_of(user) is INT64 else share(user)
    # This comes last, since it may start a garbage collection and so let other threads run.
    decision = new_instance(layout.decision_class, 0)
    if not decision:
        return decision
    fields = view(Objects, decision)
    fields[layout.arm], fields[layout.index], fields[layout.user] = arm, index, user
    fields[layout._ticket], fields[layout._serial] = record, serial
    fields[layout._columns], fields[layout._rewarded] = share(NONE), share(FALSE)
    if arm and index and user and record and serial:
        return decision
    drop(decision)
    return view(Object, 0)


@routine
def select(own: Object, arguments: Objects, count: int) -> Object:
    """select(lock, features, user, arms[, slot, lineup]) returns a decision, or None."""
    (layout, policy, slots), slot = unpack(own), 0
    lock, features, user, ids = arguments[0], arguments[1], arguments[2], arguments[3]
    candidates, lineup = (
        policy.candidates,
        arguments[5] if lock is NONE else tuple_item(own, LINEUP),
    )
    if not (may_enter(layout, lock) and (user is NONE or is_id(user) or class_of(user) is INT64)):
        return share(NONE)
    if lock is NONE:
        slot = int_of(arguments[4])
    elif policy.compact_rows:
        slot = -1 if user is NONE else find(slots, user)
        if slot < 0:
            return share(NONE)

    last_end = candidates.features + candidates.stride * candidates.count
    if ids is NONE:
        start = 0 if matrix_of(features)[2] == 1 or lock is NONE else 2
        ids, arms = list_item(lineup, start), view(Ints, int_of(list_item(lineup, start + 1)))
        fits = point_at(policy, features, slot, arms)
    else:
        fits = name_arms(policy, slots, ids) and point_at(policy, features, slot, candidates.named)
        fits = fits and candidates.count == candidates.named[0]
    size = candidates.count * policy.dim * policy.dim
    is_long = size * (1 + policy.explorer.samples) > BRIEF
    if not fits or size > LARGE or (is_long and lock is not NONE):
        return share(NONE)

    fetch_ahead(policy, address(candidates.features) == address(last_end))
    thread, before = release_gil() if is_long else view(Ints, 0), policy.random.state
    is_chosen = score_and_check(policy, 1) and choose(policy, policy.record, 1)
    if is_long:
        take_gil(thread)
    if is_chosen:
        return new_decision(layout, policy, ids, user)
    policy.random.state = before
    return share(NONE)


@routine
def update(own: Object, arguments: Objects, count: int) -> Object:
    """update(lock, decision, reward, weight[, slot]) returns 0, or why it refuses.

    It refuses an unknown owner, and a weight of 0.
    """
    layout, policy, slots = unpack(own)
    lock, fields, slot = arguments[0], view(Objects, arguments[1]), 0
    if class_of(arguments[1]) is not layout.decision_class or not may_enter(layout, lock):
        return new_int(BAD_SHAPE)
    if fields[layout._rewarded] is not FALSE or fields[layout._columns] is not NONE:
        return new_int(BAD_SHAPE)
    if lock is NONE:
        slot = int_of(arguments[4])
    elif policy.per_arm or policy.compact_rows:
        owner = fields[layout.arm if policy.per_arm else layout.user]
        slot = find(slots, owner) if is_id(owner) else -1

    record, size = fields[layout._ticket], WORD * (RECORD_HEADER + policy.dim)
    is_long = policy.dim * policy.dim * policy.dim > BRIEF  # A row may have a model solved afresh.
    if not (slot >= 0 and record and class_of(record) is BYTES and length_of(record) == size):
        return new_int(BAD_SHAPE)
    reward, weight = number_of(arguments[2]), number_of(arguments[3])
    if not (policy.least_reward <= reward <= policy.most_reward and 0.0 < weight <= LARGEST):
        return new_int(BEYOND_LIMIT)
    if not has_room(policy, 1) or (is_long and lock is not NONE):
        return new_int(NO_ROOM)

    start = contents_of(record)
    thread = release_gil() if is_long else view(Ints, 0)
    learn_row(policy, slot, start + RECORD_HEADER, reward, weight)
    give_feedback(policy.explorer, view(Record, start), reward)
    if is_long:
        take_gil(thread)
    before, fields[layout._rewarded] = fields[layout._rewarded], share(TRUE)
    drop(before)
    return new_int(0)
