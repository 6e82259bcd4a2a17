"""What a raw value means: a flat list of features, each a key and then a number.

This is the whole rule. `kernels/features/reading.py` is a quicker way for the commonest values.
"""

import contextlib
import math
import numbers
import re
import unicodedata
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

import numpy as np

from dynucb.features._keys import feature_key, hash_text
from dynucb.validation import LARGEST, is_sparse, shown

MAX_KEYS = 2048  # of one row
MAX_LIST = 4096  # entries of a list or a vector
MAX_TEXT = 65_536  # characters
MAX_FEATURES = 8192  # of one row, in all
_MAX_DEPTH = 8  # of dicts in dicts

# With a zero in front, or more digits than a float holds, it is a code and not an amount.
_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]{0,14})(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]{1,3})?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([t ][0-9:.+\-z]+)?")
_TRUTHS = {"true": 1.0, "false": 0.0}
_EPOCH, _DAY, _YEAR = datetime(1970, 1, 1), 86_400.0, 365.2425 * 86_400
_NUMBERS = numbers.Real, np.bool_, Decimal
_LISTS = list, tuple, set, frozenset


def features_of(name: str, value: Any, depth: int = 0) -> list[float]:
    """The features of one column. An error's text follows the column's name in a message."""
    if isinstance(value, Enum):
        value = value.name
    elif isinstance(value, np.ndarray) or is_sparse(value) or _is_series(value):
        value = _from_array(value)
    elif isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    elif _is_from_pandas(value, "Interval"):  # a bin, as from `cut`
        value = str(value)
    elif _is_from_pandas(value, "Period"):
        value = value.start_time
    column = hash_text(name)
    if isinstance(value, str | UUID):
        return _text(column, fold(str.__str__(value) if isinstance(value, str) else str(value)))
    if isinstance(value, _LISTS):
        return _list(column, value)
    if isinstance(value, Mapping):
        return _nested(name, value, depth)
    if is_missing(value):
        return []
    if isinstance(value, numbers.Integral) and abs(int(value)) >= 2**53:  # Only an id is so long.
        return _category(column, _label(value))
    if isinstance(value, _NUMBERS):
        return _number(column, 0, value)
    if isinstance(value, timedelta):
        return _number(column, 0, value.total_seconds())
    if isinstance(value, date):
        return _date(column, value)
    if isinstance(value, time):
        return _time_of_day(column, 3600.0 * value.hour + 60 * value.minute + value.second)
    raise TypeError(
        f"is {shown(value):.80}, but a value must be a number, a bool, text, a date, a list of "
        "text, a vector of numbers, a dict of these, or None"
    )


def column_name(key: Any) -> str:
    if isinstance(key, str):
        _check_size(len(key), MAX_TEXT, "characters in its key")
        return str.__str__(key)
    if isinstance(key, numbers.Integral) and abs(int(key)) < 2**63:
        return str(int(key))
    raise TypeError("has a key that is neither text nor a whole number")


def fold(text: str) -> str:
    """One spelling for all that differ in letter case, outer spaces or Unicode form."""
    _check_size(len(text), MAX_TEXT, "characters")
    return unicodedata.normalize("NFKC", text).casefold().strip()


def _check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise ValueError(f"has {size:,} {what}, and the limit is {limit:,}")


def _short(number: int) -> int:
    _check_size(number.bit_length(), 1024, "bits")
    return number


def _is_series(value: Any) -> bool:
    """Of pandas, Polars or Arrow."""
    return hasattr(type(value), "to_numpy") and hasattr(type(value), "__len__")


def _is_from_pandas(value: Any, name: str) -> bool:
    return type(value).__name__ == name and type(value).__module__.startswith("pandas")


def is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas' NA is neither true nor false, and nor is a series of Polars.
        return not hasattr(type(value), "__len__")
    except ValueError:  # It has many entries.
        return False


