"""CSV and TSV. The header is the first row that holds the named columns."""

import csv
import itertools
from collections.abc import Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import TextIO

import numpy as np

from dynucb.logs._cells import Cells, option
from dynucb.logs._table import CHUNK_ROWS, Chunk, Table, folded, open_text

HEAD_LINES = 100
_DELIMITERS = ",;\t|"

Record = tuple[str, ...]  # The garbage collector soon leaves a tuple alone, but never a list.


class Delimited(Table):
    """Rows are numbered as in a spreadsheet, from the top of the file."""

    delimiter: str

    def __init__(
        self, path: Path, names: Sequence[str], delimiter: str | None, encoding: str
    ) -> None:
        self.name, self._path, self._encoding = str(path), path, encoding
        with open_text(path, encoding) as file:
            head = list(itertools.islice(_lines(file), HEAD_LINES))
        if not "".join(head).strip():
            raise ValueError(f"{path} is empty")
        wanted, best = set(map(folded, names)), (-1, 0)
        for mark in delimiter or _DELIMITERS:
            reader = csv.reader(head, delimiter=mark, skipinitialspace=True)
            for number, row in enumerate(_until_error(reader), 1):
                found = len(wanted.intersection(map(folded, row)))
                # Where no row has any of the names, the message lists the widest.
                if (merit := (found, 0 if found else len(row))) > best:
                    best, self.header, self.delimiter = merit, row, mark
                    self._header_row, self._header_lines = number, reader.line_num
        if best[0] < 0:
            raise ValueError(f"{path} is not a table: its first field has no end")

    def _lacks(self, name: str) -> str:
        return (
            f"{super()._lacks(name)} That is row {self._header_row}, split at {self.delimiter!r}. "
            f"If it looks wrong, pass {option('delimiter')} or {option('encoding')}."
        )

    def _read(self, positions: dict[str, int]) -> Iterator[Chunk]:
        first = self._header_row + 1
        with open_text(self._path, self._encoding) as file:
            lines = itertools.islice(file, self._header_lines, None)
            reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
            while records := self._take(reader, first):
                kept = self._filled(records, first, next(iter(positions.values())))
                rows, first = first + np.array(kept, np.int64), first + len(records)
                if len(kept) < len(records):
                    records = [records[i] for i in kept]
                if records:
                    yield {
                        name: Cells(self.name, name, rows, list(map(itemgetter(j), records)))
                        for name, j in positions.items()
                    }

    def _take(self, reader: Iterator[list[str]], first: int) -> list[Record]:
        records: list[Record] = []
        try:
            records.extend(map(tuple, itertools.islice(reader, CHUNK_ROWS)))
        except csv.Error as error:
            raise ValueError(
                f"row {first + len(records)} of {self.name} cannot be read ({error}). Look there "
                "for a quote that is not closed, or not doubled."
            ) from None
        return records

    def _filled(self, records: list[Record], first: int, key: int) -> Sequence[int]:
        """Which records are not blank. Each of those must have a field under every name."""
        width = max(j for j, name in enumerate(self.header, 1) if name.strip())
        if set(map(len, records)) == {width} and all(map(str.strip, map(itemgetter(key), records))):
            return range(len(records))
        kept = [i for i, record in enumerate(records) if "".join(record).strip()]
        for i in kept:
            if len(records[i]) < width or "".join(records[i][len(self.header) :]).strip():
                raise ValueError(
                    f"row {first + i} of {self.name} has {len(records[i])} field(s), but the "
                    f"header has {width}: {self.delimiter.join(records[i])!r:.100}. Complete "
                    f"or delete the row, and quote values that hold {self.delimiter!r}."
                )
        return kept


def _lines(file: TextIO) -> Iterator[str]:
    return (line.removeprefix("\ufeff") for line in file)


def _until_error(reader: Iterator[list[str]]) -> Iterator[list[str]]:
    """Under the wrong delimiter, a whole line is one field, and may be too long for one."""
    try:
        yield from reader
    except csv.Error:
        return
