"""A partitioned Parquet log as checked numbers. Every fault is named with its file."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as pads

from dynucb.distributed._layout import Layout
from dynucb.engine import Rows
from dynucb.logs import Table
from dynucb.validation import LARGEST, Coded, FloatArray, encode

_BATCH_NUMBERS = 2**22  # read at a time
_NUMERIC = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal
_TEXT = pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view
_LISTS = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list


def find_files(log: Any) -> list["File"]:
    """The files under some paths or URIs. Names that start with _ or . are passed over."""
    sources = [log] if isinstance(log, str | os.PathLike) or not isinstance(log, Iterable) else log
    files: list[File] = []
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            raise TypeError(f"log must be a folder, a file or a list of them, not {log!r:.80}")
        if "://" not in str(source):
            source = Path(source).resolve()  # Workers have other working folders.
            if not source.exists():
                raise FileNotFoundError(f"there is no file or folder {source}")
        try:
            dataset = pads.dataset(str(source), format="parquet", partitioning="hive")
        except (OSError, pa.ArrowException) as error:
            raise ValueError(f"{source} cannot be read as Parquet: {error}") from None
        sizes = dataset.filesystem.get_file_info(dataset.files)
        files += map(File, dataset.get_fragments(), (info.size for info in sizes))
    if not files:
        raise ValueError(f"there are no files in {log!r:.200}")
    name, count = Counter(file.name for file in files).most_common(1)[0]
    if count > 1:
        raise ValueError(f"log has {name} more than once, so its rows would count twice")
    return sorted(files, key=lambda file: file.name)


class File(Table):
    """Its columns include those that its folders name, as in day=3/. Rows are numbered from 1."""

    def __init__(self, fragment: Any, size: int) -> None:
        self.name, self.size, self._fragment = fragment.path, size, fragment
        self._keys = pads.get_partition_keys(fragment.partition_expression)

    def rows(self, layout: Layout) -> Iterator[Rows]:
        try:
            stored = self._fragment.physical_schema.names
            self.header = stored + [key for key in self._keys if key not in stored]
            wanted = [*layout.features, layout.reward, layout.weight, layout.owner]
            names = {name: self.header[self.position(name)] for name in wanted if name}
            for key in set(names.values()).difference(stored):
                if type(value := self._keys[key]) is int and f"{key}={value}/" not in self.name:
                    raise ValueError(
                        f"{self.name}: the {key!r} in its folder's name could be text, or the "
                        f"number {value}. Store that column inside the files."
                    )
            batches = self._fragment.to_batches(
                columns=[name for name in dict.fromkeys(names.values()) if name in stored],
                batch_size=_BATCH_NUMBERS // layout.n_features,
                batch_readahead=1,
            )
            self._first = 1
            for batch in filter(len, batches):
                columns = {
                    name: batch[real] if real in stored else pa.repeat(self._keys[real], len(batch))
                    for name, real in names.items()
                }
                yield self._checked(columns, layout)
                self._first += len(batch)
        except (OSError, pa.ArrowException) as error:
            raise ValueError(f"{self.name} cannot be read as Parquet: {error}") from None

    def _checked(self, columns: dict[str, Any], layout: Layout) -> Rows:
        for name, column in columns.items():
            if pa.types.is_dictionary(column.type):
                columns[name] = column = column.dictionary_decode()
            if column.null_count:
                self._refuse(name, pc.index(column.is_null(), True).as_py(), "is missing")
        features = np.hstack([self._block(name, columns[name]) for name in layout.features])
        if features.shape[1] != layout.n_features:
            raise ValueError(
                f"{self.name}, row {self._first:,}: the features come to {features.shape[1]} "
                f"numbers, but the policy was made with n_features={layout.n_features}"
            )
        rewards = self._numbers(layout.reward, columns[layout.reward])
        weights = np.ones(len(rewards))
        if layout.weight:
            weights = self._numbers(layout.weight, columns[layout.weight], low=0.0)
        owners = self._ids(layout.owner, columns[layout.owner]) if layout.owner else None
        return Rows(features, rewards, weights, owners)

    def _block(self, name: str, column: Any) -> FloatArray:
        """The features in a column of numbers, or of lists of numbers."""
        if not any(is_kind(column.type) for is_kind in _LISTS):
            return self._numbers(name, column)[:, None]
        lengths = pc.list_value_length(column).to_numpy()
        width = int(np.bincount(lengths).argmax())
        if (lengths != width).any():
            row = int(np.argmax(lengths != width))
            self._refuse(name, row, f"has {lengths[row]} numbers, where other rows have {width}")
        return self._numbers(name, column.flatten(), width=width).reshape(len(column), width)

    def _numbers(self, name: str, column: Any, low: float = -LARGEST, width: int = 1) -> FloatArray:
        if not any(is_kind(column.type) for is_kind in _NUMERIC):
            raise ValueError(
                f"{self.name}: column {name!r} holds {column.type}, and not numbers. Encode it "
                "first, or use dynucb.fit, which reads raw columns in one process."
            )
        values: FloatArray = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        is_good = (low <= values) & (values <= LARGEST)
        if not is_good.all():
            place = int(np.argmin(is_good))
            fault = f"holds {values[place]:g}, but must be a number from {low:g} to {LARGEST:g}"
            self._refuse(name, place // width, fault)
        return values

    def _ids(self, name: str, column: Any) -> Coded:
        kinds = pa.types.is_integer, pa.types.is_floating, *_TEXT
        if not any(is_kind(column.type) for is_kind in kinds):
            raise ValueError(
                f"{self.name}: column {name!r} holds {column.type}, but an id must be an int or a "
                "string. Cast it to one."
            )
        values = column.to_numpy(zero_copy_only=False)
        if values.dtype.kind == "f":  # pandas turns ints to floats wherever one was missing.
            is_id = (np.abs(values) < 2.0 ** (np.finfo(values.dtype).nmant + 1)) & (
                values == values.round()
            )
            if not is_id.all():
                row = int(np.argmin(is_id))
                self._refuse(name, row, f"holds {values[row]}, but an id is an int or a string")
            values = values.astype(np.int64)
        return encode(name, values)

    def _refuse(self, name: str, row: int, fault: str) -> NoReturn:
        raise ValueError(
            f"{self.name}, row {self._first + row:,}: column {name!r} {fault}. Drop or mend it."
        )
