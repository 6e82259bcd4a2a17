"""The arms of a per-arm policy: which are eligible by default, and which have been removed."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dynucb._arrays import IntArray
from dynucb._ids import Id
from dynucb._memory import address_of
from dynucb._registry import Registry


class Known(NamedTuple):
    """All known arms, in the order of their arrival."""

    ids: list[Id]
    slots: IntArray
    address: int  # of the slots
    span: float  # the fewest rows whose numbers include every id, or infinity


class Lineup:
    def __init__(self, registry: Registry, declared: list[Id] | None = None) -> None:
        self._registry, self.declared = registry, declared
        #: For each removed arm, the policy's count of removals just after it went.
        self.removed: dict[Id, int] = {}

    @cached_property
    def known(self) -> Known:
        ids, slots = self._registry.entries()
        table = np.array(slots, np.int64)
        ends = (name + 1 if isinstance(name, int) and name >= 0 else np.inf for name in ids)
        return Known(ids, table, address_of(table), max(ends, default=0))

    @property
    def ids(self) -> list[Id]:
        return self.known.ids

    def is_default(self, ids: Sequence[Id]) -> bool:
        """Whether this very list is `ids`. It does not build that, which would visit every arm."""
        return "known" in vars(self) and ids is self.known.ids

    def note_added(self, arm: Id) -> None:
        vars(self).pop("known", None)
        self.removed.pop(arm, None)

    def note_removed(self, arm: Id, removals: int) -> None:
        vars(self).pop("known", None)
        self.removed[arm] = removals

    def is_late(self, arm: Id, removals: float) -> bool:
        """Whether the arm has been removed since a decision that saw this count of removals."""
        return self.removed.get(arm, 0) > removals

    def default_for(self, rows: int | None) -> Sequence[Id]:
        """The arms that are meant when none are named: for one context, or for a row each."""
        known = self.known
        if rows is not None and self.declared is None and known.span <= rows:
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
