"""The encoder of `features/`, with a kernel to read what it can."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from dynucb import features
from dynucb.engine._fast_call import built_in
from dynucb.engine._memory import address_of, link
from dynucb.features import MAX_FEATURES, MAX_KEYS, MAX_LIST, RawRows
from dynucb.kernels.features import reading
from dynucb.validation import LARGEST


@cache
def shared_reader() -> reading.Reader:
    """One serves the whole process, since the GIL is held for as long as its output is needed."""
    limits = {"most_keys": MAX_KEYS, "longest_list": MAX_LIST, "most_features": MAX_FEATURES}
    reader = reading.Reader(largest=LARGEST, **limits)
    link(reader, pairs=np.zeros(2 * (MAX_FEATURES + MAX_LIST)), words=np.zeros(4))
    link(reader, names=np.zeros(2 * reading.NAMES))
    return reader


@cache
def _quick() -> Callable[[Any], bytes | None]:
    reader = shared_reader()
    return built_in(reading.read, (address_of(reader), reader))


def read_raw_row(name: str, context: Any) -> bytes:
    """The features of one context: two floats each, a key and a number."""
    return features.encode_row(name, context, _quick())


def read_raw_columns(name: str, context: Any) -> dict[Any, bytes]:
    """The same for each of its columns."""
    row = dict(features.as_row(name, context))
    return dict(zip(row, features.encode_columns(name, row, _quick()), strict=True))


def read_raw_rows(name: str, contexts: Any, first: int = 0) -> RawRows:
    """The features of a frame, a list of contexts or a dict of columns."""
    return features.encode_rows(name, contexts, _quick(), first)
