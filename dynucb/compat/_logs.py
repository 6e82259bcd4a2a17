"""The columns of a log: checking them quickly, and finding each arm's rows."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynucb.validation import LARGEST, FloatArray, IntArray, check_values

NOTHING_LEARNED = "; no rows were learned"
_LARGEST_SQUARE = LARGEST**2
_FEW = 4096  # For more values BLAS wakes its threads, which takes milliseconds on busy cores.


def is_in_range(values: FloatArray) -> bool:
    """A proof, in one pass, that no value is NaN or too large. False proves nothing."""
    if values.size <= _FEW:
        return float(np.vdot(values, values)) <= _LARGEST_SQUARE
    return float(np.einsum("i,i", values.ravel(), values.ravel())) <= _LARGEST_SQUARE


def check_table(name: str, table: FloatArray, outcome: str = "") -> None:
    if not is_in_range(table):
        check_values(name, table, outcome=outcome)


def number_arms(names: list[Any] | NDArray[Any], numbers: dict[Any, int]) -> IntArray:
    """The number of each row's arm, or -1."""
    if isinstance(names, np.ndarray):
        if names.dtype.kind == "i" and len(names) > 100:
            low, high = int(names.min()), int(names.max())
            if high - low < len(names):  # Look each value up once.
                places = np.subtract(names, low, dtype=np.int64)
                return np.asarray(number_arms([*range(low, high + 1)], numbers)[places])
        names = names.tolist()
    return np.fromiter(map(numbers.get, names, repeat(-1)), np.int64, len(names))


def rows_by_arm(arms: IntArray) -> Iterator[tuple[int, IntArray]]:
    """Each arm that occurs, and its row numbers in order. Rows of -1 are left out."""
    if len(arms) == 1 and arms[0] >= 0:
        yield int(arms[0]), np.zeros(1, np.int64)
        return
    counts = np.bincount(arms + 1)
    # NumPy sorts small types in linear time.
    order = np.argsort((arms + 1).astype(np.min_scalar_type(len(counts))), kind="stable")
    ends = np.cumsum(counts).tolist()
    for arm in np.flatnonzero(counts[1:]).tolist():
        yield arm, order[ends[arm] : ends[arm + 1]]
