"""What the kernel cache holds for this version and this processor."""

import contextlib
import importlib
import pkgutil
from pathlib import Path
from typing import Any, NamedTuple

from dynucb import kernels
from dynucb.engine._cache_folders import folder_for, folders, holds, write_fault
from dynucb.kernels.jit.compiling import Entry, Routine, _fingerprint


class Cache(NamedTuple):
    folder: Path
    writable: bool
    bytes: int  # of all versions and processors
    cached: int
    kernels: int

    @property
    def filled(self) -> bool:
        return self.cached == self.kernels


def _all_kernels() -> list[Entry[Any] | Routine]:
    modules = pkgutil.walk_packages(kernels.__path__, f"{kernels.__name__}.")
    members = (m for module in modules for m in vars(importlib.import_module(module.name)).values())
    return list(dict.fromkeys(m for m in members if isinstance(m, Entry | Routine)))


def compile_all() -> None:
    for kernel in _all_kernels():
        _ = kernel.compiled if isinstance(kernel, Entry) else kernel.address


def survey_cache() -> Cache:
    """Look at the cache, without compiling or writing anything."""
    functions, used, cached = [kernel.function for kernel in _all_kernels()], set(), 0
    for function in functions:
        name = f"{function.__name__}_{_fingerprint()}"
        if folder := folder_for(function, name):
            used.add(folder)
            cached += holds(folder, function, name)
    folder = next((folder for folder in folders() if folder in used), folders()[0])
    size = sum(map(_size, used | {folder}))
    return Cache(folder, not write_fault(folder), size, cached, len(functions))


def _size(folder: Path) -> int:
    total = 0
    for file in folder.rglob("*.nb[ci]"):
        with contextlib.suppress(OSError):  # Another process may be replacing it.
            total += file.stat().st_size
    return total
