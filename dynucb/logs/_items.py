"""The item table: a row of features for each arm."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynucb.logs._batches import MAX_ARMS, Request
from dynucb.logs._data_checks import refuse_totals
from dynucb.logs._encoding import Encoding
from dynucb.logs._features import Feature
from dynucb.logs._log import Log
from dynucb.logs._roles import column_names
from dynucb.logs._spelling import settle_marks
from dynucb.logs._table import Table
from dynucb.logs._text import matches, option
from dynucb.validation import FloatArray


class Items:
    """The log's arms come first and in its order, and then those that it never showed."""

    def __init__(self, table: Table, names: list[str], log: Log) -> None:
        self.name, row_of = table.name, dict[str, int]()
        if table.n_rows > MAX_ARMS:
            raise ValueError(f"{table.name} has more than {MAX_ARMS:,} arms, which is the limit")
        for cells in table[log.roles.arm]:
            cells.check_ids()
            for i, arm in enumerate(cells.texts()):
                if not arm or arm in row_of:
                    cells.refuse(i, "but each row needs an arm of its own")
                row_of[arm] = len(row_of)
        if missing := [arm for arm in log.arms if arm not in row_of]:
            raise ValueError(
                f"{table.name} has no row for {len(missing):,} of the log's arms, such as "
                f"{missing[0]!r:.60}. Ids are compared as text, so 7 is neither 007 nor 7.0."
            )
        refuse_totals(cells, log.arm_numbers)
        self.arms = log.arms + sorted(row_of.keys() - log.arms)
        self._order = [row_of[arm] for arm in self.arms]
        self._features = [
            Feature(table, n, log.roles.categorical, log.dialect.decimal) for n in names
        ]
        settle_marks((feature.spelling for feature in self._features), table.delimiter)
        for feature in self._features:
            feature.check(log.notes)
        #: What the encoding loses.
        self.notes: list[str] = []

    @cached_property
    def encoding(self) -> Encoding:
        return Encoding([feature.tally().column(self.notes) for feature in self._features])

    def values(self, raw: bool = False) -> dict[str, NDArray[Any]]:
        streams = (
            feature.raw() if raw else feature.values(self.encoding.columns[j])
            for j, feature in enumerate(self._features)
        )
        pairs = zip(self._features, streams, strict=True)
        return {f.name: np.concatenate(list(stream))[self._order] for f, stream in pairs}

    def expand(self) -> FloatArray:
        return self.encoding.expand(self.values(), len(self.arms))


def read_items(source: Any, features: str | Iterable[str] | None, log: Log) -> Items | None:
    """The table is keyed by a column of the same name as the log's arm."""
    key, named, items = log.roles.arm, column_names("item_features", features), None
    if is_own := source is None and any(log.actions.values()):
        source = [described | {key: arm} for arm, described in log.actions.items()]
    if source is not None:
        request = Request([key, *named], log.dialect, not named, notes=log.notes)
        table = Table(source, "item table", request, sparse=is_own)
        named = tuple(n for name in named or table.labels if name != key for n in table.under(name))
        if not named:
            raise ValueError(f"{table.name} has no column but {key!r}, so it describes nothing")
        items = Items(table, list(dict.fromkeys(named)), log)
    elif named:
        raise ValueError(f"item features need an item table. Pass {option('items')}.")
    for name in log.roles.categorical:
        if not matches(name, [*log.features, *named]):
            raise ValueError(f"{name!r} is named as categorical, but it is not among the features")
    return items
