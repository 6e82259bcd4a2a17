"""What a reader is asked for, and the batches of rows with which it answers."""

import io
import itertools
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dynucb.logs._arrow import as_array, pa
from dynucb.logs._text import folded, is_under, matches
from dynucb.validation import IntArray, one_of

BATCH_ROWS, MAX_COLUMNS, MAX_ARMS = 2**16, 4096, 100_000
FORMATS = "csv", "json", "parquet", "arrow", "xlsx", "vw", "dsjson"


@dataclass(frozen=True)
class Dialect:
    """How the files are written. None leaves it to what a file itself shows."""

    delimiter: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    format: str | None = None

    def __post_init__(self) -> None:
        one_of("decimal", self.decimal, (None, ".", ","))
        one_of("format", self.format, (None, *FORMATS))
        mark = self.delimiter
        if mark is not None and not (isinstance(mark, str) and len(mark.strip('"\r\n')) == 1):
            raise ValueError(f"delimiter must be one character, such as ';', but it is {mark!r}")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError:
            raise ValueError(
                f"there is no encoding {self.encoding!r}. Try utf-8, cp1252 or utf-16."
            ) from None


@dataclass
class Request:
    """The columns to read: those that are named, or with `all_columns` every one."""

    names: Sequence[str]
    dialect: Dialect = field(default_factory=Dialect)
    all_columns: bool = False
    #: Those whose text is not needed if they turn out to be numbers.
    amounts: Container[str] = ()
    #: From the reader: what the user should know, and the features of Vowpal Wabbit's actions.
    notes: list[str] = field(default_factory=list)
    actions: dict[str, dict[str, Any]] = field(default_factory=dict)

    def wants(self, label: str) -> bool:
        return (self.all_columns and bool(label.strip())) or any(
            folded(label) == folded(name) or is_under(name, label) or is_under(label, name)
            for name in self.names
        )


class Batch(NamedTuple):
    source: str
    rows: range | IntArray  # their numbers, for messages
    table: Any  # Arrow's, with at least the columns that are wanted
    header: Sequence[str]  # all columns
    is_sparse: bool = False  # whether it may lack a column that other batches have
    delimiter: str | None = None
    advice: str = ""  # for a column that is not found

    def position(self, name: str) -> int | None:
        found = matches(name, self.table.column_names)
        if len(found) > 1:
            raise ValueError(f"{self.source} has {len(found)} columns named {name!r}. Rename one.")
        return found[0] if found else None

    def lacks(self, name: str) -> ValueError:
        listed = ", ".join(f"{column!r:.60}" for column in self.header[:12]) or "none"
        more = f" and {len(self.header) - 12} more" * (len(self.header) > 12)
        return ValueError(
            f"{self.source} has no column {name!r}. Its columns are {listed}{more}.{self.advice}"
        )


def from_records(
    source: str, numbered: Iterable[tuple[int, Mapping[Any, Any]]], request: Request
) -> Iterator[Batch]:
    """Rows that are dicts, each with its number. A key that one lacks is an empty cell."""
    numbered = iter(numbered)
    while some := list(itertools.islice(numbered, BATCH_ROWS // 8)):
        for row, record in some:
            if not isinstance(record, Mapping):
                raise ValueError(f"row {row} of {source} is not a dict: {record!r:.60}")
        rows, records = zip(*some, strict=True)
        header = list(map(str, dict.fromkeys(itertools.chain(*records))))
        columns = dict(_columns(records, request, "", source))
        yield Batch(source, np.array(rows), pa.table(columns), header, is_sparse=True)


def _columns(records: Any, request: Request, prefix: str, source: str) -> Iterator[tuple[str, Any]]:
    keys = [k for k in dict.fromkeys(itertools.chain(*records)) if request.wants(f"{prefix}{k}")]
    if len(keys) > MAX_COLUMNS:
        raise ValueError(f"{source} has more than {MAX_COLUMNS:,} columns, which is the limit")
    for key in keys:
        values = [record.get(key) for record in records]
        if dict in set(map(type, values)):
            inner = [value if type(value) is dict else {} for value in values]
            yield from _columns(inner, request, f"{prefix}{key}.", source)
            values = [None if type(value) is dict else value for value in values]
        if any(value is not None for value in values) or f"{prefix}{key}" in request.names:
            yield f"{prefix}{key}", as_array(values)
