"""One shard of a policy whose shared models are sums. They count the other shards' users too."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dynucb.distributed._checkpoint import Checkpoint
from dynucb.distributed._host import Request
from dynucb.distributed._owners import split
from dynucb.distributed._routing import overlapping
from dynucb.distributed._seed import Seed
from dynucb.distributed._serving import Serving, own_draws
from dynucb.engine import CANCELLATION_LIMIT, Feedback, Rows, adopt, squares_among_sums
from dynucb.features import Columns
from dynucb.policies import Clustering, Policy, emptied, engine_of, snapshot_of
from dynucb.storage import Snapshot, write
from dynucb.validation import FloatArray, Id


class Letter(NamedTuple):
    """All that the other shards know. It replaces the last letter, so a repeat does no harm."""

    version: int
    n_updates: int  # of all shards
    others: FloatArray


class Start(NamedTuple):
    """An origin, and the changes that have been made to all shards since."""

    blank: Policy | None  # for a seed
    origin: Seed | Checkpoint
    n_shards: int
    timeout: float
    journal: list[Request]

    def shard(self, index: int) -> tuple["Shard", Policy]:
        """The shard, and a blank policy with its first settings."""
        blank, origin, n_shards, timeout, journal = self
        if isinstance(origin, Seed):
            assert blank is not None
            shard = Shard.of(blank, index, origin.users(index, timeout))
        elif origin.n_shards == n_shards:
            blank = emptied(policy := origin.read(index))
            shard = Shard(policy)
        else:
            first, *rest = overlapping(index, n_shards, origin.n_shards)
            blank = emptied(policy := origin.read(first))
            policies = itertools.chain([policy], (origin.read(i, like=blank) for i in rest))
            parts = (
                part for old in policies for _, part in split(engine_of(old), n_shards, only=index)
            )
            shard = Shard.of(blank, index, parts)
        for method, *arguments in journal:
            getattr(shard, method)(*arguments)
        return shard, blank


class Shard(Serving):
    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        self._model = self._engine.model
        self._version, self._others = -1, np.zeros_like(self._model.totals())
        self._weights: FloatArray | None = None  # of all users, between the sweeps of `recluster`
        # Own totals are found by subtraction, so they carry the rounding of the others'. As for a
        # cluster, this adds up the squared diagonals that each change was rounded against.
        self._history, self._changes = np.zeros((len(self._others), policy.n_features + 1)), 0

    @classmethod
    def of(cls, blank: Policy, index: int, parts: Iterable[Snapshot]) -> "Shard":
        """A shard of these users."""
        own_draws(engine := engine_of(policy := emptied(blank)), index)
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

    # Changes.

    def learn(self, rows: Rows) -> None:
        self._weights = None
        super().learn(rows)
        self._note_changes(len(rows.rewards))

    def update(self, feedback: Feedback) -> None:
        self._weights = None
        super().update(feedback)
        self._note_changes(len(feedback.rewards))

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
