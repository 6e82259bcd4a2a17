"""The arms of a per-arm policy: which are eligible by default, and which have been removed."""

from array import array
from collections.abc import Iterable, Sequence
from functools import cached_property
from math import inf
from typing import Any, NamedTuple, cast

from dynucb.engine._index import Registry
from dynucb.validation._ids import Id


class ArmList:
    """Arms as kernels take them: their number, and then their slots."""

    def __init__(self, slots: Iterable[int]) -> None:
        self._words = words = array("q", [0, *slots])
        words[0], self.address = len(words) - 1, words.buffer_info()[0]


class Known(NamedTuple):
    """All known arms, in the order of their arrival."""

    ids: list[Id]
    arm_list: ArmList
    span: float  # the fewest rows whose numbers include every id, or infinity


_NO_ARMS = ArmList([])
_UNSETTLED = (None, _NO_ARMS.address) * 2


class Lineup:
    def __init__(self, registry: Registry, declared: list[Id] | None = None) -> None:
        self._registry, self.declared = registry, declared
        #: For each removed arm, the policy's count of removals just after it went.
        self.removed: dict[Id, int] = {}
        #: The last answers of `default_for`, in the very list that `drivers.instant` reads.
        self.settled: list[Any] = [*_UNSETTLED]

    @cached_property
    def known(self) -> Known:
        ids, slots = self._registry.entries()
        ends = (name + 1 if isinstance(name, int) and name >= 0 else inf for name in ids)
        return Known(ids, ArmList(slots), max(ends, default=0))

    @property
    def ids(self) -> list[Id]:
        return self.known.ids

    def address_of(self, ids: Sequence[Id]) -> Any:
        """These arms as kernels take them. The address lasts until the next call."""
        for default, address in self.settled[:2], self.settled[2:]:
            if ids is default:
                return address
        self._named = ArmList(map(self._registry.find, ids))
        return self._named.address

    def note_added(self, arm: Id) -> None:
        self._unsettle()
        self.removed.pop(arm, None)

    def note_removed(self, arm: Id, removals: int) -> None:
        self._unsettle()
        self.removed[arm] = removals

    def reset(self) -> None:
        """Know of no arm, after the registry has been reset."""
        self._unsettle()
        self.removed.clear()

    def _unsettle(self) -> None:
        self.settled[:] = _UNSETTLED
        vars(self).pop("known", None)

    def is_late(self, arm: Id, removals: float) -> bool:
        """Whether the arm has been removed since a decision that saw this count of removals."""
        return self.removed.get(arm, 0) > removals

    def default_for(self, rows: int | None) -> Sequence[Id]:
        """The arms that are meant when none are named: for one context, or for a row each."""
        known = self.known
        numbered = self.declared is None and known.span < inf
        if rows is not None and numbered and known.span <= rows:
            if self.settled[2] != range(rows):
                numbers = ArmList(map(self._registry.find, range(rows)))
                self.settled[2:], self._kept_alive = (range(rows), numbers.address), numbers
            return cast(range, self.settled[2])
        if not known.ids:
            raise ValueError(
                "this policy knows no arms yet. Pass arms= here or when making it, or call add_arm."
            )
        if rows is not None and rows != len(known.ids):
            raise ValueError(
                f"there are {rows} candidates, but this policy knows {len(known.ids)} arms. "
                "Say which arm each candidate is."
            )
        start = 0 if rows is None else 2
        self.settled[start : start + 2] = known.ids, known.arm_list.address
        return known.ids
