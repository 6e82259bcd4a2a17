"""Turn users' numbers into the one kind of array that kernels take, or say why not."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dynucb.kernels.state.policy import LARGEST

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.int64]

_FLOAT = np.dtype(np.float64)


def as_floats(name: str, values: Any) -> FloatArray:
    """Return `values` as aligned, native, C-ordered float64, copying only if they are not."""
    if type(values) is np.ndarray and values.dtype is _FLOAT and values.flags.carray:
        return values
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries. Drop or fill them.")
    if hasattr(values, "toarray"):
        raise TypeError(f"{name} is a sparse matrix. Convert it with .toarray().")
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths") from None
    if array.dtype.kind == "O":
        for position, value in np.ndenumerate(array):
            if isinstance(value, str | bytes) or not hasattr(value, "__float__"):
                raise TypeError(f"{_entry(name, position)} is {value!r}, which is not a number")
    elif array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, but it holds {array.dtype.name} values")
    try:
        array = np.asarray(array, np.float64, order="C")
    except OverflowError:
        raise ValueError(f"{name} holds a number beyond ±{LARGEST:g}. Rescale it.") from None
    return array if array.flags.aligned else array.copy()


def check_values(
    name: str, array: FloatArray, low: float = -LARGEST, high: float = LARGEST, outcome: str = ""
) -> float:
    """Refuse NaN and all outside `low` to `high`, naming the first. Return the peak size."""
    least, most = array.min(initial=0.0), array.max(initial=0.0)
    if low <= least and most <= high:
        return float(max(most, -least))
    position = np.unravel_index(np.argmin((array >= low) & (array <= high)), array.shape)
    value = array[position]
    if np.isnan(value):
        advice = f"Drop or fill the missing {name}."
    else:
        advice = f"Values must be finite, from {low:g} to {high:g}."
    raise ValueError(f"{_entry(name, position)} is {value:g}{outcome}. {advice}")


def _entry(name: str, position: tuple[Any, ...]) -> str:
    return f"{name}[{', '.join(map(str, position))}]" if position else name
