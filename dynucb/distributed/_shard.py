"""One shard: an ordinary policy of some users, whose shared models count the other shards' too."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dynucb.distributed._owners import adopt, emptied, split
from dynucb.distributed._totals import totals_of
from dynucb.engine._memory import address_of, aligned_zeros
from dynucb.features._frames import Columns
from dynucb.kernels.clustering.clusters import CANCELLATION_LIMIT
from dynucb.kernels.explore.state import RECORD_HEADER
from dynucb.kernels.models import dynucb as clustered
from dynucb.kernels.state.policy import LARGEST
from dynucb.policies._batching import Offers
from dynucb.policies._dynucb import DynUCB
from dynucb.policies._policy import Policy
from dynucb.storage import _archive
from dynucb.storage._archive import Snapshot
from dynucb.validation._arrays import FloatArray
from dynucb.validation._ids import Coded, Id


class Letter(NamedTuple):
    """All that the other shards know. It replaces the last letter, so a repeat does no harm."""

    version: int
    n_updates: int  # of all shards
    others: FloatArray


class Shard:
    """Its input has been checked, and features are in the order of the policy's columns."""

    def __init__(self, policy: Policy) -> None:
        self.policy, self._totals = policy, totals_of(policy)
        policy._columns, policy._state.struct.limit = None, LARGEST  # The caller sees to both.
        self._version, self._others = -1, np.zeros_like(self._totals.read())
        self._weights: FloatArray | None = None  # of all users, between the sweeps of `recluster`
        # Own totals are found by subtraction, so they carry the rounding of the others'. As for a
        # cluster, this adds up the squared diagonals that each change was rounded against.
        self._history, self._changes = np.zeros((len(self._others), policy.n_features + 1)), 0

    @classmethod
    def of(cls, blank: Policy, index: int, parts: Iterable[Snapshot]) -> "Shard":
        """A shard of these users. All but the first get draws of their own."""
        policy = emptied(blank)
        if index:
            policy._reseed(policy._state.random.state % 2**64 + (index << 64))
        for part in parts:
            adopt(policy, part)
        policy._rebuild()
        return cls(policy)

    # What shards share.

    def totals(self) -> FloatArray:
        """The totals of this shard's own users."""
        return self._totals.tidy(self._totals.read() - self._others)

    def receive(self, letter: Letter) -> None:
        if letter.version <= self._version:
            return
        own, diagonal = self.totals(), self._totals.diagonal
        self._history += (self._changes + 1) * self._others[:, diagonal] ** 2
        self._version, self._others, self._changes = letter.version, letter.others, 0
        self.policy._state.struct.n_updates = letter.n_updates
        table = own + letter.others
        remaining = np.abs(table[:, diagonal]) + self.policy.ridge
        if (self._history > (CANCELLATION_LIMIT * remaining) ** 2).any():
            with self._alone():
                pass
        else:
            self._totals.write(table)

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        """Leave the others out for a while, by summing the shard's own users afresh."""
        self.policy._rebuild()
        self._history[:] = 0
        try:
            yield
        finally:
            self._totals.write(self._totals.read() + self._others)

    def _note_changes(self, count: int) -> None:
        self._changes += count
        if not self._totals.counts_in(self._others):
            with self._alone():
                pass

    # Serving.

    def ask(self, method: str, *arguments: Any) -> Any:
        """Call a method of the policy that changes no evidence."""
        return getattr(self.policy, method)(*arguments)

    def configure(self, settings: dict[str, Any]) -> None:
        self.policy.set_params(**settings)

    def choose(self, users: Coded, features: FloatArray) -> FloatArray:
        """The tickets for a block of features each, or for one catalog."""
        batch = self.policy._shape_batch(features, features.ndim == 2, len(users.codes))
        return self.policy._choose_batch(Offers(features, batch, users))

    def learn(
        self, users: Coded, features: FloatArray, rewards: FloatArray, weights: FloatArray
    ) -> None:
        self._weights = None
        self.policy._learn_rows(features, rewards, weights, users)
        self._note_changes(len(rewards))

    def update(
        self,
        users: Coded,
        tickets: FloatArray,
        rewards: FloatArray,
        weights: FloatArray,
        is_slate: bool,
    ) -> None:
        self.learn(users, tickets[:, RECORD_HEADER:], rewards, weights)
        self.policy._credit(tickets, rewards.mean(keepdims=True) if is_slate else rewards)

    def forget(self, user: Id) -> None:
        self._weights = None
        if self.policy._owners.find(user) < 0:
            self.policy.forget(user)  # She may be among the initial clusters.
            return
        self._totals.write(self.totals())
        self.policy.forget(user)
        self._totals.write(self._totals.read() + self._others)
        self._changes += 1

    def decay(self, factor: float) -> None:
        self._weights = None
        with self._alone():
            self.policy.decay(factor)

    def sweep(self) -> int:
        """Move each user to her nearest centroid. Return how many moved."""
        policy, state = self.policy, self.policy._state
        assert isinstance(policy, DynUCB)
        if self._weights is None:
            self._weights = aligned_zeros(policy._owners.n_slots * policy._padded)
            clustered.list_weights(state.address, address_of(self._weights))
        policy._make_room(policy.n_clusters)
        moves = clustered.sweep(state.address, address_of(self._weights))
        self._note_changes(moves)
        return moves

    # Leaving the process.

    def blank(self) -> Policy:
        return emptied(self.policy)

    def users(self) -> list[Snapshot]:
        return [part for _, part in split(self.policy, 1)]

    def save(self, path: Path, columns: Columns | None) -> None:
        """Write an ordinary policy of this shard's users."""
        with self._alone():
            snapshot = self.policy._snapshot()
        snapshot.header |= {"columns": columns, "warned_of_scale": False}
        _archive.write(path, snapshot)
