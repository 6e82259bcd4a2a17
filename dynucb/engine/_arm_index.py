"""Arms: their slots, which are eligible by default, and which have been removed."""

from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dynucb.engine._index import Index
from dynucb.engine._interrupts import uninterrupted
from dynucb.validation import Id, IntArray

T = TypeVar("T")

_NO_DEFAULTS = (None, np.zeros(0, np.int64)) * 2


class _Known(NamedTuple):
    ids: list[Id]
    slots: IntArray
    span: float  # the fewest rows whose numbers include every id, or infinity


class ArmIndex(Index):
    """Arms are listed in the order of their arrival."""

    per = "arm"

    def __init__(self) -> None:
        super().__init__()
        #: The setting `arms=`, if the policy was made with it.
        self.declared: list[Id] | None = None
        #: For each removed arm, the policy's count of removals just after it went.
        self.removed: dict[Id, int] = {}
        #: The last answers of `default_for` and their slots, in the list that the fast call reads.
        self.defaults: list[Any] = [*_NO_DEFAULTS]
        self._known: _Known | None = None

    def owners_among(self, users: T, arms: T) -> T:
        return arms

    def find_all(self, names: Sequence[Id]) -> IntArray:
        for_one, one, for_several, several = self.defaults
        if names is for_one or names is for_several:
            return one if names is for_one else several  # type: ignore[no-any-return]
        return super().find_all(names)

    def remove(self, name: Id) -> None:
        super().remove(name)
        self.defaults[:], self._known = _NO_DEFAULTS, None

    def _bind(self, name: Id, slot: int) -> None:
        super()._bind(name, slot)
        self.defaults[:], self._known = _NO_DEFAULTS, None
        self.removed.pop(name, None)

    def open(self, until: int) -> None:
        """Let the fast call add items below this slot, as long as that needs nothing more."""
        if len(self._kinds) == 1 and not (self.free or self.removed or self._known):
            counts = self.counts
            counts.open_to, counts.fills_first, counts.open_until = id(*self._kinds), True, until

    def add_all(self, names: Sequence[Id]) -> None:
        """`add` each of these distinct new ids in turn, but faster."""
        if names:
            self.counts.open_until = 0
            self._slots.update(zip(names, self.next_slots(len(names)), strict=True))
            self.n_slots += max(len(names) - len(self.free), 0)
            del self.free[-len(names) :]
            self._kinds.update(map(type, names))
            self.defaults[:], self._known = _NO_DEFAULTS, None
            for name in self.removed.keys() & names if self.removed else ():
                del self.removed[name]

    def is_late(self, arm: Id, removals: float) -> bool:
        """Whether the arm has been removed since a decision that saw this count of removals."""
        return self.removed.get(arm, 0) > removals

    def default_for(self, rows: int | None) -> Sequence[Id]:
        """The arms that are meant when none are named: for one context, or for a row each."""
        start = 0 if rows is None else 2
        last: Sequence[Id] | None = self.defaults[start]
        if last is not None and rows in (None, len(last)):
            return last
        with uninterrupted():
            ids, slots = self._find_default(rows)
            self.defaults[start : start + 2] = ids, slots
        return ids

    def _find_default(self, rows: int | None) -> tuple[Sequence[Id], IntArray]:
        if self._known is None:
            (ids, slots), self.counts.open_until = self.entries(), 0
            ends = (name + 1 if isinstance(name, int) and name >= 0 else inf for name in ids)
            self._known = _Known(ids, np.array(slots, np.int64), max(ends, default=0))
        known = self._known
        if rows is not None and self.declared is None and known.span <= rows:
            return range(rows), self.find_all(range(rows))
        if not known.ids:
            raise ValueError(
                "this policy knows no arms yet. Pass arms= here or when making it, or call add_arm."
            )
        if rows is not None and rows != len(known.ids):
            raise ValueError(
                f"there are {rows} candidates, but this policy knows {len(known.ids)} arms. "
                "Say which arm each candidate is."
            )
        return known.ids, known.slots
