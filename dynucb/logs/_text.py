"""Single values and the names of columns as text. Logs and serving share these rules."""

import contextlib
import json
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

LISTS = list, tuple, set, np.ndarray
PLAIN_INT = r"0|-?[1-9][0-9]{0,17}"
_ENTRY = re.compile(r""" *(?:"([^"]*)"|'([^']*)'|([^,]+))""")


def option(name: str, value: str = "") -> str:
    """An option as a message names it, since commands and calls give the same messages."""
    return f"--{name.replace('_', '-')} {value}".rstrip() + f" (in Python, {name}={value})"


def text_of(value: Any) -> str:
    """One text for a value, however it was stored: 7, 7.0 and " 7" are "7". Missing is ""."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating | Decimal):
        is_whole = math.isfinite(value) and value == int(value)
        return "" if math.isnan(value) else str(int(value) if is_whole else value)
    if isinstance(value, bytes):
        return text_of(value.decode("utf-8", "backslashreplace"))
    if isinstance(value, (Mapping, *LISTS)):
        raise TypeError(f"{value!r:.60} is not a single value. Give each a column of its own.")
    return "" if value is None or type(value).__name__ in ("NAType", "NaTType") else str(value)


def list_of(value: Any, separator: str | None = None) -> list[Any]:
    """A list, also as text such as ['a', 'b'] or [1 2]. Any other value is a list of one."""
    if isinstance(value, LISTS):
        return list(value)
    text = str(value) if isinstance(value, Mapping) else text_of(value)
    if separator and re.fullmatch(
        r"\{.*\}|\(('.*',?|\d+,[\d, ]*)\)", text
    ):  # PostgreSQL's, or Python's
        text = f"[{text[1:-1]}]"
    if not (text.startswith("[") and text.endswith("]")):
        return list(filter(str.strip, text.split(separator) if separator else [text]))
    with contextlib.suppress(ValueError, RecursionError):
        return list(json.loads(text))
    if re.fullmatch(r"([-+.\de\s]|nan)*", text[1:-1]):  # as NumPy prints
        return text[1:-1].split()
    return ["".join(groups) for groups in _ENTRY.findall(text[1:-1].replace("\n", " ").strip())]


def spaced(text: str) -> str:
    """A category is the same with a no-break space, which no one can see."""
    return text.replace("\N{NO-BREAK SPACE}", " ").replace("\N{NARROW NO-BREAK SPACE}", " ")


def folded(name: str) -> str:
    return text_of(name).casefold()


def matches(name: str, header: Sequence[str]) -> list[int]:
    """Where a name stands. Letter case counts only where it tells two columns apart."""
    wanted = folded(name)
    alike = [j for j, column in enumerate(header) if folded(column) == wanted]
    return [j for j in alike if text_of(header[j]) == text_of(name)] or alike


def is_under(name: str, parent: str) -> bool:
    """Whether it is a nested key, as context.age is of context."""
    return folded(name).startswith(f"{folded(parent)}.")
