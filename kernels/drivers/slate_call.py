"""`Recommender`'s `recommend` and `update` from end to end, in the manner of `fast_call.py`."""

from dynucb.kernels.catalog.compact import Catalog
from dynucb.kernels.catalog.ids import write_slots
from dynucb.kernels.drivers.call_ids import find
from dynucb.kernels.drivers.fast_call import (
    ARMS,
    USERS,
    Layout,
    enrol,
    is_locked,
    unpack,
)
from dynucb.kernels.drivers.recommending import (
    FEW,
    Search,
    places_for,
    rank_few,
    search_whole,
)
from dynucb.kernels.drivers.slate_records import (
    POSITION,
    TRAILER,
    count_pairs,
    learn_visit,
    record_size,
)
from dynucb.kernels.effects.contexts import has_room_for
from dynucb.kernels.explore.gradient import give_feedback
from dynucb.kernels.explore.state import INDEX, PYTHON, RECORD_HEADER, THOMPSON, Record
from dynucb.kernels.features.reading import Reader, read_row
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.objects import (
    BYTES,
    FALSE,
    INT,
    INT64,
    LIST,
    NONE,
    TRUE,
    Object,
    Objects,
    append,
    class_of,
    contents_of,
    drop,
    int_of,
    ints_of,
    is_id,
    length_of,
    list_item,
    matrix_of,
    new_bytes,
    new_instance,
    new_list,
    next_of,
    number_of,
    plain_int,
    share,
    tuple_item,
)
from dynucb.kernels.jit.pointers import WORD, Floats, Ints, view
from dynucb.kernels.jit.structs import Struct
from dynucb.kernels.models.recommender import Recommending, set_context
from dynucb.kernels.state.policy import has_room

MOST_BLOCKS, MOST_CODES = (
    2**10,
    2**15,
)  # and blocks times features: other threads can wait for these
MOST_IDS = 4096  # in `exclude`
MOST_SLOTS, ROOM = 128, 2**13  # of a slate, and the floats of its records

#: The self of each function is as in `fast_call.py` up to the users' `Slots`. Then come the address
#: of a `Call`, the list of the items' ids by slot, and the id that stands for a missing user.
CALL, NAMES, ANONYMOUS = range(6, 9)


class Call(Struct):
    """How a slate lies in memory, as in `Layout`, and the memory that the functions work in."""

    slate_class: Object
    users: int
    arms: int
    table: int
    slots: int
    columns: int
    rewarded: int
    serial: int

    search: Search  # with room for the limits above
    reader: Reader
    cache: Ints  # of ids
    found: Ints  # room for `MOST_IDS` slots
    rewards: Floats  # room for `MOST_SLOTS`


@inline
def is_short_list(ids: Object, most: int) -> bool:
    return class_of(ids) is LIST and length_of(ids) <= most


@inline
def is_small(catalog: Catalog) -> bool:
    return catalog.n_blocks <= MOST_BLOCKS and catalog.n_blocks * catalog.width <= MOST_CODES


@inline
def read_context(call: Call, context: Object, has_lock: bool) -> bool:
    search = call.search
    if has_lock:
        search.pairs, search.n_pairs = contents_of(context), length_of(context) // (2 * WORD)
        return True
    is_read = read_row(call.reader, context)
    search.pairs, search.n_pairs = call.reader.pairs, call.reader.count
    return is_read


@inline
def choose_items(own: Object, arguments: Objects, has_lock: bool) -> int:
    """Write the records of a slate, and return how many. Below 1, it has declined."""
    (layout, state), call = unpack(own), view(Call, int_of(tuple_item(own, CALL)))
    policy, search, user = view(Recommending, state), call.search, arguments[0]
    among, exclude, kind = arguments[3], arguments[4], state.explorer.kind
    if (is_locked(own, layout) and not has_lock) or kind in (PYTHON, THOMPSON):
        return 0
    if not (user is NONE or is_id(user) or class_of(user) is INT64):
        return 0
    slots = number_of(arguments[1])
    if class_of(arguments[1]) is not INT or not 1.0 <= slots <= MOST_SLOTS:
        return 0
    search.user = find(tuple_item(own, USERS), tuple_item(own, ANONYMOUS) if user is NONE else user)
    if search.user < 0 and policy.places_strangers:
        return 0
    search.k, search.allowed = int(slots), view(Ints, 0)
    search.places, search.excluded, search.n_excluded = places_for(policy, search.k), call.found, 0
    if not read_context(call, arguments[2], has_lock):
        return 0
    if search.k * record_size(policy, search.n_pairs) > ROOM:
        return 0
    if has_lock and arguments[5] is not NONE:
        search.allowed = ints_of(arguments[5])[0]

    items = tuple_item(own, ARMS)
    if among is not NONE:
        most = search.places if search.places > search.k else FEW
        if exclude is not NONE or bool(search.allowed) or not is_short_list(among, most):
            return 0
        count = write_slots(items, call.cache, among, call.found)
        return rank_few(policy, search, call.found, count) if count > 0 else 0
    if exclude is not NONE:
        if not is_short_list(exclude, MOST_IDS):
            return 0
        count = search.n_excluded = write_slots(items, call.cache, exclude, call.found)
        if count < 0 or (count > 0 and call.found[0] < 0 and not has_lock):  # Python may warn.
            return 0
    return search_whole(policy, search) if is_small(policy.catalog) else 0


