"""What a policy hands back. A decision owns all that `update` needs, so it can wait or travel."""

import itertools
import math
import os
import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dynucb.decisions import _json
from dynucb.decisions._outside import read_choice
from dynucb.engine import INDEX, PROPENSITY, RECORD_HEADER, Choices, new_lock
from dynucb.features import Columns
from dynucb.validation import FloatArray, Id, IdLike, IdsLike, IntArray, id_array

_INDEX = struct.Struct(f"{8 * INDEX}xd")
_first_slot = new_lock()  # so that two threads do not each start a slate's dict of slots


def _new_serials() -> Iterator[int]:
    """Numbers for ids: 64 random bits and then a count."""
    return itertools.count(int.from_bytes(os.urandom(8)) << 64)


#: A list, so that the kernels see it when a forked process gets bits of its own.
serials = [_new_serials()]
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: serials.__setitem__(0, _new_serials()))


class Interval(NamedTuple):
    """A lower and an upper bound on each candidate's expected reward."""

    low: FloatArray
    high: FloatArray


class Prediction(NamedTuple):
    """An entry for each candidate: the expected reward, its uncertainty, and what is maximised."""

    mean: FloatArray
    width: FloatArray
    score: FloatArray


class _Pending:
    """Something that waits for its reward. Copies of it are not tracked."""

    __slots__ = ("_columns", "_rewarded", "_serial")
    _columns: Columns | None  # the features' names, if they came in a data frame
    _rewarded: bool
    _serial: int | str

    @property
    def id(self) -> str:
        """Text that no other decision has, and that all copies of this one share."""
        return self._serial if isinstance(self._serial, str) else f"{self._serial:032x}"

    def _choices(self) -> Choices:
        raise NotImplementedError

    @classmethod
    def _from_choices(cls, choices: Choices) -> Self:
        raise NotImplementedError

    def to_json(self) -> str:
        """One line of JSON, for a queue or a cache. Every number comes back exactly."""
        return _json.encode(self.id, self._choices())

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read what `to_json` wrote, in this release or an earlier one."""
        serial, choices = _json.decode(cls.__name__, text)
        copy = cls._from_choices(choices)
        copy._serial = serial
        return copy

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_json, (self.to_json(),)


class Decision(_Pending):
    """One choice, from `select`. Pass it to `update` with its reward.

    Attributes
    ----------
    arm : int or str
        The chosen id from `arms`, or else the row number.
    index : int
        The chosen candidate's position.
    user : int, str or None

    Examples
    --------
    >>> from dynucb import LinUCB
    >>> decision = LinUCB(1).select([[1.0], [2.0]], user="ann", arms=["tea", "coffee"])
    >>> Decision.from_json(decision.to_json())
    Decision(arm='coffee', index=1, user='ann', propensity=1.0)
    """

    __slots__ = ("_record", "arm", "index", "user")
    arm: Id
    index: int
    user: Id | None
    _record: bytes

    @property
    def features(self) -> FloatArray:
        """The chosen candidate's features."""
        return np.frombuffer(self._record)[RECORD_HEADER:]

    @property
    def propensity(self) -> float | None:
        """The probability that this candidate had. None under `Thompson`, unless it estimates."""
        value: float = struct.unpack_from("d", self._record, 8 * PROPENSITY)[0]
        return None if math.isnan(value) else value

    @classmethod
    def of(
        cls,
        index: int,
        *,
        features: Any = None,
        user: IdLike | None = None,
        arms: IdsLike | None = None,
        propensity: float | None = None,
    ) -> Self:
        """The decision of a policy of your own.

        Parameters
        ----------
        index : int
            The chosen candidate's position.
        features, user, arms
            The arguments of its `select`. With the features, any policy can learn from it.
        propensity : float, optional
            The probability that the choice had.

        Examples
        --------
        >>> Decision.of(1, features=[[1.0], [2.0]], arms=["tea", "coffee"], propensity=0.5)
        Decision(arm='coffee', index=1, user=None, propensity=0.5)
        """
        return cls._from_choices(
            read_choice("Decision", [index], features, user, arms, [propensity])
        )

    def _choices(self) -> Choices:
        records = np.frombuffer(self._record)[np.newaxis]
        return Choices("Decision", [self.user], [self.arm], records, self._columns)

    @classmethod
    def _from_choices(cls, choices: Choices) -> Self:
        """As `kernels/drivers/fast_call.py` makes them."""
        self, (_, (user,), (arm,), records, columns) = cls(), choices
        self.arm, self.index, self.user = arm, int(records.item(INDEX)), user
        self._record, self._columns, self._rewarded = records.tobytes(), columns, False
        self._serial = next(serials[0])
        return self

    def __repr__(self) -> str:
        return (
            f"Decision(arm={self.arm!r}, index={self.index}, user={self.user!r}, "
            f"propensity={self.propensity})"
        )


