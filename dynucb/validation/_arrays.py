"""Turn users' numbers into the one kind of array that kernels take, or say why not."""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dynucb.validation._messages import shown

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.int64]

#: The largest magnitude of a feature, reward, weight or setting. Products of them stay finite.
LARGEST = 1e30
#: Sparse input is made dense, up to this many numbers in one argument. They take 1 GiB.
MOST_MADE_DENSE = 2**27

_FLOAT = np.dtype(np.float64)
_MOST_AXES = 64  # NumPy's limit, which a list that holds itself passes
_LISTS = list, tuple, deque
_NUMBERS = frozenset({float, int, np.float64})
_PLAIN = _NUMBERS | {bool, str, np.ndarray, np.int64, np.float32}


def as_floats(name: str, values: Any) -> FloatArray:
    """Return `values` as aligned, native, C-ordered float64, copying only if they are not."""
    if type(values) is np.ndarray and values.dtype is _FLOAT and values.flags.carray:
        return values
    if not _is_plain(values):
        refuse_masked(name, values)
        values = _dense(name, values)
    try:
        array = np.asarray(values)
    except (np.ma.MaskError, UserWarning):  # NumPy's own objections to a masked entry in a list.
        refuse_masked(name, values)
        raise
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths") from None
    if array.dtype.kind == "O":
        for position, value in np.ndenumerate(array):
            if isinstance(value, np.ma.MaskedArray):
                refuse_masked(_entry(name, position), value)
            if isinstance(value, str | bytes) or not hasattr(value, "__float__"):
                raise TypeError(
                    f"{_entry(name, position)} is {shown(value)}, which is not a number"
                )
    elif array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, but it holds {array.dtype.name} values")
    try:
        array = np.asarray(array, np.float64, order="C")
    except OverflowError:
        raise ValueError(f"{name} holds a number beyond ±{LARGEST:g}. Rescale it.") from None
    return array if array.flags.aligned else array.copy()


def refuse_masked(name: str, values: Any) -> None:
    """Refuse masked entries, also in lists, where NumPy would use the values behind the mask."""
    for position, part in _parts(values):
        if isinstance(part, np.ma.MaskedArray) and np.ma.is_masked(part):
            first = np.unravel_index(np.ma.getmaskarray(part).argmax(), part.shape)
            raise ValueError(
                f"{_entry(name, position + first)} is masked. Drop or fill the masked entries."
            )


def is_sparse(values: Any) -> bool:
    """Whether it is a sparse matrix or array of SciPy's, which is not imported to find out."""
    return hasattr(values, "toarray")


def _is_plain(values: Any, axes: int = 3) -> bool:
    """A quick proof that no part is sparse, and no mask can be lost. False proves nothing.

    Lists that begin with a number are not searched, as NumPy reads a masked entry there as NaN.
    """
    if type(values) is not list and type(values) is not tuple:
        return type(values) in _PLAIN
    if (values and type(values[0]) in _NUMBERS) or _PLAIN.issuperset(map(type, values)):
        return True
    for part in values:
        is_row = type(part) in _LISTS and part and type(part[0]) in _NUMBERS
        if not (is_row or (axes > 1 and _is_plain(part, axes - 1))):
            return False
    return True


def _parts(values: Any, position: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Any]]:
    """What lists hold at any depth, and where. Lists of plain numbers are passed over."""
    if not isinstance(values, _LISTS):
        yield position, values
    elif not _PLAIN.issuperset(map(type, values)) and len(position) < _MOST_AXES:
        for i, part in enumerate(values):
            yield from _parts(part, (*position, i))


def _dense(name: str, values: Any) -> Any:
    """`values`, with its sparse parts as arrays."""
    size = sum(math.prod(part.shape) for _, part in _parts(values) if is_sparse(part))
    if size > MOST_MADE_DENSE:
        raise ValueError(
            f"{name} is sparse, and would have {size:,} numbers when dense. The limit is "
            f"{MOST_MADE_DENSE:,}: pass fewer rows at a time."
        )
    if is_sparse(values):
        return values.toarray()
    return [_dense_in_list(part) for part in values] if size else values


def _dense_in_list(part: Any) -> Any:
    """A row of a sparse matrix has the shape (1, d), but stands for a vector."""
    if is_sparse(part):
        return part.toarray().ravel() if part.shape[:-1] == (1,) else part.toarray()
    return [*map(_dense_in_list, part)] if isinstance(part, _LISTS) else part


def as_chances(name: str, values: Any, count: int) -> FloatArray:
    """Return so many probabilities that add up to 1, as far as single precision can tell."""
    chances, slack = as_floats(name, values), 1e-5
    if chances.shape != (count,):
        raise ValueError(f"{name} has shape {chances.shape}, but there are {count} candidates")
    check_values(name, chances, 0.0, 1.0 + slack)
    if abs(chances.sum() - 1) > slack:
        raise ValueError(f"{name} must add up to 1, but they add up to {chances.sum():g}")
    return chances / float(chances.sum())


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
