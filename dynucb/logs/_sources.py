"""From what a user passes as a log or an item table to its reader."""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dynucb.logs._delimited import Delimited
from dynucb.logs._frame import Frame
from dynucb.logs._json_lines import JsonLines
from dynucb.logs._parquet import Parquet
from dynucb.logs._table import Table
from dynucb.validation import one_of

_UNREAD = ".xlsx", ".xls", ".ods", ".zip", ".bz2", ".xz", ".zst", ".feather", ".npz", ".pkl"


@dataclass(frozen=True)
class Dialect:
    """How the text files are written. None leaves it to what a file itself shows."""

    delimiter: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None

    def __post_init__(self) -> None:
        one_of("decimal", self.decimal, (None, ".", ","))
        mark = self.delimiter
        if mark is not None and not (
            isinstance(mark, str) and len(mark) == 1 and mark not in '"\r\n'
        ):
            raise ValueError(f"delimiter must be one character, such as ';', but it is {mark!r}")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise ValueError(
                f"there is no encoding {self.encoding!r}. Try utf-8, cp1252 or utf-16."
            ) from None


def open_table(source: Any, role: str, names: Sequence[str], dialect: Dialect) -> Table:
    """A file's format goes by its name. `names` are the columns that mark its header."""
    if isinstance(source, Mapping) or (hasattr(source, "to_numpy") and hasattr(source, "columns")):
        return Frame(source, f"the {role}")
    if not isinstance(source, str | os.PathLike):
        raise TypeError(
            f"the {role} must be a data frame, a dict of columns or a path, not {source!r:.80}"
        )
    path = Path(source).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    if not path.is_file():
        raise ValueError(f"{path} is a folder or a pipe, but the {role} must be a single file")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _UNREAD:
        raise ValueError(
            f"{path} is a {suffix} file. Save it as CSV, TSV, JSON Lines or Parquet; the first "
            "three may be gzipped."
        )
    if suffix in (".parquet", ".pq"):
        return Parquet(path)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return JsonLines(path, names, dialect.encoding)
    return Delimited(path, names, dialect.delimiter, dialect.encoding)