class _Several(_Pending):
    """Several choices that are rewarded in one call."""

    __slots__ = ("_arms", "_slots", "_table", "_users")
    _table: FloatArray | bytes  # as `kernels/drivers/slate_call.py` leaves the records

    def __init__(
        self,
        users: Sequence[Id | None],
        arms: Sequence[Id],
        records: FloatArray | bytes,
        columns: Columns | None,
    ) -> None:
        self._users, self._arms, self._table, self._columns = users, arms, records, columns
        self._rewarded = False
        self._slots: dict[int, Decision] | None = None  # those of a slate that have been asked for
        self._serial = next(serials[0])

    @property
    def _records(self) -> FloatArray:
        table = self._table
        return np.frombuffer(table).reshape(len(self), -1) if isinstance(table, bytes) else table

    @property
    def indices(self) -> IntArray:
        """The position of each chosen candidate."""
        return self._records[:, INDEX].astype(np.int64)

    @property
    def propensities(self) -> FloatArray | None:
        """The probability of each choice. None under `Thompson`, unless it estimates."""
        values = self._records[:, PROPENSITY].copy()
        return None if np.isnan(values).any() else values

    def __len__(self) -> int:
        return len(self._arms)

    def _one(self, i: int) -> Decision:
        one = [self._users[i]], [self._arms[i]], self._records[i : i + 1]
        copy = Decision._from_choices(Choices("Decision", *one, self._columns))
        copy._serial = f"{self.id}-{i}"
        return copy

    def _choices(self) -> Choices:
        kind = "Slate" if isinstance(self, Slate) else "Decisions"
        return Choices(kind, self._users, self._arms, self._records, self._columns)

    @classmethod
    def _from_choices(cls, choices: Choices) -> Self:
        return cls(*choices[1:])


class Slate(_Several):
    """An ordered list without repeats, from `rank`. Pass it to `update` with a reward per slot.

    Each slot's propensity is conditional on the slots before it.

    Examples
    --------
    >>> from dynucb import LinUCB
    >>> LinUCB(1).rank([[1.0], [3.0], [2.0]], 2, arms=["a", "b", "c"])
    Slate(arms=['b', 'c'], user=None)
    """

    __slots__ = ()

    def __getitem__(self, position: int) -> Decision:
        """One slot, for a reward that comes on its own. Either way it is rewarded only once."""
        i = range(len(self))[position.__index__()]
        if self._slots is None:
            with _first_slot:
                if self._slots is None:
                    self._slots = {}
        slot = self._slots.get(i) or self._slots.setdefault(i, self._one(i))
        if self._rewarded:
            slot._rewarded = True
        return slot

    def __iter__(self) -> Iterator[Decision]:
        return map(self.__getitem__, range(len(self)))

    @classmethod
    def of(
        cls,
        indices: Iterable[int],
        *,
        features: Any = None,
        user: IdLike | None = None,
        arms: IdsLike | None = None,
        propensities: Iterable[float | None] | None = None,
    ) -> Self:
        """The slate of a policy of your own. The arguments are as for `Decision.of`, slot by slot.

        Examples
        --------
        >>> Slate.of([2, 0], arms=["a", "b", "c"])
        Slate(arms=['c', 'a'], user=None)
        """
        indices = list(indices)
        chances = [None] * len(indices) if propensities is None else list(propensities)
        return cls._from_choices(read_choice("Slate", indices, features, user, arms, chances))

    @property
    def arms(self) -> list[Id]:
        """The chosen ids from `arms`, or else the row numbers, first slot first."""
        return list(self._arms)

    @property
    def user(self) -> Id | None:
        """Whom the slate is for."""
        return self._users[0]

    def __repr__(self) -> str:
        return f"Slate(arms={self.arms!r}, user={self.user!r})"


