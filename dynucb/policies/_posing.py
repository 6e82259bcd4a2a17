"""Bring an offer into the form that kernels take, and put their refusals into words."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from dynucb.features._frames import Columns, read_features
from dynucb.policies._foundation import Foundation
from dynucb.validation._arrays import FloatArray
from dynucb.validation._ids import Id, IdsLike, as_id, as_ids

_NO_CANDIDATES = "there are no candidates to choose from"


class Posed(NamedTuple):
    """One offer. Kernels check its numbers themselves."""

    table: FloatArray
    slot: int
    arm_list: int
    count: int  # type: ignore[assignment]
    user: Id | None
    ids: Sequence[Id] | None
    columns: Columns | None


class Posing(Foundation):
    def _pose(self, features: Any, user: Any, arms: Any) -> Posed:
        table, columns = read_features(features, self._columns)
        if type(user) is not int and type(user) is not str and user is not None:
            user = as_id("user", user)
        per, slot, arm_list = self._per, 0, 0
        if per == "user":
            slot = self._refuse_missing("user=") if user is None else self._slot_of(user)
        elif per == "arm" and table.ndim == 1:
            table = table[None]
        if table.ndim != 2:
            raise ValueError(
                f"features has shape {table.shape}, but it needs a row for each candidate: "
                f"(candidates, {self._n_features})"
            )
        count = len(table)
        ids = self._eligible(arms, None if per == "arm" and count == 1 else count)
        if per == "arm" and ids:
            count, arm_list = len(ids), self._lineup.address_of(ids)
        self._check_width(table)
        self._state.shelf.make_room_for(count)
        return Posed(table, slot, arm_list, count, user, ids, columns)

    def _eligible(self, arms: IdsLike | None, rows: int | None) -> Sequence[Id] | None:
        """The candidates' ids, if they have any. `rows` is None where all share one context."""
        ids = None if arms is None else as_ids("arms", arms)
        if rows == 0 or ids == []:
            raise ValueError(_NO_CANDIDATES)
        if ids is None:
            return self._lineup.default_for(rows) if self._per == "arm" else None
        if rows is not None and len(ids) != rows:
            raise ValueError(f"arms has {len(ids)} ids, but features has {rows} candidates")
        return ids

    def _insist(self, attempt: Callable[[], int], table: FloatArray) -> int:
        """The status of an attempt to score. A refusal raises, with nothing drawn."""
        random = self._state.random
        before, status = random.state, attempt()
        if status < 0:
            random.state = before
            self._check_features(table)  # This raises, or lifts the limit on their size.
            status = attempt()
        if status < 0:
            random.state = before
            raise ValueError("a score overflowed. Scale the features and rewards to about 1.")
        return status
