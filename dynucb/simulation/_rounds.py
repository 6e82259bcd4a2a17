"""A table of rounds, for `simulate` and `compare`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dynucb.engine import RoundTable, read_raw_rows
from dynucb.features import Columns, RawRows, copied_rows, may_be_raw, read_features
from dynucb.validation import (
    Coded,
    FloatArray,
    IdsLike,
    IntArray,
    as_floats,
    check_values,
    encode,
    id_array,
)


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Rounds:
    """T rounds, each with n candidates and the reward that every one of them would pay.

    The table is checked once, here, and keeps read-only copies of its arrays. An array that is
    already read-only, such as a memory map, is shared and not copied.

    Parameters
    ----------
    features : array, data frame or list of dicts
        With `candidates`, the item table, (items, d). Without, (T, n, d), or (T, d) contexts
        for a per-arm policy. The columns of a data frame are aligned by name, as in `learn`.
        Dicts, and frames with text or gaps, are raw rows: for `Bandit`, for `Recommender` as an
        item table, and for your own policies.
    rewards : array of shape (T, n)
    candidates : array of shape (T, n), optional
        The rows of `features` that each round offers.
    users : sequence of T ids, optional
        Who is served in each round.

    Examples
    --------
    >>> items = [[1.0, 0.0], [0.0, 1.0], [0.6, 0.8]]
    >>> Rounds(items, [[1, 0], [0, 1]], candidates=[[0, 1], [2, 0]], users=["ann", "bo"])
    Rounds(2 rounds, 2 candidates, 2 features, 2 users)
    """

    features: FloatArray
    rewards: FloatArray
    candidates: IntArray | None
    users: NDArray[Any] | None
    _users: Coded | None
    _columns: Columns | None
    _peak: float  # the largest magnitude of a feature
    _not_numbers: str | None = None  # If the features are raw rows: why.

    def __init__(
        self,
        features: ArrayLike,
        rewards: ArrayLike,
        *,
        candidates: ArrayLike | None = None,
        users: IdsLike | None = None,
    ) -> None:
        table, columns, peak, not_numbers = _read_table(features)
        paid = as_floats("rewards", rewards)
        if paid.ndim != 2 or paid.shape[1] == 0:
            raise ValueError(
                f"rewards has shape {paid.shape}, but it needs a row per round and a column "
                "per candidate"
            )
        offered = None if candidates is None else _item_rows(candidates, table, paid)
        if offered is None and not_numbers and len(table) != len(paid):
            raise ValueError(f"features has {len(table):,} rows, but rewards has {len(paid):,}")
        if offered is None and not (
            not_numbers or table.shape[:-1] in (paid.shape, paid.shape[:1])
        ):
            raise ValueError(
                f"features has shape {table.shape}, but rewards of shape {paid.shape} needs "
                f"({len(paid)}, {paid.shape[1]}, d), or ({len(paid)}, d) for a per-arm policy. "
                "If features is an item table, pass candidates=."
            )
        coded = None if users is None else encode("users", users)
        if coded is not None and len(coded.codes) != len(paid):
            raise ValueError(f"users has {len(coded.codes)} ids, but there are {len(paid)} rounds")
        check_values("rewards", paid)
        vars(self).update(
            _peak=peak,
            _not_numbers=not_numbers,
            _users=coded,
            _columns=columns,
            features=_frozen(table, features),
            rewards=_frozen(paid, rewards),
            candidates=None if offered is None else _frozen(offered, candidates),
            users=None if coded is None else _frozen(id_array(coded.distinct)[coded.codes], users),
        )
        if not_numbers:
            self._encoded()

    @property
    def n_features(self) -> int:
        """The number of features, d. For raw rows, that of their different keys."""
        if self._not_numbers:
            return len(set[Any]().union(*self.features))
        return int(self.features.shape[-1])

    def _table(self) -> RoundTable:
        arrays = self.features, self.rewards, self.candidates
        return RoundTable(*arrays, self._users, self._columns, self._peak)

    def _raw_rows(self) -> Any:
        """The features, with their columns' names in each row if they have any."""
        if not self._columns:
            return self.features
        return [dict(zip(self._columns, row, strict=True)) for row in self.features.tolist()]

    def _encoded(self) -> RawRows:
        if "_pairs" not in vars(self):
            vars(self)["_pairs"] = read_raw_rows("features", self._raw_rows())
        pairs: RawRows = vars(self)["_pairs"]
        return pairs

    def _fewest_arms(self) -> int:
        """The fewest different candidates that any round has."""
        count = int(self.rewards.shape[1])
        if self.candidates is not None and "_repeats" not in vars(self):
            is_repeat = np.diff(np.sort(self.candidates)) == 0
            vars(self)["_repeats"] = int(is_repeat.sum(axis=1).max(initial=0))
        return count - int(vars(self).get("_repeats", 0))

    def __len__(self) -> int:
        return len(self.rewards)

    def __repr__(self) -> str:
        users = "" if self._users is None else f", {len(self._users.distinct):,} users"
        return (
            f"Rounds({len(self):,} rounds, {self.rewards.shape[1]:,} candidates, "
            f"{self.n_features:,} features{users})"
        )


def _read_table(features: Any) -> tuple[NDArray[Any], Columns | None, float, str | None]:
    """The table, its names and its peak. Or else raw rows, and why they are not numbers."""
    try:
        table, columns = read_features(features, None)
        return table, columns, check_values("features", table), None
    except (TypeError, ValueError) as error:
        if not may_be_raw(features):
            raise
        return copied_rows("features", features), None, 0.0, str(error)


def _item_rows(candidates: ArrayLike, items: FloatArray, rewards: FloatArray) -> IntArray:
    rows = as_floats("candidates", candidates)
    if rows.shape != rewards.shape:
        raise ValueError(f"candidates has shape {rows.shape}, but rewards has {rewards.shape}")
    if items.ndim != 2 and items.dtype != object:
        raise ValueError(
            f"features has shape {items.shape}, but with candidates it must be an item table, "
            "(items, d)"
        )
    valid = (rows >= 0) & (rows < len(items)) & (rows == np.floor(rows))
    if not valid.all():
        t, i = np.unravel_index(np.argmin(valid), rows.shape)
        raise ValueError(
            f"candidates[{t}, {i}] is {rows[t, i]:.16g}, but the rows of features are numbered "
            f"0 to {len(items) - 1}"
        )
    return rows.astype(np.int64)


def _frozen(array: NDArray[Any], source: object) -> NDArray[Any]:
    """Return `array` read-only, copied if the caller can still write to it through `source`."""
    if array.flags.writeable:
        if not isinstance(source, np.ndarray) or np.may_share_memory(array, source):
            array = array.copy()
        array.flags.writeable = False
    return array
