"""What items have been described with, as the encoder's keys and raw numbers."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynucb.engine import PIECE, read_raw_columns, read_raw_row, read_raw_rows
from dynucb.features import KEY_LIMIT, MAX_LIST, RawRows, as_rows, column_of, is_number
from dynucb.storage import Snapshot, require
from dynucb.validation import LARGEST, FloatArray, IntArray, check_values, is_sparse, refuse_masked

Singles = NDArray[np.float32]

_WIDE = 16  # So many numbers that most rows have are held in single precision,
_LARGEST_SINGLE = 1e4  # unless they are larger, as times and ids are.
_WIDEST_DENSE = 64  # A sparse matrix with more columns holds tags, each with a weight.
_CHUNK = 2**19  # numbers
_ROUNDING = 0.01  # of a column's deviation: the most that half precision may move an embedding
_NO_KEYS = np.zeros(0)


class Rows(NamedTuple):
    """Some items' descriptions: a dense table, in which NaN is missing, and all the rest."""

    keys: FloatArray  # of the table's columns
    table: NDArray[Any]
    rest: RawRows
    is_vectors: bool = False  # whether the table has only entries of vectors, which no filter reads

    @property
    def owners(self) -> IntArray:
        """The row of each of the other pairs."""
        return np.repeat(np.arange(self.rest.size), np.diff(self.rest.starts))


def families(keys: FloatArray) -> FloatArray:
    """What tells the keys' columns: a number's own key, and a category's column hash."""
    return np.where(is_number(keys), keys, column_of(keys))


def read_descriptions(features: Any) -> tuple[list[Rows], dict[float, str]]:
    """Check the argument `features`. Return its rows in pieces, and each family's column."""
    if isinstance(features, np.ndarray) and features.dtype.kind in "biuf":
        return _read_array(features)
    if is_sparse(features):
        is_wide = features.shape[-1] > _WIDEST_DENSE
        return _read_sparse(features.tocsr()) if is_wide else _read_array(features.toarray())
    if hasattr(features, "iloc") and features.ndim == 2 and features.columns.dtype.kind in "iu":
        features = features.rename(columns=str)  # The same columns, but read much sooner.
    if isinstance(features, Mapping):  # Their rows stay arrays, which are read much sooner.
        features = {k: list(v) if _is_numbers(v, 2) else v for k, v in features.items()}
    names, pieces, rows = dict[float, str](), list[Rows](), iter(as_rows("features", features))
    while piece := list(islice(rows, PIECE)):
        piece, keys, table = _take_vectors(piece, names)
        rest = read_raw_rows("features", piece, PIECE * len(pieces))
        pieces.append(Rows(keys, table, rest, is_vectors=True))
        found, firsts = np.unique(families(pieces[-1].rest.pairs[:, 0]), return_index=True)
        for family, owner in zip(found.tolist(), pieces[-1].owners[firsts].tolist(), strict=True):
            if family not in names:
                names = _columns_of(piece[owner]) | names
        pieces[-1] = _with_table(pieces[-1], _common_numbers(pieces[-1]))
    return pieces, names


def _is_numbers(value: Any, axes: int) -> bool:
    is_array = type(value) is np.ndarray and value.ndim == axes
    return is_array and value.dtype.kind in "iuf" and _WIDE <= value.shape[-1] <= MAX_LIST


def _take_vectors(
    rows: list[Any], names: dict[float, str]
) -> tuple[list[Any], FloatArray, Singles]:
    """The rows without the embeddings that all of them have, and the keys and a table of those."""
    keys, tables = [_NO_KEYS], [np.zeros((len(rows), 0), np.float32)]
    for column, first in rows[0].items() if set(map(type, rows)) == {dict} else ():
        vectors = [row.get(column) for row in rows] if _is_numbers(first, 1) else [None]
        if all(_is_numbers(each, 1) and len(each) == len(first) for each in vectors):  # type: ignore[arg-type]
            table = np.array(vectors)
            if not (np.abs(table) > _LARGEST_SINGLE).any():
                keys.append(_keys_of({column: np.zeros(len(first))}))
                tables.append(table.astype(np.float32, copy=False))
                names.update(dict.fromkeys(keys[-1].tolist(), str(column)))
                rows = [{k: v for k, v in row.items() if k != column} for row in rows]
    return rows, np.concatenate(keys), np.hstack(tables)


def _keys_of(row: Any) -> FloatArray:
    return np.frombuffer(read_raw_row("features", row))[::2]


def _columns_of(row: Any) -> dict[float, str]:
    is_bare = isinstance(row, list | tuple | np.ndarray) and not hasattr(row, "_asdict")
    return {
        family: "features" if is_bare else str(name)
        for name, pairs in read_raw_columns("features", row).items()
        for family in families(np.frombuffer(pairs)[::2]).tolist()
    }


