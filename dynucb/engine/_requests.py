"""The arguments of `select`, in the form that kernels take. They check the numbers themselves."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dynucb.engine._engine import Engine
from dynucb.engine._records import Choices
from dynucb.features import Columns, read_features
from dynucb.kernels.explore.state import INDEX
from dynucb.validation import FloatArray, Id, IdsLike, as_id, as_ids


class Request(NamedTuple):
    features: FloatArray  # a row for each candidate, or one context for all arms
    size: int  # how many candidates there are
    user: Id | None
    arms: Sequence[Id] | None
    columns: Columns | None = None

    def choices(self, kind: str, records: FloatArray) -> Choices:
        indices = records[:, INDEX].astype(np.int64).tolist()
        chosen = indices if self.arms is None else [self.arms[i] for i in indices]
        return Choices(kind, [self.user] * len(chosen), chosen, records, self.columns)

    def only(self, kept: Sequence[int]) -> "Request":
        """Some of the candidates."""
        features = self.features if len(self.features) < self.size else self.features[kept]
        arms = self.arms and [self.arms[i] for i in kept]
        return Request(features, len(kept), self.user, arms, self.columns)


def read_request(engine: Engine, features: Any, user: Any, arms: Any) -> Request:
    table, columns = read_features(features, engine.columns)
    if user is not None:
        user = as_id("user", user)
    elif engine.per == "user":
        engine.refuse_missing("user", "user=")
    is_context = engine.per == "arm" and table.shape[:-1] in ((), (1,))
    if is_context and table.ndim == 1:
        table = table[None]
    if table.ndim != 2:
        raise ValueError(
            f"features has shape {table.shape}, but it needs a row for each candidate: "
            f"(candidates, {engine.dim})"
        )
    ids = read_arms(engine, arms, None if is_context else len(table))
    engine.check_width(table)
    return Request(table, len(ids or table), user, ids, columns)


def read_arms(engine: Engine, arms: IdsLike | None, rows: int | None) -> Sequence[Id] | None:
    """The candidates' ids, if they have any. `rows` is None where all share one context."""
    ids = None if arms is None else as_ids("arms", arms)
    if rows == 0 or ids == []:
        raise ValueError("there are no candidates to choose from")
    if ids is None:
        known = engine.state.arms
        return known.default_for(rows) if known is engine.index else None
    if rows is not None and len(ids) != rows:
        raise ValueError(f"arms has {len(ids)} ids, but features has {rows} candidates")
    return ids


def require_arms(engine: Engine, arms: object, argument: str = "arms=") -> None:
    """A model with items cannot learn from a choice among candidates that have no ids."""
    if arms is None and engine.reads_arms:
        engine.refuse_missing("arm", argument)
