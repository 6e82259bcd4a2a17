"""Where compiled kernels are kept.

Left to itself, Numba ignores a cache that it cannot write, and in older releases one whose
sources have new file times. A container has both, so the kernels get a locator of their own.
"""

import os
import pickle
import sys
import tempfile
from pathlib import Path
from types import FunctionType
from typing import Self

import numba
from numba.core.caching import CacheImpl
from numba.misc.appdirs import AppDirs

from dynucb import kernels


def folders() -> list[Path]:
    """The places that the cache may be in, the preferred one first."""
    named = [Path(numba.config.CACHE_DIR, "dynucb")] if numba.config.CACHE_DIR else []
    users = Path(AppDirs("numba", appauthor=False).user_cache_dir, "dynucb")
    return [*named, Path(kernels.__file__).with_name("__pycache__"), users]


def write_fault(folder: Path) -> str | None:
    """Why `folder` could not be made or written to, if so. This makes no folder."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        return error.strerror or str(error)
    return None


def holds(folder: Path, function: FunctionType, name: str) -> bool:
    """Whether `folder` has `function`, cached as `name` by this Python and this Numba."""
    python = f"py{sys.version_info.major}{sys.version_info.minor}{getattr(sys, 'abiflags', '')}"
    module, line = function.__module__.rpartition(".")[2], function.__code__.co_firstlineno
    stem = _subfolder(folder, function) / f"{module}.{name}-{line}.{python}"
    try:
        with Path(f"{stem}.nbi").open("rb") as index:
            is_current: bool = pickle.load(index) == numba.__version__
    except (OSError, EOFError, pickle.UnpicklingError):
        return False
    return is_current and os.access(f"{stem}.1.nbc", os.R_OK)


def folder_for(function: FunctionType, name: str) -> Path | None:
    """The first folder that has this kernel, or could take it."""
    for folder in folders():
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
        folder = folder_for(function, function.__qualname__)
        return None if folder is None else cls(function, folder)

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
