"""Choices that were made outside the engine, by a policy of the user's own."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from dynucb.engine import Choices, new_record
from dynucb.features import read_features
from dynucb.validation import as_id, as_ids, check_values, positive_number, whole_number


def read_choice(
    kind: str, indices: list[Any], features: Any, user: Any, arms: Any, propensities: list[Any]
) -> Choices:
    """Check the arguments of `Decision.of` or `Slate.of`. A dict of raw values is not kept."""
    ids, count = None if arms is None else as_ids("arms", arms), None
    table, columns = read_features([] if isinstance(features, Mapping | None) else features, None)
    if table.ndim not in (1, 2):
        raise ValueError(f"features has shape {table.shape}, but it needs a row for each candidate")
    if ids is not None:
        count = len(ids)
        if table.ndim == 2 and len(table) not in (1, count):
            raise ValueError(f"arms has {count} ids, but features has {len(table)} candidates")
    elif table.ndim == 2:
        count = len(table)
    if count == 0 or not indices:
        raise ValueError("there are no candidates to choose from, or none was chosen")
    if len(propensities) != len(indices):
        raise ValueError(f"there are {len(indices)} slots, but {len(propensities)} propensities")

    indices = [whole_number("index", i, 0, (count or 2**53) - 1) for i in indices]
    chosen = indices if ids is None else [ids[i] for i in indices]
    if len(set(chosen)) < len(chosen):
        raise ValueError(f"a slate has no arm twice, but these are {chosen!r:.200}")
    rows = [table if table.ndim == 1 else table[i % len(table)] for i in indices]
    for index, row in zip(indices, rows, strict=True):
        check_values("features" if table.ndim == 1 else f"features[{index % len(table)}]", row)
    chances = [math.nan if p is None else positive_number("propensity", p, 1) for p in propensities]
    records = np.array(list(map(new_record, indices, chances, rows)))
    users = [None if user is None else as_id("user", user)] * len(indices)
    return Choices(kind, users, chosen, records, columns)
