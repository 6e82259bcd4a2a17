"""`select`, `predict` and `update` from end to end, as Python would take longer than the maths.

Python calls these as built-in functions. They take plain input only, and decline the rest with
nothing changed. They do not take the policy's lock: if nobody holds it, the GIL keeps all other
threads out until the call is done. So whatever can change is read here, and not by the caller.
"""

from dynucb.kernels.drivers.call_ids import add_id, find, find_arm, id_at, name_arms
from dynucb.kernels.drivers.checking import score_and_check
from dynucb.kernels.drivers.learning import learn_row
from dynucb.kernels.drivers.serving import point_at
from dynucb.kernels.explore.choose import choose
from dynucb.kernels.explore.gradient import give_feedback
from dynucb.kernels.explore.state import PYTHON, RECORD_HEADER, Record
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.loads import copy_floats, load_singles, within
from dynucb.kernels.jit.objects import (
    BYTES,
    EMPTY,
    FALSE,
    INT64,
    NONE,
    SINGLE,
    TRUE,
    Object,
    Objects,
    append,
    call,
    class_of,
    contents_of,
    drop,
    int_of,
    ints_of,
    is_id,
    length_of,
    letter_of,
    list_item,
    matrix_of,
    new_bytes,
    new_instance,
    new_int,
    new_list,
    next_of,
    number_of,
    plain_int,
    release_gil,
    shape_of,
    share,
    take_gil,
    tuple_item,
)
from dynucb.kernels.jit.pointers import (
    WORD,
    Floats,
    Ints,
    Singles,
    Vectors,
    address,
    prefetch,
    view,
)
from dynucb.kernels.jit.simd import LANES
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.state.candidates import want
from dynucb.kernels.state.owners import Slots, expect, owner_at, start_owner
from dynucb.kernels.state.policy import PolicyState, has_room

BRIEF = 2**20  # rows times dim^2: under 0.1 ms, for which other threads can wait
LARGE = 2**25  # the same, for a table that is better scored in parts
WIDEST = 256  # features of a model that is solved afresh, as a row may have it, in a millisecond
FETCHED = 1024  # floats of a table that are asked for at once, in case they are not in the cache

#: The self of each function is a tuple of these:
#: - a `Layout`, as bytes;
#: - the address of the policy's state;
#: - its lock;
#: - the lists of dicts that hold the slots of its users and of its arms;
#: - the addresses of its users' `Slots` and of its arms';
#: - a list of the default arms' ids, or None, and their slots: for one row, and then for several.
LAYOUT, POLICY, LOCK, USERS, ARMS, SLOTS, ARM_SLOTS, DEFAULTS = range(8)


class Layout(Struct):
    """How a decision and a lock lie in memory. The ints count words from an object's start."""

    decision_class: Object
    serials: Object  # a list of one iterator
    holder: int  # a word of the lock that is 0 while nobody holds it

    # The decision's fields, by their names.
    arm: int
    index: int
    user: int
    record: int
    columns: int
    rewarded: int
    serial: int


@inline
def unpack(own: Object) -> tuple[Layout, PolicyState]:
    layout, policy = contents_of(tuple_item(own, LAYOUT)), int_of(tuple_item(own, POLICY))
    return view(Layout, layout), view(PolicyState, policy)


@inline
def is_locked(own: Object, layout: Layout) -> bool:
    return tuple_item(own, LOCK)[layout.holder] != 0


@inline
def fetch_ahead(policy: PolicyState, follows_last: bool) -> None:
    """Fetch the features, and the user's evidence for `update`.

    A table that begins where the last one ended is a slice of a log, so the next one is fetched.
    """
    candidates = policy.candidates
    is_known, floats = (
        policy.per_user and candidates.user >= 0,
        candidates.stride * candidates.count,
    )
    size = min(floats, FETCHED)
    if is_known:
        prefetch(view(Floats, owner_at(policy, candidates.user)))
    for j in range(0, size, LANES):
        prefetch(candidates.features + j)
    if is_known:
        expect(policy, candidates, candidates.user)
    if follows_last:
        want(candidates, address(candidates.features + floats), WORD * size)


