"""The arms of a per-arm policy: which are eligible by default, and which have been removed."""

from array import array
from collections.abc import Iterable, Sequence
from functools import cached_property
from math import inf
from typing import NamedTuple

from dynucb._ids import Id
from dynucb._registry import Registry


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
    are_in_order: bool  # whether the ids are 0, 1, 2 and so on


_NO_ARMS = ArmList([])
_UNSETTLED = None, _NO_ARMS.address


class Lineup:
    def __init__(self, registry: Registry, declared: list[Id] | None = None) -> None:
        self._registry, self.declared = registry, declared
        #: For each removed arm, the policy's count of removals just after it went.
        self.removed: dict[Id, int] = {}
        #: The known arms' ids and address, if one context and a row for each both stand for them.
        #: `drivers.instant` keeps hold of this very list.
        self.settled: list[object] = [*_UNSETTLED]

    @cached_property
    def known(self) -> Known:
        ids, slots = self._registry.entries()
        ends = (name + 1 if isinstance(name, int) and name >= 0 else inf for name in ids)
        return Known(ids, ArmList(slots), max(ends, default=0), ids == [*range(len(ids))])

    @property
    def ids(self) -> list[Id]:
        return self.known.ids

    def is_default(self, ids: Sequence[Id]) -> bool:
        """Whether this very list is `ids`. It does not build that, which would visit every arm."""
        return "known" in vars(self) and ids is self.known.ids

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
        if not numbered or known.are_in_order:
            self.settled[:] = known.ids, known.arm_list.address
        if rows is not None and numbered and known.span <= rows:
            return range(rows)
        if not known.ids:
            raise ValueError(
                "this policy knows no arms yet. Pass arms= here or when making it, or call add_arm."
            )
        if rows is not None and rows != len(known.ids):
            raise ValueError(
                f"there are {rows} candidates, but this policy knows {len(known.ids)} arms. "
                "Say which arm each candidate is."
            )
        return known.ids
