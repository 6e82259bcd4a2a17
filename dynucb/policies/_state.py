"""A policy's state as the kernels see it, and the memory behind it. Slots only: no ids."""

from collections.abc import Callable
from types import ModuleType
from typing import TypeVar

import numpy as np

from dynucb.decisions._decisions import Decision
from dynucb.engine._memory import Slabs, address_of, aligned_zeros
from dynucb.explorers._explorers import Explorer, Thompson
from dynucb.kernels.drivers import fast_call
from dynucb.kernels.drivers.checking import BAD_SHAPE
from dynucb.kernels.explore.state import RECORD_HEADER
from dynucb.kernels.explore.thompson import estimate_propensities
from dynucb.kernels.jit.compiling import Entry, address_of_routine
from dynucb.kernels.jit.simd import LANES
from dynucb.kernels.linalg import layout
from dynucb.kernels.state import owners
from dynucb.kernels.state.candidates import Candidates
from dynucb.kernels.state.policy import LARGEST, PolicyState
from dynucb.kernels.state.random import Random
from dynucb.policies._exploration import Exploration
from dynucb.policies._instant import built_in
from dynucb.policies._shelf import Shelf
from dynucb.validation._arrays import FloatArray, IntArray

R = TypeVar("R")

COMPACT_ROWS = 4  # a user with no more rows than this holds them, and has no model
COMFORTABLE = 1e8  # larger features work, but are probably a mistake


class State:
    """The struct of one policy, and all that it points to.

    `model` is the kernel module with its `score`, `sample` and `learn`. Each is loaded when a
    driver first needs it.
    """

    def __init__(
        self, struct: PolicyState, model: ModuleType, dim: int, ridge: float, per: str | None
    ) -> None:
        self.struct, self.model, self.dim = struct, model, dim
        self.address = address_of(struct)
        struct.dim, struct.limit, struct.per_arm = dim, COMFORTABLE, per == "arm"
        struct.least_reward, struct.most_reward = -LARGEST, LARGEST
        struct.compact_rows = COMPACT_ROWS if per == "user" else 0

        header = layout.new_header(dim, ridge)
        self.owners = Slabs(owners.HEADER + struct.compact_rows * (dim + 1))
        self.models = Slabs(LANES * header.size)
        self.random, self._prior = Random(), self.blank_model(ridge)
        self.prior_address = struct.prior = address_of(self._prior)
        struct.owners, struct.models = address_of(self.owners.table), address_of(self.models.table)
        struct.random = address_of(self.random)

        #: All that scoring writes to, by its field of the struct. Each thread needs its own.
        self.scratch: dict[str, FloatArray] = {}
        self.shelves: dict[str, Shelf] = {}
        self.shelf = self.add_shelf("candidates", layout.TILE)
        row = layout.padded_size(dim)
        self.add_scratch(row=row, held_row=row)
        self.add_scratch(replayed=LANES * header.size, work=layout.work_size(dim))
        self.add_scratch(record=RECORD_HEADER + dim)

        #: The two drivers that count nanoseconds. Until they are loaded, they refuse everything.
        #: A caller must keep this state alive during the call.
        self.select: Callable[..., Decision | None] = _decline
        self.update: Callable[..., int] = _refuse
        self.set_explorer(None)

    def add_scratch(self, **sizes: int) -> None:
        """Point fields of the struct at so many floats each."""
        for name, size in sizes.items():
            self.scratch[name] = aligned_zeros(size)
            setattr(self.struct, name, address_of(self.scratch[name]))

    def add_shelf(self, name: str, capacity: int) -> Shelf:
        """Point a field of the struct at an offer."""
        self.shelves[name] = shelf = Shelf(Candidates(), capacity)
        setattr(self.struct, name, address_of(shelf.offer))
        return shelf

    def blank_model(self, ridge: float) -> FloatArray:
        """A model that has seen nothing, outside the table."""
        header = layout.new_header(self.dim, ridge)
        model = aligned_zeros(LANES * header.size)
        model[:LANES] = np.frombuffer(bytes(header))
        model[layout.positions(self.dim, "diagonal")] = 1 / ridge
        model[layout.positions(self.dim, "ones")] = 1
        return model

    def set_explorer(self, explorer: Explorer | None) -> None:
        if isinstance(explorer, Thompson):
            self.struct.sample = address_of_routine(self.model.sample)
            if explorer.propensity_samples:
                self.struct.estimate = address_of_routine(estimate_propensities)
        exploration = Exploration(explorer)
        self.struct.explorer, self.exploration = address_of(exploration.struct), exploration

    def make_room_to_learn(self, rows: int) -> None:
        """Answer NO_ROOM: find the memory for the rows of one round."""
        self.models.keep_spare(rows + self.struct.margin)

    def reserve_models(self, slots: IntArray, rows: IntArray) -> None:
        """Find the models that so many more rows need, for owners in `slots` (-1 if new)."""
        known, total = slots >= 0, rows.copy()
        total[known] += self.owners.read(slots[known], owners.Owner, "n_rows")
        total[known] *= self.owners.read(slots[known], owners.Owner, "model") == 0
        self.make_room_to_learn(int((total > self.struct.compact_rows).sum()) + 1)

    def owner(self, slot: int) -> owners.Owner:
        return owners.Owner.from_address(self.owners.start(slot))

    def scoring(self, driver: Entry[R]) -> Callable[..., R]:
        """A driver that scores, ready to call."""
        self.struct.score = address_of_routine(self.model.score)
        return driver.compiled

    def learning(self, driver: Entry[R]) -> Callable[..., R]:
        """A driver that learns, ready to call."""
        self.struct.learn = address_of_routine(self.model.learn)
        return driver.compiled

    def load_select(self, *lookups: object) -> Callable[..., Decision | None]:
        if self.select is _decline:
            self.struct.score = address_of_routine(self.model.score)
            self.select = built_in(fast_call.select, self.address, *lookups)
        return self.select

    def load_update(self, *lookups: object) -> Callable[..., int]:
        if self.update is _refuse:
            self.struct.learn = address_of_routine(self.model.learn)
            self.update = built_in(fast_call.update, self.address, *lookups)
        return self.update


def _decline(*arguments: object) -> None:
    return None


def _refuse(*arguments: object) -> int:
    return BAD_SHAPE