@inline
def new_decision(
    layout: Layout, policy: PolicyState, ids: Object, user: Object, dim: int
) -> Object:
    """The decision of `policy.record`, with so many features, or null if memory is short."""
    position = int(view(Record, policy.record).index)
    index, serial = new_int(position), next_of(list_item(layout.serials, 0))
    arm = new_int(position) if ids is NONE else id_at(ids, position)
    record = new_bytes(policy.record, WORD * (RECORD_HEADER + dim))
    user = plain_int(user) if class_of(user) is INT64 else share(user)
    # This comes last, since it may start a garbage collection and so let other threads run.
    decision = new_instance(layout.decision_class, 0)
    if not decision:
        return decision
    fields = view(Objects, decision)
    fields[layout.arm], fields[layout.index], fields[layout.user] = arm, index, user
    fields[layout.record], fields[layout.serial] = record, serial
    fields[layout.columns], fields[layout.rewarded] = share(NONE), share(FALSE)
    if arm and index and user and record and serial:
        return decision
    drop(decision)
    return view(Object, 0)


@inline
def read_features(policy: PolicyState, features: Object) -> tuple[Floats, int, int, int]:
    """`matrix_of`, which also takes float32 if there is room to widen it."""
    if letter_of(features) != SINGLE:
        return matrix_of(features)
    (start, axes, rows, columns), widened = shape_of(features), policy.candidates.widened
    singles, size = view(Singles, start), rows * columns
    if size > policy.candidates.widened_room:
        return start, 0, 0, 0
    for j in range(0, size & -LANES, LANES):
        view(Vectors, widened + j)[0] = load_singles(singles + j)
    for j in range(size & -LANES, size):
        widened[j] = singles[j]
    return widened, axes, rows, columns


@inline
def first_cluster(policy: PolicyState, user: Object) -> int:
    """That of a stranger, or -1 if only Python knows it."""
    if not policy.places_strangers:
        return 0
    return policy.place(policy, view(Ints, user)) if policy.can_place else -1


@routine
def read_call(own: Object, arguments: Objects, n_arguments: int) -> Object:
    """Set up `policy.candidates` from (features, user, arms). Lend the ids or None, or else null.

    A caller who holds the lock adds the user's slot. Only then may the call take long.
    """
    (layout, policy), has_lock, slot = unpack(own), n_arguments == 4, 0
    user, ids, candidates, declined = arguments[1], arguments[2], policy.candidates, view(Object, 0)
    if is_locked(own, layout) and not has_lock:
        return declined
    if not (user is NONE or is_id(user) or class_of(user) is INT64):
        return declined
    if has_lock:
        slot = int_of(arguments[3])
    elif policy.per_user:
        slot = find(tuple_item(own, USERS), user)
        if slot < 0:
            home = -1 if user is NONE else first_cluster(policy, user)
            if home < 0:
                return declined
            slot = -1 - home

    start, axes, rows, columns = read_features(policy, arguments[0])
    if ids is not NONE:
        arms, count = candidates.named, name_arms(policy, tuple_item(own, ARMS), ids)
    elif policy.per_arm:
        defaults, first = tuple_item(own, DEFAULTS), 0 if rows == 1 else 2
        ids, (arms, count) = list_item(defaults, first), ints_of(list_item(defaults, first + 1))
    else:
        arms, count = view(Ints, 0), 0 if policy.reads_arms else rows
    fits = rows == count or rows == 1 if policy.per_arm else rows == count and axes == 2
    if not (fits and columns == policy.dim and 0 < count <= candidates.capacity):
        return declined
    if count * policy.dim * policy.dim > LARGE:
        return declined

    last_end = candidates.features + candidates.stride * candidates.count
    point_at(policy, start, columns if rows == count else 0, count, slot, arms)
    fetch_ahead(policy, address(start) == address(last_end))
    return ids


@inline
def takes_long(policy: PolicyState, draws: int) -> bool:
    return policy.candidates.count * policy.dim * policy.dim * (1 + draws) > BRIEF


@routine
def select(own: Object, arguments: Objects, n_arguments: int) -> Object:
    """select(features, user, arms) returns a decision, or None."""
    (layout, policy), ids = unpack(own), read_call(own, arguments, n_arguments)
    if not ids or policy.explorer.kind == PYTHON:
        return share(NONE)
    is_long = takes_long(policy, policy.explorer.samples)
    if is_long and n_arguments < 4:
        return share(NONE)
    thread, before = release_gil() if is_long else view(Ints, 0), policy.random.state
    is_chosen = score_and_check(policy, 1) and choose(policy, policy.record, 1)
    if is_long:
        take_gil(thread)
    if is_chosen:
        return new_decision(layout, policy, ids, arguments[1], policy.dim)
    policy.random.state = before
    return share(NONE)