def _from_array(array: Any) -> Any:
    array = np.asarray(array) if _is_series(array) else array
    _check_size(math.prod(array.shape), MAX_LIST, "entries")
    if isinstance(array, np.ma.MaskedArray) and np.ma.is_masked(array):
        raise ValueError("has a masked entry. Drop or fill the masked entries.")
    array = array.toarray() if is_sparse(array) else array
    if array.ndim and max(array.shape) < array.size:
        raise ValueError(f"has shape {array.shape}, but a vector has one axis")
    if array.dtype.kind in "mM":  # In nanoseconds, they would turn into ints.
        array = array.astype(f"{array.dtype.kind}8[us]")
    return array.ravel().tolist() if array.ndim else array[()]


def _number(column: int, part: int, value: Any) -> list[float]:
    if not abs(value.item() if isinstance(value, np.generic) else value) <= LARGEST:
        raise ValueError(f"holds {shown(value)}, but a number must be finite, within ±{LARGEST:g}")
    return [feature_key(column, part, True), float(value)]


def _category(column: int, text: str) -> list[float]:
    return [feature_key(column, hash_text(text), False), 1.0] if text else []


def meaning_of(text: str) -> float | datetime | str:
    """The number or the date that folded text spells, or else the text."""
    if text in _TRUTHS:
        return _TRUTHS[text]
    if _NUMBER.fullmatch(text) and abs(float(text)) <= LARGEST:
        return float(text)
    if _DATE.fullmatch(text):
        with contextlib.suppress(ValueError):
            return datetime.fromisoformat(text.upper())
    return text


def _text(column: int, text: str) -> list[float]:
    if isinstance(meaning := meaning_of(text), str):
        return _category(column, text)
    return _number(column, 0, meaning) if isinstance(meaning, float) else _date(column, meaning)


def _list(column: int, entries: Any) -> list[float]:
    """Numbers in order are a vector. Text, and whatever is in a set, are categories."""
    _check_size(len(entries), MAX_LIST, "entries")
    present = [(i, entry) for i, entry in enumerate(entries, 1) if not is_missing(entry)]
    is_set = isinstance(entries, set | frozenset)
    if not is_set and all(isinstance(entry, _NUMBERS) for _, entry in present):
        return [x for i, entry in present for x in _number(column, i, entry)]
    texts = [_label(entry) for _, entry in present]
    distinct = dict.fromkeys(sorted(texts) if is_set else texts)
    return [x for text in distinct for x in _category(column, text)]


def _label(entry: Any) -> str:
    if isinstance(entry, Enum):
        return fold(entry.name)
    if isinstance(entry, numbers.Integral):
        return str(_short(int(entry)))
    if isinstance(entry, str):
        return fold(entry)
    raise TypeError(f"holds {shown(entry):.80}, but a list must be all text or all numbers")


def _nested(name: str, row: Mapping[Any, Any], depth: int) -> list[float]:
    _check_size(len(row), MAX_KEYS, "keys")
    _check_size(depth + 1, _MAX_DEPTH, "levels of dicts")
    features: list[float] = []
    for key, value in row.items():
        features += features_of(f"{name}.{column_name(key)}", value, depth + 1)
        _check_size(len(features) // 2, MAX_FEATURES, "values or more")
    return features


def _date(column: int, moment: date) -> list[float]:
    """The time itself, and its place in the day, the week and the year, by its own wall clock."""
    clock = (moment.hour, moment.minute, moment.second) if isinstance(moment, datetime) else ()
    seconds = (datetime(moment.year, moment.month, moment.day, *clock) - _EPOCH).total_seconds()
    return [
        *_number(column, 0, seconds),
        *_cycle(column, 3, seconds / _YEAR),
        *_time_of_day(column, seconds % _DAY),
        *_category(column, f"weekday {moment.weekday()}"),
    ]


def _time_of_day(column: int, seconds: float) -> list[float]:
    return [*_cycle(column, 1, seconds / _DAY), *_category(column, f"hour {seconds // 3600:.0f}")]


def _cycle(column: int, part: int, turns: float) -> list[float]:
    angle = 2 * math.pi * (turns % 1)
    return [*_number(column, part, math.sin(angle)), *_number(column, part + 1, math.cos(angle))]
