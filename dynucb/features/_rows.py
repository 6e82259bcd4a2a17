"""Raw rows, in whatever form they come, as dicts and then as features."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dynucb.features._values import MAX_FEATURES, MAX_KEYS, MAX_LIST, column_name, features_of
from dynucb.validation import FloatArray, IntArray, is_sparse, refuse_masked, shown

#: A quick way from a dict to the bytes of its features. It gives None where it has none.
QuickReader: TypeAlias = Callable[[Any], bytes | None]

_POSITIONS = [*map(str, range(MAX_LIST))]


class RawRows(NamedTuple):
    """Row i is `pairs[starts[i] : starts[i + 1]]`: a key and a number for each of its features."""

    starts: IntArray
    pairs: FloatArray

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def row(self, i: int) -> bytes:
        return self.pairs[self.starts[i] : self.starts[i + 1]].tobytes()

    @classmethod
    def of(cls, rows: Iterable[bytes]) -> "RawRows":
        joined, ends = bytearray(), array("q", [0])
        for row in rows:
            joined += row
            ends.append(len(joined))
        return cls(np.frombuffer(ends, np.int64) // 16, np.frombuffer(joined).reshape(-1, 2))


def as_row(name: str, context: Any) -> dict[Any, Any]:
    """A context as a dict. The keys of a bare list or array are its positions, as text."""
    if context is None or isinstance(context, Mapping):
        row = {} if context is None else context
        limit = MAX_KEYS
    elif hasattr(context, "_asdict"):
        return as_row(name, context._asdict())
    elif _is_frame(context) or is_sparse(context) or getattr(context, "ndim", 0) == 2:
        _refuse_lazy(name, context)
        if context.shape[0] != 1:
            raise ValueError(f"{name} has {context.shape[0]:,} rows, but it must be one row")
        return as_row(name, next(iter(as_rows(name, context))))
    elif hasattr(context, "to_dict") and hasattr(context, "index"):  # a row of pandas
        return as_row(name, context.to_dict())
    elif isinstance(context, list | tuple) or getattr(context, "ndim", 0) == 1:
        row, limit = context, MAX_LIST
    else:
        raise TypeError(
            f"{name} must be a dict from columns to values, such as {{'country': 'DE'}}, but it "
            f"is {shown(context):.80}"
        )
    if len(row) > limit:
        raise ValueError(f"{name} has {len(row):,} keys, and the limit is {limit:,}")
    if isinstance(row, Mapping):
        return row if type(row) is dict else dict(row)
    refuse_masked(name, row)
    return dict(zip(_POSITIONS, _as_list(row), strict=False))


def as_rows(name: str, contexts: Any) -> Iterable[Any]:
    """The rows of a frame, a dict of columns, a 2-D array or a list."""
    if isinstance(contexts, Mapping):
        return _rows_of_columns(name, contexts)
    if _is_frame(contexts):
        import narwhals.stable.v2 as narwhals

        _refuse_lazy(name, contexts)
        frame = narwhals.from_native(contexts, eager_only=True)
        return frame.iter_rows(named=True) if frame.columns else [None] * len(frame)
    if is_sparse(contexts):
        return (row.toarray().ravel() for row in contexts.tocsr())
    if isinstance(contexts, np.ndarray) and contexts.dtype.names:
        return _rows_of_columns(name, {key: contexts[key] for key in contexts.dtype.names})
    if isinstance(contexts, str | bytes | set | frozenset) or not isinstance(contexts, Iterable):
        raise TypeError(
            f"{name} must be a data frame or a list of dicts, but it is {shown(contexts):.80}"
        )
    return contexts


def encode_row(name: str, context: Any, quick: QuickReader) -> bytes:
    """A context's features, or an error that names the column at fault."""
    if (features := quick(context)) is not None:
        return features
    row = as_row(name, context)
    if row is not context and (features := quick(row)) is not None:
        return features
    return b"".join(encode_columns(name, row, quick))


def encode_columns(name: str, row: dict[Any, Any], quick: QuickReader) -> Iterator[bytes]:
    """The same, column by column."""
    size = 0
    for key, value in list(row.items()):
        if (part := quick({key: value})) is None:
            try:
                part = array("d", features_of(column_name(key), value)).tobytes()
            except (TypeError, ValueError) as error:
                kind = TypeError if isinstance(error, TypeError) else ValueError
                raise kind(f"{name}[{shown(key):.80}] {error}") from None
        if (size := size + len(part) // 16) > MAX_FEATURES:
            raise ValueError(f"{name} has more than {MAX_FEATURES:,} values, which is the limit")
        yield part


def encode_rows(name: str, contexts: Any, quick: QuickReader, first: int = 0) -> RawRows:
    """In messages, the rows are numbered from `first`."""
    rows = enumerate(as_rows(name, contexts), first)
    return RawRows.of(quick(row) or encode_row(f"{name}[{i}]", row, quick) for i, row in rows)


def _is_frame(table: Any) -> bool:
    return hasattr(type(table), "columns")


def _refuse_lazy(name: str, table: Any) -> None:
    if hasattr(type(table), "collect"):
        raise TypeError(f"{name} is a lazy frame. Pass {name}.collect().")


def _as_list(values: Any) -> Any:
    if isinstance(values, np.ndarray):
        is_time = values.dtype.kind in "mM"  # In nanoseconds, they would turn into ints.
        return (values.astype(f"{values.dtype.kind}8[us]") if is_time else values).tolist()
    to_list = getattr(values, "to_pylist", None) or getattr(values, "to_list", None)
    return to_list() if to_list else values


def _rows_of_columns(name: str, columns: Mapping[Any, Any]) -> Iterator[dict[Any, Any]]:
    for key, column in columns.items():
        if isinstance(column, str | bytes | Mapping) or not hasattr(column, "__len__"):
            raise TypeError(
                f"{name}[{shown(key):.80}] is {shown(column):.80}, and not a column of values. "
                "For a single row, pass a list of one dict."
            )
        refuse_masked(f"{name}[{shown(key):.80}]", column)
    if len(sizes := {len(column) for column in columns.values()}) > 1:
        raise ValueError(f"the columns of {name} have different lengths: {sorted(sizes)}")
    rows = zip(*map(_as_list, columns.values()), strict=True)
    return (dict(zip(columns, row, strict=True)) for row in rows)
