"""Parquet, through DuckDB."""

import contextlib
import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dynucb.logs._cells import Cells
from dynucb.logs._table import CHUNK_ROWS, Chunk, Table

_OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "threads": 1,  # More would read ahead, and take memory for it.
}


class Parquet(Table):
    """Rows are numbered from 1."""

    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        with self._open() as relation:
            self.header = list(relation.columns)

    def _read(self, positions: dict[str, int]) -> Iterator[Chunk]:
        with self._open() as relation:
            # Columns go by number, so that no name of the user's enters a query.
            kinds = [str(kind) for kind in relation.types]
            relation = relation.project(
                ", ".join(
                    f"#{j + 1}::VARCHAR" if kinds[j].startswith("TIME") else f"#{j + 1}"
                    for j in positions.values()
                )
            )
            first = 1
            while records := relation.fetchmany(CHUNK_ROWS):
                rows, first = first + np.arange(len(records)), first + len(records)
                yield {
                    name: Cells(self.name, name, rows, _typed(values))
                    for name, values in zip(positions, zip(*records, strict=True), strict=True)
                }

    @contextlib.contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            import duckdb
        except ImportError:
            raise ImportError(
                "reading Parquet needs DuckDB. Install dynucb's extra, logs, or run: "
                "pip install duckdb"
            ) from None
        pattern = glob.escape(str(self._path.resolve()))
        try:
            with duckdb.connect(config=_OFFLINE) as connection:
                connection.execute("SET enable_progress_bar = false")  # It would go to stdout.
                yield connection.read_parquet(pattern, hive_partitioning=False)
        except duckdb.Error as error:
            raise ValueError(f"{self.name} cannot be read as Parquet: {error}") from None


def _typed(values: tuple[Any, ...]) -> Any:
    return np.array(values) if set(map(type, values)) == {float} else values
