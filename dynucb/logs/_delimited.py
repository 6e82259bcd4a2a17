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
        first, at = self._header_row + 1, list(positions.values())
        with open_text(self._path, self._encoding) as file:
            rest = itertools.islice(file, self._header_lines, None)
            while lines := list(itertools.islice(rest, CHUNK_ROWS)):
                count, kept = len(lines), np.arange(len(lines))
                if not (columns := self._split(lines, at)):
                    records = self._take(itertools.chain(lines, rest), first)
                    count, kept = len(records), np.array(self._filled(records, first, at[0]), int)
                    if len(kept) < count:
                        records = [records[i] for i in kept]
                    columns = [list(map(itemgetter(j), records)) for j in at]
                if len(kept):
                    yield {
                        name: _Texts(self.name, name, first + kept, column)
                        for name, column in zip(positions, columns, strict=True)
                    }
                first += count

    def _split(self, lines: list[str], at: list[int]) -> list[list[str]] | None:
        """These columns, if the lines are whole rows without quotes. It is faster than `csv`."""
        mark, width = self.delimiter, len(self.header)
        text = mark.join(lines)
        if '"' in text or set(map(str.count, lines, itertools.repeat(mark))) != {width - 1}:
            return None
        if max(map(len, lines)) > csv.field_size_limit():
            return None
        fields = text.split(mark)
        columns = [fields[j::width] for j in at]
        return columns if all(map(str.strip, set(columns[0]))) else None

    def _take(self, lines: Iterator[str], first: int) -> list[Record]:
        """A record takes a line or more, so a chunk of them uses up a chunk of lines."""
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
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


class _Texts(Cells):
    kinds = frozenset([str])


def _lines(file: TextIO) -> Iterator[str]:
    return (line.removeprefix("\ufeff") for line in file)


def _until_error(reader: Iterator[list[str]]) -> Iterator[list[str]]:
    """Under the wrong delimiter, a whole line is one field, and may be too long for one."""
    try:
        yield from reader
    except csv.Error:
        return
