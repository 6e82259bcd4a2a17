"""A log, read twice: once to survey its columns, and then to deal out checked rows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from dynucb.logs._cells import Cells
from dynucb.logs._data_checks import look_alikes, refuse_totals, stray_decimals
from dynucb.logs._encoding import Column
from dynucb.logs._features import FeatureSurvey
from dynucb.logs._numbers import number_readers, read_flags, read_numbers, read_settled
from dynucb.logs._roles import Roles
from dynucb.logs._rows import Rows
from dynucb.logs._sources import Dialect, open_table
from dynucb.logs._spelling import Spelling
from dynucb.logs._table import CHUNK_ROWS, Chunk
from dynucb.logs._times import Clock
from dynucb.notices import progress_bar
from dynucb.validation import LARGEST, FloatArray, IntArray

MAX_ARMS, MAX_POSITION = 100_000, 1000
_UNKNOWN: Any = None  # the length of a progress bar


class Log:
    """Making one surveys it. Its memory follows the users and the arms, and not the rows."""

    def __init__(
        self,
        source: Any,
        roles: Roles,
        dialect: Dialect,
        progress: bool,
        known: Sequence[Column] = (),
    ) -> None:
        self.source, self.roles, self.dialect, self.progress = source, roles, dialect, progress
        self.table = table = open_table(source, "log", roles.names, dialect)
        roles.check(table)
        self._reward = Spelling(number_readers(dialect.decimal) | {"flags": read_flags})
        self._propensity = Spelling(number_readers(dialect.decimal))
        categorical = (*roles.categorical, roles.user or "")
        self._features = FeatureSurvey(table, roles.features, categorical, dialect.decimal, known)
        self._clock, self._arms, self._users = Clock(), Counter[str](), Counter[str]()
        self.n_rows, self._positions = 0, set[int]()
        self._extremes: dict[str, tuple[float, float]] = {}  # of the rewards, by reading

        with progress_bar("Reading", _UNKNOWN, progress) as show:
            for chunk in table.chunks(roles.names):
                self._see(chunk)
                show(self.n_rows)
        if not self.n_rows:
            raise ValueError(f"{table.name} has no rows below its header")
        refuse_totals(chunk[roles.arm], self._arms[chunk[roles.arm].texts[-1].strip()] > 1)

        #: What the user should know of how the log was read.
        self.notes = list(look_alikes(roles.arm, self._arms))
        self.notes += stray_decimals(roles.user, self._users)
        self.encoding = self._features.settle([self._reward, self._propensity], self.notes)
        (self.reward_range,) = (self._extremes[name] for name in self._reward.viable)
        self.arms = sorted(self._arms)
        self.arm_numbers = {arm: i for i, arm in enumerate(self.arms)}
        #: The users who have too many rows to be kept as rows, and so need a model each.
        self.n_regulars = sum(count > 4 for count in self._users.values())
        self._users.clear()
        self._first_position = 0 if 0 in self._positions else 1
        self.n_slots = max(self._positions, default=1) + 1 - self._first_position
        self._read_times = self._clock.reader()
        #: Once `load` has sorted the rows, where each stood in the source.
        self.order: IntArray | None = None

    def stream(self) -> Iterator[Rows]:
        """The rows in order of time. Only a log that is out of order is held in memory."""
        if self._read_times is None:
            return map(self._rows, self._chunks())
        rows = self.load()
        return (rows[start : start + CHUNK_ROWS] for start in range(0, len(rows), CHUNK_ROWS))

    def load(self) -> Rows:
        """All rows, in order of time."""
        parts, times = [], []
        for chunk in self._chunks():
            parts.append(self._rows(chunk))
            if self._read_times and self.roles.time:
                times.append(self._read_times(chunk[self.roles.time]))
        if not times:
            return Rows.join(parts)
        self.order = np.argsort(np.concatenate(times), kind="stable")
        return Rows.join(parts)[self.order]

    def _see(self, chunk: Chunk) -> None:
        roles = self.roles
        self.n_rows += len(chunk[roles.arm].rows)
        self._arms.update(_ids(chunk[roles.arm], "an arm"))
        if len(self._arms) > MAX_ARMS:
            raise ValueError(
                f"column {roles.arm!r} has more than {MAX_ARMS:,} arms, which is the limit. "
                "Is it the column of what was shown?"
            )
        need = "every row needs a finite reward"
        for name, paid in _require(self._reward, chunk[roles.reward], _is_finite, need).items():
            self._extremes[name] = _ends(np.append(paid, self._extremes.get(name, ())))
        if roles.propensity:
            need = "a propensity must be above 0 and at most 1"
            _require(self._propensity, chunk[roles.propensity], _is_chance, need)
        if roles.user:
            self._users.update(_ids(chunk[roles.user], "a user"))
        if roles.time:
            self._clock.see(chunk[roles.time])
        if roles.position:
            places = read_numbers(chunk[roles.position], ".")
            need = f"but a position must be a whole number from 0 to {MAX_POSITION}"
            chunk[roles.position].require(np.isin(places, np.arange(MAX_POSITION + 1)), need)
            self._positions.update(np.unique(places).astype(np.int64).tolist())
        self._features.see(chunk)

    def _chunks(self) -> Iterator[Chunk]:
        """The surveyed rows, even if more have been appended since."""
        left = self.n_rows
        for chunk in self.table.chunks(self.roles.names):
            if len(chunk[self.roles.arm].rows) > left:
                chunk = {
                    n: Cells(c.source, n, c.rows[:left], c.values[:left]) for n, c in chunk.items()
                }
            yield chunk
            if not (left := left - len(chunk[self.roles.arm].rows)):
                return
        raise ValueError(f"{self.table.name} lost rows while it was being read")

    def _rows(self, chunk: Chunk) -> Rows:
        roles, size = self.roles, len(chunk[self.roles.arm].rows)
        arms = chunk[roles.arm].convert(self.arm_numbers.__getitem__, "but the log had no such arm")
        propensities, users, slots = np.ones(size), np.full(size, None), np.zeros(size, np.int64)
        if roles.propensity:
            propensities = read_settled(self._propensity, chunk[roles.propensity])
        if roles.user:
            distinct, codes = chunk[roles.user].coded
            users = np.array(distinct, object)[codes]
        if roles.position:
            slots = read_numbers(chunk[roles.position], ".").astype(np.int64) - self._first_position
        rewards = read_settled(self._reward, chunk[roles.reward])
        return Rows(
            self._features.read(chunk), arms.astype(np.int64), rewards, propensities, users, slots
        )


def _ids(cells: Cells, noun: str) -> list[str]:
    ids = cells.tidied()
    if not all(ids):
        cells.refuse(ids.index(""), f"but every row needs {noun}")
    return ids


def _require(
    spelling: Spelling, cells: Cells, test: Callable[[FloatArray], Any], need: str
) -> dict[str, FloatArray]:
    """The readings under which every cell passes the test. The others are ruled out."""
    readings = spelling.insist(cells)
    passing = {name: numbers for name, numbers in readings.items() if test(numbers).all()}
    if not passing:
        cells.require(test(next(iter(readings.values()))), f"but {need}")
    spelling.viable = {name: spelling.viable[name] for name in passing}
    if len(passing) == 1:
        spelling.dispute = None
    return passing


def _ends(numbers: FloatArray) -> tuple[float, float]:
    return float(numbers.min()), float(numbers.max())


def _is_finite(numbers: FloatArray) -> Any:
    return np.abs(numbers) <= LARGEST


def _is_chance(numbers: FloatArray) -> Any:
    return (numbers >= 1 / LARGEST) & (numbers <= 1)
