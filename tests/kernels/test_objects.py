import math
import pickle

import numpy as np
import pytest

from dynucb.kernels.language.jit import brief_entry
from dynucb.kernels.language.objects import Bytes, Matrix, Number, value_of


@brief_entry
def _matrix(given: Matrix, word: int) -> int:
    return given[word]


@brief_entry
def _size(given: Bytes) -> int:
    return given[1]


@brief_entry
def _value(given: Number) -> float:
    return value_of(given)


TABLE = np.zeros((4, 6))


@pytest.mark.parametrize(
    "array",
    [TABLE, TABLE[1], TABLE[:0], pickle.loads(pickle.dumps(TABLE)), np.frombuffer(bytes(16))],
)
def test_a_plain_array_arrives_as_it_is(array):
    expected = [array.ctypes.data, array.ndim, *np.atleast_2d(array).shape]
    assert [_matrix(array, word) for word in range(4)] == expected


@pytest.mark.parametrize(
    "other",
    [
        *(TABLE.astype(dtype) for dtype in ("f4", "i8", "c8", "O", TABLE.dtype.newbyteorder())),
        *(TABLE.T, TABLE[:, ::2], TABLE[None], np.zeros(()), np.ma.array(TABLE), TABLE.tolist()),
        np.frombuffer(bytes(17), offset=1),
        None,
    ],
)
def test_anything_else_has_no_columns(other):
    assert [_matrix(other, word) for word in range(4)] == [0] * 4


def test_only_bytes_have_a_size():
    assert list(map(_size, [b"abc", "abc", bytearray(3), None])) == [3, 0, 0, 0]


def test_only_plain_numbers_have_a_value():
    assert list(map(_value, [0.5, np.float64(-2), 3, -1, True])) == [0.5, -2, 3, -1, 1]
    assert all(math.isnan(_value(other)) for other in ["1", None, 10**400, [1.0], np.ones(1), 1j])
