"""What a policy hands back. A decision owns all that `update` needs, so it can wait or travel."""

import itertools
import math
import os
import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray

from dynucb.decisions import _json
from dynucb.features._frames import Columns
from dynucb.kernels.explore.state import INDEX, PROPENSITY
from dynucb.validation._arrays import FloatArray, IntArray
from dynucb.validation._ids import Id, id_array


def _new_serials() -> Iterator[int]:
    """Numbers for ids: 64 random bits and then a count."""
    return itertools.count(int.from_bytes(os.urandom(8)) << 64)


#: A list, so that the kernels see it when a forked process gets bits of its own.
serials = [_new_serials()]
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: serials.__setitem__(0, _new_serials()))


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

    def _contents(self) -> _json.Contents:
        raise NotImplementedError

    @classmethod
    def _from_contents(cls, contents: _json.Contents) -> Self:
        raise NotImplementedError

    def to_json(self) -> str:
        """One line of JSON, for a queue or a cache. Every number comes back exactly."""
        return _json.encode(type(self).__name__, self._contents())

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read what `to_json` wrote, in this release or an earlier one."""
        contents = _json.decode(cls.__name__, text)
        copy = cls._from_contents(contents)
        copy._serial = contents.id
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

    __slots__ = ("_ticket", "arm", "index", "user")
    arm: Id
    index: int
    user: Id | None
    _ticket: bytes

    @property
    def propensity(self) -> float | None:
        """The probability that this candidate had. None under `Thompson`, unless it estimates."""
        value: float = struct.unpack_from("d", self._ticket, 8 * PROPENSITY)[0]
        return None if math.isnan(value) else value

    def _contents(self) -> _json.Contents:
        tickets = np.frombuffer(self._ticket)[np.newaxis]
        return _json.Contents(self.id, [self.user], [self.arm], tickets, self._columns)

    @classmethod
    def _from_contents(cls, contents: _json.Contents) -> Self:
        ticket, (user,), (arm,) = contents.tickets[0], contents.users, contents.arms
        return cast(Self, decide(arm, int(ticket[INDEX]), user, ticket.tobytes(), contents.columns))

    def __repr__(self) -> str:
        return (
            f"Decision(arm={self.arm!r}, index={self.index}, user={self.user!r}, "
            f"propensity={self.propensity})"
        )


def decide(
    arm: Id, index: int, user: Id | None, ticket: bytes, columns: Columns | None
) -> Decision:
    """A new decision, as `drivers.instant` makes them."""
    decision = Decision()
    decision.arm = arm
    decision.index = index
    decision.user = user
    decision._ticket = ticket
    decision._columns = columns
    decision._rewarded = False
    decision._serial = next(serials[0])
    return decision


class _Several(_Pending):
    """Several choices that are rewarded in one call."""

    __slots__ = ("_arms", "_tickets", "_users")

    def __init__(
        self,
        users: Sequence[Id | None],
        arms: Sequence[Id],
        tickets: FloatArray,
        columns: Columns | None,
    ) -> None:
        self._users, self._arms, self._tickets, self._columns = users, arms, tickets, columns
        self._rewarded = False
        self._serial = next(serials[0])

    @property
    def indices(self) -> IntArray:
        """The position of each chosen candidate."""
        return self._tickets[:, INDEX].astype(np.int64)

    @property
    def propensities(self) -> FloatArray | None:
        """The probability of each choice. None under `Thompson`, unless it estimates."""
        values = self._tickets[:, PROPENSITY].copy()
        return None if np.isnan(values).any() else values

    def __len__(self) -> int:
        return len(self._arms)

    def _contents(self) -> _json.Contents:
        return _json.Contents(self.id, self._users, self._arms, self._tickets, self._columns)

    @classmethod
    def _from_contents(cls, contents: _json.Contents) -> Self:
        return cls(contents.users, contents.arms, contents.tickets, contents.columns)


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
        i = range(len(self))[position.__index__()]
        ticket = self._tickets[i]
        copy = decide(
            self._arms[i], int(ticket[INDEX]), self._users[i], ticket.tobytes(), self._columns
        )
        copy._serial = f"{self.id}-{i}"
        return copy

    def __iter__(self) -> Iterator[Decision]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"Decisions({len(self):,} decisions)"
