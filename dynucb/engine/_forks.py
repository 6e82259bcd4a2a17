"""A forked process gets whole policies, free locks, and draws of its own where there is no seed."""

import concurrent.futures.thread  # noqa: F401
import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from numba.core.compiler_lock import global_compiler_lock

from dynucb.engine._interrupts import pause_changes, resume_changes

T = TypeVar("T")

_repairs: WeakKeyDictionary[Any, Callable[[Any], None]] = WeakKeyDictionary()


def after_fork(target: T, repair: Callable[[T], None]) -> T:
    """Have each forked process call `repair(target)`, for as long as `target` lives."""
    _repairs[target] = repair
    return target


def new_lock() -> threading.RLock:
    """A lock that is free in a forked process, where the thread that held it is gone."""
    return after_fork(threading.RLock(), _free)


def _free(lock: Any) -> None:
    if lock.acquire(blocking=False):  # It is free, or this very thread will release it.
        lock.release()
    else:
        lock._at_fork_reinit()


def _before() -> None:
    pause_changes()
    global_compiler_lock.acquire()


def _in_parent() -> None:
    resume_changes()
    global_compiler_lock.release()


def _in_child() -> None:
    resume_changes(in_child=True)
    global_compiler_lock.release()
    for target, repair in list(_repairs.items()):
        repair(target)


# The latest hook runs first. The thread pool's takes a lock that a change needs, so ours is later.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_in_child)
