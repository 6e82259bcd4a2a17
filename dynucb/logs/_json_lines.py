"""JSON Lines: one flat object to a line."""

import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dynucb.logs._cells import Cells
from dynucb.logs._table import CHUNK_ROWS, Chunk, Table, folded, open_text


class JsonLines(Table):
    """Rows are numbered as lines. A key that a line lacks is an empty cell."""

    def __init__(self, path: Path, names: Sequence[str], encoding: str) -> None:
        self.name, self._path, self._encoding = str(path), path, encoding
        keys, missing = dict[str, Any](), set(map(folded, names))
        for batch in self._batches():  # A key may first appear far down.
            for record in batch.values():
                keys |= record
            if not missing.difference(map(folded, keys)):
                break
        if not keys:
            raise ValueError(f"{path} is empty")
        self.header = list(keys)

    def _read(self, positions: dict[str, int]) -> Iterator[Chunk]:
        keys = {name: self.header[j] for name, j in positions.items()}
        for batch in self._batches():
            rows = np.fromiter(batch, np.int64)
            yield {
                name: Cells(self.name, name, rows, [record.get(key) for record in batch.values()])
                for name, key in keys.items()
            }

    def _batches(self) -> Iterator[dict[int, dict[str, Any]]]:
        with open_text(self._path, self._encoding) as file:
            lines = ((row, line.strip("\ufeff \t\r\n")) for row, line in enumerate(file, 1))
            records = ((row, self._parse(row, line)) for row, line in lines if line)
            while batch := dict(itertools.islice(records, CHUNK_ROWS)):
                yield batch

    def _parse(self, row: int, line: str) -> dict[str, Any]:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise ValueError(
                f"row {row} of {self.name} is not a JSON object: {line!r:.60}. JSON Lines has one "
                "whole object on each line, with no array around them and no commas between."
            )
        return record
