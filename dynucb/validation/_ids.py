"""Ids of users and arms: what one may be, and how many become small consecutive numbers."""

import hashlib
import numbers
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dynucb.validation._arrays import IntArray, refuse_masked
from dynucb.validation._messages import shown
from dynucb.validation._settings import SURELY_WRITABLE, writable

Id: TypeAlias = int | str
#: An id as users may give it: also a NumPy scalar, or a float that is a whole number.
IdLike: TypeAlias = int | str | float | np.integer[Any] | np.floating[Any]
IdsLike: TypeAlias = Iterable[Any]


def as_id(name: str, value: Any) -> Id:
    """Return `value` as a plain int or str."""
    if isinstance(value, str):
        return str.__str__(value)
    if type(value) is int or isinstance(value, numbers.Integral | np.bool_):
        return writable(name, int(value))
    if isinstance(value, float | np.floating) and float(value).is_integer():
        if abs(float(value)) < 2 ** (np.finfo(type(value)).nmant + 1):
            return int(value)
        raise ValueError(
            f"{name} is {value!r}, too large for a float to hold every digit of an id. "
            "Pass ids as ints or strings."
        )
    refuse_masked(name, value)
    error = ValueError if isinstance(value, float | np.floating) else TypeError
    raise error(f"{name} is {shown(value)}, but an id must be an int or a string")


def as_ids(name: str, values: Any) -> list[Id]:
    """Return a new list of plain ids."""
    if isinstance(values, np.ndarray) and values.ndim == 1:
        if type(values) is not np.ndarray:
            refuse_masked(name, values)
        if values.dtype.kind in "iuU":
            return list(values.tolist())
        ids: list[Any] = list(values)
    elif type(values) is list or _is_sequence(values):
        ids = list(values)
    else:
        raise TypeError(f"{name} must be a list of ids, but it is {shown(values):.80}")
    kinds = set(map(type, ids))
    if kinds <= {str} or (kinds == {int} and _are_short(ids)):
        return ids
    return [
        value if _is_plain(value) else as_id(f"{name}[{i}]", value) for i, value in enumerate(ids)
    ]


def _are_short(ids: list[int]) -> bool:
    """Whether each int fits in a float, and so can be saved. No other pass is nearly as quick."""
    try:
        sum(ids, 0.0)
    except OverflowError:
        return False
    return True


def _is_plain(value: Any) -> bool:
    return type(value) is str or (type(value) is int and value.bit_length() <= SURELY_WRITABLE)


def as_distinct_ids(name: str, values: Any) -> list[Id]:
    """Return a new list of plain ids, none of which may be repeated."""
    ids = as_ids(name, values)
    if len(set(ids)) < len(ids):
        raise ValueError(f"{name} has {Counter(ids).most_common(1)[0][0]!r} more than once")
    return ids


def _is_sequence(values: Any) -> bool:
    """Whether `values` has an order that can be matched with rows."""
    if isinstance(values, str | bytes | set | frozenset) or getattr(values, "ndim", 1) != 1:
        return False
    return isinstance(values, Iterable)


class Lookup(Sequence[Any]):
    """The entries of `names` at `codes`, found on demand. With no names, the codes themselves."""

    def __init__(self, names: Sequence[Any] | None, codes: IntArray) -> None:
        self.names, self.codes = names, codes

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, position: Any) -> Any:
        code = self.codes.item(position)
        return code if self.names is None else self.names[code]

    def __iter__(self) -> Iterator[Any]:
        codes = self.codes.tolist()
        return iter(codes) if self.names is None else map(self.names.__getitem__, codes)


def id_array(ids: Sequence[Id]) -> NDArray[Any]:
    """Return int64 if every id fits, and otherwise objects, so that 1 never turns into "1"."""
    if isinstance(ids, Lookup):
        return ids.codes.copy() if ids.names is None else id_array(ids.names)[ids.codes]
    fits = all(type(value) is int and -(2**63) <= value < 2**63 for value in ids)
    return np.array(ids, np.int64 if fits else object)


class Coded(NamedTuple):
    """A column of ids: entry i is `distinct[codes[i]]`, and codes count up by first appearance."""

    distinct: list[Id]
    codes: IntArray

    def only(self, kept: NDArray[np.bool_] | IntArray) -> "Coded":
        """Some of the entries, numbered afresh."""
        used, codes = encode("codes", self.codes[kept])
        return Coded([self.distinct[int(code)] for code in used], codes)


def encode(name: str, values: Any) -> Coded:
    """Check a column of ids, and number them in order of first appearance."""
    if type(values) is Lookup and values.names is not None:
        used, codes = _encode_integers(values.codes)
        distinct, merged = encode(name, [values.names[int(code)] for code in used])
        return Coded(distinct, merged[codes])
    if hasattr(values, "to_numpy"):
        values = values.to_numpy()
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "iu":
        refuse_masked(name, values)
        return _encode_integers(np.asarray(values))
    ids, seen = as_ids(name, values), dict[Id, int]()
    codes = np.fromiter((seen.setdefault(value, len(seen)) for value in ids), np.int64, len(ids))
    return Coded(list(seen), codes)


def _encode_integers(values: NDArray[Any]) -> Coded:
    size = len(values)
    if (
        size and values.min() >= 0 and values.max() < 2 * size
    ):  # They can index a table as they are.
        keys, span = values.astype(np.int64, copy=False), int(values.max()) + 1
    else:
        keys, span = np.unique(values, return_inverse=True)[1], size
    first = np.full(span, size)
    np.minimum.at(first, keys, np.arange(size))
    arrivals, codes = np.sort(first[first < size]), np.empty(span, np.int64)
    codes[keys[arrivals]] = np.arange(len(arrivals))
    return Coded(values[arrivals].tolist(), codes[keys])


def stable_hash(value: Id, salt: int) -> int:
    """64 bits that depend on the id and the salt alone, in every process and release."""
    text = f"{salt}:s{value}" if isinstance(value, str) else f"{salt}:i{value}"
    return int.from_bytes(hashlib.blake2s(text.encode("utf-8", "surrogatepass")).digest()[:8])
