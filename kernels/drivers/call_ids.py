"""The ids in a fast call: how they are read, and their slots in an index's dicts."""

import numpy as np

from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.objects import (
    HEAD,
    LIST,
    TUPLE,
    Array,
    Object,
    Objects,
    class_of,
    clear_error,
    dict_item,
    drop,
    hash_of,
    int_of,
    is_id,
    item_of,
    length_of,
    letter_of,
    list_item,
    new_int,
    new_text,
    set_item,
    shape_of,
    share,
    tuple_item,
)
from dynucb.kernels.jit.pointers import Ints, ShortInts, address, view
from dynucb.kernels.state.owners import Slots
from dynucb.kernels.state.policy import PolicyState

_INT64, _INT32, _TEXT, _OBJECT = (ord(np.dtype(kind).char) for kind in ("i8", "i4", str, object))
_LAST_CHARACTER = 0x10FFFF


@inline
def later_dict(slots: Object, name: Object) -> Object:
    return list_item(slots, 1 + hash_of(name) % (length_of(slots) - 1))


@inline
def find(slots: Object, name: Object) -> int:
    """The slot of an id, or -1. It is in the first of these dicts, or in the one of its hash."""
    found = dict_item(list_item(slots, 0), name)
    if not found:
        found = dict_item(later_dict(slots, name), name)
    return int_of(found) if found else -1


@inline
def find_arm(slots: Object, name: Object) -> int:
    """The same for an arm. All are in the first dict."""
    found = dict_item(list_item(slots, 0), name)
    return int_of(found) if found else -1


@inline
def add_id(slots: Slots, dicts: Object, name: Object) -> int:
    """Give a new id the next slot, if that is open to it. Otherwise return -1."""
    if slots.count >= slots.open_until or address(class_of(name)) != slots.open_to:
        return -1
    holder = list_item(dicts, 0) if slots.fills_first else later_dict(dicts, name)
    number = new_int(slots.count)
    has_failed = set_item(holder, name, number) & 1 if number else 1
    drop(number)
    if has_failed:
        clear_error()  # Python will try, and raise it again.
        return -1
    slots.count += 1
    return slots.count - 1


@routine
def id_at(ids: Object, i: int) -> Object:
    """A new reference to an id of what `name_arms` has passed, or null."""
    letter = letter_of(ids)
    if not letter:
        return item_of(ids, i)
    array = view(Array, ids + HEAD)
    if letter == _OBJECT:
        return share(view(Objects, array.data)[i])
    if letter != _TEXT:
        return new_int(
            view(Ints, array.data)[i] if letter == _INT64 else view(ShortInts, array.data)[i]
        )
    length = array.strides[0] >> 2
    characters = view(ShortInts, array.data) + i * length
    while length and not characters[length - 1]:
        length -= 1
    return new_text(4, characters, length)


@inline
def are_ids(ids: Object, letter: int, count: int) -> bool:
    """Whether `id_at` can read a vector. Only with several entries does its stride say its size."""
    array = view(Array, ids + HEAD)
    is_fit = letter in (_INT64, _INT32, _OBJECT) or (letter == _TEXT and count > 1)
    if letter == _OBJECT:
        for i in range(count):
            is_fit &= is_id(view(Objects, array.data)[i])
    elif is_fit and letter == _TEXT:
        for i in range(count * array.strides[0] >> 2):
            is_fit &= 0 <= view(ShortInts, array.data)[i] <= _LAST_CHARACTER
    return is_fit


@routine
def name_arms(policy: PolicyState, slots: Object, arms: Object) -> int:
    """Check a user's own ids, and write `candidates.named`. Return their number, or -1."""
    kind, named, capacity = class_of(arms), policy.candidates.named, policy.candidates.capacity
    if kind is LIST or kind is TUPLE:
        count = length_of(arms)
        for i in range(count if count <= capacity else 0):
            name = list_item(arms, i) if kind is LIST else tuple_item(arms, i)
            if not is_id(name):
                return -1
            if policy.reads_arms:
                named[i] = find_arm(slots, name)
        return count if count <= capacity else -1

    letter = letter_of(arms)
    if not letter:
        return -1
    _, axes, _, count = shape_of(arms)
    if axes != 1 or count > capacity or not are_ids(arms, letter, count):
        return -1
    for i in range(count if policy.reads_arms else 0):
        name = id_at(arms, i)
        if not name:
            clear_error()
            return -1
        named[i] = find_arm(slots, name)
        drop(name)
    return count
