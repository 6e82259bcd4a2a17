"""PyArrow, which reads and converts columns. Only its first use imports it: serving has none."""

import contextlib
import importlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dynucb.logs._text import LISTS, list_of, text_of


class _Module:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(importlib.import_module(self._name), name))
        return found


pa, pc, pa_csv, pa_fs, pa_json, pa_parquet = (
    _Module(f"pyarrow{part}") for part in ("", ".compute", ".csv", ".fs", ".json", ".parquet")
)


def is_list(kind: Any) -> bool:
    return hasattr(kind, "value_field") and not pa.types.is_map(kind)


def cast(values: Any, kind: Any, safe: bool = True) -> Any:
    """None if any value does not fit. Each misfit is slow, so the first few are tried alone."""
    with contextlib.suppress(pa.ArrowInvalid):
        values[:16].cast(kind, safe=safe)
        return values.cast(kind, safe=safe)
    return None


def as_array(values: Any) -> Any:
    """One Arrow array for a column in any container. Values of mixed kinds become text."""
    if isinstance(values, np.ndarray) and values.ndim == 2:
        return pa.FixedSizeListArray.from_arrays(as_array(values.ravel()), values.shape[1])
    if hasattr(values, "to_arrow"):
        return values.to_arrow()
    is_typed = getattr(values, "dtype", None) != np.dtype(object) and hasattr(values, "dtype")
    if isinstance(values, pa.Array | pa.ChunkedArray) or is_typed or _are_alike(values):
        with contextlib.suppress(pa.ArrowException, OverflowError, TypeError):
            array = pa.array(values, from_pandas=True)
            if "extension<pandas" not in str(
                array.type
            ):  # Intervals and periods go by their names.
                return array
    if any(isinstance(value, LISTS) for value in values):
        return pa.array([list(map(_text, list_of(value))) for value in values])
    return pa.array(list(map(_text, values)), pa.string())


def _are_alike(values: Sequence[Any]) -> bool:
    """Arrow would make a list of a string that stands among lists, or a date of a number."""
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) == 2 and float in kinds and int not in kinds:  # pandas marks gaps with NaN.
        return all(math.isnan(value) for value in values if type(value) is float)
    return len(kinds) < 2 or kinds == {int, float}


def _text(value: Any) -> str:
    return str(value) if isinstance(value, (dict, *LISTS)) else text_of(value)


def flattened(table: Any) -> Any:
    """Nested columns come up to the top, under names such as context.age."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table
