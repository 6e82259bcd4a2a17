"""A policy's state as the kernels see it, and the memory behind it. Slots only: no ids."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from dynucb._arrays import FloatArray, IntArray
from dynucb._explorers import Explorer, Thompson
from dynucb._memory import Slabs, address_of, aligned_zeros
from dynucb.kernels import owners
from dynucb.kernels.drivers import serving
from dynucb.kernels.explore.leaders import block_count
from dynucb.kernels.explore.state import TICKET_HEADER
from dynucb.kernels.language.jit import Entry, address_of_routine
from dynucb.kernels.language.simd import LANES
from dynucb.kernels.offer import MOST_WANTED, Offer
from dynucb.kernels.policy import Policy
from dynucb.kernels.random import Random
from dynucb.kernels.ridge import layout
from dynucb.policies._exploration import Exploration

R = TypeVar("R")

COMPACT_ROWS = 4  # a user with no more rows than this holds them, and has no model
COMFORTABLE = 1e8  # larger features work, but are probably a mistake


class State:
    """The struct of one policy, and all that it points to.

    `model` is the kernel module with its `score`, `sample` and `learn`. Each is loaded when a
    driver first needs it.
    """

    def __init__(
        self, struct: Policy, model: ModuleType, dim: int, ridge: float, per: str | None
    ) -> None:
        self.struct, self.model, self.dim = struct, model, dim
        self.address = address_of(struct)
        struct.dim, struct.limit, struct.per_arm = dim, COMFORTABLE, per == "arm"
        struct.compact_rows = COMPACT_ROWS if per == "user" else 0

        header = layout.new_header(dim, ridge)
        self.owners = Slabs(owners.HEADER + struct.compact_rows * (dim + 1))
        self.models = Slabs(LANES * header.size)
        self._wanted = np.zeros(MOST_WANTED, np.int64)
        self.random, self.offer = Random(), Offer(wanted=address_of(self._wanted))
        self._prior = self.blank_model(ridge)
        self.prior_address = address_of(self._prior)
        self._scratch = {
            "replayed": aligned_zeros(LANES * header.factor_size),
            "row": aligned_zeros(layout.padded_size(dim)),
            "held_row": aligned_zeros(layout.padded_size(dim)),
            "work": aligned_zeros(layout.work_size(dim)),
        }
        targets: dict[str, Any] = {"owners": self.owners.table, "models": self.models.table}
        targets |= {"random": self.random, "offer": self.offer, "prior": self._prior}
        for name, target in (targets | self._scratch).items():
            setattr(struct, name, address_of(target))

        #: The ticket of `select` and `update`. Copying bytes in and out beats passing an array.
        ticket = aligned_zeros(TICKET_HEADER + dim)
        self.ticket, struct.ticket = ticket.data.cast("B"), address_of(ticket)
        self.capacity, self.ticket_size = 0, ticket.nbytes
        #: The two drivers that count nanoseconds, once they are loaded.
        self.select: Callable[..., int] | None = None
        self.update: Callable[..., int] | None = None
        self.make_room_for(layout.TILE)
        self.set_explorer(None)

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
        exploration = Exploration(explorer)
        self.struct.explorer, self.exploration = address_of(exploration.struct), exploration

    def make_room_for(self, candidates: int) -> None:
        """Grow the offer's arrays, if need be."""
        if candidates <= self.capacity:
            return
        capacity = max(candidates, self.capacity * 3 // 2)
        arrays: dict[str, Any] = {
            name: aligned_zeros(capacity + layout.TILE) for name in ("means", "widths", "scores")
        }
        arrays |= {name: aligned_zeros(block_count(capacity)) for name in ("highs", "ties")}
        arrays["in_order"], arm_slots = np.arange(capacity), np.zeros(capacity, np.int64)
        self.outputs: dict[str, FloatArray] = arrays
        for name, array in arrays.items():
            setattr(self.offer, name, address_of(array))
        self.arm_slots, self.arm_slots_address = arm_slots, address_of(arm_slots)
        self.capacity = self.offer.capacity = capacity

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

    def load_select(self) -> Callable[..., int]:
        self.select = self.scoring(serving.select)
        return self.select

    def load_update(self) -> Callable[..., int]:
        self.update = self.learning(serving.update)
        return self.update