def _read_array(array: NDArray[Any]) -> tuple[list[Rows], dict[float, str]]:
    if array.ndim != 2 or array.shape[1] > MAX_LIST:
        raise ValueError(
            f"features has shape {array.shape}, but an array needs a row for each item, of at "
            f"most {MAX_LIST:,} numbers"
        )
    refuse_masked("features", array)
    keys, pieces = _keys_of(np.zeros(array.shape[1])), []
    for first in range(0, len(array), PIECE):
        table = np.asarray(array[first : first + PIECE])
        if table.dtype.kind == "f" and (beyond := np.abs(table) > np.float64(LARGEST)).any():
            i, j = np.argwhere(beyond)[0]
            raise ValueError(
                f"features[{first + i}, {j}] is {table[i, j]:g}, but a number must be finite, "
                f"within ±{LARGEST:g}"
            )
        piece = Rows(keys, table, _empty(len(table)), is_vectors=True)
        pieces.append(piece if len(keys) >= _WIDE else _without_table(piece))
    return pieces, dict.fromkeys(keys.tolist(), "features")


def _read_sparse(matrix: Any) -> tuple[list[Rows], dict[float, str]]:
    matrix = matrix.astype(np.float64)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    check_values("features.data", matrix.data, -LARGEST, LARGEST)
    used, codes = np.unique(matrix.indices, return_inverse=True)
    keys = read_raw_rows("features", [{"features": f"#{j}"} for j in used.tolist()]).pairs[:, 0]
    pairs, pieces = np.column_stack([keys[codes], matrix.data]), []
    for first in range(0, matrix.shape[0], PIECE):
        starts = matrix.indptr[first : first + PIECE + 1].astype(np.int64)
        rest = RawRows(starts - starts[0], pairs[starts[0] : starts[-1]])
        pieces.append(Rows(_NO_KEYS, np.zeros((rest.size, 0), np.float32), rest))
    return pieces, dict.fromkeys(families(keys[:1]).tolist(), "features")


def _common_numbers(rows: Rows) -> FloatArray:
    keys, values = rows.rest.pairs[is_number(rows.rest.pairs[:, 0])].T
    found, counts = np.unique(keys, return_counts=True)
    common = np.setdiff1d(
        found[2 * counts > rows.rest.size], keys[np.abs(values) > _LARGEST_SINGLE]
    )
    return common if len(common) >= _WIDE else _NO_KEYS


def _with_table(rows: Rows, keys: FloatArray) -> Rows:
    """With the numbers of these sorted keys moved into the table."""
    if not len(keys):
        return rows
    (found, values), owners = rows.rest.pairs.T, rows.owners
    places = np.searchsorted(keys, found) % len(keys)
    moves, table = keys[places] == found, np.full((rows.rest.size, len(keys)), np.nan, np.float32)
    table[owners[moves], places[moves]] = values[moves]
    starts = np.searchsorted(owners[~moves], np.arange(len(table) + 1))
    rest = RawRows(starts, rows.rest.pairs[~moves])
    return Rows(np.append(rows.keys, keys), np.hstack([rows.table, table]), rest)


def _without_table(rows: Rows) -> Rows:
    owners, places = np.nonzero(rows.table == rows.table)
    pairs = np.column_stack([rows.keys[places], rows.table[owners, places]]).astype(np.float64)
    starts = np.searchsorted(owners, np.arange(len(rows.table) + 1))
    return Rows(_NO_KEYS, rows.table[:, :0], RawRows(starts, pairs))


