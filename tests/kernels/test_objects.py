import pickle

import numpy as np
import pytest

from dynucb.kernels.jit.compiling import entry
from dynucb.kernels.jit.objects import Object, matrix_of
from dynucb.kernels.jit.pointers import address


@entry
def _matrix(given: Object, word: int) -> int:
    start, axes, rows, columns = matrix_of(given)
    return (address(start), axes, rows, columns)[word]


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
