"""The item table: a row of features for each arm."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from dynucb.logs._cells import option
from dynucb.logs._data_checks import refuse_totals
from dynucb.logs._encoding import Encoding
from dynucb.logs._features import FeatureSurvey
from dynucb.logs._log import MAX_ARMS, Log
from dynucb.logs._roles import column_names
from dynucb.logs._sources import open_table
from dynucb.logs._table import matches
from dynucb.validation import FloatArray


class Items(NamedTuple):
    """The log's arms come first and in its order, and then those that it never showed."""

    arms: list[str]
    encoding: Encoding
    values: dict[str, FloatArray]

    def expand(self) -> FloatArray:
        return self.encoding.expand(self.values, len(self.arms))


def read_items(source: Any, features: str | Iterable[str] | None, log: Log) -> Items | None:
    """The table is keyed by a column of the same name as the log's arm."""
    key, names = log.roles.arm, column_names("item_features", features)
    if source is None:
        if names:
            raise ValueError(f"item features need an item table. Pass {option('items')}.")
        _check_categorical(log, ())
        return None
    table = open_table(source, "item table", [key, *names], log.dialect)
    at = table.position(key)
    names = names or tuple(n.strip() for j, n in enumerate(table.header) if n.strip() and j != at)
    if not names:
        raise ValueError(f"{table.name} has no column but {key!r}, so it describes nothing")
    _check_categorical(log, names)

    survey = FeatureSurvey(table, names, log.roles.categorical, log.dialect.decimal)
    chunks, row_of = [], dict[str, int]()
    for chunk in table.chunks([key, *names]):
        distinct, codes = chunk[key].coded
        for i, arm in enumerate(distinct[code] for code in codes.tolist()):
            if not arm or arm in row_of:
                chunk[key].refuse(i, "but each row needs an arm of its own")
            row_of[arm] = len(row_of)
        if len(row_of) > MAX_ARMS:
            raise ValueError(f"{table.name} has more than {MAX_ARMS:,} arms, which is the limit")
        survey.see(chunk)
        chunks.append(chunk)
    if missing := [arm for arm in log.arms if arm not in row_of]:
        raise ValueError(
            f"{table.name} has no row for {len(missing):,} of the log's arms, such as "
            f"{missing[0]!r:.60}. Ids are compared as text, so 7 is neither 007 nor 7.0."
        )

    refuse_totals(chunk[key], arm in log.arm_numbers)
    encoding, parts = survey.settle([], log.notes), list(map(survey.read, chunks))
    arms = log.arms + sorted(row_of.keys() - log.arms)
    order = [row_of[arm] for arm in arms]
    return Items(arms, encoding, {n: np.concatenate([p[n] for p in parts])[order] for n in names})


def _check_categorical(log: Log, item_features: tuple[str, ...]) -> None:
    for name in log.roles.categorical:
        if not matches(name, log.roles.features + item_features):
            raise ValueError(f"{name!r} is named as categorical, but it is not among the features")
