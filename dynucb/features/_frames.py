"""Features with names: pandas and Polars frames, and a pandas row. Neither library is imported."""

from collections import Counter
from typing import Any, TypeAlias

import numpy as np

from dynucb.validation._arrays import FloatArray, as_floats

Columns: TypeAlias = tuple[str, ...]


def read_features(features: Any, known: Columns | None) -> tuple[FloatArray, Columns | None]:
    """The numbers, and their names if they have any, both in the `known` order if there is one."""
    if type(features) is np.ndarray:
        return as_floats("features", features), None
    if isinstance(features, list | tuple) and features and _columns_of(features[0]):
        known = known or _columns_of(features[0])
        return as_floats("features", [read_features(part, known)[0] for part in features]), known
    columns = _columns_of(features)
    if columns is None:
        return as_floats("features", features), None
    order = None if known is None else column_order(columns, known)
    values = features.to_numpy()
    if values.ndim == 2 and (values.dtype.kind not in "biuf" or _hides_dates(features)):
        # Go column by column, to name the one at fault.
        values = np.column_stack(
            [as_floats(f"column {name!r}", features[name].to_numpy()) for name in columns]
        )
    return as_floats("features", values if order is None else values[..., order]), known or columns


def column_order(columns: Columns, known: Columns) -> list[int] | None:
    """Where each known column stands among `columns`, or None if all are in place."""
    if columns == known:
        return None
    position = {name: j for j, name in enumerate(columns)}
    missing, extra = [name for name in known if name not in position], position.keys() - known
    if missing or extra:
        faults = [f"lacks the columns {missing}"] * bool(missing)
        faults += [f"has the extra columns {sorted(extra)}"] * bool(extra)
        raise ValueError(
            f"features {' and '.join(faults)}. This policy learned from {list(known)!r:.300}."
        )
    return [position[name] for name in known]


def _hides_dates(frame: Any) -> bool:
    """Polars turns dates into numbers if there are numbers beside them."""
    return hasattr(type(frame), "schema") and any(kind.is_temporal() for kind in frame.dtypes)


def _columns_of(features: Any) -> Columns | None:
    """Default labels, which are numbers, are not names."""
    if not hasattr(features, "to_numpy"):
        return None
    labels = tuple(getattr(features, "columns" if hasattr(features, "columns") else "index", ()))
    if not any(isinstance(label, str) for label in labels):
        return None
    if not all(isinstance(label, str) for label in labels):
        raise TypeError(
            "some of the columns of features are named by strings, and some are not. Name all of "
            "them by strings, for example with frame.columns = frame.columns.astype(str)."
        )
    if len(set(labels)) < len(labels):
        raise ValueError(f"features has the column {Counter(labels).most_common(1)[0][0]!r} twice")
    return labels
