"""One file of a log that is read in parts. Each function here is a task, and yields its results."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dynucb.logs._batches import Dialect
from dynucb.logs._encoding import Column, Encoding
from dynucb.logs._features import Feature
from dynucb.logs._files import File
from dynucb.logs._log import Known, Log, time_spelling
from dynucb.logs._roles import Roles
from dynucb.logs._rows import TIME, Rows
from dynucb.logs._table import NoRowsError, count_texts
from dynucb.logs._tallies import Tally
from dynucb.validation import FloatArray

_SAMPLED_TIMES = 256


class Times(NamedTuple):
    """A file's column of times, under one reading."""

    is_in_order: bool
    sample: FloatArray  # It starts with the first row's, and ends with the last's.


class Found(NamedTuple):
    """What a file shows of a feature."""

    tally: Tally
    is_undecided: bool  # whether it has dates in which either the day or the month comes first
    has_fractions: bool  # in lists
    fault: str | None  # the cell that has made it categories

    @classmethod
    def of(cls, feature: Feature) -> "Found":
        spelling = feature.spelling
        fault = str(spelling.fault) if spelling.fault and not spelling.viable else None
        return cls(feature.tally(), feature.is_undecided, feature.has_fractions(), fault)

    @property
    def column(self) -> Column:
        return self.tally.column([])

    @property
    def has_values(self) -> bool:
        return bool(self.tally.moments.rows or self.tally.counts.keys() - {""})


class Survey(NamedTuple):
    n_rows: int
    arms: list[str]
    int_ids: set[str]  # the columns that have them
    stranger: str | None
    reward_range: tuple[float, float]
    positions: tuple[int, int]  # the first that there can be, and the last that there is
    labels: list[str]
    features: dict[str, Found]
    marks: set[str]  # the decimal marks that it shows
    times: dict[str, Times]
    time_dispute: str | None
    notes: list[str]
    raw_notes: list[str]  # for a policy that has no encoding


class Part(NamedTuple):
    """How to read any one file, by what the others have shown so far."""

    roles: Roles
    dialect: Dialect
    known: Known = Known()
    arms: list[str] | None = None
    first_position: int = 1
    time_reading: str | None = None  # if rows are to bring their times

    def open(self, file: File) -> Log:
        roles, extra = dataclasses.replace(self.roles, time=None), [self.roles.time]
        log = Log(file, roles, self.dialect, False, filter(None, extra), known=self.known)
        if self.arms is not None:
            log.arms, log.first_position = self.arms, self.first_position
            log.arm_numbers = {arm: i for i, arm in enumerate(self.arms)}
        return log

    def survey(self, is_last_try: bool, file: File) -> Iterator[Survey | ValueError | None]:
        """None for a file without rows. Its fault may be one that the other files resolve."""
        try:
            yield self._survey(self.open(file))
        except NoRowsError:
            yield None
        except ValueError as fault:
            if is_last_try:
                raise
            yield ValueError(str(fault))

    def _survey(self, log: Log) -> Survey:
        roles, features, times = self.roles, log.features, dict[str, Times]()
        clock = time_spelling(log.table[roles.time] if roles.time else ())
        for reading, read in clock.viable.items() if roles.time else ():
            each = np.concatenate(list(map(read, log.table[str(roles.time)])))
            sample = np.append(each[:: -(-len(each) // _SAMPLED_TIMES)], each[-1])
            times[reading] = Times(bool((np.diff(each) >= 0).all()), sample)
        return Survey(
            log.n_rows,
            log.arms,
            {name for name in (roles.arm, roles.user) if name and log.has_int_ids(name)},
            log.stranger,
            log.reward_range,
            (log.first_position, log.first_position + log.n_slots - 1),
            list(log.table.labels),
            {name: Found.of(feature) for name, feature in features.items()},
            log.marks,
            times,
            clock.dispute,
            log.notes,
            [*log.schemaless_notes(), *log.serving_notes()],
        )

    def count_users(self, file: File) -> Iterator[dict[str, int]]:
        yield count_texts(self.open(file).table[str(self.roles.user)])

    def rows(self, encoding: Encoding | None, with_users: bool, file: File) -> Iterator[Rows]:
        """The features are as `Log.values` gives them."""
        log = self.open(file)
        values = log.values(encoding)
        if self.time_reading:
            column = str(self.roles.time)
            values[TIME] = map(time_spelling(()).viable[self.time_reading], log.table[column])
        return log.batches(values, with_users)
