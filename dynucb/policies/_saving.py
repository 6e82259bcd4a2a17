"""Saves of one policy that overlap, from threads or from a signal's handler."""

import itertools
import os
from collections import deque
from pathlib import Path

from dynucb.engine import new_lock
from dynucb.storage import Snapshot, write


class Saves:
    """A file never goes back to an earlier snapshot. Nobody waits for the policy's lock in here."""

    def __init__(self) -> None:
        #: The next number goes to each snapshot, while the policy's lock is held.
        self.numbers = itertools.count()
        self._lock, self._written = new_lock(), deque[tuple[Path, int]](maxlen=64)

    def write(self, path: str | os.PathLike[str], snapshot: Snapshot, number: int) -> None:
        target = Path(path).resolve()
        with self._lock:
            if not any(file == target and other > number for file, other in tuple(self._written)):
                write(path, snapshot)
                self._written.append((target, number))
