"""A survey of the feature columns: what each holds, and how to read it."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from datetime import time
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dynucb.logs._cells import Cells
from dynucb.logs._encoding import Category, Column, Date, Number, Tags, Vector
from dynucb.logs._numbers import WORDS, number_of, number_readers
from dynucb.logs._spelling import Spelling
from dynucb.logs._table import Table, count_texts
from dynucb.logs._tallies import COUNTED, Moments, Tally
from dynucb.logs._text import PLAIN_INT, matches, option
from dynucb.logs._times import TIME_READERS, may_be_days, on_the_wall_clock
from dynucb.validation import LARGEST, FloatArray

_FEW = 20  # distinct values. Among no more, words beside numbers are just more categories.
_SERVABLE = r"(?i)[-+]?[\d.]*(e[-+]?\d+)?|true|false|\d{4}-\d\d-\d\d([t ][\d:.+z-]+)?|" + "|".join(
    map(re.escape, WORDS)
)

#: For some columns, their values batch by batch.
Streams: TypeAlias = dict[str, Iterator[NDArray[Any]]]


class Feature:
    """Numbers, dates, vectors, categories or lists of them. A saved policy has `known` which."""

    def __init__(
        self,
        table: Table,
        name: str,
        categorical: Sequence[str],
        decimal: str | None,
        known: Column | None = None,
    ) -> None:
        self._table, self.name, self._known = table, name, known
        #: Whether it counts as categories only for want of an order of day and month.
        self.is_undecided = False
        is_text, self.is_list = bool(matches(name, categorical)), False
        for cells in table[name]:
            self.is_list |= cells.holds_lists() and not (is_text and cells.is_text)
            is_text |= cells.is_categorical or cells.has(r"0\d+")
        if known:
            is_text, self.is_list = isinstance(known, Category), isinstance(known, Tags | Vector)
        self._width = 1
        if isinstance(known, Vector):
            self._width = len(known.means)
            self._check_width()
        elif self.is_list and not is_text:  # Whole numbers in lists of any length are ids.
            widths = {n for cells in table[name] for n in np.unique(cells.entries()[1]).tolist()}
            self._width, is_text = max(widths), len(widths - {0}) != 1
            if is_text and self.has_fractions():
                self._check_width()
        readers = number_readers("." if self.is_list else decimal)
        dates = {} if self.is_list or isinstance(known, Number) else TIME_READERS
        self.spelling = Spelling(
            self._cells(), {} if is_text or isinstance(known, Date) else readers
        )
        if not (is_text or self.spelling.viable):
            as_dates = Spelling(self._cells(), dates)
            if isinstance(known, Date) and known.order in as_dates.viable:
                as_dates.viable = {known.order: as_dates.viable[known.order]}
            self.spelling = (
                as_dates if as_dates.viable or not self.spelling.fault else self.spelling
            )
        if known and not is_text:
            self.spelling.insist()

    def has_fractions(self) -> bool:
        """Whether its lists have numbers that cannot be ids."""
        flats = self._cells() if self.is_list else ()
        return any(flat.is_numeric and flat.having(r".*\..*").any() for flat in flats)

    def _check_width(self) -> None:
        need = f"but a vector has {self._width} numbers"
        for cells in self._table[self.name]:
            cells.require(np.isin(cells.entries()[1], (0, self._width)), need)

    def _cells(self) -> Iterator[Cells]:
        column = self._table[self.name]
        return filter(len, (cells.entries()[0] for cells in column)) if self.is_list else column

    def check(self, notes: list[str]) -> None:
        """After the decimal marks have been settled."""
        spelling, name = self.spelling, self.name
        if spelling.viable and spelling.reading in TIME_READERS:
            if spelling.dispute and len(spelling.viable) > 1:
                notes.append(
                    f"Nothing shows whether the day or the month comes first in column {name!r}, "
                    "so its dates count as categories. Write them as 2024-01-31."
                )
                spelling.viable, spelling.fault, self.is_undecided = {}, None, True
        elif spelling.viable and re.search("(?i)date|day|time", name):
            if all(may_be_days(spelling.read(cells)) for cells in self._cells()):
                notes.append(
                    f"Column {name!r} counts as plain numbers, but they look like a spreadsheet's "
                    "numbers for days. If they are, format the column as dates."
                )
        elif spelling.fault and not spelling.viable:
            check_mixture(name, self._counts, spelling.fault, notes)

    @cached_property
    def _counts(self) -> dict[str, int]:
        return count_texts(self._cells(), COUNTED)

    def _numbers(self, cells: Cells) -> FloatArray:
        flat, lengths = cells.entries() if self.is_list else (cells, None)
        numbers = self.spelling.read(flat) if len(flat) else np.zeros(0)
        flat.require(~(np.abs(numbers) > LARGEST), f"but a feature must be within ±{LARGEST:g}")
        if lengths is None:
            return numbers
        vectors = np.full((len(cells), self._width), np.nan)
        vectors[lengths > 0] = numbers.reshape(-1, self._width)
        return vectors

    def raw(self) -> Iterator[NDArray[Any]]:
        """Floats, local `datetime64`, rows of floats, or as objects text, its lists or times."""
        for cells in self._table[self.name]:
            if self.spelling.viable and self.spelling.reading in TIME_READERS:
                seconds = self._numbers(on_the_wall_clock(cells))
                yield (seconds * 1e6).round().astype("datetime64[us]")
            elif self.spelling.viable:
                yield self._numbers(cells)
            elif self.is_list:
                flat, lengths = cells.entries()
                lists = map(np.ndarray.tolist, np.split(flat.texts(), np.cumsum(lengths[:-1])))
                yield np.fromiter(lists, object, len(cells))
            elif cells.is_time_of_day:
                yield np.array([time.fromisoformat(t) if t else None for t in cells.texts()])
            else:
                yield cells.texts()

    def schemaless_notes(self) -> Iterator[str]:
        """Categories that look like numbers, which a policy without a schema cannot tell apart."""
        if self.spelling.viable or not any(
            cells.has(PLAIN_INT) or cells.is_numeric for cells in self._cells()
        ):
            return
        if self.is_list:
            yield f"Column {self.name!r} has lists of ids. Serve them as text, or in a set."
        else:
            yield (
                f"Column {self.name!r} holds categories, but Bandit and Recommender read a number "
                "as an amount, even as text. Write a code as 'shop 17', in the log and in serving."
            )

    def serving_notes(self) -> Iterator[str]:
        """Numbers or dates that such a policy would take for categories, if served as written."""
        for cells in self._cells() if self.spelling.viable else ():
            if cells.is_text and not (plain := cells.having(_SERVABLE)).all():
                kind = "date" if self.spelling.reading in TIME_READERS else "number"
                yield (
                    f"The {cells.quote(int(np.argmin(plain)))}, and is learned as a {kind}. Serve "
                    f"it as a {kind} too: Bandit and Recommender take such text for a category."
                )
                return

    def values(self, column: Column) -> Iterator[FloatArray]:
        """As that column of an `Encoding` takes them."""
        for cells in self._table[self.name]:
            if not isinstance(column, Category):
                yield self._numbers(cells)
                continue
            flat, lengths = cells.entries() if self.is_list else (cells, None)
            found = flat.convert(column.level_of if flat.is_text else column.level_of_typed, "")
            if lengths is not None:
                marks = np.zeros((len(cells), len(column.levels) + 1), np.bool_)
                marks[np.repeat(np.arange(len(cells)), lengths), found.astype(np.int64)] = True
                found = marks[:, :-1]  # type: ignore[assignment]
            yield found

    def tally(self) -> Tally:
        readings, table = tuple(self.spelling.viable), self._table
        parts = map(self._numbers, table[self.name] if readings else ())
        counts, moments = {} if readings else self._counts, Moments.join(map(Moments.of, parts))
        return Tally(self.name, table.n_rows, self.is_list, readings, counts, moments)


def check_mixture(name: str, texts: Collection[str], fault: object, notes: list[str]) -> None:
    """For the distinct texts of a column in which some cell is no number."""
    if (numbers := sum(map(_is_number, texts))) <= len(texts) / 2:
        return
    if numbers > _FEW:
        raise ValueError(
            f"{fault}. Correct or empty that cell. If the column holds categories, name it in "
            f"{option('categorical')}."
        )
    notes.append(f"Column {name!r} mixes numbers with words, so all count as categories.")


def _is_number(text: str) -> bool:
    try:
        return not math.isnan(number_of(text, "," if text.rfind(",") > text.rfind(".") else "."))
    except ValueError:
        return False
