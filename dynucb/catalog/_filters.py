"""`where=`: from conditions on the items' columns to a mask of their slots."""

import math
import pickle
from collections.abc import Iterable, Mapping
from datetime import date, time
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from dynucb.catalog._descriptions import Descriptions
from dynucb.engine import new_mask, read_raw_columns, set_bits, widened, words_for
from dynucb.features import column_of, is_number
from dynucb.validation import FloatArray, IntArray, shown

K = TypeVar("K")
V = TypeVar("V")

#: An item passes if it has any of these keys, with a value from the low one to the high one.
Condition: TypeAlias = tuple[tuple[float, float, float], ...]

_MASKS, _INDEXES = 64, 16  # that are kept
_FEW_CHANGES = 4096


class _Index(NamedTuple):
    """The entries of one column, in order of key and then of value."""

    keys: FloatArray  # distinct
    starts: IntArray
    values: FloatArray
    slots: IntArray


class Filters:
    """It indexes a column when that is first asked about, and keeps its latest masks.

    Each is stamped with how many changes it has seen, and patched with the later ones when used.
    """

    def __init__(self, descriptions: Descriptions) -> None:
        self._descriptions, self._changes = descriptions, list[int]()
        self._indexes: dict[int, tuple[int, _Index]] = {}
        self._masks: dict[Condition, tuple[int, IntArray]] = {}
        self._answers: dict[bytes, IntArray] = {}  # to whole filters, since the last change

    def note_change(self, slots: IntArray, everything: bool = False) -> None:
        self._answers = {}
        most = max(self._descriptions.size // 8, _FEW_CHANGES)
        if everything or len(self._changes) + len(slots) > most:
            self._changes, self._indexes, self._masks = [], {}, {}
        elif self._masks:
            self._changes += slots.tolist()

    def mask(self, where: Any) -> IntArray | None:
        """Of the slots that meet every condition. It is not to be changed."""
        if not isinstance(where, Mapping):
            raise TypeError(
                "where must be a dict from columns to what they may hold, such as "
                f"{{'genres': 'Comedy'}}, but it is {shown(where):.80}"
            )
        key = _contents(where)  # Reading the conditions would take longer than a small scan.
        if (found := self._answers.get(key)) is None:
            for column, wanted in where.items():
                mask = self._mask_of(self._column(column), self._condition(column, wanted))
                found = mask if found is None else found & mask
            if key and found is not None:
                _keep(self._answers, key, found, _MASKS)
        return found

    def _column(self, name: Any) -> int:
        column, names = int(column_of(_first_pair(name, 0)[0])), self._descriptions.names
        if column not in self._indexes and name not in names.values():
            known = np.array(list(names))
            if column not in np.where(is_number(known), column_of(known), known):
                raise ValueError(
                    f"where names the column {shown(name):.80}, but no item has had a value in "
                    f"it. The columns are {sorted(set(names.values()))!r:.200}."
                )
        return column

    def _mask_of(self, column: int, condition: Condition) -> IntArray:
        size, now = self._descriptions.size, len(self._changes)
        if condition in self._masks:
            seen, mask = self._masks[condition]
        else:
            everything = np.arange(0 if column in self._indexes else size)
            kept = self._indexes.get(column) or (now, self._index(column, everything))
            (seen, index), mask = _keep(self._indexes, column, kept, _INDEXES), new_mask(size)
            _mark(mask, index, condition)
        mask = widened(mask, words_for(size))
        if seen < now:
            changed = np.unique(self._changes[seen:])
            mask = set_bits(mask.copy(), changed, False)
            _mark(mask, self._index(column, changed), condition)
        return _keep(self._masks, condition, (now, mask), _MASKS)[1]

    def _index(self, column: int, slots: IntArray) -> _Index:
        dense = np.flatnonzero(column_of(self._descriptions.keys) == column)
        rows = self._descriptions.read(slots, dense)
        owners, places = np.nonzero(rows.table == rows.table)
        is_ours = column_of(rows.rest.pairs[:, 0]) == column
        keys = np.append(rows.keys[places], rows.rest.pairs[is_ours, 0])
        values = np.append(rows.table[owners, places], rows.rest.pairs[is_ours, 1])
        is_single = np.isin(keys, rows.keys)
        values[is_single] = values[is_single].astype(np.float32)
        order, owners = np.lexsort((values, keys)), np.append(owners, rows.owners[is_ours])
        starts = np.flatnonzero(np.diff(keys[order], prepend=0, append=0))
        return _Index(keys[order[starts[:-1]]], starts, values[order], slots[owners[order]])

    def _condition(self, column: Any, wanted: Any) -> Condition:
        """As in Python, a slice's stop is not included."""
        found, singles = [], self._descriptions.keys
        for key, *ends in (
            [_span(column, wanted)] if type(wanted) is slice else _values(column, wanted)
        ):
            low, high = (
                np.array(ends, np.float32).tolist() if len(singles) and key in singles else ends
            )
            found.append(
                (key, low, math.nextafter(high, -math.inf) if type(wanted) is slice else high)
            )
        return tuple(found)


def _contents(where: Any) -> bytes:
    """Bytes that only an equal filter has, or none if it holds such a thing as a generator."""
    try:
        return pickle.dumps(where)
    except (TypeError, AttributeError, pickle.PicklingError):
        return b""


def _keep(cache: dict[K, V], key: K, value: V, most: int) -> V:
    """Make it the latest entry, and drop the oldest if there are too many."""
    cache.pop(key, None)
    cache[key] = value
    if len(cache) > most:
        del cache[next(iter(cache))]
    return value


def _mark(mask: IntArray, index: _Index, condition: Condition) -> None:
    for key, low, high in condition:
        place = int(np.searchsorted(index.keys, key))
        if place < len(index.keys) and index.keys[place] == key:
            first, stop = index.starts[place : place + 2]
            values = index.values[first:stop]
            start, end = np.searchsorted(values, low), np.searchsorted(values, high, "right")
            set_bits(mask, index.slots[first + start : first + end])


def _values(column: Any, wanted: Any) -> Condition:
    is_list = isinstance(wanted, Iterable) and not isinstance(wanted, str | bytes | Mapping)
    found = []
    for value in wanted if is_list and getattr(wanted, "ndim", None) != 0 else [wanted]:
        key, number = _first_pair(column, value)
        found.append((key, number, number))
        if isinstance(value, str | int | np.integer) and is_number(key):  # In a list, it is text.
            found.append((_first_pair(column, {value})[0], 1.0, 1.0))
    return tuple(found)


def _span(column: Any, span: slice) -> tuple[float, float, float]:
    key, ends = _first_pair(column, 0)[0], [-math.inf, math.inf]
    for i, end in enumerate([span.start, span.stop]):
        if end is not None and not (isinstance(end, float) and math.isinf(end)):
            found, ends[i] = _first_pair(column, end)
            if found != key:
                raise ValueError(f"where[{column!r}] is {span}, but a slice takes numbers or dates")
        elif end is not None:
            ends[i] = end
    if span.step is not None:
        raise ValueError(f"where[{column!r}] is {span}, but a slice cannot have a step")
    return key, ends[0], ends[1]


def _first_pair(column: Any, value: Any) -> tuple[float, float]:
    """A value's key and number. A date's are those of the time itself."""
    (pairs,) = map(np.frombuffer, read_raw_columns("where", {column: value}).values())
    is_one = len(pairs) == 2 or (len(pairs) and isinstance(value, date | np.datetime64 | str))
    if not is_one or isinstance(value, time | Mapping | list | tuple):
        raise ValueError(
            f"where[{shown(column):.80}] holds {shown(value):.80}, but it takes a value, a list "
            "of values, or a slice of numbers or dates"
        )
    return pairs.item(0), pairs.item(1)
