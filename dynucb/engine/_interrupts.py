"""What makes a change all or nothing: neither a signal nor a fork gets into the middle of it.

Python runs a signal's handler between any two lines, and the handler may raise, save or call the
policy again. So code that takes more than one step to change a policy runs `with uninterrupted()`,
after it has checked its input and taken its lock. It takes no other lock in there.
"""

import _signal  # type: ignore[import-not-found]
import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from itertools import compress
from types import FrameType
from typing import Any

# The module `signal` wraps `_signal` in enums, at five times the cost.
_SIGNALS = tuple(map(int, signal.valid_signals()))

# Setting a handler also drops what C code has installed for the signal, so that is put back too.
_sigaction = ctypes.CDLL(None).sigaction if os.name == "posix" else lambda *arguments: 0
_Action = ctypes.c_int64 * 64  # room for any system's struct

_changing: set[int] = set()  # the threads that are in a block
_forking: set[int] = set()  # and those that are about to fork


class uninterrupted:
    """Hold back every handler until the block ends. Blocks may nest."""

    __slots__ = ("_handlers", "_held", "_is_open", "_thread", "_tracer")

    def __enter__(self) -> None:
        self._thread, self._is_open = threading.get_ident(), False
        if self._thread in _changing:
            return
        self._handlers: dict[int, tuple[Callable[..., object], object]] = {}
        self._held: list[Callable[[], object]] = []
        self._tracer, self._is_open = sys.gettrace(), True
        try:
            if self._thread == threading.main_thread().ident:  # No other thread runs handlers.
                for number in compress(_SIGNALS, map(callable, map(_signal.getsignal, _SIGNALS))):
                    _sigaction(number, None, action := _Action())
                    self._handlers[number] = _signal.getsignal(number), action
                    _signal.signal(number, self._hold)
            if self._tracer:  # A debugger that quits raises between two lines, too.
                sys.settrace(self._guarded(self._tracer))
                for frame in sys._getframe(1), sys._getframe(0):
                    frame.f_trace = self._guarded(frame.f_trace)
            _changing.add(self._thread)
            while _forking and self._thread not in _forking:
                _changing.discard(self._thread)
                time.sleep(0.001)
                _changing.add(self._thread)
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *error: object) -> None:
        if self._is_open:
            try:
                self._close()
            except BaseException:  # It came through a handler that was back in place already.
                self._close()
                raise
            finally:
                _call_all(self._held)

    def _close(self) -> None:
        _changing.discard(self._thread)
        if self._tracer:
            sys.settrace(self._tracer)
        for number, (handler, action) in self._handlers.items():
            _signal.signal(number, handler)
            _sigaction(number, action, None)
        self._is_open = False

    def _hold(self, number: int, frame: FrameType | None) -> None:
        self._held.append(partial(self._handlers[number][0], number, frame))

    def _guarded(self, tracer: Any) -> Any:
        def trace(*event: object) -> Any:
            try:
                return self._guarded(tracer(*event))
            except BaseException as error:
                if not self._is_open:
                    raise
                self._held.append(partial(_raise, error))
                return None

        return tracer and trace


def _call_all(handlers: list[Callable[[], object]]) -> None:
    """Each one runs, also if an earlier one raises."""
    while handlers:
        try:
            handlers.pop(0)()
        except BaseException:
            _call_all(handlers)
            raise


def _raise(error: BaseException) -> None:
    raise error


def pause_changes() -> None:
    """Wait until no other thread is in a block, and keep them out until `resume_changes`."""
    _forking.add(threading.get_ident())
    while _changing - _forking:
        time.sleep(0.001)


def resume_changes(in_child: bool = False) -> None:
    if in_child:
        _changing.intersection_update({threading.get_ident()})
        _forking.clear()
    _forking.discard(threading.get_ident())
