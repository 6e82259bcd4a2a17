"""One process's copy of the policy: the checkpoint, and then every later event in order."""

import logging
import math
import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from dynucb.decisions import Decision
from dynucb.journal._changes import Change
from dynucb.journal._database import CHECKPOINT, Database
from dynucb.journal._entries import SHOWN, restored, unpack
from dynucb.policies import engine_of, is_learner, restore, take_state
from dynucb.storage import Snapshot, read

_BATCH = 256  # events that are read at a time
_EVENTS = f"""
SELECT events.number, change, data, {SHOWN}
FROM events LEFT JOIN decisions ON decisions.number = decision WHERE events.number > ?
LIMIT {_BATCH}
"""
FRESH = 0.002  # seconds. Whoever makes a change waits so long, and then all choices know of it.
#: Restores a policy that is saved with its encoding, and gives None for any other.
Decoder: TypeAlias = Callable[[Snapshot, str], Any]
logger = logging.getLogger("dynucb")


def learner_of(policy: Any) -> Any:
    """The policy itself, or the one inside an encoding."""
    return policy if is_learner(policy) else policy.policy


def load_checkpoint(folder: Path, decode: Decoder) -> tuple[Any, Any, int]:
    """The policy, the id of the ledger that saved it if one did, and its last event's number."""
    snapshot = read(path := folder / CHECKPOINT)
    ledger, applied = snapshot.header.get("ledger") or (None, 0)
    return decode(snapshot, str(path)) or restore(snapshot, str(path)), ledger, applied


class Replica:
    """Whatever interrupts an event leaves it stale, and it starts again from the checkpoint."""

    def __init__(self, database: Database, decode: Decoder, policy: Any = None) -> None:
        """With a `policy`, that object takes the checkpoint's state, and so keeps its class."""
        self._database, self._decode, self.policy = database, decode, policy
        self.applied, self.is_stale, self.is_applying = 0, True, False
        #: For the report, and not yet written: an event's number, a sentence and a time.
        self.notes: list[tuple[int, str, float]] = []
        #: Whether an erasure has been applied since this was last cleared.
        self.has_erased, self._fresh_until = False, 0.0

    def refresh(self) -> None:
        """Catch up, unless that was begun less than `FRESH` ago."""
        if self.is_stale or time.perf_counter() > self._fresh_until:
            self.catch_up()

    def catch_up(self) -> None:
        start = time.perf_counter()
        while True:
            if self.is_stale:
                self._load()
            rows = self._database.run(_EVENTS, self.applied)
            for number, change, data, *shown in rows:
                if change:
                    self._replay(number, Change(change, data))
                elif data:
                    self.learn(number, restored(*shown), unpack(data))
                else:  # It stands for events that only the checkpoint still has.
                    self.is_stale = True
                    break
            if len(rows) < _BATCH and not self.is_stale:
                self._fresh_until = start + FRESH
                return

    def _load(self) -> None:
        settings = self._database.settings()
        gone = self._database.run("SELECT number FROM events WHERE data IS NULL AND change IS NULL")
        loaded, ledger, applied = load_checkpoint(self._database.folder, self._decode)
        ((last,),) = self._database.run("SELECT ifnull(max(number), 0) FROM events")
        if ledger != settings["id"] or not (gone[0][0] if gone else 0) <= applied <= last:
            applied = settings["saved"]  # Someone has put another file in its place.
        if self.policy is None or not take_state(learner_of(loaded), learner_of(self.policy)):
            self.policy = loaded
        self.learner = learner_of(self.policy)
        engine_of(self.learner).model.changes_noticed(())
        self.applied, self.is_stale = applied, False

    def learn(self, number: int, pending: Any, rewards: Sequence[float]) -> None:
        """The event of this number is next. A reward of NaN is left for another."""
        self.is_stale = self.is_applying = True
        try:
            if isinstance(pending, Decision):
                arms, steps = [pending.arm], [(pending, rewards[0])]
            elif any(map(math.isnan, rewards)):
                arms = pending.arms
                steps = [(pending[i], r) for i, r in enumerate(rewards) if not math.isnan(r)]
            else:
                arms, steps = pending.arms, [(pending, list(rewards))]  # type: ignore[list-item]
            learner, update = self.learner, type(self.learner).update  # Its own is redirected.
            for step in steps:
                try:
                    update(learner, *step)
                except Exception as error:
                    self._recover(number, error, partial(update, learner, *step))
            for text in engine_of(self.learner).model.changes_noticed(arms):
                self.notes.append((number, text, time.time()))
        finally:
            self.is_applying = False
        self.applied, self.is_stale = number, False

    def change(self, number: int, change: Change) -> Any:
        """The same for a change. If the policy refuses it, nothing has happened."""
        self.is_stale = self.is_applying = True
        try:
            result, note = change.apply(self.learner)
        except (TypeError, ValueError, Warning):
            self.is_stale = False
            raise
        finally:
            self.is_applying = False
        self.notes += [(number, note, time.time())] * bool(note)
        self.has_erased |= change.erased is not None
        self.applied, self.is_stale = number, False
        return result

    def _replay(self, number: int, change: Change) -> None:
        try:
            self.change(number, change)
        except Exception as error:
            self._recover(number, error, partial(self.change, number, change))
            self.applied, self.is_stale = number, False

    def _recover(self, number: int, error: Exception, attempt: Any) -> None:
        """An event that has been recorded must not stop all that follow it."""
        if isinstance(error, MemoryError):
            raise error
        logger.warning("In %s, event %d: %s", self._database.folder, number, error)
        if isinstance(error, Warning):  # Warnings are set to raise.
            with warnings.catch_warnings(action="ignore"):
                try:
                    attempt()
                    return
                except (TypeError, ValueError):
                    pass
        text = f"The policy could not learn an event, for a {type(error).__name__}. See the log."
        self.notes.append((number, text, time.time()))


def current_policy(database: Database, decode: Decoder) -> Any:
    """A copy of the policy as the workers have it, for a reader of the folder."""
    replica = Replica(database, decode)
    with warnings.catch_warnings(action="ignore"):  # The workers have given them.
        replica.catch_up()
    return replica.policy
