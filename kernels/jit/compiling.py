"""The three ways that a function is compiled, and their cache on disk.

- An `inline` function is compiled into each caller, so calling it is free.
- A `routine` is compiled once, on its own, and other kernels call its machine code.
- An `entry` is called from Python, and releases the GIL.

A routine or an entry has one signature, read from its annotations, and compiles when first needed.
"""

import contextlib
import gc
import hashlib
import pickle
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeVar, cast, get_type_hints

import numba
from llvmlite import binding
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import register_jitable

from dynucb.kernels.jit.digest import DIGEST
from dynucb.kernels.jit.pipeline import Pipeline
from dynucb.kernels.jit.primitives import numba_type

P = ParamSpec("P")
R = TypeVar("R")

# "contract" lets a * b + c become one instruction. Full fast-math would delete the tests for NaN.
# Kernels never allocate, so reference counting is off.
_OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "_nrt": False,
    "pipeline_class": Pipeline,
}

# No writable folder, a full disk, or a cache file that was cut short.
_CACHE_FAILURES = (RuntimeError, OSError, EOFError, pickle.UnpicklingError)

_inlined: set[Callable[..., Any]] = set()


def has_avx512() -> bool:
    """Whether Numba compiles for AVX-512. NUMBA_CPU_NAME can set its target apart from the host."""
    return "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


@cache
def _fingerprint() -> str:
    """A digest of every kernel source and the target.

    Numba watches only a function's own file, and would run old code after a change to any other.
    """
    target = cpu_target.target_context.codegen().magic_tuple(), numba.config.OPT
    return hashlib.sha256(repr(target).encode() + DIGEST).hexdigest()[:16]


def inline(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` into its callers. From Python it stays an ordinary function."""
    _inlined.add(function)
    register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    return function


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """Numba makes so many objects that searching them for cycles would take a tenth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class _Once(Generic[R]):
    """A cached property that is computed under the compiler's lock, and under no other.

    That of `functools` takes its own lock first in Python 3.11, which deadlocks two threads.
    """

    def __init__(self, compute: Callable[[Any], R]) -> None:
        self._compute, self._name = compute, compute.__name__

    def __get__(self, kernel: object, kind: type) -> R:
        with global_compiler_lock:
            if self._name not in vars(kernel):
                vars(kernel)[self._name] = self._compute(kernel)
            return cast(R, vars(kernel)[self._name])


class _Kernel:
    """A function that is compiled, or read from the cache, when it is first needed."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = cast(FunctionType, function)
        self.__doc__ = function.__doc__

    @_Once
    def signature(self) -> Any:
        *parameters, result = get_type_hints(self.function, include_extras=True).values()
        # Callers and callees disagree on a bool's width.
        result = int if result is bool else result
        return numba_type(result)(*map(numba_type, parameters))

    def _build(self, compiler: Callable[..., Any], **options: Any) -> Any:
        if numba.config.DISABLE_JIT:
            raise RuntimeError("dynucb runs on compiled kernels only. Unset NUMBA_DISABLE_JIT.")

        def build(cache: bool) -> Any:
            with _without_collections():
                return compiler(self.signature, cache=cache, **_OPTIONS, **options)(self.function)

        for callee in _routines_called_by(self.function):
            binding.add_symbol(callee.symbol, callee.address)
        # Numba names the cache files after the function.
        self.function.__qualname__ = f"{self.function.__name__}_{_fingerprint()}"
        with contextlib.suppress(*_CACHE_FAILURES):
            return build(cache=True)
        with contextlib.suppress(*_CACHE_FAILURES):
            self._clear_cache()
            return build(cache=True)
        return build(cache=False)

    def _clear_cache(self) -> None:
        folder = Path(numba.njit(cache=True)(self.function).stats.cache_path)
        for file in folder.glob(f"*.{self.function.__qualname__}-*"):
            file.unlink()


class Routine(_Kernel):
    """Machine code that kernels call by name, or through a `Callable` field of a struct."""

    @property
    def symbol(self) -> str:
        return f"{self.function.__module__}.{self.function.__name__}"

    @_Once
    def address(self) -> int:
        self._compiled = self._build(numba.cfunc)
        return int(self._compiled.address)

    @_Once
    def _numba_type_(self) -> Any:
        return types.ExternalFunction(self.symbol, self.signature)


class Entry(_Kernel, Generic[R]):
    """A kernel that Python calls. Pointers and structs are passed as ints."""

    releases_gil = True

    @_Once
    def dispatcher(self) -> Any:
        return self._build(numba.njit, nogil=self.releases_gil, no_cfunc_wrapper=True)

    @_Once
    def compiled(self) -> Callable[..., R]:
        """The function itself. With one signature, there is nothing for the dispatcher to do."""
        return cast(Callable[..., R], self.dispatcher.get_overload(self.signature))

    def __call__(self, *arguments: object) -> R:
        return self.compiled(*arguments)


def routine(function: Callable[P, R]) -> Callable[P, R]:
    """Make `function` a `Routine`. To its callers, which are kernels, it is the same function."""
    return cast(Callable[P, R], Routine(function))


def address_of_routine(function: object) -> Any:
    """What to store in a `Callable` field, so that kernels call this routine through it."""
    return cast(Routine, function).address


def entry(function: Callable[..., R]) -> Entry[R]:
    """Make `function` an `Entry`."""
    return Entry(function)


def brief_entry(function: Callable[..., R]) -> Entry[R]:
    """The same, but it keeps the GIL, so that no other thread can fork while it runs."""
    kernel = entry(function)
    kernel.releases_gil = False
    return kernel


def _routines_called_by(function: FunctionType) -> Iterator[Routine]:
    for name in function.__code__.co_names:
        callee = function.__globals__.get(name)
        if isinstance(callee, Routine):
            yield callee
        elif isinstance(callee, FunctionType) and callee in _inlined:
            yield from _routines_called_by(callee)
