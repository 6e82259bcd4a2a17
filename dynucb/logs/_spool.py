"""Working storage that moves to a nameless temporary file once it is large."""

import pickle
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from dynucb.validation import IntArray

_IN_MEMORY = 2**24  # bytes


class Spool:
    """Pieces under keys. Each key's pieces come back in order, as often as they are asked for."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._starts = defaultdict[Hashable, list[int]](list)
        weakref.finalize(self, self._file.close)

    def add(self, key: Hashable, piece: Any) -> None:
        self._starts[key].append(self._file.seek(0, 2))
        try:
            pickle.dump(piece, self._file, 5)
        except OSError as error:
            raise OSError(f"a long log needs room in TMPDIR, for a working copy: {error}") from None

    def scatter(self, keys: IntArray, rows: Any) -> None:
        """Put each row under its own key."""
        order = np.argsort(keys, kind="stable")
        distinct, starts = np.unique(keys[order], return_index=True)
        for key, own in zip(distinct.tolist(), np.split(order, starts[1:]), strict=False):
            self.add(key, rows[own])

    def __getitem__(self, key: Hashable) -> Iterator[Any]:
        for start in self._starts[key]:
            self._file.seek(start)
            yield pickle.load(self._file)
