"""Write files that last, on systems that differ in how they sync, share and refuse."""

import contextlib
import os
import re
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, TypeVar

if sys.platform != "win32":
    import fcntl

T = TypeVar("T")

_PAUSES = [0.001 * 2**step for step in range(11)]  # seconds, about 2 in all
_REWRITES = 3


def probe(folder: Path) -> None:
    """Raise an `OSError` unless a file can be made in `folder`.

    On Windows, `os.access` passes any folder, and so `tempfile` may try two billion names.
    """
    path = folder / f".probe.tmp.{os.urandom(8).hex()}"
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
    patiently(path.unlink)


def sync(descriptor: int) -> None:
    """Have a file outlast a power cut. On macOS, `fsync` leaves it in the drive's own cache."""
    if sys.platform == "darwin":
        with contextlib.suppress(OSError):  # Some file systems cannot do this.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def patiently(action: Callable[[], T]) -> T:
    """Windows refuses to replace a file that is open, or to open one that is being replaced."""
    for pause in _PAUSES if sys.platform == "win32" else ():
        with contextlib.suppress(PermissionError):
            return action()
        time.sleep(pause)
    return action()


def replace(target: Path, fill: Callable[[BinaryIO], None]) -> None:
    """Put what `fill` writes at `target` in one step, so that a crash leaves the old file."""
    prefix = f".{target.name[:40]}."
    _delete_leftovers(target.parent, prefix)
    for rewrites_left in reversed(range(_REWRITES + 1)):
        temporary = target.with_name(f"{prefix}{os.urandom(4).hex()}.tmp")
        try:
            _replace_by(temporary, target, fill)
            break
        except FileNotFoundError:  # Where no lock reached, another writer took it for a leftover.
            if not rewrites_left:
                raise
    # The new name lasts once the folder is synced. Windows and some network drives cannot do that.
    with contextlib.suppress(OSError):
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            sync(folder)
        finally:
            os.close(folder)


def _replace_by(temporary: Path, target: Path, fill: Callable[[BinaryIO], None]) -> None:
    try:
        with temporary.open("xb") as file:
            _lock(file, is_writer=True)
            if sys.platform != "win32":  # There, a mode only keeps a file from being deleted.
                with contextlib.suppress(FileNotFoundError):
                    shutil.copymode(target, temporary)
            fill(file)
            file.flush()
            sync(file.fileno())
            if sys.platform != "win32":  # It is still locked.
                temporary.replace(target)
                return
        patiently(lambda: temporary.replace(target))
    finally:
        temporary.unlink(missing_ok=True)


def _lock(file: BinaryIO, is_writer: bool) -> bool:
    """Lock it until it is closed, or say that another has. Windows deletes no open file anyway."""
    if sys.platform != "win32":
        try:
            fcntl.flock(file, (fcntl.LOCK_EX if is_writer else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except OSError as error:  # Some file systems have no locks.
            return not isinstance(error, BlockingIOError)
    return True


def _delete_leftovers(folder: Path, prefix: str) -> None:
    """A writer that is killed leaves part of a file, which may hold a user who is erased later."""
    is_temporary = re.compile(re.escape(prefix) + r"[0-9a-f]{8}\.tmp").fullmatch
    with contextlib.suppress(OSError):  # A folder may be writable, and not readable.
        for name in filter(is_temporary, os.listdir(folder)):  # noqa: PTH208 (`iterdir` is slower)
            with contextlib.suppress(OSError):  # It is gone, open on Windows, or not ours.
                with (folder / name).open("rb") as file:
                    is_left_over = _lock(file, is_writer=False)
                if is_left_over:
                    (folder / name).unlink()
