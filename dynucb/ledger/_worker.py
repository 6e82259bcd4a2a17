"""One process's part in a ledger: its connection, its replica, and a thread for the chores."""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from dynucb.journal import (
    FRESH,
    SHARED,
    Change,
    Database,
    State,
    change_of,
    erasure,
    exclusive,
    logger,
    to_json,
)
from dynucb.ledger import _checkpoints
from dynucb.ledger._opening import open_folder
from dynucb.ledger._rewards import should_hold, time_out
from dynucb.ledger._visits import caller_for
from dynucb.policies import Redirect, engine_of

_TICK = 0.1  # seconds between rounds of chores
_REVIEW = 1.0  # seconds between looks at whether to hold rewards
_EVENTS_TO_SAVE = 50_000  # More would make it slow to open,
_SAVING_SHARE = 0.1  # but saving for that reason takes no more than this share of the time.
_LONG_LOG = 2**26  # bytes. With several writers, SQLite may never get to start its log again.
_REFUSED = {
    "update": "Call ledger.reward(decision.id, reward).",
    **dict.fromkeys(["learn", "merge"], "Do it in the function that makes the policy."),
}

T = TypeVar("T")
_open: "weakref.WeakSet[Worker]" = weakref.WeakSet()


class Worker:
    """Use its database and replica through `call`. `_saving` is taken first, and then `_lock`."""

    def __init__(self, folder: Path, make: Any, settings: dict[str, Any]) -> None:
        self.database, self._lock, self._saving = Database(folder), *_new_locks()
        self._thread: threading.Thread | None = None
        self._stop, self._next_save = threading.Event(), 0.0
        self._is_calling = self._is_saving = self._is_closing = False
        try:
            with exclusive(folder):
                self.replica, self.settings = open_folder(self.database, make, settings)
        except BaseException:
            self.database.close()
            raise
        self._policy: Any = None
        #: That of each new decision.
        self.state, self._next_review = State.WAITING, 0.0
        _open.add(self)
        self.call(self._review_holding)

    def call(self, action: Callable[..., T], *arguments: Any) -> T:
        """One thread at a time. It is no context, since Ctrl-C can skip a Python `__exit__`."""
        with self._lock:
            if self._is_calling or self._stop.is_set():
                fault = "is in the middle of a call" if self._is_calling else "is closed"
                raise ValueError(f"this ledger {fault}")
            try:
                self._is_calling = True
                self.database.abandon()  # For that reason, a transaction may be left open.
                if self._thread is None:
                    self._start_chores()
                if self._policy is not self.replica.policy:
                    self._adopt()
                return action(*arguments)
            finally:
                self._is_calling = False

    def _start_chores(self) -> None:
        thread = threading.Thread(target=_repeat, args=(weakref.ref(self), self._stop), daemon=True)
        thread.start()
        self._thread = thread

    def _adopt(self) -> None:
        """Have changes that are made on the policy itself go through the database."""
        self._policy, learner = self.replica.policy, self.replica.learner
        self.caller = caller_for(self._policy)
        for name in filter(partial(hasattr, learner), [*SHARED, *_REFUSED, "forget"]):
            target = partial(_redirected, weakref.ref(self), weakref.ref(learner), name)
            setattr(learner, name, Redirect(learner, name, target))

    def settle(self) -> None:
        """Learn all that has happened by now. Other threads get in between batches."""
        now = time.time()
        while self.call(self._settle_some, now):
            pass

    def _settle_some(self, now: float) -> bool:
        try:
            return time_out(self.database, now)
        finally:
            self.replica.catch_up()

    def change(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        change = change_of(self.replica.learner, method, arguments, keywords)
        result = self.call(self._changing, partial(self._add, change))
        time.sleep(FRESH)
        return result

    def _changing(self, action: Callable[[], T]) -> T:
        """A change is tried on the replica first. If it is not then recorded, it is undone."""
        replica = self.replica
        replica.catch_up()
        applied, count = None, 0
        try:
            with self.database:
                replica.catch_up()
                applied, count = replica.applied, len(replica.notes)
                return action()
        except BaseException:
            if applied not in (None, replica.applied):
                replica.is_stale, replica.notes = True, replica.notes[:count]
            raise

    def _add(self, change: Change) -> Any:
        number = self.database.insert("INSERT INTO events VALUES (NULL, NULL, ?, ?)", *change)
        return self.replica.change(number, change)

    def forget(self, user: Any) -> None:
        name = self.caller.name_of(user)
        with self._checkpointing():
            found = _checkpoints.decisions_of(self.database, to_json(name))
            self.call(self._changing, partial(self._erase, name, *found))
            _checkpoints.save(self.database, self.replica, self._lock)

    def _erase(self, user: Any, numbers: list[int], last: int) -> None:
        query = "SELECT number FROM decisions WHERE number > ? AND user = ?"
        numbers += [number for (number,) in self.database.run(query, last, to_json(user))]
        query = f"UPDATE decisions SET state = {State.ERASED} WHERE number = ?"
        for number in numbers:
            self.database.run(query, number)
        self._add(erasure(user, numbers, "has_expired" in self.database.settings()))

    def checkpoint(self, if_due: bool = False) -> None:
        with self._checkpointing(waits=not if_due) as is_held:
            if is_held and (not if_due or self.call(self._is_due)):
                start = time.monotonic()
                try:
                    _checkpoints.save(self.database, self.replica, self._lock)
                    _checkpoints.apply_retention(self.database, self._lock)
                finally:
                    self._next_save = start + (time.monotonic() - start) / _SAVING_SHARE

    @contextlib.contextmanager
    def _checkpointing(self, waits: bool = True) -> Iterator[bool]:
        with self._saving:
            self.call(lambda: None)  # It refuses if the ledger is closed.
            if self._is_saving:  # It would wait for itself.
                raise ValueError("this ledger is in the middle of a call")
            try:
                self._is_saving = True
                with exclusive(self.database.folder, waits) as is_held:
                    yield is_held
            finally:
                self._is_saving = False

    def _is_due(self) -> bool:
        settings, replica = self.database.settings(), self.replica
        unsaved, age = replica.applied - settings["saved"], time.time() - settings["saved_at"]
        replica.has_erased &= unsaved > 0
        is_urgent = replica.has_erased or unsaved > _EVENTS_TO_SAVE
        period = self.settings["checkpoint_every"] if unsaved > 0 else _idle_period(settings)
        return not 0 <= age < period or (is_urgent and time.monotonic() > self._next_save)

    def do_chores(self) -> None:
        self.settle()
        self.call(self._write_notes)
        self.call(self._review_holding)
        if self.call(self._is_due):
            self.checkpoint(if_due=True)
        if self.database.log_size() > _LONG_LOG:
            self.call(self.database.empty_log, 0)

    def _review_holding(self) -> None:
        if time.monotonic() >= self._next_review:
            holds = should_hold(self.database, self.settings, self.state == State.HOLDING)
            self.state = State.HOLDING if holds else State.WAITING
            self._next_review = time.monotonic() + min(self.settings["timeout"], _REVIEW)

    def _write_notes(self) -> None:
        if notes := self.replica.notes:
            with self.database:
                for note in notes:
                    self.database.run("INSERT OR IGNORE INTO notes VALUES (?, ?, ?)", *note)
            notes.clear()

    def close(self) -> None:
        """The database has all that was acknowledged. The checkpoint only speeds the next start.

        With a lock in hand, its flag is set only if a signal's handler has interrupted this thread.
        """
        with self._lock:
            if self._is_calling:
                if not self._is_closing:
                    self._stop.set()
                return
        with self._saving:
            if self._is_closing or self._stop.is_set():
                return
            if self._is_saving:
                self._stop.set()
                return
            try:
                self._is_closing = True
                self.settle()
                self.call(self._write_notes)
                if self.replica.applied <= self.call(self.database.settings)["saved"]:
                    with self._checkpointing():
                        _checkpoints.apply_retention(self.database, self._lock)
                else:
                    self.checkpoint()
            except OSError as error:
                logger.warning(
                    "%s was closed without a checkpoint: %s", self.database.folder, error
                )
            finally:
                with self._lock:
                    self._stop.set()
                    self.database.close()


def _idle_period(settings: dict[str, Any]) -> float:
    """With nothing to save, a checkpoint is needed only for retention to go on."""
    return float(max(settings["checkpoint_every"], min(settings["retention"] / 10, 86_400)))


def _new_locks() -> tuple[threading.RLock, threading.RLock]:
    return threading.RLock(), threading.RLock()


def _repeat(reference: "weakref.ref[Worker]", stop: threading.Event) -> None:
    """A failure, such as a full disk, is logged, and tried again."""
    pause = _TICK
    while not stop.wait(pause) and (worker := reference()):
        try:
            worker.do_chores()
            pause = _TICK
        except Exception:
            if not stop.is_set() and pause == _TICK:
                logger.exception("The chores of %s failed", worker.database.folder)
            pause = 1.0
        del worker


def _redirected(reference: Any, learner: Any, name: str, *arguments: Any, **keywords: Any) -> Any:
    if worker := reference():
        with worker._lock:
            is_own = worker.replica.is_applying or worker._stop.is_set()
        if not is_own and name in _REFUSED:
            raise TypeError(f"{name} would change only this process's policy. {_REFUSED[name]}")
        if not is_own:
            method = worker.forget if name == "forget" else partial(worker.change, name)
            return method(*arguments, **keywords)
    return getattr(type(learner()), name)(learner(), *arguments, **keywords)


# SQLite's locks belong to a process, so no connection may be open during a fork.
_forking: list[Worker] = []
_fork_lock = threading.Lock()


def _before_fork() -> None:
    _fork_lock.acquire()
    for worker in list(_open):
        worker._saving.acquire()
        worker._lock.acquire()
        _forking.append(worker)
        worker.database.close()


def _after_fork(is_child: bool) -> None:
    while _forking:
        worker = _forking.pop()
        if is_child:
            worker._thread, (worker._lock, worker._saving) = None, _new_locks()
            if not worker._stop.is_set():
                worker._stop = threading.Event()
            engine_of(worker.replica.learner).reseed(None)
        else:
            worker._lock.release()
            worker._saving.release()
    _fork_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=partial(_after_fork, False),
        after_in_child=partial(_after_fork, True),
    )
