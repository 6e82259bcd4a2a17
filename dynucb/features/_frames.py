"""Features with names: data frames, and a pandas row.

pandas and Polars are read directly, and are not imported: through Narwhals a frame of candidates
takes two to ten times as long. Narwhals reads the frames that lack their methods, such as Arrow's.
"""

from collections import Counter
from typing import Any, TypeAlias

import numpy as np

from dynucb.validation import FloatArray, as_floats

Columns: TypeAlias = tuple[str, ...]


def read_features(features: Any, known: Columns | None) -> tuple[FloatArray, Columns | None]:
    """The numbers, and their names if they have any, both in the `known` order if there is one."""
    if type(features) is np.ndarray:
        return as_floats("features", features), None
    if isinstance(features, list | tuple):
        if not (features and (first := _columns_of(_readable(features[0])))):
            return as_floats("features", features), None
        known = known or first
        return as_floats("features", [read_features(part, known)[0] for part in features]), known
    features = _readable(features)
    columns = _columns_of(features)
    if columns is None:
        return as_floats("features", features), None
    order = None if known is None else column_order(columns, known)
    values = None if _has_dates(features) else features.to_numpy()
    if values is None or (values.ndim == 2 and values.dtype.kind not in "biuf"):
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


def _readable(features: Any) -> Any:
    """A frame as one that has `columns` and `to_numpy`. Anything else, as it is."""
    if not hasattr(type(features), "columns") or hasattr(features, "to_numpy"):
        return features
    import narwhals.stable.v2 as narwhals

    return narwhals.from_native(features, eager_only=True, pass_through=True)


def _has_dates(frame: Any) -> bool:
    """Polars turns dates into numbers if there are numbers beside them."""
    if not hasattr(type(frame), "schema"):
        return False
    kinds = frame.dtypes if hasattr(type(frame), "dtypes") else frame.schema.dtypes()
    return any(kind.is_temporal() for kind in kinds)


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
