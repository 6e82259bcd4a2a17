"""A source that has been read, once. Its columns can then be gone through in any order."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from dynucb.logs._arrow import flattened, pa
from dynucb.logs._batches import MAX_COLUMNS, Batch, Request
from dynucb.logs._cells import Cells
from dynucb.logs._files import File
from dynucb.logs._numbers import as_decimals
from dynucb.logs._sources import read_source
from dynucb.logs._spool import Spool
from dynucb.logs._text import is_under, matches
from dynucb.notices import progress_bar

_UNKNOWN: Any = None  # the length of a progress bar


class NoRowsError(ValueError):
    pass


class Table:
    """`optional` names may be absent. If `sparse`, an absent number is 0 and text a category.

    The columns that other files of the log have `elsewhere` are empty where records lack them.
    """

    def __init__(
        self,
        source: Any,
        role: str,
        request: Request,
        progress: bool = False,
        optional: Iterable[str] = (),
        sparse: bool = False,
        elsewhere: Iterable[str] = (),
    ) -> None:
        self.name = name_of(source, role)
        self._spool, self._sparse, self._numeric = Spool(), sparse, set[str]()
        #: The columns that were read, under the names asked for, and each one's own name.
        self.labels: dict[str, str] = {}
        #: Those that a source which has types stores as text.
        self.typed_as_text = set[str]()
        self.sizes: list[int] = []
        self.delimiter: str | None = None
        needed, header = [name for name in request.names if name not in optional], dict[str, Any]()
        with progress_bar("Reading", _UNKNOWN, progress) as show:
            for batch in read_source(source, self.name, request):
                batch = batch._replace(table=flattened(batch.table))
                self._add(batch, request, () if batch.is_sparse else needed)
                header |= dict.fromkeys(batch.header)
                show(sum(self.sizes))
        self.n_rows = sum(self.sizes)
        self.labels |= {name: name for name in elsewhere if name not in self.labels}
        if not self.n_rows:
            raise NoRowsError(f"{self.name} is empty: it has no rows")
        for name in needed:
            if not self.under(name):
                raise batch._replace(source=self.name, header=list(header)).lacks(name)

    def _add(self, batch: Batch, request: Request, needed: Iterable[str]) -> None:
        labels = batch.table.column_names
        at = {name: j for name in request.names if (j := batch.position(name)) is not None}
        for name in needed:
            if name not in at and not any(is_under(label, name) for label in labels):
                raise batch.lacks(name)
        for j, label in enumerate(labels):
            if j not in at.values() and request.wants(label):
                at[label.strip()] = batch.position(label) or 0
        if len(self.labels.keys() | at) > MAX_COLUMNS:
            raise ValueError(f"{self.name} has more than {MAX_COLUMNS:,} columns, the limit")
        if len(batch.rows):
            for name, j in at.items():
                column = batch.source, name, batch.rows, batch.table.column(j)
                is_text = bool(re.search("string|binary", str(column[-1].type)))
                is_amount = batch.delimiter and is_text and name in request.amounts
                cells = (as_decimals(*column) if is_amount else None) or Cells(*column)
                cells.is_categorical |= self._sparse and cells.is_text and not cells.is_empty()
                self._spool.add((name, len(self.sizes)), cells)
                self.labels[name] = labels[j]
                if is_text and not batch.delimiter:
                    self.typed_as_text.add(name)
                self._numeric |= {name} if cells.is_numeric else set()
            self._spool.add(None, (batch.source, batch.rows))
            self.sizes.append(len(batch.rows))
            self.delimiter = batch.delimiter

    def under(self, name: str) -> list[str]:
        """The column of this name, or else those that are nested in it."""
        nested = [key for key in self.labels if is_under(key, name)]
        if name not in self.labels or (nested and all(c.is_empty() for c in self[name])):
            return nested
        return [name]

    def __getitem__(self, name: str) -> Iterator[Cells]:
        """A column, batch by batch."""
        if name not in self.labels:
            if not (found := matches(name, list(self.labels))):
                raise ValueError(f"{name!r} is not one column of {self.name}: {self.under(name)}")
            name = list(self.labels)[found[0]]
        for number, (source, rows) in enumerate(self._spool[None]):
            cells = next(self._spool[name, number], None)
            if self._sparse and name in self._numeric and (cells is None or cells.is_numeric):
                values = cells.values.cast(pa.float64()) if cells else pa.array(np.zeros(len(rows)))
                cells = Cells(source, name, rows, values.fill_null(0.0))
            yield cells or Cells(source, name, rows, pa.nulls(len(rows)))


def name_of(source: Any, role: str) -> str:
    if isinstance(source, File):
        return source.name
    return str(os.fspath(source)) if isinstance(source, str | os.PathLike) else f"the {role}"


def count_texts(column: Iterable[Cells], most: int | None = None) -> Counter[str]:
    """How often each text occurs. Past twice `most` different ones, the rarest are let go."""
    counts = Counter[str]()
    for cells in column:
        texts, codes = cells.coded
        for text, count in zip(texts.to_pylist(), np.bincount(codes).tolist(), strict=True):
            counts[text] = counts.get(text, 0) + count
        if most and len(counts) > 2 * most:
            counts = Counter(dict(counts.most_common(most)))
    return counts
