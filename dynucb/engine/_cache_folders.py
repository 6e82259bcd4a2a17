"""Where compiled kernels are kept.

Left to itself, Numba ignores a cache that it cannot write, and in older releases one whose
sources have new file times. A container has both, so the kernels get a locator of their own.
"""

import os
import pickle
import sys
from pathlib import Path
from types import FunctionType
from typing import Self

import numba
from numba.core.caching import CacheImpl
from numba.misc.appdirs import AppDirs

from dynucb import kernels
from dynucb.kernels.jit.digest import MODULES
from dynucb.storage import probe

_OWN = Path(kernels.__file__).with_name("__pycache__")


def users_folder() -> Path | None:
    """None for a user without a home, whose `~` would name a folder in the current one."""
    chosen = AppDirs("numba", appauthor=False).user_cache_dir
    usual = os.path.expanduser("~/.cache/numba")  # noqa: PTH111 (Path's raises)
    return next(
        (Path(path, "dynucb") for path in (chosen, usual) if Path(path).is_absolute()), None
    )


def folders() -> list[Path]:
    """The places that the cache may be in, the preferred one first."""
    named = [Path(numba.config.CACHE_DIR, "dynucb")] if numba.config.CACHE_DIR else []
    return [*named, _OWN, *filter(None, [users_folder()])]


def write_fault(folder: Path) -> str | None:
    """Why `folder` could not be made or written to, if so. This makes no folder."""
    if getattr(sys, "frozen", False) and folder.is_relative_to(_OWN):
        return "It is part of a frozen program"  # That may be signed, or unpacked for one run.
    try:
        probe(next(filter(os.path.lexists, (folder, *folder.parents)), folder))
    except OSError as error:
        return error.strerror or str(error)
    return None


def files_of(folder: Path, function: FunctionType, name: str) -> tuple[Path, Path]:
    """Where in `folder` this Python caches `function` as `name`: its index, and its code."""
    python = f"py{sys.version_info.major}{sys.version_info.minor}{getattr(sys, 'abiflags', '')}"
    module, line = function.__module__.rpartition(".")[2], function.__code__.co_firstlineno
    stem = _subfolder(folder, function) / f"{module}.{name}-{line}.{python}"
    return Path(f"{stem}.nbi"), Path(f"{stem}.1.nbc")


def holds(folder: Path, function: FunctionType, name: str) -> bool:
    """Whether `folder` has `function`, cached as `name` by this Python and this Numba."""
    index, code = files_of(folder, function, name)
    try:
        with index.open("rb") as file:
            is_current: bool = pickle.load(file) == numba.__version__
    except (OSError, EOFError, pickle.UnpicklingError):
        return False
    return is_current and os.access(code, os.R_OK)


def folder_for(function: FunctionType, name: str) -> Path | None:
    """The first folder that has this kernel, or could take it."""
    for folder in folders() if MODULES else ():
        if holds(folder, function, name) or not write_fault(_subfolder(folder, function)):
            return folder
    return None


def _subfolder(folder: Path, function: FunctionType) -> Path:
    return folder.joinpath(*function.__module__.split(".")[2:-1])


class _Locator:
    """What Numba asks about a function that it caches. It declines all but our kernels."""

    def __init__(self, function: FunctionType, folder: Path) -> None:
        self._path, self._code = _subfolder(folder, function), function.__code__
        self._py_file = self._code.co_filename  # Numba's warnings read it.

    @classmethod
    def from_function(cls, function: FunctionType, source: str) -> Self | None:
        if not str(function.__module__).startswith(f"{kernels.__name__}."):
            return None
        if folder := folder_for(function, function.__qualname__):
            return cls(function, folder)
        # Numba's own locators would come next, and try the folders that have been ruled out.
        raise RuntimeError("no folder can take the kernel cache")

    def get_cache_path(self) -> str:
        return str(self._path)

    def ensure_cache_path(self) -> None:
        self._path.mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> None:
        """None is needed, since a kernel's name carries a digest of all the sources."""

    def get_disambiguator(self) -> str:
        return str(self._code.co_firstlineno)


def install_locator() -> None:
    """Numba keeps its locators in a private list. Should that go, it chooses the folder itself."""
    getattr(CacheImpl, "_locator_classes", []).insert(0, _Locator)
