"""Pairs of friends: the forms that they may take, and the undirected graph that they stand for."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynucb.validation._arrays import IntArray, refuse_masked
from dynucb.validation._ids import Id, as_id, encode, id_array

MAX_PAIRS = 50_000_000  # in one call. As edges they take 3.2 GB


class Pairs(NamedTuple):
    """An undirected graph. An edge (u, v) joins `users[u]` and `users[v]`.

    Every user has an edge. Each edge stands once, with u < v, and they are sorted.
    """

    users: list[Id]
    edges: IntArray

    def as_ids(self) -> NDArray[Any]:
        """The edges as (m, 2) ids: int64 if all fit, and otherwise objects."""
        return id_array(self.users)[self.edges]


def read_pairs(name: str, pairs: Any) -> Pairs:
    """Check pairs of user ids: any iterable of them, an (m, 2) array, or a frame of two columns.

    Direction and repeats are ignored, and so is a user who is paired with herself.
    """
    ends = _ends(name, pairs)
    try:
        coded = encode(name, ends)
    except (TypeError, ValueError):
        for position, value in enumerate(ends):  # Name the pair at fault.
            as_id(f"{name}[{position // 2}][{position % 2}]", value)
        raise
    is_loop = coded.codes[::2] == coded.codes[1::2]
    users, codes = coded.only(np.repeat(~is_loop, 2)) if is_loop.any() else coded
    return Pairs(users, distinct_edges(codes.reshape(-1, 2)))


def distinct_edges(edges: IntArray) -> IntArray:
    """Each undirected edge once, as sorted (u, v) with u <= v. The numbers are below 2^31."""
    u, v = edges.astype(np.int64, copy=False).T
    keys = np.sort(np.minimum(u, v) << 32 | np.maximum(u, v))
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF])


def _ends(name: str, pairs: Any) -> NDArray[Any]:
    """The first pair's two ids, then the second's, and so on."""
    if hasattr(pairs, "columns") and hasattr(pairs, "to_numpy"):
        if len(pairs.columns) != 2 or pairs.columns[0] == pairs.columns[1]:
            raise ValueError(
                f"{name} has the columns {list(pairs.columns)!r:.200}, but it needs two, "
                "each of user ids"
            )
        # A common type for both columns could round ids, or turn numbers into text.
        left, right = (pairs[column].to_numpy() for column in pairs.columns)
        pairs = np.empty((len(left), 2), left.dtype if left.dtype == right.dtype else object)
        pairs[:, 0], pairs[:, 1] = left, right
    if isinstance(pairs, np.ndarray) and (pairs.ndim != 1 or pairs.dtype != object):
        if pairs.shape != (0,) and pairs.shape[1:] != (2,):
            raise ValueError(f"{name} has shape {pairs.shape}, but pairs of users need (m, 2)")
        _check_count(name, len(pairs))
        refuse_masked(name, pairs)
        return np.asarray(pairs).ravel()
    if not _is_collection(pairs) or hasattr(pairs, "tocoo"):
        raise TypeError(f"{name} must be pairs of user ids, but it is {pairs!r:.80}")
    ends: list[Any] = []
    for i, pair in enumerate(itertools.islice(pairs, MAX_PAIRS + 1)):
        if type(pair) is tuple or _is_collection(pair):
            ends.extend(pair)
        if len(ends) != 2 * (i + 1):
            raise ValueError(f"{name}[{i}] is {pair!r:.80}, but it must be a pair of user ids")
    _check_count(name, len(ends) // 2)
    return np.fromiter(ends, object, len(ends))


def _check_count(name: str, count: int) -> None:
    if count > MAX_PAIRS:
        raise ValueError(f"{name} has more than {MAX_PAIRS:,} pairs. Add them in several calls.")


def _is_collection(value: Any) -> bool:
    """A view of a graph's edges may be a mapping too, but it is no dict."""
    is_dict = isinstance(value, Mapping) and not hasattr(value, "isdisjoint")
    return isinstance(value, Iterable) and not isinstance(value, str | bytes) and not is_dict
