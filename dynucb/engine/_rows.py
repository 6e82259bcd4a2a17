"""The arguments of `learn`, in the form that kernels take."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dynucb.engine._engine import Engine
from dynucb.engine._memory import address_of
from dynucb.engine._requests import require_arms
from dynucb.engine._scales import check_features
from dynucb.engine._threads import spread, thread_count
from dynucb.features import Columns, read_features
from dynucb.kernels.drivers.checking import check_range
from dynucb.kernels.jit.pointers import WORD
from dynucb.kernels.linalg.tiles import CACHED
from dynucb.validation import Coded, FloatArray, as_floats, check_values, encode

_NOTHING_LEARNED = "; no rows were learned"


class Rows(NamedTuple):
    features: FloatArray  # Once it has been checked, only each row needs to be contiguous.
    rewards: FloatArray
    weights: FloatArray
    owners: Coded | None  # None if all rows are shared
    items: Coded | None = None
    columns: Columns | None = None

    def only(self, kept: NDArray[np.bool_]) -> "Rows":
        arrays = self.features[kept], self.rewards[kept], self.weights[kept]
        owners, items = (ids and ids.only(kept) for ids in (self.owners, self.items))
        return Rows(*arrays, owners, items, self.columns)


def read_rows(
    engine: Engine, features: Any, rewards: Any, users: Any, arms: Any, weights: Any
) -> Rows:
    """Check everything but the numbers in the features."""
    users = None if users is None else encode("users", users)
    arms = None if arms is None else encode("arms", arms)
    table, columns = read_features(features, engine.columns)
    if table.shape == (0,):
        table = table.reshape(0, engine.dim)
    if table.ndim != 2:
        raise ValueError(
            f"features has shape {table.shape}, but it needs a row for each reward: "
            f"(rows, {engine.dim})"
        )
    described = f"features has shape {table.shape}"
    outcomes = read_outcomes(
        engine, rewards, 1.0 if weights is None else weights, len(table), described
    )
    for name, ids in ("users", users), ("arms", arms):
        if ids is not None and len(ids.codes) != len(table):
            raise ValueError(f"{name} has {len(ids.codes)} ids, but {described}")
    if engine.per == "user" and users is None:
        engine.refuse_missing("user", "users=")
    require_arms(engine, arms)
    engine.check_width(table)
    items = None if engine.state.items is None else arms
    return Rows(table, *outcomes, engine.index.owners_among(users, arms), items, columns)


def read_outcomes(
    engine: Engine, rewards: ArrayLike, weights: ArrayLike, rows: int, described: str
) -> tuple[FloatArray, FloatArray]:
    """A checked reward and weight for each of the rows."""
    rewards, weights = as_floats("rewards", rewards), as_floats("weights", weights)
    each = np.broadcast_to(weights, rows) if weights.ndim == 0 else weights
    for name, column in ("rewards", rewards), ("weights", each):
        if column.shape != (rows,):
            raise ValueError(f"{name} has shape {column.shape}, but {described}")
    check_values("rewards", rewards, *engine.reward_range, _NOTHING_LEARNED)
    check_values("weights", weights, 0.0, outcome=_NOTHING_LEARNED)
    return rewards, each


def check_rows(engine: Engine, features: FloatArray) -> None:
    """Check the numbers. A large table that is in order takes a single pass."""
    if features.size >= CACHED:
        start, limit, check = address_of(features), engine.state.fields.limit, check_range.compiled
        threads = range(min(thread_count(engine.n_jobs), features.size // (16 * CACHED) + 1))
        if not spread(
            lambda _, a, b: check(start + WORD * a, b - a, limit), threads, features.size
        ):
            return
    check_features(engine.state, features, _NOTHING_LEARNED)
