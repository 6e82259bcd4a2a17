"""Users' values as JSON."""

import json
from collections.abc import Mapping, Set
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

import numpy as np

from dynucb.features import is_missing


def _plain(value: Any) -> Any:
    """What JSON lacks, in a form that the encoder of raw rows reads alike."""
    if isinstance(value, np.ndarray | np.generic):
        is_time = value.dtype.kind in "mM"
        value = value.astype(f"{value.dtype.kind}8[us]") if is_time else value
        return np.ravel(value).tolist() if value.ndim else value.item()
    if isinstance(value, Mapping):
        return {str(key): inner for key, inner in value.items()}
    if isinstance(value, Set):
        return sorted(entry.name if isinstance(entry, Enum) else str(entry) for entry in value)
    if hasattr(value, "toarray"):
        return value.toarray()
    if is_missing(value):
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Enum):
        return value.name
    return float(value) if isinstance(value, Decimal) else str(value)


def _with_text_keys(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _with_text_keys(inner) for key, inner in value.items()}
    return list(map(_with_text_keys, value)) if isinstance(value, list) else value


_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=_plain).encode
_decode = json.JSONDecoder().raw_decode


def to_json(value: Any) -> str:
    if type(value) is int:
        return str(value)
    try:
        return _encode(value)
    except TypeError:
        return _encode(_with_text_keys(value))


def from_json(text: str) -> Any:
    return _decode(text)[0]
