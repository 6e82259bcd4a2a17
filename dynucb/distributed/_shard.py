"""One shard: an ordinary policy of some users, whose shared models count the other shards' too."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dynucb.distributed._owners import split
from dynucb.engine import (
    CANCELLATION_LIMIT,
    Feedback,
    Requests,
    Rows,
    adopt,
    choose_many,
    give_feedback,
    learn,
    squares_among_sums,
)
from dynucb.features import Columns
from dynucb.policies import Clustering, Policy, emptied, engine_of, snapshot_of
from dynucb.storage import Snapshot, write
from dynucb.validation import Coded, FloatArray, Id


class Letter(NamedTuple):
    """All that the other shards know. It replaces the last letter, so a repeat does no harm."""

    version: int
    n_updates: int  # of all shards
    others: FloatArray


class Shard:
    """Its input has been checked, and features are in the order of the policy's columns."""

    def __init__(self, policy: Policy) -> None:
        self.policy, self._engine, self._model = policy, engine_of(policy), engine_of(policy).model
        self._engine.columns = None  # The caller sees to their order, and warns of large features.
        self._engine.lift_limit()
        self._version, self._others = -1, np.zeros_like(self._model.totals())
        self._weights: FloatArray | None = None  # of all users, between the sweeps of `recluster`
        # Own totals are found by subtraction, so they carry the rounding of the others'. As for a
        # cluster, this adds up the squared diagonals that each change was rounded against.
        self._history, self._changes = np.zeros((len(self._others), policy.n_features + 1)), 0

    @classmethod
    def of(cls, blank: Policy, index: int, parts: Iterable[Snapshot]) -> "Shard":
        """A shard of these users. All but the first get draws of their own."""
        engine = engine_of(policy := emptied(blank))
        if index:
            engine.reseed(engine.random_state % 2**64 + (index << 64))
        for part in parts:
            adopt(engine, part)
        engine.model.rebuild()
        return cls(policy)

    # What shards share.

    def totals(self) -> FloatArray:
        """The totals of this shard's own users."""
        return self._model.tidy_totals(self._model.totals() - self._others)

    def receive(self, letter: Letter) -> None:
        if letter.version <= self._version:
            return
        own, diagonal = self.totals(), squares_among_sums(self._engine.dim)
        self._history += (self._changes + 1) * self._others[:, diagonal] ** 2
        self._version, self._others, self._changes = letter.version, letter.others, 0
        self._engine.n_updates = letter.n_updates
        table = own + letter.others
        remaining = np.abs(table[:, diagonal]) + self.policy.ridge
        if (self._history > (CANCELLATION_LIMIT * remaining) ** 2).any():
            with self._alone():
                pass
        else:
            self._model.set_totals(table)

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        """Leave the others out for a while, by summing the shard's own users afresh."""
        self._model.rebuild()
        self._history[:] = 0
        try:
            yield
        finally:
            self._model.set_totals(self._model.totals() + self._others)

    def _note_changes(self, count: int) -> None:
        self._changes += count
        if not self._model.counts_in(self._others):
            with self._alone():
                pass

    # Serving.

    def ask(self, method: str, *arguments: Any) -> Any:
        """Call a method of the policy that changes no evidence."""
        return getattr(self.policy, method)(*arguments)

    def configure(self, settings: dict[str, Any]) -> None:
        self.policy.set_params(**settings)

    def choose(self, users: Coded, features: FloatArray) -> FloatArray:
        """The records for a block of features each, or for one catalog."""
        return choose_many(
            self._engine, Requests(features, features.ndim == 2, len(users.codes), users)
        )

    def learn(
        self, users: Coded, features: FloatArray, rewards: FloatArray, weights: FloatArray
    ) -> None:
        self._weights = None
        learn(self._engine, Rows(features, rewards, weights, users), is_checked=True)
        self._note_changes(len(rewards))

    def update(self, *feedback: Any) -> None:
        """The arguments are the fields of a `Feedback`."""
        self._weights, given = None, Feedback(*feedback)
        give_feedback(self._engine, given)
        self._note_changes(len(given.rewards))

    def forget(self, user: Id) -> None:
        self._weights = None
        if self._engine.index.find(user) < 0:
            self.policy.forget(user)  # She may be among the initial clusters.
            return
        self._model.set_totals(self.totals())
        self.policy.forget(user)
        self._model.set_totals(self._model.totals() + self._others)
        self._changes += 1

    def decay(self, factor: float) -> None:
        self._weights = None
        with self._alone():
            self.policy.decay(factor)

    def sweep(self) -> int:
        """Move each user to her nearest centroid. Return how many moved."""
        assert isinstance(self._model, Clustering)
        if self._weights is None:
            self._weights = self._model.list_weights()
        moves = self._model.sweep(self._weights)
        self._note_changes(moves)
        return moves

    # Leaving the process.

    def blank(self) -> Policy:
        return emptied(self.policy)

    def users(self) -> list[Snapshot]:
        return [part for _, part in split(self._engine, 1)]

    def save(self, path: Path, columns: Columns | None) -> None:
        """Write an ordinary policy of this shard's users."""
        with self._alone():
            snapshot = snapshot_of(self.policy)
        snapshot.header |= {"columns": columns, "warned_of_scale": False}
        write(path, snapshot)


def others_of(tables: list[FloatArray]) -> FloatArray:
    """For each table, the sum of the rest. Taking it from the sum of all would cancel."""
    stacked, others = np.array(tables), np.zeros((len(tables), *tables[0].shape))
    others[1:] += np.cumsum(stacked[:-1], axis=0)
    others[:-1] += np.cumsum(stacked[:0:-1], axis=0)[::-1]
    return others
