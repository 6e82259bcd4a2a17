"""Mistakes in a log that are valid text, and so would pass unseen."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator

from dynucb.logs._cells import Cells

_TOTALS = "total", "totals", "grand total", "sum"
WHOLE = r"(-?\d+)\.0+"


def refuse_totals(arms: Cells, is_known: Collection[str]) -> None:
    """`arms` are a table's last cells, and the known ones have been seen elsewhere too."""
    if (last := arms.texts()[-1]).lower() in _TOTALS and last not in is_known:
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


def stray_decimals(name: str, ids: Collection[str], role: str) -> Iterator[str]:
    """Whole numbers that were saved as floats, as pandas saves a column that had gaps."""
    found = [match for match in map(re.compile(WHOLE).fullmatch, ids) if match]
    for match in found:
        if match[1] in ids:
            raise ValueError(
                f"column {name!r} has both {match[1]!r:.60} and {match[0]!r:.60}. Ids are text, so "
                f"these would be two {role}s. Save them all as whole numbers."
            )
    if role == "user" and found and len(found) == len(ids) - ("" in ids):
        yield (
            f"Column {name!r} has ids such as {found[0][0]!r:.60}. Ids are text, so the user "
            f"{found[0][1]:.60} would be a stranger when served. Save them as whole numbers."
        )