@inline
def new_vector(values: Floats, count: int) -> Object:
    """A copy as an array, or null. Making an array lets no other thread run."""
    length = new_int(count)
    vector = call(EMPTY, length) if length else length
    drop(length)
    if vector:
        copy_floats(shape_of(vector)[0], values, count)
    return vector


@routine
def predict(own: Object, arguments: Objects, n_arguments: int) -> Object:
    """predict(features, user, arms) returns a list of the means, widths and scores, or None."""
    policy = unpack(own)[1]
    if not read_call(own, arguments, n_arguments) or takes_long(policy, 0):
        return share(NONE)
    candidates, count = policy.candidates, policy.candidates.count
    if not (score_and_check(policy, 0) and within(candidates.scores, count, 1e308)):
        return share(NONE)
    means = new_vector(candidates.means, count)
    widths = new_vector(candidates.widths, count) if means else means
    scores = new_vector(candidates.scores, count) if widths else widths
    answer = new_list(0) if scores else scores  # Last, as in `new_decision`.
    for vector in means, widths, scores:
        if answer and append(answer, vector) & 1:
            drop(answer)
            answer = view(Object, 0)
        drop(vector)
    return answer


@inline
def enrol(own: Object, policy: PolicyState, user: Object, home: int) -> int:
    """`add_id` for a stranger."""
    slot = add_id(view(Slots, int_of(tuple_item(own, SLOTS))), tuple_item(own, USERS), user)
    if slot >= 0:
        start_owner(policy, slot, home, policy.n_updates)
    return slot


@routine
def update(own: Object, arguments: Objects, n_arguments: int) -> Object:
    """update(decision, reward, weight) returns whether it has learned.

    It declines a new arm's own model, and a weight of 0. Where only Python can place strangers,
    it enrols one if the caller adds her first cluster. It adds an item only for a known user.
    """
    layout, policy = unpack(own)
    fields, slot, item = view(Objects, arguments[0]), 0, -1
    if class_of(arguments[0]) is not layout.decision_class or is_locked(own, layout):
        return share(FALSE)
    if fields[layout.rewarded] is not FALSE or fields[layout.columns] is not NONE:
        return share(FALSE)
    if policy.reads_arms:
        if not is_id(fields[layout.arm]):
            return share(FALSE)
        item = find_arm(tuple_item(own, ARMS), fields[layout.arm])
        slot = item if policy.per_arm else 0
    user, record, size = (
        fields[layout.user],
        fields[layout.record],
        WORD * (RECORD_HEADER + policy.dim),
    )
    if not (slot >= 0 and record and class_of(record) is BYTES and length_of(record) == size):
        return share(FALSE)
    reward, weight = number_of(arguments[1]), number_of(arguments[2])
    if not (policy.least_reward <= reward <= policy.most_reward and 0.0 < weight <= policy.ceiling):
        return share(FALSE)
    if abs(reward) > policy.usual_reward or not has_room(policy, 1) or policy.dim > WIDEST:
        return share(FALSE)
    if policy.per_user:  # This comes last, since it may enrol her.
        if not is_id(user):
            return share(FALSE)
        slot = find(tuple_item(own, USERS), user)
        if policy.reads_arms and item < 0:
            items = view(Slots, int_of(tuple_item(own, ARM_SLOTS)))
            item = add_id(items, tuple_item(own, ARMS), fields[layout.arm]) if slot >= 0 else -1
            if item < 0:
                return share(FALSE)
        if slot < 0:
            home = int_of(arguments[3]) if n_arguments == 4 else first_cluster(policy, user)
            slot = enrol(own, policy, user, home) if home >= 0 else -1
        if slot < 0:
            return share(FALSE)

    start, policy.item = contents_of(record), item
    learn_row(policy, slot, start + RECORD_HEADER, reward, weight)
    give_feedback(policy.explorer, view(Record, start), reward)
    before, fields[layout.rewarded] = fields[layout.rewarded], share(TRUE)
    drop(before)
    return share(TRUE)
