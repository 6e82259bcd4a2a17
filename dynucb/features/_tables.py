"""A table that is numbers if it can be, and raw rows otherwise."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynucb.features._rows import as_row, as_rows


def may_be_raw(table: Any) -> bool:
    """Whether it is a frame, a dict of columns, or holds dicts."""
    if isinstance(table, Mapping) or hasattr(type(table), "columns"):
        return True
    is_listed = isinstance(table, list | tuple) or getattr(table, "dtype", None) == np.dtype("O")
    return is_listed and any(isinstance(row, Mapping) for row in table)


def copied_rows(name: str, table: Any) -> NDArray[np.object_]:
    """A dict for each row, which shares nothing that the caller could change."""
    rows = (as_row(f"{name}[{i}]", row) for i, row in enumerate(as_rows(name, table)))
    return np.fromiter(({k: _copied(v) for k, v in row.items()} for row in rows), object)


def _copied(value: Any) -> Any:
    return value if isinstance(value, str | int | float) else copy.deepcopy(value)