class Decisions(_Several):
    """A batch from `select_many`. Pass it to `update` with all rewards, or take it apart.

    Examples
    --------
    >>> from dynucb import LinUCB
    >>> batch = LinUCB(1).select_many([[[1.0], [2.0]], [[4.0], [3.0]]])
    >>> batch.arms
    array([1, 0])
    >>> batch[1]
    Decision(arm=0, index=0, user=None, propensity=1.0)
    """

    __slots__ = ()

    @property
    def arms(self) -> NDArray[Any]:
        """The chosen ids from `arms`, or else the row numbers."""
        return id_array(self._arms)

    def __getitem__(self, position: int) -> Decision:
        """A copy of one decision, for a reward that comes on its own."""
        return self._one(range(len(self))[position.__index__()])

    def __iter__(self) -> Iterator[Decision]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"Decisions({len(self):,} decisions)"


Pending: TypeAlias = Decision | Slate | Decisions
_KINDS: dict[str, type[Pending]] = {"Decision": Decision, "Slate": Slate, "Decisions": Decisions}


def pending_from(choices: Choices) -> Any:
    """A new decision, slate or batch."""
    return _KINDS[choices.kind]._from_choices(choices)


def choices_of(pending: object) -> Choices:
    """What is to be learned from an argument of `update`."""
    if not isinstance(pending, _Pending):
        raise TypeError(
            f"update takes what select, rank or select_many returned, not {pending!r:.80}. "
            "To learn from logged rows, call learn."
        )
    choices, done = open_choices(pending)
    if done:
        raise ValueError(f"slot {done[0]} of this Slate has already been rewarded")
    return choices


def open_choices(pending: _Pending) -> tuple[Choices, list[int]]:
    """The same, with those slots of a slate that have been rewarded on their own."""
    if pending._rewarded:
        raise ValueError(f"this {type(pending).__name__} has already been rewarded")
    slots = pending._slots if isinstance(pending, Slate) else None
    done = [i for i, slot in list(slots.items()) if slot._rewarded] if slots else []
    return pending._choices(), done


def is_rewarded(pending: Pending) -> bool:
    return pending._rewarded


def mark_rewarded(pending: Pending) -> None:
    pending._rewarded = True
    if isinstance(pending, Slate) and pending._slots:
        for slot in list(pending._slots.values()):
            slot._rewarded = True


def parts_of(pending: Decision | Slate) -> tuple[Id | list[Id], Columns | None, bytes]:
    """A decision's arm or a slate's arms, the features' names, and the records' bytes."""
    if isinstance(pending, Decision):
        return pending.arm, pending._columns, pending._record
    table = pending._table
    return pending.arms, pending._columns, table if isinstance(table, bytes) else table.tobytes()


def from_parts(
    user: Id | None, shown: Id | list[Id], columns: Columns | None, records: bytes
) -> Any:
    """A copy of the one that had these parts, which are not checked."""
    if isinstance(shown, list):
        table = records or np.zeros((0, RECORD_HEADER))
        return Slate([user] * (len(shown) or 1), shown, table, columns)
    copy = Decision()
    copy.arm, copy.index, copy.user = shown, int(_INDEX.unpack_from(records)[0]), user
    copy._record, copy._columns, copy._rewarded, copy._serial = records, columns, False, 0
    return copy


def rename(pending: Pending, name: str) -> None:
    """Give one that has just been made another id."""
    pending._serial = name
    if isinstance(pending, Slate):
        pending._slots = None


def name_columns(pending: Pending, columns: Columns | None) -> None:
    pending._columns = columns
