"""From raw columns to features: an intercept, and then a vector of about unit length."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from dynucb.logs._cells import text_of
from dynucb.logs._numbers import number_of
from dynucb.storage import require
from dynucb.validation import FloatArray, as_distinct_ids, one_of, real_number

#: A number counts as at most this many standard deviations from its mean.
FARTHEST = 5.0
INTERCEPT = "intercept"

#: For each column, an entry for each row: a number or NaN, or the position of a level or -1.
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
        number = raw if isinstance(raw, float) else number_of(text_of(raw), mark)
        if math.isinf(number):
            raise ValueError(f"{raw!r} is not finite")
        return number

    def fill(self, values: FloatArray, out: FloatArray) -> None:
        missing = np.isnan(values)
        if self.scale:
            reach = FARTHEST * self.scale
            out[:, 0] = np.where(missing, 0, values - self.mean).clip(-reach, reach) / self.scale
        if self.gaps:
            out[:, -1] = missing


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

    def value_of(self, raw: Any) -> float:
        """A number or a flag also finds a level as a file spells it, such as 1.0 or TRUE."""
        text = text_of(raw)
        if text not in self._positions and not isinstance(raw, str):
            spellings = f"{text}.0", text.title(), text.upper()
            text = next(filter(self._positions.__contains__, spellings), text)
        return self._positions.get(text, -1)

    def fill(self, values: FloatArray, out: FloatArray) -> None:
        (known,) = np.nonzero(values >= 0)
        out[known, values[known].astype(np.int64)] = 1.0


Column: TypeAlias = Number | Category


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
        columns: list[Column] = []
        for entry in entries:
            name = entry["name"]
            require(isinstance(name, str), "a column's name is not text")
            if "levels" in entry:
                levels = as_distinct_ids("levels", entry["levels"])
                columns.append(Category(name, tuple(map(str, levels))))
            else:
                moments = (
                    real_number("mean", entry["mean"]),
                    real_number("scale", entry["scale"], 0),
                )
                mark = one_of("decimal", entry["decimal"], (".", ","))
                columns.append(Number(name, *moments, bool(entry["gaps"]), mark))
        return cls(columns)
