"""JSON: an object on each line, or one array of objects."""

import contextlib
import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from dynucb.logs._arrow import pa, pa_json
from dynucb.logs._batches import Batch, Request, from_records
from dynucb.logs._delimited import BLOCK


def read_json(name: str, file: TextIO, request: Request) -> Iterator[Batch]:
    """Rows are numbered as lines, or by their place in the array, from 1."""
    text, first = (file.read(BLOCK) + file.readline()).replace("\ufeff", ""), 1
    opening, _, rest = text.strip().replace("\r", "\n").partition("\n")
    if opening and not (rest and opening.startswith("{") and opening.rstrip().endswith("}")):
        yield from from_records(name, _document(name, text + file.read(), request), request)
        return
    while text:
        lines = list(io.StringIO(text, newline=None))
        table = _parse_regular(name, lines, text, first)
        if table is not None and len(table) == len(lines):
            yield Batch(name, range(first, first + len(lines)), table, table.column_names, True)
        else:
            yield from from_records(name, objects_in(name, lines, first), request)
        text, first = (file.read(BLOCK) + file.readline()).replace("\ufeff", ""), first + len(lines)


def _parse_regular(name: str, lines: list[str], text: str, first: int) -> Any:
    """Arrow's parser, if all keeps the types of the first lines. Unasked, it would guess dates."""
    head, data = [record for _, record in objects_in(name, lines[:100], first)], text.encode()
    with contextlib.suppress(pa.ArrowException, OverflowError, TypeError):
        schema = pa.schema([field for field in pa.array(head).type if field.type != pa.null()])
        reading = pa_json.ReadOptions(use_threads=False, block_size=len(data) + 1)
        return pa_json.read_json(pa.py_buffer(data), reading, pa_json.ParseOptions(schema))
    return None


def objects_in(name: str, lines: Iterable[str], first: int = 1) -> Iterator[tuple[int, Any]]:
    for row, line in enumerate(lines, first):
        if line := line.strip("\ufeff \t\r\n"):
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = line
            yield row, _as_record(record, name, row)


def _document(name: str, text: str, request: Request) -> Iterator[tuple[int, Any]]:
    """An array, an object of columns or of rows, one whose one array is the log, or a row."""
    try:
        found = json.loads(_as_array(text))
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{name} is neither JSON nor JSON Lines: {error}. It starts with {text[:40]!r}."
        ) from None
    if isinstance(found, dict) and not any(map(request.wants, found)):
        arrays = [v for v in found.values() if isinstance(v, list) and v and type(v[0]) is dict]
        if len(arrays) == 1:
            found = arrays[0]
        elif all(type(found.get(key)) is list for key in ("columns", "data")):  # pandas' "split"
            found = [dict(zip(found["columns"], row, strict=True)) for row in found["data"]]
        elif all(type(v) is dict for v in found.values()):  # Each row is under its index.
            found = list(found.values())
    elif isinstance(found, dict) and all(type(v) in (list, dict) for v in found.values()):
        keys = {tuple(v) if type(v) is dict else len(v) for v in found.values()}
        if len(keys) == 1:  # pandas writes each column as an object, keyed by the index.
            columns = (v.values() if type(v) is dict else v for v in found.values())
            found = [dict(zip(found, row, strict=True)) for row in zip(*columns, strict=True)]
    for row, record in enumerate(found if isinstance(found, list) else [found], 1):
        yield row, _as_record(record, name, row)


def _as_array(text: str) -> str:
    """Indented objects that follow one another, as jq prints them, are put into one array."""
    joined, count = re.subn(r"\n}\s*\n{", "\n},\n{", text)
    return f"[{joined}]" if count else text


def _as_record(record: Any, name: str, row: int) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise ValueError(f"row {row} of {name} is not a JSON object: {record!r:.60}")
    return record