@routine
def recommend(own: Object, arguments: Objects, n_arguments: int) -> Object:
    """recommend(user, k, context, among, exclude) returns a slate, or None.

    A caller who holds the lock gives the context's features, and adds a mask of items or None.
    """
    (layout, state), call = unpack(own), view(Call, int_of(tuple_item(own, CALL)))
    # These come first, since they may start a garbage collection and so let other threads run.
    slate = new_instance(call.slate_class, 0)
    if not slate:
        return slate
    fields = view(Objects, slate)
    fields[call.users] = users = new_list(0)
    fields[call.arms] = arms = new_list(0) if users else users
    if not arms:
        drop(slate)
        return view(Object, 0)
    count, search = choose_items(own, arguments, n_arguments == 6), call.search
    if count <= 0:
        drop(slate)
        return share(NONE)

    size, user = record_size(view(Recommending, state), search.n_pairs), arguments[0]
    ids = tuple_item(own, NAMES) if arguments[3] is NONE else arguments[3]
    user = plain_int(user) if class_of(user) is INT64 else share(user)
    fields[call.table] = new_bytes(search.records, WORD * size * count)
    fields[call.serial] = next_of(list_item(layout.serials, 0))
    fields[call.slots], fields[call.columns] = share(NONE), share(NONE)
    fields[call.rewarded] = share(FALSE)
    is_whole = bool(user) and bool(fields[call.table]) and bool(fields[call.serial])
    for i in range(count):
        arm = list_item(ids, int(search.records[i * size + INDEX]))
        is_whole = is_whole and not append(arms, arm) & 1 and not append(users, user) & 1
    drop(user)
    if is_whole:
        return slate
    drop(slate)
    return view(Object, 0)


@inline
def records_of(table: Object) -> tuple[Floats, int]:
    """The start of bytes or of an array, and how many floats it has."""
    if class_of(table) is BYTES:
        return contents_of(table), length_of(table) // WORD
    start, _, rows, columns = matrix_of(table)
    return start, rows * columns


@inline
def read_rewards(given: Object, count: int, takes_list: bool, rewards: Floats) -> bool:
    """What is not a plain number turns into NaN. Return whether there is one for each slot."""
    start, axes, _, columns = matrix_of(given)
    if class_of(given) is LIST and length_of(given) == count:
        for i in range(count):
            rewards[i] = number_of(list_item(given, i))
        return takes_list
    if axes == 1 and columns == count:
        for i in range(count):
            rewards[i] = start[i]
        return takes_list
    rewards[0] = number_of(given)
    return count == 1


@inline
def open_slate(call: Call, fields: Objects, dicts: Object) -> int:
    """Write the slots of a slate's items. Return how many, or 0 unless none has had its reward."""
    if not (fields[call.rewarded] is FALSE and fields[call.slots] is NONE):
        return 0
    users, arms = fields[call.users], fields[call.arms]
    if fields[call.columns] is not NONE or not is_short_list(arms, MOST_SLOTS):
        return 0
    if class_of(users) is not LIST or length_of(users) == 0:
        return 0
    return max(write_slots(dicts, call.cache, arms, call.found), 0)


@inline
def open_slot(layout: Layout, call: Call, fields: Objects, dicts: Object) -> int:
    """The same for one slot."""
    if fields[layout.rewarded] is not FALSE or fields[layout.columns] is not NONE:
        return 0
    if not (
        is_id(fields[layout.arm]) and bool(fields[layout.record]) and bool(fields[layout.user])
    ):
        return 0
    call.found[0] = find(dicts, fields[layout.arm])
    return 1


@routine
def update(own: Object, arguments: Objects, n_arguments: int) -> Object:
    """update(slate or slot, rewards, weight) returns whether it has learned.

    It declines an item that has been removed, and features from an earlier projection.
    """
    (layout, state), call = unpack(own), view(Call, int_of(tuple_item(own, CALL)))
    policy, fields, count = view(Recommending, state), view(Objects, arguments[0]), 0
    is_slate = class_of(arguments[0]) is call.slate_class
    if is_slate and not is_locked(own, layout):
        count = open_slate(call, fields, tuple_item(own, ARMS))
    elif class_of(arguments[0]) is layout.decision_class and not is_locked(own, layout):
        count = open_slot(layout, call, fields, tuple_item(own, ARMS))
    weight = number_of(arguments[2])
    if not (count > 0 and 0.0 < weight <= policy.ceiling):
        return share(FALSE)
    records, floats = records_of(fields[call.table if is_slate else layout.record])
    size, total = floats // count, 0.0
    if not read_rewards(arguments[1], count, is_slate, call.rewards):
        return share(FALSE)
    n_pairs = count_pairs(policy, records, size)
    for i in range(count):
        is_sound = i == 0 or count_pairs(policy, records + i * size, size) == n_pairs
        if not (is_sound and call.found[i] >= 0 and abs(call.rewards[i]) <= policy.ceiling):
            return share(FALSE)
    if not (n_pairs >= 0 and has_room(policy, count) and has_room_for(policy.contexts, n_pairs)):
        return share(FALSE)

    user = list_item(fields[call.users], 0) if is_slate else fields[layout.user]
    slot = find(tuple_item(own, USERS), user) if is_id(user) else -1
    if user is NONE:
        slot = policy.anonymous
    elif slot < 0 and is_id(user) and not policy.places_strangers:
        slot = enrol(own, policy, user, 0)
    if slot < 0:
        return share(FALSE)

    for i in range(count):
        record, reward, policy.item = records + i * size, call.rewards[i], call.found[i]
        set_context(policy, records + (RECORD_HEADER + policy.dim), n_pairs)
        position, total = int(record[size - TRAILER + POSITION]), total + reward
        learn_visit(policy, slot, record + RECORD_HEADER, reward, weight, position)
    give_feedback(policy.explorer, view(Record, records), total / count)
    flag = call.rewarded if is_slate else layout.rewarded
    before, fields[flag] = fields[flag], share(TRUE)
    drop(before)
    return share(TRUE)
