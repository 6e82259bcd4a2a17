"""Which slot of a table each user or arm has."""

import re
from collections.abc import Sequence

from dynucb.notices._warnings import warn
from dynucb.validation._ids import Id

_FIRST_USERS, _SHARDS = 20_000, 61
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,99}")


class _Slots(dict[Id, int]):
    """The first ids. Later ones are spread over many dicts, since one of a million ids stalls for
    tens of milliseconds when it grows.
    """

    def __init__(self) -> None:
        self.later: list[dict[Id, int]] = [{} for _ in range(_SHARDS)]

    def __missing__(self, name: Id) -> int:
        return self.later[hash(name) % _SHARDS].get(name, -1)

    def holder(self, name: Id, is_first: bool) -> dict[Id, int]:
        return self if is_first else self.later[hash(name) % _SHARDS]


class Registry:
    """Ids and their slots. Freed slots are used again, the latest first."""

    def __init__(self, noun: str) -> None:
        self.noun = noun
        #: What `drivers.instant.find` looks in. It keeps hold of this very list.
        self.shards: list[dict[Id, int]] = []
        self.reset(0, [])

    def reset(self, n_slots: int, free: list[int]) -> None:
        """Drop all ids. The slots that are not free wait for `bind`."""
        self.n_slots, self.free, self._slots = n_slots, free, _Slots()
        self._kinds: set[type] = set()
        #: The slot of an id, or -1. For the first ids this runs no Python code.
        self.find = self._slots.__getitem__
        self.shards[:] = [self._slots, *self._slots.later]

    def entries(self) -> tuple[list[Id], list[int]]:
        """Every id and its slot: arms in the order of their arrival, users in that of the slots."""
        if self.noun != "user":
            return list(self._slots), list(self._slots.values())
        by_slot: list[Id | None] = [None] * self.n_slots
        for shard in self.shards:
            for name, slot in shard.items():
                by_slot[slot] = name
        slots = [slot for slot, name in enumerate(by_slot) if name is not None]
        return [name for name in by_slot if name is not None], slots

    def take_slot(self) -> int:
        """A slot that has no id yet."""
        if self.free:
            return self.free.pop()
        self.n_slots += 1
        return self.n_slots - 1

    def bind(self, name: Id, slot: int) -> None:
        """Give an id a slot from `take_slot`."""
        is_first = len(self._slots) < _FIRST_USERS or self.noun != "user"  # Arms keep their order.
        self._slots.holder(name, is_first)[name] = slot
        self._kinds.add(type(name))

    def remove(self, name: Id) -> None:
        """Drop an id and free its slot."""
        self.free.append(self._slots.holder(name, name in self._slots).pop(name))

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
                    f"{self.noun} {name!r} and {self.noun} {twin!r} are different ids, and learn "
                    "apart. If they are the same, convert all ids to one type."
                )
                return
