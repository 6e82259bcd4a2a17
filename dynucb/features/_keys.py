"""The names of features, as numbers. They stand in saved files and decisions, so they never change.

A key is a whole number that a float holds exactly:

    [ 12 bits of the column's hash | 1 if it is a number | 40 bits of column and part together ]

`kernels/features/keys.py` computes the same keys.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dynucb.validation import IntArray

_PRIME, _COLUMN_MIX, _PART_MIX = 0x61C496254CB865, 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9
_WORD = 2**64 - 1

#: Every key is above 0 and below this.
KEY_LIMIT = 2**53


def hash_text(text: str) -> int:
    return int.from_bytes(text.encode("utf-8", "surrogatepass")) % _PRIME


def feature_key(column: int, part: int, is_number: bool) -> float:
    """`part` is a category's hash, or which of the column's numbers it is."""
    mixed = (column + 1) * _COLUMN_MIX & _WORD
    own = ((mixed ^ part) * _PART_MIX & _WORD) >> 24
    return float(mixed >> 52 << 41 | is_number << 40 | own or 1)


def column_of(keys: ArrayLike) -> IntArray:
    """The 12 bits of each key's column."""
    return np.asarray(keys, np.int64) >> 41


def is_number(keys: ArrayLike) -> NDArray[np.bool_]:
    return np.asarray(np.asarray(keys, np.int64) >> 40 & 1, bool)
