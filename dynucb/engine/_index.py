"""Whose a learned row is, and which slot of a table each such owner has."""

import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np

from dynucb.kernels.state.owners import Slots
from dynucb.notices import warn
from dynucb.storage import Snapshot, require
from dynucb.validation import Id, IntArray, as_distinct_ids

T = TypeVar("T")

_FIRST_USERS, _LATER_DICTS = 20_000, 61
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,99}")


class _Dicts(dict[Id, int]):
    """The first ids. Later ones are spread over many dicts, since one of a million ids stalls for
    tens of milliseconds when it grows.
    """

    def __init__(self) -> None:
        self.later: list[dict[Id, int]] = [{} for _ in range(_LATER_DICTS)]

    def __missing__(self, name: Id) -> int:
        return self.later[hash(name) % _LATER_DICTS].get(name, -1)


class Index:
    """Ids and their slots. Freed slots are used again, the latest first."""

    per: ClassVar[str | None] = None
    #: An owner with no more rows than this holds them, and has no model.
    compact_rows: ClassVar[int] = 0

    def __init__(self) -> None:
        self.counts, self._slots = Slots(), _Dicts()
        self.free: list[int] = []
        self._kinds: set[type] = set()
        #: The slot of an id, or -1. For the first ids this runs no Python code.
        self.find = self._slots.__getitem__
        #: Where the fast call looks.
        self.dicts = [self._slots, *self._slots.later]

    @property
    def n_slots(self) -> int:
        """How many slots there are, the free ones included."""
        return self.counts.count

    @n_slots.setter
    def n_slots(self, count: int) -> None:
        self.counts.count = count

    def owners_among(self, users: T, arms: T) -> T | None:
        """Those of the two that own rows, or None if all rows are shared."""
        return None

    def serving_slot(self, user: Any, first_cluster: Callable[[Id], int]) -> int:
        """What kernels take as the user: her slot, or for a stranger -1 - her first cluster."""
        return 0

    def __len__(self) -> int:
        return self.n_slots - len(self.free)

    def find_all(self, names: Sequence[Id]) -> IntArray:
        """The slots of these ids, and -1 for the unknown."""
        return np.fromiter(map(self.find, names), np.int64, len(names))

    def entries(self) -> tuple[list[Id], list[int]]:
        """Every id, and its slot."""
        return list(self._slots), list(self._slots.values())

    def next_slots(self, count: int) -> list[int]:
        """The slots that so many calls of `add` will give."""
        reused = self.free[: -count - 1 : -1]
        return [*reused, *range(self.n_slots, self.n_slots + count - len(reused))]

    def add(self, name: Id) -> None:
        counts = self.counts
        counts.open_until = 0
        if not self.free:
            self.free.append(counts.count)
            counts.count += 1
        self._bind(name, self.free.pop())

    def remove(self, name: Id) -> None:
        self.counts.open_until = 0
        later = self._slots.later[hash(name) % _LATER_DICTS]
        self.free.append((later if name in later else self._slots).pop(name))

    def _bind(self, name: Id, slot: int) -> None:
        self._slots[name] = slot
        self._kinds.add(type(name))

    def warn_of_clashes(self, newcomers: Sequence[Id]) -> None:
        """Warn once if a new id is another's number as text, or the reverse."""
        if len(self._kinds.union(map(type, newcomers))) < 2:
            return
        among = set(newcomers)
        for name in newcomers:
            if isinstance(name, str) and not _WHOLE_NUMBER.fullmatch(name):
                continue
            twin = int(name) if isinstance(name, str) else str(name)
            if twin in among or self.find(twin) >= 0:
                warn(
                    f"{self.per} {name!r} and {self.per} {twin!r} are different ids, and learn "
                    "apart. If they are the same, convert all ids to one type."
                )
                return

    def export(self, snapshot: Snapshot, prefix: str = "") -> IntArray:
        """Write out the ids, and return their slots."""
        snapshot.header[f"{prefix}ids"], listed = self.entries()
        snapshot.arrays[f"{prefix}slots"] = slots = np.array(listed, np.int64)
        snapshot.arrays[f"{prefix}free"] = np.array(self.free, np.int64)
        return slots

    def restore(self, snapshot: Snapshot, prefix: str = "", checks_only: bool = False) -> IntArray:
        """The reverse of `export`, into an index that has no other ids."""
        ids = as_distinct_ids(f"{prefix}ids", snapshot.header[f"{prefix}ids"])
        slots = snapshot.get(f"{prefix}slots", "i", len(ids))
        free = snapshot.get(f"{prefix}free", "i", None)
        used = np.sort(np.concatenate([slots, free]))
        require(np.array_equal(used, np.arange(len(used))), "slots are missing or repeated")
        require(self.per or (ids == [0] and len(used) == 1), "a shared model has one owner")
        self.n_slots, self.free = len(used), free.tolist()
        if not checks_only:
            for name, slot in zip(ids, slots.tolist(), strict=True):
                self._bind(name, slot)
        return slots


class SharedIndex(Index):
    """One owner, whose id is 0, has all rows."""

    def __init__(self) -> None:
        super().__init__()
        self.add(0)


class UserIndex(Index):
    """Each user has her own rows. Users are listed in the order of their slots."""

    per, compact_rows = "user", 4

    def owners_among(self, users: T, arms: T) -> T:
        return users

    def serving_slot(self, user: Id, first_cluster: Callable[[Id], int]) -> int:
        slot = self.find(user)
        return slot if slot >= 0 else -1 - first_cluster(user)

    def open(self, until: int) -> None:
        """Let the fast call add users below this slot, as long as that needs no warning."""
        counts, room = self.counts, _FIRST_USERS - len(self._slots)
        if len(self._kinds) == 1 and not self.free:
            counts.open_to, counts.fills_first = id(*self._kinds), room > 0
            counts.open_until = min(until, counts.count + room) if room > 0 else until

    def entries(self) -> tuple[list[Id], list[int]]:
        by_slot: list[Id | None] = [None] * self.n_slots
        for slots in self.dicts:
            for name, slot in slots.items():
                by_slot[slot] = name
        used = [slot for slot, name in enumerate(by_slot) if name is not None]
        return [name for name in by_slot if name is not None], used

    def _bind(self, name: Id, slot: int) -> None:
        slots = self._slots
        holder = slots if len(slots) < _FIRST_USERS else slots.later[hash(name) % _LATER_DICTS]
        holder[name] = slot
        self._kinds.add(type(name))
