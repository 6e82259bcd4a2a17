"""The kernels of `select` and `update`, as built-in functions. Numba's own calls cost more."""

import _thread
import ctypes
import sysconfig
from collections.abc import Callable
from functools import cache
from typing import Any

from dynucb.decisions._decisions import Decision, serials
from dynucb.kernels.drivers.fast_call import Layout
from dynucb.kernels.jit.compiling import address_of_routine
from dynucb.kernels.jit.objects import HEAD

_FAST_CALL = 0x80  # the arguments come as an array


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


def built_in(routine: object, *own: object) -> Callable[..., Any]:
    """A routine of `drivers.instant`, ready to call. Its self is the mould, followed by `own`."""
    function: Callable[..., Any] = _new_function(_define(routine), (_mould(), *own), None)
    return function


@cache
def _define(routine: object) -> int:
    definition = _MethodDef(b"instant", address_of_routine(routine), _FAST_CALL)
    # Python reads the definition until the function is freed, which may be after this module is.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))
    return ctypes.addressof(definition)


@cache
def _mould() -> bytes:
    """Find where this interpreter keeps things, by changing them and looking."""
    mould, decision = Layout(id(Decision), id(serials)), Decision()
    for name in "arm", "index", "user", "_ticket", "_columns", "_rewarded", "_serial":
        setattr(decision, name, marker := object())
        setattr(mould, name, _words(decision).index(id(marker)))

    lock = _thread.RLock()
    before = _words(lock)
    with lock:
        held = _words(lock)
    signs = [i for i in range(HEAD, len(held)) if held[i] and not before[i]]
    if signs and not sysconfig.get_config_var("Py_GIL_DISABLED"):  # Otherwise every call locks.
        mould.lock_class, mould.holder = id(_thread.RLock), signs[0]  # type: ignore[assignment]
    return bytes(mould)


def _words(target: object) -> list[int]:
    return memoryview(ctypes.string_at(id(target), type(target).__basicsize__)).cast("P").tolist()
