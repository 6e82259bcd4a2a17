"""A survey of the feature columns: which hold numbers, and how to encode each."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from dynucb.logs._cells import Cells, option
from dynucb.logs._data_checks import look_alikes
from dynucb.logs._encoding import Category, Column, Encoding, Number
from dynucb.logs._numbers import number_of, number_readers, read_settled, settle_marks
from dynucb.logs._spelling import Spelling
from dynucb.logs._table import Chunk, Table, matches
from dynucb.validation import LARGEST, FloatArray

MAX_LEVELS, MAX_WIDTH = 64, 1024
_COUNTED = 50_000  # distinct values of a column. Beyond that, the rarest are let go.
_FEW = 20  # distinct values. Among no more, words beside numbers are just more categories.
_PADDED = re.compile(r"0\d+")


class FeatureSurvey:
    """`known` are columns whose encoding is settled already, as a saved policy's are."""

    def __init__(
        self,
        table: Table,
        names: Sequence[str],
        categorical: Sequence[str],
        decimal: str | None,
        known: Sequence[Column] = (),
    ) -> None:
        self._table, self._known = table, {column.name: column for column in known}
        self._columns = {}
        for name in names:
            is_text = bool(matches(name, categorical)) or table.is_categorical(name)
            if name in self._known:
                is_text = isinstance(self._known[name], Category)
            self._columns[name] = _Tally(Spelling({} if is_text else number_readers(decimal)))

    def see(self, chunk: Chunk) -> None:
        for name, tally in self._columns.items():
            if name not in self._known:
                tally.see(chunk[name])
            elif tally.spelling.viable:
                _require_finite(chunk[name], *tally.spelling.insist(chunk[name]).values())

    def settle(self, others: Sequence[Spelling], notes: list[str]) -> Encoding:
        """Decide, after the last chunk. `others` are the table's other columns of numbers."""
        for tally in self._columns.values():
            if any(map(_PADDED.fullmatch, tally.counts)):  # Such as 007 or 02134.
                tally.spelling = Spelling({})
        settle_marks(
            [*others, *(t.spelling for t in self._columns.values())], self._table.delimiter
        )
        self._encoding = encoding = Encoding(
            [self._known.get(name) or t.column(name, notes) for name, t in self._columns.items()]
        )
        if len(encoding.labels) > MAX_WIDTH:
            raise ValueError(
                f"the columns of {self._table.name} make {len(encoding.labels):,} features, and "
                f"the limit is {MAX_WIDTH:,}. Name fewer columns."
            )
        return encoding

    def read(self, chunk: Chunk) -> dict[str, FloatArray]:
        """The values of a chunk, once all is settled."""
        return {
            column.name: _levels(column, chunk[column.name])
            if isinstance(column, Category)
            else read_settled(self._columns[column.name].spelling, chunk[column.name])
            for column in self._encoding.columns
        }


class _Tally:
    """One column's statistics, both as numbers and as categories, until it is clear which it is."""

    def __init__(self, spelling: Spelling) -> None:
        from sklearn.preprocessing import StandardScaler

        self.spelling, self.counts = spelling, Counter[str]()
        self._scalers: dict[str, Any] = {mark: StandardScaler() for mark in spelling.viable}
        self._rows, self._gaps = 0, 0

    def see(self, cells: Cells) -> None:
        self._rows += len(cells.rows)
        readings = self.spelling.see(cells)
        if not readings or not (cells.is_numeric or len(self.counts) >= _COUNTED):
            self.counts.update(cells.tidied())
            if len(self.counts) > 2 * _COUNTED:
                self.counts = Counter(dict(self.counts.most_common(_COUNTED)))
        if readings:
            _require_finite(cells, *readings.values())
            missing = np.isnan(next(iter(readings.values())))
            self._gaps += int(missing.sum())
            for mark, numbers in readings.items():
                if not missing.all():
                    self._scalers[mark].partial_fit(numbers[~missing, None])

    def column(self, name: str, notes: list[str]) -> Column:
        return self._number(name, notes) if self.spelling.viable else self._category(name, notes)

    def _number(self, name: str, notes: list[str]) -> Number:
        if self._gaps == self._rows:
            notes.append(f"Column {name!r} has no values, so it tells nothing.")
            return Number(name, 0.0, 0.0, False, ".")
        if self._gaps:
            notes.append(
                f"Column {name!r} lacks a number in {self._gaps:,} row(s). They are kept, with "
                "the column's mean in its place."
            )
        (mark,) = self.spelling.viable
        scaler = self._scalers[mark]
        # Rounded, so that where the chunks happen to end does not show in the result.
        mean, scale = (float(f"{x:.12g}") for x in (scaler.mean_[0], np.sqrt(scaler.var_[0])))
        return Number(name, mean, scale if scale > 1e-10 * abs(mean) else 0.0, self._gaps > 0, mark)

    def _category(self, name: str, notes: list[str]) -> Category:
        counts, fault = self.counts, self.spelling.fault
        if fault and (numbers := sum(map(_is_number, counts))) > len(counts) / 2:
            if numbers > _FEW:
                raise ValueError(
                    f"{fault}. Correct or empty that cell. If the column holds categories, name "
                    f"it in {option('categorical')}."
                )
            notes.append(f"Column {name!r} mixes numbers with words, so all count as categories.")
        levels = list(counts) if len(counts) > 1 else []
        if len(levels) > MAX_LEVELS:
            repeated = (level for level in levels if counts[level] > 1)
            levels = heapq.nsmallest(MAX_LEVELS, repeated, lambda level: (-counts[level], level))
            share = sum(counts[level] for level in levels) / self._rows
            notes.append(
                f"Column {name!r} has more than {MAX_LEVELS} categories. The {len(levels)} most "
                f"common, with {share:.0%} of the rows, are told apart, and the rest count as one."
            )
        notes += look_alikes(name, levels)
        return Category(name, tuple(sorted(levels)))


def _levels(column: Category, cells: Cells) -> FloatArray:
    found = cells.convert(column.value_of, "")
    if cells.is_numeric or cells.kinds != {str}:
        for i in np.flatnonzero(found < 0).tolist():
            found[i] = column.value_of(cells.values[i])
    return found


def _require_finite(cells: Cells, numbers: FloatArray, *_: FloatArray) -> None:
    cells.require(~(np.abs(numbers) > LARGEST), f"but a feature must be within ±{LARGEST:g}")


def _is_number(text: str) -> bool:
    try:
        return not math.isnan(number_of(text, "," if text.rfind(",") > text.rfind(".") else "."))
    except ValueError:
        return False
