"""Many choices in one call."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dynucb.decisions._decisions import Decisions
from dynucb.engine._memory import address_of, aligned_zeros
from dynucb.engine._threads import spread
from dynucb.features._frames import Columns, read_features
from dynucb.kernels.drivers import batches, contexts
from dynucb.kernels.drivers.batches import Batch
from dynucb.kernels.explore.state import INDEX, RECORD_HEADER, SQUARE, THOMPSON
from dynucb.kernels.state.random import after_draws
from dynucb.policies._posing import Posing
from dynucb.policies._state import State
from dynucb.policies._workers import Worker, hire
from dynucb.validation._arrays import FloatArray
from dynucb.validation._ids import Coded, Id, IdsLike, Lookup, encode

_FEWEST_CONTEXTS = 12  # Fewer leave too much of a tile empty.


class Offers(NamedTuple):
    """The arguments of `select_many`, checked but for their numbers. The batch is in the table."""

    table: FloatArray
    batch: Batch
    users: Coded | None
    ids: Sequence[Id] | None = None
    columns: Columns | None = None

    def decisions(self, tickets: FloatArray) -> Decisions:
        users = self.users or Coded([None], np.zeros(len(tickets), np.int64))  # type: ignore[list-item]
        arms = Lookup(self.ids, tickets[:, INDEX].astype(np.int64))
        return Decisions(Lookup(*users), arms, tickets, self.columns)


class Batching(Posing):
    def select_many(
        self,
        features: ArrayLike | None = None,
        users: IdsLike | None = None,
        arms: IdsLike | None = None,
        *,
        catalog: ArrayLike | None = None,
    ) -> Decisions:
        """Make B choices, the same as B calls of `select` would.

        Parameters
        ----------
        features : array of shape (B, n, d)
            Or (B, d) contexts, for a per-arm policy.
        users : sequence of B ids, optional
        arms : sequence of n ids, optional
            The candidates' ids, the same for the whole batch.
        catalog : array of shape (n, d), optional
            In place of `features`: one table that is offered to each of `users`.

        Examples
        --------
        >>> from dynucb import DynUCB
        >>> DynUCB(1).select_many(catalog=[[0.1], [0.9]], users=["ann", "bo"]).arms
        array([1, 1])
        """
        with self._lock:
            offers = self._read_batch(features, users, arms, catalog)
            return offers.decisions(self._choose_batch(offers))

    def _read_batch(self, features: Any, users: Any, arms: Any, catalog: Any) -> Offers:
        if (features is None) == (catalog is None):
            raise TypeError("pass either features or catalog=, and not both")
        coded = None if users is None else encode("users", users)
        table, columns = read_features(catalog if features is None else features, self._columns)
        batch = self._shape_batch(
            table, features is None, None if coded is None else len(coded.codes)
        )
        self._check_width(table)
        ids = self._eligible(arms, batch.count if batch.candidate_stride else None)
        if self._per == "user" and coded is None:
            self._refuse_missing("users=")
        return Offers(table, batch, coded, ids, columns)

    def _shape_batch(self, table: FloatArray, is_catalog: bool, n_users: int | None) -> Batch:
        """How kernels step through the table. The count is 0 for contexts, which do not tell it."""
        batch, dim = Batch(k=1, features=address_of(table)), self._n_features
        if is_catalog:
            if table.ndim != 2 or n_users is None:
                raise ValueError(
                    "catalog= must have shape (candidates, features), and needs users="
                )
            batch.size, batch.count, batch.candidate_stride = n_users, len(table), dim
        elif table.ndim == 3:
            batch.size, batch.count = table.shape[:2]
            batch.round_stride, batch.candidate_stride = batch.count * dim, dim
        elif table.ndim == 2 and self._per == "arm":
            batch.size, batch.round_stride = len(table), dim
        else:
            raise ValueError(
                f"features has shape {table.shape}, but it must be (batch, candidates, features). "
                "One table for all users goes in catalog=."
            )
        if n_users not in (None, batch.size):
            raise ValueError(f"users has {n_users} ids, but features has shape {table.shape}")
        return batch

    def _choose_batch(self, offers: Offers) -> FloatArray:
        """The tickets. If an offer is refused, nothing has been drawn."""
        state, (table, batch, users, ids, _) = self._state, offers
        batch.count = batch.count if ids is None else len(ids)
        state.shelf.make_room_for(batch.count)
        if self._per == "user" and users is not None:
            slots = np.array(list(map(self._slot_of, users.distinct)), np.int64).take(users.codes)
        else:
            slots = np.full(batch.size, -1 if self._per == "arm" else 0)
        tickets = np.empty((batch.size, RECORD_HEADER + self._n_features))
        batch.users, batch.records = address_of(slots), address_of(tickets)
        if self._per == "arm" and ids:
            batch.arms = self._lineup.address_of(ids) + tickets.itemsize
        self._insist(lambda: _select_all(state, batch, self._n_jobs), table)
        return tickets


def _select_all(state: State, batch: Batch, n_jobs: int | None) -> int:
    """Write the tickets with the very draws that one `select` after another would make."""
    select_many, kind = state.scoring(batches.select_many), state.exploration.struct.kind
    if kind == THOMPSON:  # There is no telling where in the random stream a decision starts.
        return select_many(state.address, address_of(batch))
    is_tiled = kind != SQUARE and not batch.candidate_stride and batch.size >= _FEWEST_CONTEXTS
    room = max(batch.count, contexts.CONTEXTS * is_tiled)
    state.shelf.make_room_for(room)
    workers, start = hire(state, n_jobs, batch.size * batch.count, room), state.random.state

    def on_part(worker: State | Worker, first: int, stop: int) -> int:
        part = Batch.from_buffer_copy(batch)
        part.done, part.size = first, stop
        if kind == SQUARE:  # It draws once for each decision.
            worker.random.state = after_draws(start, first)
            return select_many(worker.address, address_of(part))
        if is_tiled:
            scratch = aligned_zeros(contexts.scratch_size(state.dim))
            contexts.find_leading_arms(worker.address, address_of(part), address_of(scratch))
        return batches.find_leaders(worker.address, address_of(part)) if len(workers) > 1 else 0

    if kind == SQUARE:
        status = spread(on_part, workers, batch.size)
        state.random.state = after_draws(start, batch.size)
        return status
    if is_tiled or len(workers) > 1:
        leaders = np.full(batch.size, -1)
        batch.leaders = address_of(leaders)
        spread(on_part, workers, batch.size, contexts.CONTEXTS if is_tiled else 1)
    return select_many(state.address, address_of(batch))
