"""A Parquet file as checked numbers, by the reader of all logs. Every fault names the file."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from dynucb.distributed._layout import Layout
from dynucb.engine import Rows
from dynucb.logs import Cells, File, Request, read_file, read_numbers
from dynucb.validation import LARGEST, Coded, FloatArray, Lookup, encode

_BATCH_NUMBERS = 2**22  # read at a time
_NUMBERS = re.compile(r"(\w*list<\w+: )?(u?int|float|halffloat|double|bool|decimal)")


def has_numbers(files: list[File], names: Sequence[str]) -> bool:
    """Whether the first row is in Parquet, and has these columns as numbers or lists of them."""
    for file in files:
        with file.open() as raw:
            if raw.read(4) != b"PAR1":
                return False
        for batch in read_file(file, Request(names), "parquet", 1):
            if len(batch.rows):
                places, kinds = list(map(batch.position, names)), batch.table.schema.types
                return all(at is not None and _NUMBERS.match(str(kinds[at])) for at in places)
    return True


def rows_of(file: File, layout: Layout) -> Iterator[Rows]:
    others = layout.reward, layout.weight, layout.owner, layout.item
    names = [*layout.features, *filter(None, others)]
    for batch in read_file(file, Request(names), "parquet", _BATCH_NUMBERS // layout.n_features):
        columns = {}
        for name in names:
            if (at := batch.position(name)) is None:
                raise batch.lacks(name)
            columns[name] = Cells(file.name, name, batch.rows, batch.table.column(at))
        if len(batch.rows):
            yield _checked(columns, layout)


def _checked(columns: dict[str, Cells], layout: Layout) -> Rows:
    features = np.hstack([_block(columns[name]) for name in layout.features])
    if features.shape[1] != layout.n_features:
        first = columns[layout.reward]
        raise ValueError(
            f"in row {first.rows[0]} of {first.source}, the features come to {features.shape[1]} "
            f"numbers, but the policy was made with n_features={layout.n_features}"
        )
    rewards = _numbers(columns[layout.reward])
    weights = _numbers(columns[layout.weight], 0.0) if layout.weight else np.ones(len(rewards))
    owners, items = (_ids(columns[name]) if name else None for name in (layout.owner, layout.item))
    return Rows(features, rewards, weights, owners, items)


def _block(cells: Cells) -> FloatArray:
    """The features in a column of numbers, or of lists of numbers."""
    if not cells.holds_lists():
        return _numbers(cells)[:, None]
    flat, lengths = cells.entries()
    width = int(np.bincount(lengths).argmax())
    cells.require(lengths == width, f"but other rows have {width} number(s)")
    return _numbers(flat).reshape(len(cells), width)


def _numbers(cells: Cells, low: float = -LARGEST) -> FloatArray:
    """No file is surveyed beforehand, so there is no telling what 1,234 would mean as text."""
    if not cells.is_numeric and len(cells):
        cells.refuse(
            0,
            "and is not stored as a number. To have raw columns encoded, name the policy, as in "
            '"linucb", and the column of arms.',
        )
    values = read_numbers(cells)
    need = f"but it must be a number from {low:g} to {LARGEST:g}. Drop or mend the row."
    cells.require((low <= values) & (values <= LARGEST), need)
    return values


def _ids(cells: Cells) -> Coded:
    """Numbers stay ints, since the policy is served without an encoding."""
    cells.check_ids()
    need = "but an id must be an int or a string. Drop or mend the row."
    cells.require(cells.having(r"-?\d+" if cells.is_numeric else ".+"), need)
    texts, codes = cells.coded
    names = list(map(int if cells.is_numeric else str, texts.to_pylist()))
    return encode(cells.name, Lookup(names, codes.astype(np.int64)))
