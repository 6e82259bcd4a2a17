"""From whatever a user passes as a table to its batches of rows."""

import io
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

from dynucb.logs._arrow import as_array, flattened, pa, pa_parquet
from dynucb.logs._batches import BATCH_ROWS, Batch, Request, from_records
from dynucb.logs._delimited import read_delimited, read_workbook
from dynucb.logs._files import File, find_files
from dynucb.logs._json import read_json
from dynucb.logs._text import matches
from dynucb.logs._vowpal_wabbit import read_vowpal_wabbit

_MAGIC = {b"PAR1": "parquet", b"ARROW1": "arrow", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11": "xlsx"}
_ARROW_STREAM = b"\xff" * 4
_MAGIC[_ARROW_STREAM] = "arrow"
_SUFFIXES = {"pq": "parquet", "jsonl": "json", "ndjson": "json"}
_SUFFIXES |= {name: name for name in ("parquet", "json", "xlsx", "vw", "dsjson")}


def suffix_format(name: str) -> str | None:
    return _SUFFIXES.get(re.sub(r"\.(gz|bz2|zst)$", "", name.lower()).rpartition(".")[2])


def read_source(source: Any, name: str, request: Request) -> Iterator[Batch]:
    """Rows that are in memory are numbered by position, from 0."""
    if isinstance(source, File):
        yield from read_file(source, request, request.dialect.format)
        return
    if isinstance(source, io.IOBase):
        raise TypeError(f"{name} is an open file. Pass its path, or a data frame.")
    if getattr(getattr(source, "dtype", None), "names", None):
        source = {label: source[label] for label in source.dtype.names}
    first = source
    if isinstance(source, list | tuple | Iterator) and not hasattr(source, "schema"):
        head = list(itertools.islice(rest := iter(source), 1))
        first, source = head[0] if head else {}, itertools.chain(head, rest)
    if isinstance(first, str | os.PathLike):
        for file in find_files(source):
            yield from read_file(file, request, request.dialect.format)
    elif isinstance(first, Mapping) and first is not source:
        yield from from_records(name, enumerate(source), request)
    elif first is not source and hasattr(type(first), "columns"):
        for number, part in enumerate(source):
            yield from read_source(part, f"part {number} of {name}", request)
    elif isinstance(source, Mapping) or hasattr(source, "iloc"):
        yield from _numbered(name, 0, *_from_columns(source, name, request))
    elif hasattr(source, "collect_schema") and hasattr(source, "collect"):
        header = list(source.collect_schema())
        lazy = source.select(filter(request.wants, header))
        parts = lazy.collect_batches() if hasattr(lazy, "collect_batches") else [lazy.collect()]
        yield from _numbered(name, 0, map(pa.table, parts), header)
    elif hasattr(source, "__arrow_c_stream__") or hasattr(source, "scanner"):
        stream = source.scanner().to_reader() if hasattr(source, "scanner") else source
        reader = pa.RecordBatchReader.from_stream(stream)
        yield from _numbered(name, 0, reader, reader.schema.names)
    else:
        raise TypeError(
            f"{name} must be a data frame, a dict of columns, a list of dicts or a path, not "
            f"{first!r:.80}" + " in a list" * (first is not source)
        )


def _from_columns(frame: Any, name: str, request: Request) -> tuple[list[Any], list[str]]:
    pairs = [(str(label), column) for label, column in frame.items() if request.wants(str(label))]
    for level in frame.index.names if hasattr(frame, "iloc") else ():
        if level in request.names and not matches(level, list(map(str, frame))):
            pairs.append((level, frame.index.get_level_values(level)))
    for label, column in pairs:
        if isinstance(column, str | Mapping | Set) or not hasattr(column, "__len__"):
            raise TypeError(
                f"column {label!r} of {name} must hold a value for each row, in a list or an "
                f"array, but it is {column!r:.60}"
            )
    lengths = {label: len(column) for label, column in pairs}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the columns of {name} differ in length: {lengths}")
    table = pa.table([as_array(column) for _, column in pairs], [label for label, _ in pairs])
    return [table], list(map(str, frame))


def _numbered(name: str, first: int, parts: Iterable[Any], header: list[str]) -> Iterator[Batch]:
    for part in map(pa.table, parts):
        for start in range(0, len(part) or 1, BATCH_ROWS):
            table = part.slice(start, BATCH_ROWS)
            yield Batch(name, range(first, first := first + len(table)), table, header)


def read_file(
    file: File, request: Request, kind: str | None, batch_rows: int = BATCH_ROWS
) -> Iterator[Batch]:
    """Its format goes by its first bytes, and then by its name. Its folders may add columns."""
    with file.open() as raw:
        start = raw.read(8)
    kind = kind or next((v for k, v in _MAGIC.items() if start.startswith(k)), None)
    kind = kind or suffix_format(file.name) or ("json" if start[:2] in (b'{"', b"[{") else "csv")
    for batch in _read_as(kind, file, request, batch_rows):
        table, keys = batch.table, [key for key in file.keys if not matches(key, batch.header)]
        for key in filter(request.wants, keys):
            column = pa.repeat(file.keys[key], len(batch.rows))
            table = pa.table([*table.columns, column], [*table.column_names, key])
        yield batch._replace(table=flattened(table), header=[*batch.header, *keys])


def _read_as(kind: str, file: File, request: Request, batch_rows: int) -> Iterator[Batch]:
    if kind == "xlsx":
        yield from read_workbook(file, request)
    elif kind in ("parquet", "arrow"):
        try:
            with file.open() as raw:
                if kind == "arrow" and raw.read(4) == _ARROW_STREAM:
                    raw.seek(0)
                    parts = pa.ipc.open_stream(raw)
                    header = parts.schema.names
                elif kind == "arrow":
                    reader = pa.ipc.open_file(raw)
                    parts = map(reader.get_batch, range(reader.num_record_batches))
                    header = reader.schema.names
                else:
                    reader = pa_parquet.ParquetFile(raw, buffer_size=2**16, pre_buffer=False)
                    wanted = list(filter(request.wants, header := reader.schema_arrow.names))
                    parts = reader.iter_batches(batch_rows, columns=wanted, use_threads=False)
                yield from _numbered(file.name, 1, parts, header)
        except (OSError, pa.ArrowException) as error:
            raise ValueError(f"{file.name} cannot be read as {kind.title()}: {error}") from None
    else:
        with file.text(request.dialect.encoding) as text:
            if kind in ("vw", "dsjson"):
                yield from read_vowpal_wabbit(file.name, text, request, kind == "dsjson")
            else:
                yield from (read_json if kind == "json" else read_delimited)(
                    file.name, text, request
                )
