"""The keys of `dynucb/features/_keys.py`, which has their layout."""

import numpy as np

from dynucb.kernels.jit.compiling import inline

_PRIME = np.uint64(0x61C496254CB865)
_COLUMN_MIX, _PART_MIX = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)

#: It is above every key. A decision's features begin with it if keys and numbers follow.
MARK = 2.0**53
#: How many values `group_of` can have.
GROUPS = 2**13


@inline
def add_byte(text_hash: int, byte: int) -> int:
    """The hash of a text that is one byte longer. That of no text is 0."""
    return int(np.int64(np.uint64(256 * text_hash + byte) % _PRIME))


@inline
def feature_key(column: int, part: int, is_number: int) -> float:
    mixed = np.uint64(column + 1) * _COLUMN_MIX
    own = int(np.int64(((mixed ^ np.uint64(part)) * _PART_MIX) >> np.uint64(24)))
    return float(max(int(np.int64(mixed >> np.uint64(52))) << 41 | is_number << 40 | own, 1))


@inline
def group_of(key: float) -> int:
    """What all numbers of a column share, and likewise all its categories."""
    return int(key) >> 40


@inline
def is_number(key: float) -> bool:
    return group_of(key) & 1 == 1
