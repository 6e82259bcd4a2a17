"""A ledger's contexts as columns. Visitors send anything, and none may make the log unreadable."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from dynucb.features import MAX_TEXT, fold, meaning_of
from dynucb.validation import LARGEST

_MOST_COLUMNS = 2048
_MIXED = 0.01  # With this share of text, a column's numbers and dates are kept as text too.


class ContextColumns:
    """A column holds one kind of value: its commonest in a sample, or else its first."""

    def __init__(self, sample: Iterable[Mapping[str, Any]]) -> None:
        counts = defaultdict[str, Counter[str]](Counter)
        for context in sample:
            for name, kind, _ in _cells(context):
                counts[name][kind] += 1
        common = set(sorted(counts, key=lambda name: -counts[name].total())[:_MOST_COLUMNS])
        self._kinds = {name: _kind_among(counts[name]) for name in counts if name in common}
        self._dropped = Counter[str]()

    def row(self, context: Mapping[str, Any]) -> dict[str, Any]:
        row, kinds = {}, self._kinds
        for name, kind, value in _cells(context):
            own = kinds.setdefault(name, kind) if len(kinds) < _MOST_COLUMNS else kinds.get(name)
            if own == kind:
                row[name] = value
            elif own == "text" and kind in ("number", "date"):
                row[name] = f"{value:.15g}" if kind == "number" else str(value)
            else:
                self._dropped[name if own else "(others)"] += 1
        return row

    @property
    def categorical(self) -> list[str]:
        """The policy took these for categories, whatever they look like."""
        return [name for name, kind in self._kinds.items() if kind in ("text", "tags")]

    def notes(self) -> Iterator[str]:
        for name, count in self._dropped.most_common(3):
            yield (
                f"Column {name!r:.60} has {count:,} value(s) of another kind than its usual one. "
                "They count as missing."
            )


def _kind_among(counts: Counter[str]) -> str:
    ((kind, count),) = counts.most_common(1)
    return "text" if kind in ("number", "date") and counts["text"] > _MIXED * count else kind


def _cells(context: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str, Any]]:
    """The name, the kind and the value of all that is not missing."""
    for key, value in context.items():
        name = writable(f"{prefix}{key}").strip()
        if type(value) is dict:
            yield from _cells(value, f"{name}.")
        elif name and value is not None and value == value and value not in ("", []):
            yield name, *_typed(value)


def _typed(value: Any) -> tuple[str, Any]:
    if type(value) is list:
        if all(entry is None or _is_number(entry) for entry in value):
            return f"{len(value)} numbers", [None if e is None else float(e) for e in value]
        return "tags", [writable(str(entry)) for entry in value if entry is not None]
    if _is_number(value):
        return "number", float(value)
    meaning = meaning_of(fold((text := str(value))[:MAX_TEXT]))
    if isinstance(meaning, datetime):
        return "date", meaning.replace(tzinfo=None)
    return ("number", meaning) if isinstance(meaning, float) else ("text", writable(text))


def _is_number(value: Any) -> bool:
    limit = LARGEST if type(value) is float else 2**53 - 1  # Only an id is a longer int.
    return type(value) in (int, float, bool) and not abs(value) > limit


def writable(text: str) -> str:
    """Half of a surrogate pair, which JSON can carry, is no UTF-8."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
