"""Numbers as people write them: 1,234.5 or 1.234,5, percentages, prices, TRUE and FALSE."""

import contextlib
import functools
import math
import re
from collections.abc import Iterable
from decimal import Decimal
from types import NoneType

import numpy as np

from dynucb.logs._cells import Cells, option
from dynucb.logs._spelling import Reader, Spelling
from dynucb.validation import FloatArray

_WORDS = dict.fromkeys(["", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"], math.nan)
_WORDS |= {"true": 1.0, "false": 0.0}
_FLAGS = _WORDS | {"yes": 1.0, "y": 1.0, "t": 1.0, "no": 0.0, "n": 0.0, "f": 0.0}
_PLAIN = str.maketrans("\N{MINUS SIGN}\xa0\u202f'\u2019", "-    ", "$€£¥")
_PATTERNS = {
    mark: re.compile(
        rf"([-+]?)([1-9]\d{{0,2}}(?:[{group} ]\d{{3}})+|\d*)(?:[{mark}](\d*))?(e[-+]?\d+)? ?(%?)"
    )
    for mark, group in (".,", ",.")
}
_TYPED = {int, float, Decimal, NoneType}
_FAULT = "which is not a number, or not written like those above it"


def number_of(text: str, mark: str = ".") -> float:
    """The number in a tidied text whose decimal mark is `mark`. Missing is NaN."""
    text = text.lower()
    if text in _WORDS:
        return _WORDS[text]
    match = _PATTERNS[mark].fullmatch(text.translate(_PLAIN).strip())
    if not match:
        raise ValueError(f"{text!r:.60} is not a number")
    sign, whole, fraction, exponent, percent = match.groups("")
    number = float(f"{sign}{re.sub('[., ]', '', whole)}.{fraction}{exponent}")
    return number / 100 if percent else number


def read_numbers(cells: Cells, mark: str) -> FloatArray:
    if cells.is_numeric or cells.kinds <= _TYPED:  # These have no mark to be misread.
        with contextlib.suppress(OverflowError):
            return np.asarray(cells.values, np.float64)
    joined = "".join(cells.texts)
    if "_" not in joined and (mark == "." or "." not in joined):  # To Python, 1_2 is twelve.
        with contextlib.suppress(ValueError):
            plain = cells.texts if mark == "." else [t.replace(",", ".") for t in cells.texts]
            return np.array(plain, np.float64)
    return cells.convert(functools.partial(number_of, mark=mark), _FAULT)


def read_flags(cells: Cells) -> FloatArray:
    if cells.is_numeric:
        return read_numbers(cells, ".")
    return cells.convert(lambda text: _FLAGS[text.lower()], _FAULT)


def number_readers(decimal: str | None) -> dict[str, Reader]:
    return {mark: functools.partial(read_numbers, mark=mark) for mark in decimal or ".,"}


def settle_marks(spellings: Iterable[Spelling], delimiter: str | None) -> None:
    """Leave each column one reading. Where 1,234 could be either, the other columns decide."""
    numeric = [spelling for spelling in spellings if spelling.viable]
    shown = {mark for s in numeric if len(s.viable) == 1 for mark in s.viable} & {".", ","}
    for spelling in numeric:
        mark = next(iter(spelling.viable))
        if spelling.dispute:
            text, cell = spelling.dispute
            if len(shown) == 1:
                (mark,) = shown
            elif "," in text or delimiter == ";":
                raise ValueError(
                    f"{cell}, and nothing shows whether that marks decimals or thousands. "
                    f"Give the decimal mark with {option('decimal')}."
                )
        spelling.viable = {mark: spelling.viable[mark]}


def read_settled(spelling: Spelling, cells: Cells) -> FloatArray:
    (read,) = spelling.viable.values()
    return read(cells)
