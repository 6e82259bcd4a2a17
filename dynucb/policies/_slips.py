"""Arguments that a recommender could take, but hardly in the sense that was meant."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from dynucb.catalog import Rows
from dynucb.features import as_rows
from dynucb.notices import warn
from dynucb.policies._catalog_model import CatalogModel
from dynucb.validation import Id, shown

_LOOKED_AT = 50  # rows
_EMBEDDING = 16  # numbers, at least


def has_own_labels(rows: Any, beside: Any) -> bool:
    """Whether these are pandas rows whose index is neither a plain count nor that of `beside`."""
    if not hasattr(rows, "iloc") or (hasattr(beside, "iloc") and rows.index.equals(beside.index)):
        return False
    return rows.index.name is not None or type(rows.index).__name__ != "RangeIndex"


def check_order(name: str, rows: Any, ids_name: str, given: Any, ids: list[Id]) -> None:
    """Refuse a frame that is indexed by these very ids, but in another order."""
    labels = rows.index.tolist() if has_own_labels(rows, given) else ids
    if labels != ids and set(labels) == set(ids):
        raise ValueError(
            f"the index of {name} has the same ids as {ids_name}, but in another order. Rows are "
            f"matched by position: pass {name}.loc[{ids_name}], or {name}.reset_index(drop=True)."
        )


def warn_of_joined_lists(features: Any, count: int) -> None:
    """As in "Comedy|Drama", which is one category. An iterator cannot be looked at twice."""
    if count < 2 or not hasattr(features, "__len__") or getattr(features, "dtype", "O") != "O":
        return
    if isinstance(features, Mapping):
        features = {key: list(islice(each, _LOOKED_AT)) for key, each in features.items()}
    elif hasattr(features, "head"):
        features = features.head(_LOOKED_AT)
    rows = [row for row in islice(as_rows("features", features), _LOOKED_AT) if type(row) is dict]
    found = [(k, v) for row in rows for k, v in row.items() if type(v) is str and "|" in v]
    for column in dict(found):
        texts = [text for key, text in found if key == column]
        if 5 * len(texts) >= len(rows):
            warn(
                f"features[{shown(column):.80}] holds text such as {texts[0]!r:.80}, which counts "
                "as one category. If it is a list of them, pass text.split('|')."
            )


def warn_of_other_length(model: CatalogModel, ids: list[Id], rows: Sequence[Rows]) -> None:
    """For an embedding that cannot be from the model that another item's is from."""
    descriptions = model.catalog.descriptions
    if not (rows and rows[0].is_vectors and len(descriptions.keys)):
        return
    if len(keys := rows[0].keys) < _EMBEDDING or np.array_equal(keys, descriptions.keys):
        return
    given = set(ids)
    other = next((n for n in reversed(model.items.names) if n is not None and n not in given), None)
    if other is not None:
        row = descriptions.read(model.items.find_all([other]))
        theirs = row.keys[~np.isnan(row.table[0])]
        if len(theirs) >= _EMBEDDING and set(theirs.tolist()) != set(keys.tolist()):
            warn(
                f"features has vectors of {len(keys):,} numbers in all, which differ in length or "
                f"in column from the {len(theirs):,} of the item {other!r:.80}. Taste carries over "
                "only among embeddings from one model, under one name."
            )
