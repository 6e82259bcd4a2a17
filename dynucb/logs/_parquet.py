"""Parquet, through DuckDB."""

import contextlib
import glob
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dynucb.logs._cells import Cells
from dynucb.logs._table import CHUNK_ROWS, Chunk, Table

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "threads": 1,  # More would read ahead, and take memory for it.
}


class Parquet(Table):
    """Rows are numbered from 1."""

    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        with self._select(["*"], "DESCRIBE") as result:
            self.header, self._kinds, *_ = map(list, zip(*result.fetchall(), strict=True))

    def _read(self, positions: dict[str, int]) -> Iterator[Chunk]:
        # Columns go by number, so that no text of the user's enters a query.
        columns = (
            f"#{j + 1}" + "::VARCHAR" * self._kinds[j].startswith("TIME")
            for j in positions.values()
        )
        with self._select(columns) as result:
            first = 1
            while records := result.fetchmany(CHUNK_ROWS):
                rows, first = first + np.arange(len(records)), first + len(records)
                yield {
                    name: Cells(self.name, name, rows, _typed(values))
                    for name, values in zip(positions, zip(*records, strict=True), strict=True)
                }

    @contextlib.contextmanager
    def _select(self, columns: Iterable[str], prefix: str = "") -> Iterator[Any]:
        try:
            import duckdb
        except ImportError:
            raise ImportError(
                "reading Parquet needs DuckDB. Install dynucb's extra, logs, or run: "
                "pip install duckdb"
            ) from None
        query = f"{prefix} SELECT {', '.join(columns)} FROM read_parquet(?, hive_partitioning = 0)"
        try:
            with duckdb.connect(config=_SETTINGS) as connection:
                connection.execute("SET enable_progress_bar = false")  # It would go to stdout.
                yield connection.execute(query, [glob.escape(str(self._path.resolve()))])
        except duckdb.Error as error:
            fault = str(error).partition("\n")[0]
            raise ValueError(f"{self.name} cannot be read as Parquet: {fault}") from None


def _typed(values: tuple[Any, ...]) -> Any:
    kinds = set(map(type, values))
    is_small = kinds == {int} and max(map(abs, values)) < 2**63
    return np.array(values) if is_small or kinds == {float} else values
