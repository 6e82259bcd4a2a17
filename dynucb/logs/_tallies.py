"""What a feature column holds, in sums that add up over files, and the encoding that suits it."""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dynucb.logs._data_checks import look_alikes
from dynucb.logs._encoding import Category, Column, Date, Number, Tags, Vector
from dynucb.logs._text import spaced
from dynucb.logs._times import TIME_READERS
from dynucb.validation import FloatArray

MAX_LEVELS = 64
COUNTED = 50_000  # distinct values of a column. Beyond that, the rarest are let go.


class Moments(NamedTuple):
    """Of the rows that are whole, for each column of a table."""

    rows: int = 0
    mean: Any = np.zeros(1)
    squares: Any = np.zeros(1)  # about the mean

    @classmethod
    def of(cls, part: FloatArray) -> "Moments":
        whole = part.reshape(len(part), -1)
        if (gaps := np.isnan(whole)).any():
            whole = whole.compress(~gaps.any(axis=1), axis=0)
        return cls(len(whole), whole.mean(0), len(whole) * whole.var(0)) if len(whole) else cls()

    @classmethod
    def join(cls, parts: Iterable["Moments"]) -> "Moments":
        count, mean, squares = cls()
        for part in (part for part in parts if part.rows):
            shift, share = part.mean - mean, part.rows / (count + part.rows)
            squares = squares + part.squares + count * share * shift**2
            count, mean = count + part.rows, mean + share * shift
        return cls(count, mean, squares)

    def rounded(self) -> list[tuple[float, ...]]:
        """Means and standard deviations, in which it does not show where the batches ended."""
        scale = np.sqrt(self.squares / (self.rows or 1))
        scale[scale <= 1e-10 * np.abs(self.mean)] = 0
        return [tuple(float(f"{x:.12g}") for x in own) for own in (self.mean, scale)]


class Tally(NamedTuple):
    name: str
    n_rows: int
    is_list: bool
    readings: tuple[str, ...]  # under which all cells are numbers or dates. Categories have none
    counts: dict[str, int]  # of the categories
    moments: Moments

    @classmethod
    def join(cls, parts: Sequence["Tally"]) -> "Tally":
        """Of one column in several files, which must read it alike."""
        first, counts = parts[0], Counter[str]()
        for part in parts:
            counts.update(part.counts)
            if len(counts) > 2 * COUNTED:
                counts = Counter(dict(counts.most_common(COUNTED)))
        common = tuple(r for r in first.readings if all(r in part.readings for part in parts))
        return first._replace(
            n_rows=sum(part.n_rows for part in parts),
            readings=common or first.readings,
            counts=counts,
            moments=Moments.join(part.moments for part in parts),
        )

    def column(self, notes: list[str]) -> Column:
        name, size, count = self.name, self.n_rows, self.moments.rows
        if not self.readings:
            return (Tags if self.is_list else Category)(name, self._levels(notes))
        (means, scales), reading = self.moments.rounded(), self.readings[0]
        if not count:
            notes.append(f"Column {name!r} has no values, so it tells nothing.")
            return Number(name, 0.0, 0.0, False, ".")
        if count < size:
            notes.append(
                f"Column {name!r} lacks a number in {size - count:,} row(s). They are kept, with "
                "the column's mean in its place."
            )
        if self.is_list:
            return Vector(name, means, scales)
        if reading in TIME_READERS:
            return Date(name, means[0], scales[0], reading)
        return Number(name, means[0], scales[0], count < size, reading)

    def _levels(self, notes: list[str]) -> tuple[str, ...]:
        counts = Counter[str]()
        for text, count in self.counts.items():
            counts[spaced(text)] += count
        levels = list(counts) if len(counts) > 1 or self.is_list else []
        if len(levels) > MAX_LEVELS:
            repeated = (level for level in levels if counts[level] > 1)
            levels = heapq.nsmallest(MAX_LEVELS, repeated, lambda level: (-counts[level], level))
            share = sum(map(counts.__getitem__, levels)) / max(self.n_rows, sum(counts.values()))
            notes.append(
                f"Column {self.name!r} has more than {MAX_LEVELS} categories. The {len(levels)} "
                f"most common, with {share:.0%} of the rows, are told apart, and the rest count "
                "as one."
            )
        notes += look_alikes(self.name, levels)
        return tuple(sorted(levels))
