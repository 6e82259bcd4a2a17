"""Dates and times, as seconds since 1970."""

import functools
import re
from datetime import datetime

import numpy as np

from dynucb.logs._arrow import pa, pc
from dynucb.logs._cells import Cells
from dynucb.logs._numbers import WORDS
from dynucb.logs._spelling import Reader, Spelling
from dynucb.validation import FloatArray

_MONTHS = "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"
_EPOCH = datetime.fromisoformat("1970-01-01")
_STAMP = re.compile(
    r"(?:[a-z]{3,9},? )??(?P<a>\w+)[-/. ]+(?P<b>\w+)[-/., ]+(?P<c>\d+)"
    r"(?:[t,: ]+(?P<hour>\d\d?)(?P<rest>:[\d:.,]+) ?(?P<half>[ap]m)?)?"
    r" ?(?:z|utc|gmt)?(?P<zone>[-+][\d:]+)?"
)
_ZONE = r"(?i)(\d:[\d:.,]+(?: ?[ap]m)?) ?(?:z|utc|gmt)?(?:[-+][\d:]+)?$"
_FAULT = "which is not a time, or not written like those above it. Write it as 2024-01-31 13:45:00."


def seconds_of(text: str, day_first: bool) -> float:
    """A time without a zone counts as UTC. Missing is NaN."""
    if text.lower() in WORDS:
        return WORDS[text.lower()]
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        time = datetime.fromisoformat(_as_iso(text.lower(), day_first))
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


def _read_times(cells: Cells, day_first: bool) -> FloatArray:
    """Arrow converts ISO 8601, and `seconds_of` any other spelling."""
    if cells.seconds is not None:
        return cells.seconds
    return cells.convert(functools.partial(seconds_of, day_first=day_first), _FAULT)


def on_the_wall_clock(cells: Cells) -> Cells:
    """The same times without their zones."""
    values = cells.values
    if cells.is_text:
        texts, codes = cells.coded
        values = pc.replace_substring_regex(texts, _ZONE, r"\1").take(codes)
    elif (zone := getattr(values.type, "tz", None)) and zone[0] in "+-":
        # Older releases of Arrow know only zones that have names.
        offset = datetime.fromisoformat(f"1970-01-01T00:00{zone}").utcoffset()
        unit = values.type.unit
        values = pc.add(values.cast(pa.timestamp(unit)), pa.scalar(offset, pa.duration(unit)))
    elif zone:
        values = pc.local_timestamp(values)
    return Cells(cells.source, cells.name, cells.rows, values)


TIME_READERS: dict[str, Reader] = {
    "day first": functools.partial(_read_times, day_first=True),
    "month first": functools.partial(_read_times, day_first=False),
}


def require_one_order(spelling: Spelling, otherwise: str = "") -> None:
    if spelling.dispute and spelling.reading in TIME_READERS:
        raise ValueError(
            f"{spelling.dispute}, and nothing shows whether the day or the month comes first. "
            f"Write the dates as 2024-01-31{otherwise}."
        )


def may_be_days(numbers: FloatArray) -> bool:
    """Whether all lie between the years 2000 and 2050, as a spreadsheet numbers its days."""
    return bool(np.all((numbers > 36_526) & (numbers < 54_789)))