class Descriptions:
    """The rows of all items, by their slots. The table lies in chunks, so that it can grow.

    A chunk is held in half precision for as long as that holds its numbers exactly.
    """

    def __init__(self) -> None:
        self.keys, self.names = _NO_KEYS, dict[float, str]()
        self._chunks: list[NDArray[Any]] = []
        self._rest: list[bytes] = []  # Slots past its end have none.
        self.size = 0  # slots

    def reserve(self, slots: int) -> None:
        self.size = max(self.size, slots)
        while len(self.keys) and len(self._chunks) * self._height < self.size:
            self._chunks.append(np.full((self._height, len(self.keys)), np.nan, np.float16))

    @property
    def _height(self) -> int:
        return min(_CHUNK // len(self.keys), PIECE)

    def _by_chunk(self, slots: IntArray) -> Iterator[tuple[int, IntArray, IntArray]]:
        """Each chunk that has some of the slots, which of them those are, and their rows in it."""
        if len(self.keys) and len(slots) == 1:
            yield slots.item() // self._height, np.zeros(1, np.int64), slots % self._height
        elif len(self.keys) and len(slots):
            numbers, rows = np.divmod(slots, self._height)
            order = np.argsort(numbers, kind="stable")
            for some in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
                yield numbers[some[0]], some, rows[some]

    def write(self, slots: IntArray, rows: Rows) -> None:
        table = _rounded(rows.table) if rows.is_vectors and len(slots) == PIECE else rows.table
        if not np.array_equal(rows.keys, self.keys):
            self._widen(rows.keys[~np.isin(rows.keys, self.keys)])
            order = np.argsort(self.keys)
            given, table = table, np.full((len(slots), len(self.keys)), np.nan, np.float32)
            table[:, order[np.searchsorted(self.keys, rows.keys, sorter=order)]] = given
        self._store(slots, table)
        if self._rest or len(rows.rest.pairs):
            self._rest += [b""] * (self.size - len(self._rest))
            joined, ends = rows.rest.pairs.tobytes(), (16 * rows.rest.starts).tolist()
            for slot, start, end in zip(slots.tolist(), ends, ends[1:], strict=False):
                self._rest[slot] = joined[start:end]

    def _store(self, slots: IntArray, table: NDArray[Any]) -> None:
        """Into the first columns."""
        for number, some, places in self._by_chunk(slots):
            chunk, values = self._chunks[number], table[some]
            if chunk.dtype == np.float16 != values.dtype and not _fits_halves(values):
                chunk = self._chunks[number] = chunk.astype(np.float32)
            chunk[places, : table.shape[1]] = values

    def _widen(self, added: FloatArray) -> None:
        if len(added):
            old, self._chunks, self.keys = self._chunks, [], np.append(self.keys, added)
            self.reserve(self.size)
            for number, table in enumerate(old):
                slots = np.arange(number * len(table), min((number + 1) * len(table), self.size))
                self._store(slots, table)

    def erase(self, slots: IntArray) -> None:
        self.write(slots, Rows(_NO_KEYS, np.zeros((len(slots), 0)), _empty(len(slots))))

    def read(self, slots: IntArray, columns: IntArray | None = None) -> Rows:
        """With `columns`, the table has only these."""
        keys = self.keys if columns is None else self.keys[columns]
        table = np.empty((len(slots), len(keys)), np.float32)
        for number, some, places in self._by_chunk(slots) if len(keys) else ():
            chunk = self._chunks[number]
            table[some] = chunk[places] if columns is None else chunk[np.ix_(places, columns)]
        if not self._rest:
            return Rows(keys, table, _empty(len(slots)))
        self._rest += [b""] * (self.size - len(self._rest))
        return Rows(keys, table, _joined(map(self._rest.__getitem__, slots.tolist())))

    def export(self, snapshot: Snapshot) -> None:
        keys, table, (starts, pairs), _ = self.read(snapshot.arrays["item_slots"])
        snapshot.header["item_columns"] = [[int(key), name] for key, name in self.names.items()]
        snapshot.arrays |= {"table_keys": keys.copy(), "item_table": table}
        snapshot.arrays |= {"item_starts": starts, "item_pairs": pairs}


def _fits_halves(table: NDArray[Any]) -> bool:
    with np.errstate(over="ignore"):
        return np.array_equal(table.astype(np.float16), table, equal_nan=True)


def _rounded(table: NDArray[Any]) -> NDArray[Any]:
    """Many embeddings in half precision, unless that would blur one of their columns."""
    peaks = np.abs(table, dtype=np.float32).max(axis=0)
    errors = np.maximum(2.0**-11 * peaks, 2.0**-25)
    is_fine = (errors <= _ROUNDING * table.std(axis=0, dtype=np.float64)) | (peaks == 0)
    return table.astype(np.float16) if (is_fine & (peaks < _LARGEST_SINGLE)).all() else table


def saved_descriptions(snapshot: Snapshot) -> tuple[Rows, dict[float, str]]:
    """What `Descriptions.export` wrote, after checking it."""
    count, table = len(snapshot.header["item_ids"]), snapshot.arrays["item_table"]
    keys = snapshot.get("table_keys", "f", None, low=1, high=KEY_LIMIT)
    require(len(np.unique(keys)) == len(keys) <= _CHUNK, "a key is repeated")
    require(table.dtype == np.float32 and table.shape == (count, len(keys)), "item_table is amiss")
    peaks = (np.fmax.reduce(table, None, initial=0), -np.fmin.reduce(table, None, initial=0))
    require(max(peaks) <= np.float32(LARGEST), "item_table holds a value that is out of range")
    pairs = snapshot.get("item_pairs", "f", None, 2, low=-LARGEST, high=LARGEST)
    require(((pairs[:, 0] >= 1) & (pairs[:, 0] < KEY_LIMIT)).all(), "a key is out of range")
    starts = snapshot.get("item_starts", "i", count + 1)
    is_whole = starts[0] == 0 and starts[-1] == len(pairs) and (np.diff(starts) >= 0).all()
    require(is_whole, "item_starts does not match item_pairs")
    names = {float(key): str(name) for key, name in snapshot.header["item_columns"]}
    return Rows(keys, table, RawRows(starts, pairs)), names


def some_of(rows: Rows, kept: IntArray) -> Rows:
    return Rows(rows.keys, rows.table[kept], _joined(map(rows.rest.row, kept.tolist())))


def _empty(count: int) -> RawRows:
    return RawRows(np.zeros(count + 1, np.int64), np.zeros((0, 2)))


def _joined(rows: Iterable[bytes]) -> RawRows:
    parts = list(rows)
    ends = np.cumsum(np.fromiter(map(len, parts), np.int64, len(parts)))
    return RawRows(np.append(0, ends // 16), np.frombuffer(b"".join(parts)).reshape(-1, 2))
