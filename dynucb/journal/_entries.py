"""A decision as a row of the database, and back."""

import math
import re
import struct
from array import array
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from dynucb.decisions import Decision, Slate, from_parts, parts_of
from dynucb.engine import PROPENSITY, RECORD_HEADER
from dynucb.journal._database import Database, State
from dynucb.journal._json import from_json, to_json
from dynucb.validation import FloatArray, Id

#: The columns that a policy learns from, and all that can tell of a user.
SHOWN = "user, shown, columns, records"
PERSONAL = f"rewards, {SHOWN}, offer, context, features"

_ID = re.compile(r"([0-7][0-9a-f]{15})([0-7][0-9a-f]{15})(?:-([0-9]{1,9}))?")
_ONE = struct.Struct("<d")
_NONE = bytearray(_ONE.pack(math.nan))  # the reward of a slot that has had none
# Python takes several times as long to bind None or bytes as to bind 0 or a bytearray.
_INSERT = """INSERT INTO decisions VALUES (
    NULL, ?, nullif(?, 0), ?, ?, ?, ?, nullif(?, 0), ?, nullif(?, 0), ?,
    ?, nullif(?, 0), nullif(?, 0)
)"""


def pack(rewards: Sequence[float]) -> bytearray:
    return bytearray(array("d", rewards))


def unpack(rewards: bytes) -> tuple[float, ...]:
    return (
        _ONE.unpack(rewards)
        if len(rewards) == 8
        else struct.unpack(f"<{len(rewards) // 8}d", rewards)
    )


def id_of(token: int, number: int) -> str:
    return f"{token:016x}{number:016x}"


def number_in(decision_id: str) -> tuple[int, int, int | None]:
    """The token, the row and the slot that an id names. No row has the number 0."""
    if not (match := _ID.fullmatch(decision_id)):
        return 0, 0, None
    token, number, slot = match.groups()
    return int(token, 16), int(number, 16), None if slot is None else int(slot)


class Visit(NamedTuple):
    """What a choice was made for, and among."""

    user: Id | None
    context: Mapping[Any, Any] | None
    offer: str  # JSON: the eligible arms, or past a limit their number
    features: FloatArray | None = None  # a row for each of them

    def record(
        self,
        database: Database,
        decision: Decision | Slate,
        token: int,
        moment: float,
        deadline: float,
        state: int,
        old_id: str | None = None,
    ) -> int:
        """Return the row's number."""
        (user, context, offer, features), (shown, columns, records) = self, parts_of(decision)
        count = len(shown) if isinstance(shown, list) else 1
        return database.insert(
            _INSERT,
            token,
            old_id or 0,
            state if count else State.CLOSED,
            moment,
            deadline,
            _NONE * count,
            0 if user is None else to_json(user),
            to_json(shown),
            to_json(columns) if columns else 0,
            bytearray(records),
            offer,
            to_json(context) if context else 0,
            0 if features is None else features.tobytes(),
        )


def restored(user: str | None, shown: str, columns: str | None, records: bytes) -> Any:
    """A copy of a row's decision or slate."""
    names = tuple(from_json(columns)) if columns else None
    return from_parts(user and from_json(user), from_json(shown), names, records)


class Entry:
    """A whole row, as it stands at the time `now`. A reward that has not come is NaN."""

    COLUMNS = f"number, token, old_id, state, time, deadline, {PERSONAL}"

    def __init__(self, row: Sequence[Any], now: float) -> None:
        self._name, state, self.time, deadline, rewards, user, shown = row[:3], *row[3:9]
        self._records, self._offer, self._context, self._features = row[10:]
        self.user: Id | None = user and from_json(user)
        self.arms: list[Id] = from_json(shown) if shown[0] == "[" else [from_json(shown)]
        self.rewards = unpack(rewards)
        is_open = state < State.CLOSED and deadline > now
        self.is_pending: bool = is_open and any(map(math.isnan, self.rewards))

    @property
    def id(self) -> str:
        number, token, old_id = self._name
        return old_id or id_of(token, number)

    @cached_property
    def context(self) -> dict[str, Any]:
        return from_json(self._context) if self._context else {}

    @property
    def offer(self) -> list[Id] | None:
        """None if only their number was kept."""
        offer = _offer(self._offer)
        return None if isinstance(offer, int) else list(offer)

    @property
    def n_offered(self) -> int:
        offer = _offer(self._offer)
        return offer if isinstance(offer, int) else len(offer)

    @property
    def features(self) -> FloatArray | None:
        """A row for each arm of the offer, if the policy was given such a table."""
        table = self._features
        return np.frombuffer(table).reshape(self.n_offered, -1) if table else None

    def chosen_features(self, slot: int) -> FloatArray:
        return np.frombuffer(self._records).reshape(len(self.arms), -1)[slot, RECORD_HEADER:]

    def propensity(self, slot: int) -> float:
        """NaN if it is unknown."""
        start = slot * len(self._records) // len(self.arms) + 8 * PROPENSITY
        return float(_ONE.unpack_from(self._records, start)[0])

    def earned(self, slot: int) -> float:
        reward = self.rewards[slot]
        return 0.0 if math.isnan(reward) else reward


_offer: Callable[[str], list[Id] | int] = lru_cache(16)(from_json)
