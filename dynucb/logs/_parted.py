"""A log whose files are read in other processes. It gives what `Log` would give of them all."""

import dataclasses
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from dynucb.logs._batches import MAX_ARMS, Dialect
from dynucb.logs._data_checks import look_alikes, stray_decimals
from dynucb.logs._encoding import Category, Column, Date, Encoding, Tags, Vector
from dynucb.logs._features import check_mixture
from dynucb.logs._files import File
from dynucb.logs._log import REGULAR, Known, Log
from dynucb.logs._parts import Found, Part, Survey
from dynucb.logs._roles import Roles
from dynucb.logs._rows import Rows, in_chunks, in_order
from dynucb.logs._tallies import Tally
from dynucb.logs._times import TIME_READERS

#: Call a task on each file, and pass on all that they yield, in order.
Run = Callable[[Callable[[File], Iterator[Any]], Sequence[File]], Iterator[Any]]
_PLACE = re.compile(r" in row \d+ of .* is '.*?'")


class PartedLog(Log):
    """It has what `fit` uses. Its `values` are only a request, which the tasks carry out."""

    def __init__(
        self, files: list[File], name: str, roles: Roles, dialect: Dialect, run: Run
    ) -> None:
        self.name, self.roles, self._run = name, roles.checked(), run
        self.dialect = dataclasses.replace(dialect, format=None)
        self.progress, self.ledger, self.actions, self.notes = False, None, {}, []
        self.part = Part(self.roles, dialect)
        surveys = self._survey(files)
        self.files, self._surveys = [file for file, _ in surveys], [each for _, each in surveys]
        self._add_up(self._surveys)
        self.part = self.part._replace(arms=self.arms, first_position=self.first_position)
        self._time_reading = self._settle_times()

    def _survey(self, files: list[File]) -> list[tuple[File, Survey]]:
        """A file is read again if it has failed, or has taken a column otherwise than the rest."""
        found = self._run(partial(self.part.survey, False), files)
        kept = [(file, each) for file, each in zip(files, found, strict=True) if each]
        if not kept:
            raise ValueError(f"{self.name} is empty: it has no rows")
        sound = [each for _, each in kept if isinstance(each, Survey)]
        self.part = self.part._replace(known=(known := _agree(sound)))
        again = [i for i, (_, each) in enumerate(kept) if not _suits(each, known)]
        found = self._run(partial(self.part.survey, True), [kept[i][0] for i in again])
        for i, survey in zip(again, found, strict=True):
            kept[i] = kept[i][0], survey
        for name in known.columns:
            if fault := _stray_word(
                [each.features[name] for each in sound if name in each.features]
            ):
                tally = Tally.join([each.features[name].tally for _, each in kept])
                check_mixture(name, tally.counts, fault, self.notes)
        return kept

    def _add_up(self, surveys: list[Survey]) -> None:
        roles, self.n_rows = self.roles, sum(each.n_rows for each in surveys)
        self.arms = sorted(set().union(*(each.arms for each in surveys)))
        self.arm_numbers = {arm: i for i, arm in enumerate(self.arms)}
        if len(self.arms) > MAX_ARMS:
            raise ValueError(f"column {roles.arm!r} has more than {MAX_ARMS:,} arms, the limit")
        notes = [note for each in surveys for note in each.notes]
        notes += [*stray_decimals(roles.arm, self.arms, "arm"), *look_alikes(roles.arm, self.arms)]
        self.notes = _few(self.notes + notes)
        self.stranger = next(filter(None, (each.stranger for each in surveys)), None)
        (lows, highs), (firsts, lasts) = (
            zip(*(getattr(each, name) for each in surveys), strict=True)
            for name in ("reward_range", "positions")
        )
        self.reward_range, self.first_position = (min(lows), max(highs)), min(firsts)
        self.n_slots = max(lasts) + 1 - self.first_position
        self.features = cast(Any, dict.fromkeys(self.part.known.columns))  # Their names are enough.

    def _settle_times(self) -> str | None:
        """How to read the times, or None if the rows need no sorting."""
        clocks = [each.times for each in self._surveys]
        readings = [reading for reading in clocks[0] if all(reading in each for each in clocks)]
        if self.roles.time and not readings:
            raise ValueError(f"the files differ in how column {self.roles.time!r} writes times")
        for reading in readings:
            is_each_in_order = all(each[reading].is_in_order for each in clocks)
            if is_each_in_order and (np.diff(self._sample(reading)) >= 0).all():
                return None
        dispute = next(filter(None, (each.time_dispute for each in self._surveys)), None)
        if dispute and len(TIME_READERS.keys() & readings) > 1:
            raise ValueError(
                f"{dispute}, and nothing shows whether the day or the month comes first. Write the "
                "dates as 2024-01-31, or sort the log by time."
            )
        return next(iter(readings), None)

    def _sample(self, reading: str) -> Any:
        return np.concatenate([each.times[reading].sample for each in self._surveys])

    def has_int_ids(self, name: str) -> bool:
        return all(name in each.int_ids for each in self._surveys)

    @cached_property
    def n_regulars(self) -> int:
        counts = Counter[str]()
        for each in self.run(self.part.count_users):
            counts.update(each)
        return sum(count > REGULAR for count in counts.values())

    def tallies(self) -> list[Tally]:
        return [
            Tally.join([each.features[name].tally for each in self._surveys])
            for name in self.features
        ]

    def schemaless_notes(self) -> list[str]:
        return _few([note for each in self._surveys for note in each.raw_notes])

    def serving_notes(self) -> list[str]:
        return []

    def run(self, task: Callable[[File], Iterator[Any]]) -> Iterator[Any]:
        return self._run(task, self.files)

    def values(self, encoding: Encoding | None, is_saved: bool = False) -> Any:
        return {"encoding": encoding}

    def batches(self, values: Any, with_users: bool) -> Iterator[Rows]:
        return self.run(partial(self.part.rows, values.get("encoding", Encoding([])), with_users))

    def stream(self, values: Any, with_users: bool) -> Iterator[Rows]:
        if self._time_reading is None:
            return in_chunks(self.batches(values, with_users))
        timed = self.part._replace(time_reading=self._time_reading)
        rows = self.run(partial(timed.rows, values["encoding"], with_users))
        return in_order(rows, self._sample(self._time_reading), self.n_rows)


