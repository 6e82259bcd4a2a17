"""`Bandit`'s `select` and `update` from end to end, in the manner of `fast_call.py`."""

from dynucb.kernels.arms.basis import look_up
from dynucb.kernels.arms.state import BanditState, arm_at
from dynucb.kernels.drivers.call_ids import find_arm, name_arms
from dynucb.kernels.drivers.fast_call import (
    ARMS,
    DEFAULTS,
    is_locked,
    new_decision,
    unpack,
)
from dynucb.kernels.drivers.raw_rows import choose_one
from dynucb.kernels.explore.gradient import give_feedback
from dynucb.kernels.explore.shares import can_be_obeyed
from dynucb.kernels.explore.state import PYTHON, RECORD_HEADER, Record
from dynucb.kernels.features.keys import MARK
from dynucb.kernels.features.reading import read_row
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.loads import copy_floats
from dynucb.kernels.jit.objects import (
    BYTES,
    FALSE,
    NONE,
    TRUE,
    Object,
    Objects,
    class_of,
    contents_of,
    drop,
    ints_of,
    is_id,
    length_of,
    list_item,
    number_of,
    share,
    tuple_item,
)
from dynucb.kernels.jit.pointers import WORD, Floats, view
from dynucb.kernels.models.bandit import learn_raw

FIRST_PAIR = RECORD_HEADER + 1  # in a record, after the mark


@routine
def select(own: Object, arguments: Objects, n_arguments: int) -> Object:
    """select(context, arms) returns a decision, or None. A third argument is the row's features."""
    (layout, state), ids = unpack(own), arguments[1]
    policy = view(BanditState, state)
    if is_locked(own, layout) or policy.explorer.kind == PYTHON:
        return share(NONE)
    if ids is NONE:
        defaults = tuple_item(own, DEFAULTS)
        ids, (arms, count) = list_item(defaults, 0), ints_of(list_item(defaults, 1))
    else:
        arms, count = policy.candidates.named, name_arms(policy, tuple_item(own, ARMS), ids)
    if not 0 < count <= min(policy.candidates.capacity, policy.most_arms):
        return share(NONE)
    policy.candidates.arms, policy.candidates.count = arms, count
    if policy.has_shares and not can_be_obeyed(policy):
        return share(NONE)

    if n_arguments == 3:
        pairs, size = contents_of(arguments[2]), length_of(arguments[2]) // (2 * WORD)
    elif read_row(policy.reader, arguments[0]):
        pairs, size = policy.reader.pairs, policy.reader.count
    else:
        return share(NONE)
    look_up(policy, pairs, size)
    if not choose_one(policy, arms, count):
        return share(NONE)
    policy.record[RECORD_HEADER] = MARK
    copy_floats(policy.record + FIRST_PAIR, pairs, 2 * size)
    return new_decision(layout, policy, ids, NONE, 1 + 2 * size)


@inline
def count_pairs(policy: BanditState, record: Floats, floats: int) -> int:
    """The features in a record, before any padding, or -1 if it is not one of `Bandit`'s."""
    count = (floats - FIRST_PAIR) >> 1
    if count < 0 or count > policy.reader.most_features or record[RECORD_HEADER] != MARK:
        return -1
    for i in range(count):
        key = record[FIRST_PAIR + 2 * i]
        if not 1.0 <= key < MARK:
            return i if key == 0.0 else -1
    return count


@routine
def update(own: Object, arguments: Objects, n_arguments: int) -> Object:
    """update(decision, reward, weight) returns whether it has learned. It declines a new arm."""
    (layout, state), fields = unpack(own), view(Objects, arguments[0])
    policy = view(BanditState, state)
    if class_of(arguments[0]) is not layout.decision_class or is_locked(own, layout):
        return share(FALSE)
    if fields[layout.rewarded] is not FALSE or not is_id(fields[layout.arm]) or policy.cramped:
        return share(FALSE)
    slot, record = find_arm(tuple_item(own, ARMS), fields[layout.arm]), fields[layout.record]
    if not (arm_at(policy, slot) and record and class_of(record) is BYTES):
        return share(FALSE)
    reward, weight = number_of(arguments[1]), number_of(arguments[2])
    start = contents_of(record)
    count = count_pairs(policy, start, length_of(record) // WORD)
    if not (abs(reward) <= policy.ceiling and 0.0 < weight <= policy.ceiling and count >= 0):
        return share(FALSE)

    learn_raw(policy, slot, start + FIRST_PAIR, count, reward, weight)
    give_feedback(policy.explorer, view(Record, start), reward)
    before, fields[layout.rewarded] = fields[layout.rewarded], share(TRUE)
    drop(before)
    return share(TRUE)
