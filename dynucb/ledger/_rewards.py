"""Rewards and time-outs: each closes slots of a decision, and adds the event that learns them."""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from dynucb.decisions import Slate
from dynucb.journal import SHOWN, Database, Replica, State, number_in, pack, restored, unpack
from dynucb.policies import engine_of
from dynucb.validation import as_floats, as_id, check_values, real_number

_FIND = f"SELECT number, state, deadline, rewards, {SHOWN} FROM decisions WHERE "
_BY_NUMBER, _BY_OLD_ID = _FIND + "number = ? AND token = ?", _FIND + "old_id = ?"
_OVERDUE = f"""
SELECT number, state, rewards FROM decisions WHERE state < {State.CLOSED} AND deadline <= ?
ORDER BY deadline LIMIT ?
"""
_SET = "UPDATE decisions SET state = ?, rewards = ? WHERE number = ?"
_ADD = "INSERT INTO events VALUES (NULL, ?, NULL, ?)"
_PLAIN = float, int, bool
_BATCH = 500  # time-outs in a transaction
_LATEST = f"""
SELECT rewards, deadline - time FROM decisions WHERE state = {State.CLOSED} AND number < ifnull(
    (SELECT number FROM decisions WHERE state < {State.CLOSED} ORDER BY deadline LIMIT 1), 1e18
) ORDER BY number DESC LIMIT ?
"""
_SAMPLE, _START_HOLDING, _STOP_HOLDING = 1000, 0.2, 0.02  # decisions, and shares that timed out


def add_reward(database: Database, replica: Replica, name: Any, reward: Any, arm: Any) -> bool:
    """Return whether it counted."""
    if not isinstance(name, str):
        raise TypeError(f"id must be the text that decision.id gives, but it is {name!r:.80}")
    given = _checked(reward, *engine_of(replica.learner).reward_range)
    (token, number, slot), event = number_in(name), 0
    with database:
        rows = database.run(_BY_NUMBER, number, token)
        if not (rows := rows or (database.run(_BY_OLD_ID, name) if name.isascii() else rows)):
            return False
        ((number, state, deadline, stored, *shown),) = rows
        if state >= State.CLOSED or deadline <= time.time() or 8 * (slot or 0) >= len(stored):
            return False
        pending, old = restored(*shown), unpack(stored)
        if type(given) is float and arm is slot is None and len(old) == 1:
            new = whole = [given]
        else:
            new = whole = _by_slot(pending, given, arm, slot)
        if not all(map(math.isnan, old)):
            new, whole = _merged(old, new)
        if not new:
            return False
        is_held = state == State.HOLDING
        is_open = is_held or any(map(math.isnan, whole))
        database.run(_SET, state if is_open else State.CLOSED, stored := pack(whole), number)
        if not is_held:
            event = database.insert(_ADD, number, stored if new is whole else pack(new))
    if event == replica.applied + 1 and not replica.is_stale:
        replica.learn(event, pending, new)
    return True


def _checked(reward: Any, low: float, high: float) -> Any:
    """A float, or a list of them. Plain ones are checked without NumPy, which takes longer."""
    if type(reward) in _PLAIN and low <= reward <= high:
        return float(reward)
    if type(reward) is list and all(type(r) in _PLAIN and low <= r <= high for r in reward):
        return list(map(float, reward))
    if isinstance(reward, list | tuple) or getattr(reward, "ndim", 0) > 0:
        check_values("reward", rewards := as_floats("reward", reward).ravel(), low, high)
        return rewards.tolist()
    return real_number("reward", reward, low, high)


def _by_slot(pending: Any, given: Any, arm: Any, slot: int | None) -> list[float]:
    """A reward for each slot, with NaN for those that get none."""
    arms = pending.arms if isinstance(pending, Slate) else [pending.arm]
    if arm is not None:
        arm = as_id("arm", arm)
        found = [i for i, own in enumerate(arms) if own == arm]
        found = found or [i for i, own in enumerate(arms) if str(own) == str(arm)]
        if not found or slot not in (None, found[0]):
            raise ValueError(
                f"the arm {arm!r:.80} was not shown. This id stands for {arms!r:.200}."
            )
        slot = found[0]
    if isinstance(given, list):
        if slot is not None or len(given) != len(arms):
            count = len(arms) if slot is None else 1
            raise ValueError(f"reward has {len(given)} numbers, but there are {count} slot(s)")
        return given
    if slot is None and len(arms) > 1:
        raise ValueError(
            f"this id is of a slate of {len(arms)}. Say which arm earned the reward with arm=, or "
            "pass a reward for each slot."
        )
    return [given if i == (slot or 0) else math.nan for i in range(len(arms))]


def _merged(old: Sequence[float], given: Sequence[float]) -> tuple[list[float], list[float]]:
    """The rewards that count, unless none does, and all so far. A slot keeps its first."""
    new = [b if math.isnan(a) else math.nan for a, b in zip(old, given, strict=True)]
    whole = [b if math.isnan(a) else a for a, b in zip(old, given, strict=True)]
    return [] if all(map(math.isnan, new)) else new, whole


def time_out(database: Database, now: float) -> bool:
    """Close some of the decisions whose deadline has passed. Return whether more may be left."""
    if not database.run(_OVERDUE, now, 1):
        return False
    with database:
        rows = database.run(_OVERDUE, now, _BATCH)
        for number, state, stored in rows:
            rewards = np.frombuffer(stored)
            learned = rewards if state == State.HOLDING else math.nan
            database.run(_SET, State.CLOSED, stored, number)
            database.run(_ADD, number, np.where(np.isnan(rewards), 0.0, learned).tobytes())
    return len(rows) == _BATCH


def should_hold(database: Database, settings: dict[str, Any], is_holding: bool) -> bool:
    """Where time-outs are common, rewards that are learned at once make a policy swing.

    The arm that it turns to gets only clicks at first, and the arm that it leaves only zeros.
    """
    if settings["hold"] != "auto":
        return bool(settings["hold"])
    rows, timeout = database.run(_LATEST, _SAMPLE), settings["timeout"]
    if len(rows) < _SAMPLE:
        return False
    rewards = b"".join(stored for stored, term in rows if 2 * term >= timeout)
    share = np.isnan(np.frombuffer(rewards)).sum() / max(len(rewards) // 8, _SAMPLE)
    return bool(share >= (_STOP_HOLDING if is_holding else _START_HOLDING))
