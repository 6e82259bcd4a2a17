"""The time column. It only puts the rows in order, so any unit will do."""

import contextlib
import functools
import re
from datetime import datetime

import numpy as np

from dynucb.logs._cells import Cells
from dynucb.logs._numbers import number_readers
from dynucb.logs._spelling import Reader, Spelling
from dynucb.validation import FloatArray

_MONTHS = "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"
_EPOCH = datetime.fromisoformat("1970-01-01")
_STAMP = re.compile(
    r"(?:[a-z]{3,9},? )??(?P<a>\w+)[-/. ]+(?P<b>\w+)[-/., ]+(?P<c>\d+)"
    r"(?:[t,: ]+(?P<hour>\d\d?)(?P<rest>:[\d:.,]+) ?(?P<half>[ap]m)?)?"
    r" ?(?:z|utc|gmt)?(?P<zone>[-+][\d:]+)?"
)
_FAULT = "which is not a time, or not written like those above it. Write it as 2024-01-31 13:45:00."


def seconds_of(text: str, day_first: bool) -> float:
    try:
        return _seconds(datetime.fromisoformat(text))
    except ValueError:
        return _seconds(datetime.fromisoformat(_as_iso(text.lower(), day_first)))


def _seconds(time: datetime) -> float:
    """Since 1970. A time without a zone counts as UTC."""
    return time.timestamp() if time.tzinfo else (time - _EPOCH).total_seconds()


def _as_iso(text: str, day_first: bool) -> str:
    match = _STAMP.fullmatch(" ".join(text.split()))
    if not match:
        raise ValueError(text)
    a, b, c = match.group("a", "b", "c")
    if a.isdigit() and len(a) == 4:
        year, month, day = a, b, c
    elif b.isalpha() or (a.isdigit() and (day_first or f"{a}.{b}" in text)):
        day, month, year = a, b, c
    else:
        month, day, year = a, b, c
    number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
    hour = int(match["hour"] or 0)
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "pm")
    date = f"{'20' * (len(year) == 2)}{year}-{number:02}-{int(day):02}"
    return f"{date}T{hour:02}{match['rest'] or ''}{match['zone'] or ''}"


def _read_dates(cells: Cells, day_first: bool) -> FloatArray:
    with contextlib.suppress(ValueError):  # Few times repeat, so finding those would not pay.
        times = map(datetime.fromisoformat, map(str.strip, cells.texts))
        return np.fromiter(map(_seconds, times), np.float64)
    return cells.convert(functools.partial(seconds_of, day_first=day_first), _FAULT)


class Clock:
    """A survey of the time column: how it is written, and whether it is in order already."""

    def __init__(self) -> None:
        dates: dict[str, Reader] = {
            "day first": functools.partial(_read_dates, day_first=True),
            "month first": functools.partial(_read_dates, day_first=False),
        }
        self._spelling = Spelling(dates | number_readers(None))
        #: The latest time under each reading by which the rows are in order so far.
        self._latest = dict.fromkeys(self._spelling.viable, -np.inf)

    def see(self, cells: Cells) -> None:
        readings = self._spelling.insist(cells)
        cells.require(np.isfinite(next(iter(readings.values()))), "but every row needs a time")
        self._latest = {
            name: times[-1]
            for name, times in readings.items()
            if name in self._latest and (np.diff(times, prepend=self._latest[name]) >= 0).all()
        }

    def reader(self) -> Reader | None:
        """How to read the times, or None if the rows need no sorting."""
        if self._latest:
            return None
        viable, dispute = self._spelling.viable, self._spelling.dispute
        if "." in viable:
            return viable["."]
        if dispute:
            raise ValueError(
                f"{dispute[1]}, and nothing shows whether the day or the month comes first. "
                "Write the dates as 2024-01-31, or sort the log by time."
            )
        return next(iter(viable.values()))
