"""What the kernel cache holds for this version and this processor."""

import contextlib
import importlib
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

from dynucb.engine._cache_folders import (
    files_of,
    folder_for,
    folders,
    holds,
    users_folder,
    write_fault,
)
from dynucb.kernels.jit.compiling import Entry, Routine, _fingerprint
from dynucb.kernels.jit.digest import MODULES
from dynucb.kernels.jit.notice import NOTICE


class Cache(NamedTuple):
    folder: Path
    writable: bool
    bytes: int  # of all versions and processors
    cached: int
    kernels: int

    @property
    def filled(self) -> bool:
        return self.cached == self.kernels > 0

    @property
    def is_users_own(self) -> bool:
        return self.folder == users_folder()


def _all_kernels() -> list[Entry[Any] | Routine]:
    members = (m for module in MODULES for m in vars(importlib.import_module(module.name)).values())
    return list(dict.fromkeys(m for m in members if isinstance(m, Entry | Routine)))


def compile_all(backward: bool = False) -> None:
    """Two processes that start from opposite ends share the work, through the cache."""
    NOTICE.is_wanted = False
    for kernel in _all_kernels()[:: -1 if backward else 1]:
        _ = kernel.compiled if isinstance(kernel, Entry) else kernel.address


def _places() -> Iterator[tuple[Path, FunctionType, str]]:
    """For each kernel that a folder has or could take: that folder, its function, and its name."""
    for function in (kernel.function for kernel in _all_kernels()):
        name = f"{function.__name__}_{_fingerprint()}"
        if folder := folder_for(function, name):
            yield folder, function, name


def survey_cache() -> Cache:
    """Look at the cache, without compiling or writing anything."""
    places = list(_places())
    used, cached = {folder for folder, _, _ in places}, sum(holds(*place) for place in places)
    folder = next((folder for folder in folders() if folder in used), folders()[0])
    size = sum(map(_size, used | {folder}))
    return Cache(folder, not write_fault(folder), size, cached, len(_all_kernels()))


def cached_files() -> Iterator[tuple[Path, Path]]:
    """Each file that this process would load a kernel from, and its folder within the cache."""
    for folder, function, name in _places():
        if holds(folder, function, name):
            for file in files_of(folder, function, name):
                yield file, file.parent.relative_to(folder)


def _size(folder: Path) -> int:
    total = 0
    for file in folder.rglob("*.nb[ci]"):
        with contextlib.suppress(OSError):  # Another process may be replacing it.
            total += file.stat().st_size
    return total
