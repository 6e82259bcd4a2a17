"""Rewards from a second log. Both logs are dealt out by id on disk, and joined a part at a time."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from dynucb.logs._spool import Spool
from dynucb.logs._table import Table
from dynucb.logs._text import option
from dynucb.logs._times import may_be_days
from dynucb.validation import FloatArray

PART_ROWS = 2**19
_EVENT = np.dtype([("key", "i8"), ("time", "f8"), ("reward", "f8"), ("row", "i8")])


class Join:
    """A reward goes to the latest row with the same keys that is not after it. Several add up."""

    def __init__(self, log: Table, second: Table, keys: list[str], window: float | None) -> None:
        self._log, self._second, self._keys, self._window = log, second, keys, window
        self._parts, self._joined, self._starts = Spool(), Spool(), np.cumsum([0, *log.sizes])
        self._n_parts = 1 + (log.n_rows + second.n_rows) // PART_ROWS
        self._may_be_days = True

    def deal(self, table: Table, times: Iterable[Any], rewards: Iterable[Any]) -> None:
        """First the log, and then the rewards."""
        keys = zip(*(table[key] for key in self._keys), strict=True)
        for number, (cells, time, reward) in enumerate(zip(keys, times, rewards, strict=False)):
            cells[0].check_ids()
            cells[0].require(~cells[0].having(""), "but every row needs an id")
            events = np.zeros(size := len(cells[0]), _EVENT)
            events["key"] = np.fromiter(
                map(hash, zip(*(c.texts() for c in cells), strict=True)), int
            )
            self._may_be_days &= may_be_days(time)
            # A Unix time that is too large for seconds counts milliseconds, or finer.
            time = time / 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], time)
            events["time"], events["reward"] = time, reward
            events["row"] = self._starts[number] + np.arange(size) if table is self._log else -1
            self._parts.scatter(events["key"] % self._n_parts, events)

    def match(self, notes: list[str]) -> None:
        n_known = n_used = n_rows = 0
        for part in range(self._n_parts):
            events = np.concatenate([np.zeros(0, _EVENT), *self._parts[part]])
            events = events[np.lexsort((events["time"], events["key"]))]
            rows, paid = events[events["row"] >= 0], events[events["row"] < 0]
            n_known += np.isin(paid["key"], rows["key"]).sum()
            latest = (np.cumsum(events["row"] >= 0) - 1)[events["row"] < 0]
            paid, latest = paid[latest >= 0], latest[latest >= 0]
            delay = paid["time"] - rows["time"][latest]
            used = paid["key"] == rows["key"][latest]
            used &= delay <= (math.inf if self._window is None else self._window)
            paid, latest = paid[used], latest[used]
            twins = (rows[["key", "time"]][latest - 1] == rows[["key", "time"]][latest]) & (
                latest > 0
            )
            if twins.any():
                self._refuse(int(rows["row"][latest[twins]].min()))
            paid["row"] = rows["row"][latest]
            self._joined.scatter(np.searchsorted(self._starts, paid["row"], "right") - 1, paid)
            n_used, n_rows = n_used + len(paid), n_rows + len(np.unique(latest))
        self._parts, name, total = Spool(), self._second.name, self._second.n_rows
        if not n_known:
            raise ValueError(
                f"no {self._keys[0]!r} of {name} is in {self._log.name}. Ids are compared as "
                "text, so 7 is neither 007 nor 7.0."
            )
        if self._may_be_days:
            notes.append(
                "The times count as seconds, but they look like a spreadsheet's numbers for days. "
                "If they are, the window is wrong: format the columns as dates."
            )
        for count, fate in (
            (total - n_known, "have an id that the log lacks, and are left out"),
            (n_known - n_used, "are outside the window, and are left out"),
            (n_used - n_rows, "are for a row that has one already, and are added to it"),
        ):
            notes += [f"{count:,} of the {total:,} rewards in {name} {fate}."] * bool(count)

    def _refuse(self, row: int) -> None:
        number = int(np.searchsorted(self._starts, row, "right")) - 1
        cells = next(c for i, c in enumerate(self._log[self._keys[0]]) if i == number)
        cells.refuse(
            row - int(self._starts[number]),
            "as in another row, so its reward could be either's. Give the rewards a column of "
            f"arms too, or tell the rows apart by their times with {option('window')}.",
        )

    def rewards(self) -> Iterator[FloatArray]:
        """For each batch of the log. A row without any has NaN."""
        for number, size in enumerate(self._log.sizes):
            paid = np.concatenate([np.zeros(0, _EVENT), *self._joined[number]])
            rows = paid["row"] - self._starts[number]
            sums = np.bincount(rows, paid["reward"], size)
            yield np.where(np.bincount(rows, minlength=size), sums, np.nan)
