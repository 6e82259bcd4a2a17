"""pandas and Polars frames, and dicts of columns. Neither library is imported."""

from collections.abc import Iterator, Mapping, Set
from typing import Any

import numpy as np

from dynucb.logs._cells import Cells
from dynucb.logs._table import CHUNK_ROWS, Chunk, Table


class Frame(Table):
    """Rows are numbered by position, from 0."""

    def __init__(self, frame: Any, name: str) -> None:
        self.name, self._frame = name, frame
        self._labels = list(frame if isinstance(frame, Mapping) else frame.columns)
        self.header = list(map(str, self._labels))

    def is_categorical(self, name: str) -> bool:
        column = self._frame[self._labels[self.position(name)]]
        return str(getattr(column, "dtype", "")).lower().startswith(("categor", "enum"))

    def _read(self, positions: dict[str, int]) -> Iterator[Chunk]:
        columns = {name: self._frame[self._labels[j]] for name, j in positions.items()}
        for name, column in columns.items():
            if isinstance(column, str | Mapping | Set) or not hasattr(column, "__len__"):
                raise TypeError(
                    f"column {name!r} of {self.name} must hold a value for each row, in a list or "
                    f"an array, but it is {column!r:.60}"
                )
        lengths = {name: len(column) for name, column in columns.items()}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"the columns of {self.name} differ in length: {lengths}")
        size = max(lengths.values())
        for start in range(0, size, CHUNK_ROWS):
            stop = min(start + CHUNK_ROWS, size)
            rows = np.arange(start, stop)
            yield {
                name: Cells(self.name, name, rows, _values(getattr(col, "iloc", col)[start:stop]))
                for name, col in columns.items()
            }


def _values(part: Any) -> Any:
    """An array if all are numbers, and otherwise a list."""
    if np.ma.isMaskedArray(part):
        return part.tolist()
    if hasattr(part, "dtype") and (array := np.asarray(part)).dtype.kind in "biuf":
        return array if array.ndim == 1 else list(array)
    return part.to_list() if hasattr(part, "to_list") else list(part)
