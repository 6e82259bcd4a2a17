"""From a list of ids to their slots. A dict takes four reads in a row, so ints have a cache.

An id below 2^46 has one place in it, which holds (1 + (id >> 16)) << 32 | slot, or else 0.
"""

from dynucb.kernels.drivers.call_ids import find
from dynucb.kernels.jit.compiling import brief_entry, inline, routine
from dynucb.kernels.jit.objects import INT, Object, class_of, is_id, length_of, list_item, long_of
from dynucb.kernels.jit.pointers import Ints

PLACES, CACHED_BELOW = 2**16, 2**46
NOT_PLAIN = -7


@inline
def place_of(number: int) -> int:
    return (number ^ number >> 16 ^ number >> 32) & (PLACES - 1)


@routine
def write_slots(dicts: Object, cache: Ints, ids: Object, slots: Ints) -> int:
    """Write the slot of each id in a list, or -1. Return how many there are, or NOT_PLAIN."""
    for i in range(length_of(ids)):
        name = list_item(ids, i)
        number = long_of(name, slots + i) if class_of(name) is INT else -1
        if 0 <= number < CACHED_BELOW:
            place, tag = place_of(number), 1 + (number >> 16)
            if cache[place] >> 32 == tag:
                slots[i] = cache[place] & (2**32 - 1)
            else:
                slots[i] = slot = find(dicts, name)
                cache[place] = tag << 32 | slot if slot >= 0 else cache[place]
        elif is_id(name):
            slots[i] = find(dicts, name)
        else:
            return NOT_PLAIN
    return length_of(ids)


@brief_entry
def find_slots(dicts: Object, cache: Ints, ids: Object, slots: Ints, room: int) -> int:
    return write_slots(dicts, cache, ids, slots) if length_of(ids) <= room else NOT_PLAIN
