"""From raw columns to features: an intercept, and then a vector of about unit length."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from dynucb.logs._numbers import number_of
from dynucb.logs._text import list_of, spaced, text_of
from dynucb.logs._times import TIME_READERS, seconds_of
from dynucb.storage import require
from dynucb.validation import FloatArray, as_distinct_ids, one_of, real_number

#: A number counts as at most this many standard deviations from its mean.
FARTHEST = 5.0
INTERCEPT, MAX_WIDTH = "intercept", 1024
_CYCLES = {"day": 86_400, "week": 7 * 86_400}  # in seconds

#: For each column, an entry for each row: a number or NaN, a level's position or -1, or a row.
Values: TypeAlias = Mapping[str, FloatArray]


@dataclass(frozen=True)
class Number:
    """A standardised column, unless it was constant. If it had gaps, they get a feature too."""

    name: str
    mean: float
    scale: float
    gaps: bool
    decimal: str  # the mark, for a number that comes as text

    @cached_property
    def labels(self) -> list[str]:
        return [self.name] * (self.scale > 0) + [f"{self.name} is empty"] * self.gaps

    def value_of(self, raw: Any) -> float:
        mark = self.decimal if isinstance(raw, str) else "."
        if isinstance(raw, timedelta):
            raw = raw / timedelta(seconds=1)
        elif isinstance(raw, np.timedelta64):
            raw = float(raw / np.timedelta64(1, "s"))
        number = raw if isinstance(raw, float) else number_of(text_of(raw), mark)
        if math.isinf(number):
            raise ValueError(f"{raw!r} is not finite")
        return number

    def fill(self, values: FloatArray, out: FloatArray) -> None:
        if self.scale:
            out[:, 0] = _standardised(values, self.mean, self.scale)
        if self.gaps:
            out[:, -1] = np.isnan(values)


@dataclass(frozen=True)
class Date:
    """A trend, and where in the day and the week it falls."""

    name: str
    mean: float
    scale: float
    order: str  # of day and month, for a date that comes as text

    @cached_property
    def labels(self) -> list[str]:
        return [self.name, *(f"{self.name}: {f} of {c}" for c in _CYCLES for f in ("cos", "sin"))]

    def value_of(self, raw: Any) -> float:
        return seconds_of(text_of(raw), self.order == "day first")

    def fill(self, values: FloatArray, out: FloatArray) -> None:
        turns = np.exp(2j * np.pi * (values[:, None] / list(_CYCLES.values()) % 1))
        out[:, 0] = _standardised(values, self.mean, self.scale or 1.0) / 2
        out[:, 1:] = np.nan_to_num(turns.view(np.float64)) / 2


@dataclass(frozen=True)
class Vector:
    """Each entry is standardised, and the whole has about unit length."""

    name: str
    means: tuple[float, ...]
    scales: tuple[float, ...]

    @cached_property
    def labels(self) -> list[str]:
        return [f"{self.name}[{j}]" for j in range(len(self.means))]

    def value_of(self, raw: Any) -> FloatArray:
        vector = np.array(list_of(raw) or [math.nan] * len(self.means), np.float64)
        if vector.shape != (len(self.means),) or np.isinf(vector).any():
            raise ValueError(f"{raw!r:.60} is not {len(self.means)} finite numbers")
        return vector

    def fill(self, values: FloatArray, out: FloatArray) -> None:
        scales = np.where(self.scales, self.scales, math.inf)
        out[:] = _standardised(values, self.means, scales) / math.sqrt(len(scales))


def _standardised(values: FloatArray, mean: Any, scale: Any) -> Any:
    departures = np.where(np.isnan(values), 0, values - mean)
    return departures.clip(-FARTHEST * scale, FARTHEST * scale) / scale


@dataclass(frozen=True)
class Category:
    """A feature for each level. Any other value is all zeros."""

    name: str
    levels: tuple[str, ...]

    @cached_property
    def labels(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {level: i for i, level in enumerate(self.levels)}

    def level_of(self, text: str) -> float:
        return self._positions.get(text, self._positions.get(spaced(text), -1))

    def level_of_typed(self, text: str) -> float:
        """A number or a flag also finds a level as a file spells it, such as 1.0 or TRUE."""
        spellings = text, f"{text}.0", text.title(), text.upper()
        return self.level_of(next(filter(self._positions.__contains__, spellings), text))

    def value_of(self, raw: Any) -> Any:
        return (self.level_of if isinstance(raw, str) else self.level_of_typed)(text_of(raw))

    def fill(self, values: FloatArray, out: FloatArray) -> None:
        (known,) = np.nonzero(values >= 0)
        out[known, values[known].astype(np.int64)] = 1.0


@dataclass(frozen=True)
class Tags(Category):
    """A list of categories. Those that a row has share a length of 1."""

    is_list: bool = True

    def value_of(self, raw: Any) -> Any:
        return np.isin(range(len(self.levels)), list(map(super().value_of, list_of(raw))))

    def fill(self, values: FloatArray, out: FloatArray) -> None:
        out[:] = values / np.sqrt(values.sum(axis=1, keepdims=True).clip(1))


Column: TypeAlias = Number | Date | Vector | Category


class Encoding:
    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = list(columns)
        self.labels = [INTERCEPT, *(label for column in columns for label in column.labels)]
        self._weight = 1 / math.sqrt(sum(bool(column.labels) for column in columns) or 1)

    def expand(self, values: Values, n_rows: int) -> FloatArray:
        """An array of shape (rows, labels)."""
        out, start = np.zeros((n_rows, len(self.labels))), 1
        for column in self.columns:
            column.fill(values[column.name], out[:, start : (start := start + len(column.labels))])
        out *= self._weight
        out[:, 0] = 1.0
        return out

    def export(self) -> list[dict[str, Any]]:
        return [dataclasses.asdict(column) for column in self.columns]

    @classmethod
    def restore(cls, entries: Any) -> Self:
        return cls(list(map(_restore, entries)))


def _restore(entry: Any) -> Column:
    name = entry["name"]
    require(isinstance(name, str), "a column's name is not text")
    if "levels" in entry:
        levels = tuple(map(str, as_distinct_ids("levels", entry["levels"])))
        return (Tags if entry.get("is_list") else Category)(name, levels)
    if "means" in entry:
        pairs = zip(entry["means"], entry["scales"], strict=True)
        return Vector(name, *zip(*(_moments(*pair) for pair in pairs), strict=True))
    moments = _moments(entry["mean"], entry["scale"])
    if "order" in entry:
        return Date(name, *moments, one_of("order", entry["order"], tuple(TIME_READERS)))
    mark = one_of("decimal", entry["decimal"], (".", ","))
    return Number(name, *moments, bool(entry["gaps"]), mark)


def _moments(mean: Any, scale: Any) -> tuple[float, float]:
    return real_number("mean", mean), real_number("scale", scale, 0)
