"""Numbers as people write them: 1,234.5 or 1.234,5, percentages, prices, TRUE and FALSE."""

import functools
import math
import re
import unicodedata
from typing import Any

import numpy as np

from dynucb.logs._arrow import cast, pa, pc
from dynucb.logs._cells import Cells
from dynucb.logs._spelling import Reader
from dynucb.validation import FloatArray

WORDS = dict.fromkeys(
    ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"], math.nan
)
_TRUE = "true wahr vrai verdadero vero waar verdadeiro sant sand tosi prawda истина"
_FALSE = "false falsch faux falso onwaar falskt falsk usann epätosi fałsz ложь"
_TRUTHS = WORDS | dict.fromkeys(_TRUE.split(), 1.0) | dict.fromkeys(_FALSE.split(), 0.0)
_FLAGS = _TRUTHS | {"yes": 1.0, "y": 1.0, "t": 1.0, "no": 0.0, "n": 0.0, "f": 0.0}
_CODES = (
    "aed|ars|aud|bgn|brl|cad|chf|clp|cny|cop|czk|dkk|egp|eur|gbp|hkd|huf|idr|ils|inr|jpy|krw|mxn|"
    "myr|ngn|nok|nzd|php|pln|ron|rub|sar|sek|sgd|thb|try|twd|uah|usd|vnd|zar"
)
_SIGNS = "[$€£¥₹₩₽₺₪₫₴₦₱฿]|kr|zł|kč"
_CURRENCY = re.compile(rf" *(?:(?:us|ca?|au?|nz|hk|mx|nt|r|s)\$|{_CODES}|(?:{_SIGNS})) *")
_PLAIN = str.maketrans("\N{MINUS SIGN}'\u2019", "-  ")
_PATTERNS = {
    mark: re.compile(
        rf"([-+]?)([1-9]\d{{0,2}}(?:[{group} ]\d{{3}})+|\d*)(?:[{mark}](\d*))?(e[-+]?\d+)? ?(%?)"
    )
    for mark, group in (".,", ",.")
}
# 1.234 could be a thousand and more.
_SURE_MARK = re.compile(r"-?(0[.,]\d+|\d+[.,](\d\d?|\d{4,}))").fullmatch
_GAPS = "", "NA", "N/A", "NULL", "null", "None", "\\N"  # the commonest spellings of WORDS
_FAULT = "which is not a number, or not written like those above it"


def number_of(text: str, mark: str = ".", dash: bool = False) -> float:
    """The number in a tidied text whose decimal mark is `mark`. Missing is NaN.

    As in accounts, (2) and 2.00- are -2, and a dash is 0 beside a currency or with `dash`.
    """
    text = unicodedata.normalize("NFKC", text).lower()
    if text in _TRUTHS:
        return _TRUTHS[text]
    bare, is_price = _CURRENCY.subn("", text.translate(_PLAIN), 1)
    if bare == "-" and (is_price or dash):
        return 0.0
    bare = f"-{bare[1:-1].strip()}" if bare[:1] + bare[-1:] == "()" else bare
    bare = f"-{bare[:-1]}" if bare.endswith("-") and "." in bare.replace(",", ".") else bare
    match = _PATTERNS[mark].fullmatch(bare)
    if not match:
        raise ValueError(f"{text!r:.60} is not a number")
    sign, whole, fraction, exponent, percent = match.groups("")
    number = float(f"{sign}{re.sub('[., ]', '', whole)}.{fraction}{exponent}")
    return number / 100 if percent else number


def read_numbers(cells: Cells, mark: str = ".", dash: bool = False) -> FloatArray:
    """Arrow converts all that is written plainly, and `number_of` the rest."""
    if cells.mark not in (None, mark):
        cells.refuse(cells.mark_at, _FAULT)
    if cells.is_numeric:
        values = (
            cells.values.cast(pa.string()) if hasattr(cells.values.type, "scale") else cells.values
        )
        return np.asarray(values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    if cells.is_time:
        cells.refuse(0, _FAULT)
    texts, codes = cells.coded
    read = functools.partial(number_of, mark=mark, dash=dash)
    if (floats := _plain_floats(texts, mark)) is not None:
        return np.asarray(floats.to_numpy(zero_copy_only=False).take(codes))
    plain = pc.match_substring_regex(texts, rf"(?i)^[-+]?(\d+([{mark}]\d*)?(e[-+]?\d+)?|inf)$")
    known = pc.if_else(plain, pc.replace_substring(texts, ",", "."), None).cast(pa.float64())
    numbers, others = cells.convert(read, _FAULT, known), texts.filter(pc.invert(plain))
    written = " ".join(others.to_pylist()).lower()
    for kind in _CODES, _SIGNS:
        if len(found := set(re.findall(kind, written))) > 1:
            odd = cells.having(f"(?i).*{re.escape(max(found))}.*")
            cells.require(~odd, "but other rows have another currency")
    return numbers


def _plain_floats(texts: Any, mark: str) -> Any:
    """None unless Arrow can convert all but the gaps."""
    if mark == ",":
        if pc.any(pc.match_substring(texts, ".")).as_py():
            return None
        texts = pc.replace_substring(texts, ",", ".")
    if (floats := cast(texts, pa.float64())) is not None:
        return floats
    return cast(pc.if_else(pc.is_in(texts, pa.array(_GAPS)), None, texts), pa.float64())


def as_decimals(source: str, name: str, rows: Any, texts: Any) -> Cells | None:
    """Text that can only be amounts: plain, mostly different, and with a decimal mark for sure.

    It is converted as it is read, which spares keeping the text and converting it at each pass.
    """
    head = [text or "" for text in texts[:32].to_pylist()]
    at = next((i for i, text in enumerate(head) if _SURE_MARK(text)), None)
    if at is None or len(texts[:512].unique()) < 256:
        return None
    mark = "," if "," in head[at] else "."
    if (floats := _plain_floats(texts, mark)) is None:
        return None
    whole = np.flatnonzero(np.floor(numbers := floats.to_numpy(zero_copy_only=False)) == numbers)
    if len(whole) and pc.any(pc.match_substring_regex(texts.take(whole), r"^0\d")).as_py():
        return None  # They are codes, such as 038.
    cells = Cells(source, name, rows, pa.array(numbers))
    cells.mark, cells.mark_at = mark, at
    return cells


def read_flags(cells: Cells) -> FloatArray:
    return read_numbers(cells) if cells.is_numeric else cells.convert(_flag_of, _FAULT)


def _flag_of(text: str) -> float:
    return _FLAGS[text.lower()]


def number_readers(decimal: str | None, dash: bool = False) -> dict[str, Reader]:
    return {mark: functools.partial(read_numbers, mark=mark, dash=dash) for mark in decimal or ".,"}
