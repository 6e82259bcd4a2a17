"""Mistakes in a log that are valid text, and so would pass unseen."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator

from dynucb.logs._cells import Cells

_TOTALS = "total", "totals", "grand total", "sum"
_WHOLE = re.compile(r"\d+\.0")


def refuse_totals(arms: Cells, seen_before: bool) -> None:
    """`arms` are a table's last cells, and `seen_before` tells of the very last."""
    if not seen_before and arms.texts[-1].strip().lower() in _TOTALS:
        arms.refuse(-1, "so that looks like a row of totals. Delete it.")


def look_alikes(name: str, values: Iterable[str]) -> Iterator[str]:
    """A note, if two values differ only in letter case, in width or by a full stop."""
    seen: dict[str, str] = {}
    for value in sorted(values):
        key = unicodedata.normalize("NFKC", value).casefold().removesuffix(".")
        if (twin := seen.setdefault(key, value)) != value:
            yield (
                f"Column {name!r} has both {twin!r:.60} and {value!r:.60}, which count as "
                "different. If they are the same, spell them alike."
            )
            return


def stray_decimals(name: str | None, ids: Collection[str]) -> Iterator[str]:
    """A note, if whole numbers were saved as floats, as pandas saves a column that had gaps."""
    if ids and all(map(_WHOLE.fullmatch, ids)):
        first = next(iter(ids))
        yield (
            f"Column {name!r} has ids such as {first!r:.60}. Ids are text, so the user "
            f"{first[:-2]:.60} would be a stranger when served. Save them as whole numbers."
        )