def _agree(surveys: list[Survey]) -> Known:
    features: dict[str, list[Found]] = {}
    for name, found in (pair for each in surveys for pair in each.features.items()):
        features.setdefault(name, []).append(found)
    return Known(
        {name: _kind_of(name, found) for name, found in features.items()},
        frozenset().union(*(each.marks for each in surveys)),
        list(dict.fromkeys(label for each in surveys for label in each.labels)),
        frozenset().union(*(each.arms for each in surveys)),
    )


def _kind_of(name: str, found: list[Found]) -> Column:
    """A column of the kind that all files can be read as."""
    found = [each for each in found if each.has_values] or found
    columns, undecided = [each.column for each in found], sum(f.is_undecided for f in found)
    dates = [each for each in found if isinstance(each.column, Date)]
    if dates and len(dates) + undecided == len(found):
        decided = {each.tally.readings: each for each in dates if len(each.tally.readings) == 1}
        if len(decided) == 1 or not (decided or undecided):
            return next(iter(decided.values()), dates[0]).column
    elif len({(type(column), len(getattr(column, "means", ()))) for column in columns}) == 1:
        return columns[0]
    vectors = [each.column for each in found if each.has_fractions and each.tally.readings]
    if vectors and all(each.tally.readings for each in found):
        return vectors[0]  # A file of another width will name its row.
    return (Tags if any(each.tally.is_list for each in found) else Category)(name, ())


def _stray_word(found: list[Found]) -> str | None:
    """The cell for which one file has categories where another has numbers."""
    words = [each.fault for each in found if each.has_values and not each.tally.readings]
    has_numbers = any(each.has_values and each.tally.readings for each in found)
    return words[0] if has_numbers and words and all(words) else None


def _suits(survey: Survey | ValueError, known: Known) -> bool:
    if not isinstance(survey, Survey) or ("," in known.marks and survey.marks != known.marks):
        return False
    return all(
        name in survey.features and _is_like(survey.features[name], column)
        for name, column in known.columns.items()
    )


def _is_like(found: Found, column: Column) -> bool:
    own = found.column
    if isinstance(own, Vector) and isinstance(column, Vector):
        return len(own.means) == len(column.means)
    is_in_order = not isinstance(column, Date) or column.order in found.tally.readings
    return type(own) is type(column) and is_in_order


def _few(notes: list[str]) -> list[str]:
    """Of notes that differ only in the place that they name, the first."""
    by_gist = {_PLACE.sub("", note): note for note in reversed(notes)}
    return [note for note in dict.fromkeys(notes) if by_gist[_PLACE.sub("", note)] == note]
