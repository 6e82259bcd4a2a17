"""Many choices in one call."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dynucb.engine._engine import Engine
from dynucb.engine._interrupts import uninterrupted
from dynucb.engine._memory import address_of, aligned_zeros
from dynucb.engine._python_explorers import draw_slates
from dynucb.engine._records import Choices
from dynucb.engine._requests import Request, read_arms, require_arms
from dynucb.engine._scoring import try_again
from dynucb.engine._state import State
from dynucb.engine._threads import spread
from dynucb.engine._workers import Worker, make_workers, threads_worth
from dynucb.features import Columns, read_features
from dynucb.kernels.drivers import batches, contexts
from dynucb.kernels.drivers.batches import Batch
from dynucb.kernels.explore.state import INDEX, RECORD_HEADER
from dynucb.kernels.state.random import after_draws
from dynucb.validation import Coded, FloatArray, Id, Lookup, encode

_FEWEST_CONTEXTS = 12  # Fewer leave too much of a tile empty.


class Requests(NamedTuple):
    """The arguments of `select_many`, checked but for their numbers."""

    features: FloatArray  # (size, candidates, d), (size, d) contexts, or one table for all
    is_catalog: bool
    size: int
    users: Coded | None
    arms: Sequence[Id] | None = None
    columns: Columns | None = None

    @property
    def n_candidates(self) -> int:
        return len(self.arms) if self.arms else self.features.shape[-2]

    def each(self) -> Iterator[Request]:
        for t, user in enumerate(self._users()):
            table = self.features if self.is_catalog else np.atleast_2d(self.features[t])
            yield Request(table, self.n_candidates, user, self.arms)

    def choices(self, records: FloatArray) -> Choices:
        arms = Lookup(self.arms, records[:, INDEX].astype(np.int64))
        return Choices("Decisions", self._users(), arms, records, self.columns)

    def _users(self) -> Lookup:
        return Lookup(*self.users) if self.users else Lookup([None], np.zeros(self.size, np.int64))


def read_requests(engine: Engine, features: Any, users: Any, arms: Any, catalog: Any) -> Requests:
    if (features is None) == (catalog is None):
        raise TypeError("pass either features or catalog=, and not both")
    coded, is_catalog = None if users is None else encode("users", users), features is None
    table, columns = read_features(catalog if is_catalog else features, engine.columns)
    are_contexts = table.ndim == 2 and engine.per == "arm" and not is_catalog
    if is_catalog and (table.ndim != 2 or coded is None):
        raise ValueError("catalog= must have shape (candidates, features), and needs users=")
    if not (is_catalog or are_contexts or table.ndim == 3):
        raise ValueError(
            f"features has shape {table.shape}, but it must be (batch, candidates, features). "
            "One table for all users goes in catalog=."
        )
    size = len(table if coded is None else coded.codes)
    if size != len(table) and not is_catalog:
        raise ValueError(f"users has {size} ids, but features has shape {table.shape}")
    engine.check_width(table)
    ids = read_arms(engine, arms, None if are_contexts else table.shape[-2])
    require_arms(engine, ids)
    if engine.per == "user" and coded is None:
        engine.refuse_missing("user", "users=")
    return Requests(table, is_catalog, size, coded, ids, columns)


def choose_many(engine: Engine, requests: Requests) -> FloatArray:
    """A record for each request. If one is refused, nothing has been drawn."""
    state, (table, is_catalog, size, users, ids, _) = engine.state, requests
    shape = size, RECORD_HEADER + engine.dim
    if engine.rule.chances:
        return np.reshape(draw_slates(engine, requests.each(), 1), shape)

    slots, records = np.zeros(size, np.int64), np.empty(shape)
    if engine.per == "user" and users is not None:
        slots = np.array(list(map(engine.slot_for, users.distinct)), np.int64).take(users.codes)
    batch = Batch(size=size, count=requests.n_candidates, k=1, features=address_of(table))
    batch.users, batch.records = address_of(slots), address_of(records)
    batch.candidate_stride = engine.dim * (is_catalog or table.ndim == 3)
    batch.round_stride = 0 if is_catalog else batch.count * batch.candidate_stride or engine.dim
    if ids and state.arms is not None:
        arms = state.arms.find_all(ids)
        batch.arms = address_of(arms)
    if _select_all(engine, batch) < 0:
        try_again(engine, lambda: _select_all(engine, batch), table)
    return records


def _select_all(engine: Engine, batch: Batch) -> int:
    """Write the records with the very draws that one `select` after another would make."""
    state, kind = engine.state, engine.rule.kind
    select_many = state.scoring(batches.select_many)
    threads = threads_worth(state, engine.n_jobs, batch.size * batch.count)
    is_tiled = kind != "square" and not batch.candidate_stride and batch.size >= _FEWEST_CONTEXTS
    room = max(batch.count, contexts.CONTEXTS * is_tiled)
    state.scores.make_room_for(room)
    # Under Thompson sampling there is no telling where in the random stream a decision starts.
    if kind == "thompson" or not (is_tiled or threads > 1):
        return select_many(state.address, address_of(batch))

    def on_part(worker: State | Worker, first: int, stop: int) -> int:
        part = Batch.from_buffer_copy(batch)
        part.done, part.size = first, stop
        if kind == "square":  # It draws once for each decision.
            worker.random.state = after_draws(state.random.state, first)
            return select_many(worker.address, address_of(part))
        if is_tiled:
            scratch = aligned_zeros(contexts.scratch_size(state.dim))
            contexts.find_leading_arms(worker.address, address_of(part), address_of(scratch))
        return batches.find_leaders(worker.address, address_of(part)) if threads > 1 else 0

    with uninterrupted():
        workers = make_workers(state, threads, room)
        if kind == "square":
            status = spread(on_part, workers, batch.size)
            state.random.state = after_draws(state.random.state, 0 if status else batch.size)
            return status
        leaders = np.full(batch.size, -1)
        batch.leaders = address_of(leaders)
        spread(on_part, workers, batch.size, contexts.CONTEXTS if is_tiled else 1)
        return select_many(state.address, address_of(batch))
