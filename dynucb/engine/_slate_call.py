"""`Recommender`'s `recommend` and `update` as built-in functions."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dynucb.engine._engine import Engine
from dynucb.engine._fast_call import FastCall, built_in, find_fields, has_fast_call, layout_of
from dynucb.engine._index import UserIndex
from dynucb.engine._item_index import ItemIndex
from dynucb.engine._memory import address_of, attach, link
from dynucb.engine._raw_rows import shared_reader
from dynucb.kernels.catalog.scan import MOST_DIRECTIONS
from dynucb.kernels.drivers import slate_call as kernel
from dynucb.kernels.drivers.recommending import CACHED, SHORTLIST_SLOTS

#: The user who stands for all visitors without an id.
ANONYMOUS = "\0"

_FIELDS = "users", "arms", "table", "slots", "columns", "rewarded", "serial"
_AHEAD = 256  # newcomers for whom memory is found at once


class SlateCall(FastCall):
    """Its `select` takes the arguments of `recommend` in `kernels/drivers/slate_call.py`."""

    def __init__(
        self, engine: Engine, lock: object, classes: tuple[type, type], serials: list[Iterator[int]]
    ) -> None:
        super().__init__(engine, lock, classes[0], serials)
        self._slate_class, self._own = classes[1], tuple[Any, ...]()

    def prepare_select(self) -> None:
        """Load it. The caller holds the lock."""
        if not self.has_selected:
            self._engine.state.load_score()
            self.select = self._built_in(kernel.recommend)

    def prepare_update(self) -> None:
        index, model = self._engine.index, self._engine.model
        assert isinstance(index, UserIndex)
        if not self.has_updated:
            self._engine.state.load_learn()
            self.update = self._built_in(kernel.update)
        model.make_room(kernel.MOST_SLOTS)
        if model.admits_plainly:
            model.reserve(index.n_slots + _AHEAD)
            index.open(index.n_slots + _AHEAD)

    def _built_in(self, routine: object) -> Any:
        self._own = self._own or self._gather()
        return built_in(routine if self._own else None, self._own)

    def _gather(self) -> tuple[Any, ...]:
        """The self of both functions, or nothing if this interpreter fails the checks."""
        (decision_class, serials), state = self._decisions, self._engine.state
        layout = layout_of(decision_class) if has_fast_call(decision_class) else None
        places = layout and find_fields(self._slate_class, {name: f"_{name}" for name in _FIELDS})
        if layout is None or not places:
            return ()
        assert isinstance(state.items, ItemIndex)
        layout.serials, call = id(serials), kernel.Call(id(self._slate_class), **places)  # type: ignore[assignment]
        link(call, found=np.empty(kernel.MOST_IDS), rewards=np.empty(kernel.MOST_SLOTS))
        link(call, reader=shared_reader(), cache=state.items.cache)
        sizes = dict.fromkeys(("eligible", "highs"), kernel.MOST_BLOCKS)
        sizes |= {"taste": MOST_DIRECTIONS, "heap": SHORTLIST_SLOTS * kernel.MOST_SLOTS}
        sizes |= {"memo": CACHED, "records": kernel.ROOM}
        link(attach(call, "search"), **{name: np.zeros(size) for name, size in sizes.items()})
        lookups = state.index.dicts, state.items.dicts, address_of(state.index.counts)
        own = address_of(call), state.items.names, ANONYMOUS
        return bytes(layout), state.address, self._lock, *lookups, *own, state, serials, call
