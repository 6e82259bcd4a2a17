"""The ids of a catalogue, which may be millions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dynucb.engine._arm_index import ArmIndex
from dynucb.engine._fast_call import reads_ids
from dynucb.engine._index import UserIndex
from dynucb.engine._memory import address_of
from dynucb.kernels.catalog.ids import PLACES, find_slots, place_of
from dynucb.validation import Id, IntArray, as_ids


class ItemIndex(UserIndex, ArmIndex):
    """Like users, items are spread over many dicts, and listed in the order of their slots."""

    per = "item"

    def __init__(self) -> None:
        super().__init__()
        #: The id in each slot, or None.
        self.names: list[Any] = []
        self.cache, self._is_native = np.zeros(PLACES, np.int64), reads_ids()

    def read(self, name: str, ids: Any) -> tuple[list[Id], IntArray]:
        """Check a user's list of ids. Return it with their slots, and -1 for the unknown."""
        if type(ids) is list and (slots := self._find_natively(ids)) is not None:
            return ids, slots
        ids = as_ids(name, ids)
        return ids, self.find_all(ids)

    def find_all(self, names: Sequence[Id]) -> IntArray:
        slots = self._find_natively(list(names))
        return super().find_all(names) if slots is None else slots

    def _find_natively(self, ids: list[Any]) -> IntArray | None:
        """None unless all are plain ints and strings."""
        slots = np.empty(len(ids), np.int64)
        given = self.dicts, address_of(self.cache), ids, address_of(slots), len(slots)
        return slots if self._is_native and find_slots(*given) == len(slots) else None

    def entries(self) -> tuple[list[Id], list[int]]:
        slots = [slot for slot, name in enumerate(self.names) if name is not None]
        return [self.names[slot] for slot in slots], slots

    def add_all(self, names: Sequence[Id]) -> None:
        for name in names:
            self.add(name)

    def remove(self, name: Id) -> None:
        self.names[self.find(name)] = None
        if isinstance(name, int):
            self.cache[place_of(name)] = 0
        super().remove(name)

    def _bind(self, name: Id, slot: int) -> None:
        super()._bind(name, slot)
        if len(self.names) < self.counts.count:
            self.names += [None] * (self.counts.count - len(self.names))
        self.names[slot] = name
