"""Fill slates from a catalogue. The scan finds the best items, and the explorer chooses."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dynucb.engine._choosing import choose
from dynucb.engine._compact_catalog import CompactCatalog, new_mask, set_bits, widened
from dynucb.engine._engine import Engine
from dynucb.engine._interrupts import uninterrupted
from dynucb.engine._item_index import ItemIndex
from dynucb.engine._memory import address_of, aligned_zeros, attach, link
from dynucb.engine._python_explorers import draw_slates
from dynucb.engine._requests import Request
from dynucb.engine._scoring import score
from dynucb.engine._state import State
from dynucb.engine._threads import spread, thread_count
from dynucb.kernels.catalog.lanes import BLOCK
from dynucb.kernels.catalog.scan import MOST_DIRECTIONS, scan
from dynucb.kernels.drivers import recommending as kernel
from dynucb.kernels.drivers.checking import NO_ROOM
from dynucb.kernels.drivers.recommending import FEW, SHORTLIST, SHORTLIST_SLOTS
from dynucb.kernels.drivers.slate_call import is_small
from dynucb.kernels.drivers.slate_records import TRAILER, complete
from dynucb.kernels.effects.schedule import MOST_DOUBTS
from dynucb.kernels.explore.state import INDEX, RECORD_HEADER
from dynucb.validation import FloatArray, Id, IntArray

_BATCH = 32  # users for whom the catalogue is read once
_THREADS_SHARE = 2**14  # blocks times users: about a millisecond
_NONE = np.zeros(0, np.int64)


class Visit(NamedTuple):
    """Whom a slate is for, and which items it may hold."""

    user: Id
    context: bytes
    allowed: IntArray | None = None  # a mask
    excluded: IntArray = _NONE  # slots, or -1


class Searcher:
    """Its methods return a slate's records. The caller holds the lock."""

    def __init__(self, state: State, catalog: CompactCatalog) -> None:
        assert isinstance(state.items, ItemIndex)
        self._state, self._catalog, self._index = state, catalog, state.items
        row = len(state.scratch["row"])
        state.add_scratch(context_taste=row, jitter=row, x=row)
        attach(state.fields, "jitter_random")
        single = state.add_scores("single", 1).struct
        link(single, features=state.scratch["x"], arms=vars(single)["named"])
        given = attach(state.fields, "round", stride=state.dim)
        link(given, features=aligned_zeros(FEW * state.dim))
        boosts = attach(state.fields, "boosts")
        link(boosts, models=np.zeros(MOST_DOUBTS, np.int64), factors=np.zeros(MOST_DOUBTS))
        state.scores.make_room_for(FEW)
        self._memo = np.zeros(kernel.CACHED, np.int64)
        self._scratch: list[tuple[Any, ...]] = []

    def rank(self, engine: Engine, visit: Visit, slots: IntArray, k: int) -> FloatArray | None:
        """From these items, by their positions. None if one is unknown or repeated."""
        count, k, (pairs, n_pairs) = len(slots), min(k, len(slots)), _pairs_of(visit.context)
        if not count or count > FEW or count > _places(engine, k) > k:
            return self._rank_many(engine, visit, slots, k)
        if engine.rule.kind in ("python", "thompson"):
            return self._choose(engine, visit, slots, k) if _are_known_and_distinct(slots) else None
        state, records, user = self._state, self._new_records(k, n_pairs), visit.user
        search = kernel.Search(user=engine.slot_for(user), n_pairs=n_pairs, k=k)
        link(search, pairs=pairs, records=records)
        given = state.address, address_of(search), address_of(slots), count
        status = state.scoring(kernel.rank_among)(*given)
        return None if status in (kernel.UNKNOWN, kernel.REPEATED) else records[: _checked(status)]

    def _rank_many(
        self, engine: Engine, visit: Visit, slots: IntArray, k: int
    ) -> FloatArray | None:
        if not _are_known_and_distinct(slots):
            return None
        allowed = set_bits(new_mask(BLOCK * self._catalog.struct.n_blocks), slots)
        records, order = self.search(engine, visit._replace(allowed=allowed), k), slots.argsort()
        records[:, INDEX] = order[np.searchsorted(slots, records[:, INDEX], sorter=order)]
        return records

    def _choose(self, engine: Engine, visit: Visit, slots: IntArray, k: int) -> FloatArray:
        """By the drivers that all policies have."""
        (pairs, n_pairs), state = _pairs_of(visit.context), self._state
        request, records = self._request(visit, slots), self._new_records(k, n_pairs)
        context = state.address, address_of(pairs), n_pairs
        kernel.use_context(*context)
        is_python = engine.rule.chances is not None
        chosen = np.array(draw_slates(engine, [request], k)) if is_python else None
        chosen = choose(engine, request, k) if chosen is None else chosen
        records.reshape(-1)[: chosen.size] = chosen.reshape(-1)
        complete(*context, address_of(records), k)
        return records

    def _request(self, visit: Visit, slots: IntArray) -> Request:
        ids = [self._index.names[slot] for slot in slots.tolist()]
        return Request(self._catalog.read(slots), len(slots), visit.user, ids)

    def predict(self, engine: Engine, visit: Visit, slots: IntArray) -> FloatArray:
        """A row of means, one of widths and one of scores."""
        return self._score(engine, visit, self._request(visit, slots))

    def weights(self, engine: Engine, visit: Visit) -> FloatArray:
        request = Request(np.eye(engine.dim), engine.dim, visit.user, None)
        return np.array(self._score(engine, visit, request)[0])

    def _score(self, engine: Engine, visit: Visit, request: Request) -> FloatArray:
        pairs, n_pairs = _pairs_of(visit.context)
        kernel.use_context(self._state.address, address_of(pairs), n_pairs)
        return score(engine, request) if request.size else np.zeros((3, 0))

    def search(self, engine: Engine, visit: Visit, k: int) -> FloatArray:
        """From the whole catalogue, by slots."""
        if self._threads(engine, 1) > 1:
            return self.search_many(engine, [visit], k)[0]
        search = self._new_search(engine, visit, k, 0)
        return self._finish(engine, visit, k, search, kernel.search_all)

    def is_small(self) -> bool:
        """Whether it stays in the cache, so that users gain nothing by sharing a scan."""
        return bool(is_small(self._catalog.struct))

    def search_many(self, engine: Engine, visits: Sequence[Visit], k: int) -> list[FloatArray]:
        """The same as `search` for each in turn."""
        state, slates = self._state, list[FloatArray]()
        for first in range(0, len(visits), _BATCH):
            group = visits[first : first + _BATCH]
            searches = [self._new_search(engine, visit, k, i) for i, visit in enumerate(group)]
            with uninterrupted():
                for search in searches:
                    kernel.begin_search(state.address, address_of(search))
                self._scan(
                    np.array([*map(address_of, searches)]), self._threads(engine, len(group))
                )
            for visit, search in zip(group, searches, strict=True):
                slates.append(self._finish(engine, visit, k, search, kernel.end_search))
        return slates

    def _threads(self, engine: Engine, users: int) -> int:
        worth = self._catalog.struct.n_blocks * (users + 3) // _THREADS_SHARE
        return 1 if worth < 2 else min(worth, thread_count(engine.n_jobs))

    def _scan(self, queries: IntArray, threads: int) -> None:
        fields, run = self._state.fields, scan.compiled
        given = fields.catalog, fields.items, address_of(queries), len(queries)
        blocks = self._catalog.struct.n_blocks
        spread(lambda _, first, stop: run(*given, first, stop), range(threads), blocks)

    def _new_search(self, engine: Engine, visit: Visit, k: int, number: int) -> Any:
        """It keeps all that it points to alive. Searches with other numbers can run beside it."""
        blocks, (pairs, n_pairs) = self._catalog.struct.n_blocks, _pairs_of(visit.context)
        if len(self._scratch) <= number or len(self._scratch[number][0]) < blocks:
            arrays = (
                np.empty(2 * blocks, np.int64),
                np.empty(blocks),
                np.empty(MOST_DIRECTIONS // 2),
            )
            self._scratch[number : number + 1] = [(*arrays, *map(address_of, arrays))]
        allowed = None if visit.allowed is None else widened(visit.allowed, blocks)
        k, scratch = max(min(k, len(self._index)), 1), self._scratch[number]
        heap, records = np.empty(_places(engine, k)), self._new_records(k, n_pairs)
        search = kernel.Search(
            eligible=scratch[3],
            highs=scratch[4],
            taste=scratch[5],
            user=engine.slot_for(visit.user),
            pairs=address_of(pairs),
            n_pairs=n_pairs,
            allowed=0 if allowed is None else address_of(allowed),
            excluded=address_of(visit.excluded),
            n_excluded=len(visit.excluded),
            places=len(heap),
            k=0 if engine.rule.kind in ("python", "thompson") else k,
            heap=address_of(heap),
            memo=address_of(self._memo),
            records=address_of(records),
        )
        vars(search).update(slate=records, owned=(scratch, pairs, heap, allowed, visit))
        return search

    def _finish(
        self, engine: Engine, visit: Visit, k: int, search: Any, step: Callable[..., int]
    ) -> FloatArray:
        state, records = self._state, vars(search)["slate"]
        count = step(state.address, address_of(search))
        while count == NO_ROOM:  # Many items tie, or the bound is loose.
            state.scores.make_room_for(min(16 * state.scores.capacity, len(self._index) + 1))
            count = kernel.search_all(state.address, address_of(search))
        if _checked(count) and not search.k:
            slots = vars(state.scores.struct)["named"].view(np.int64)[:count].copy()
            records = self._choose(engine, visit, slots, min(k, count))
            records[:, INDEX] = slots[records[:, INDEX].astype(np.int64)]
        return np.asarray(records[:count])

    def _new_records(self, k: int, n_pairs: int) -> FloatArray:
        return np.empty((k, RECORD_HEADER + self._state.dim + 2 * n_pairs + TRAILER))


def _pairs_of(context: bytes) -> tuple[Any, int]:
    return (np.frombuffer(context), len(context) // 16) if context else (_NONE, 0)


def _places(engine: Engine, k: int) -> int:
    """As the kernel's `places_for`."""
    is_shortlisted = engine.rule.kind in ("python", "thompson", "square")
    return max(SHORTLIST, SHORTLIST_SLOTS * k) if is_shortlisted else k


def _are_known_and_distinct(slots: IntArray) -> bool:
    ordered = np.sort(slots)
    return bool((ordered[:1] >= 0).all() and np.diff(ordered).all())


def _checked(count: int) -> int:
    if count < 0:
        raise ValueError("a score overflowed. Scale the rewards and their weights to about 1.")
    return count
