"""A small trace of the rows that a policy was fitted to, by which they can be recognised later."""

import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynucb.logs._rows import Rows
from dynucb.validation import FloatArray, IntArray

RUN, KEPT = 64, 4096
_LEAST_SURPRISES = 24  # in a run. One that is more regular could recur in any log by chance.

Words = NDArray[np.uint64]


class Fingerprint:
    """Hashes: first one of all rows in any order, then the smallest of those of runs of rows."""

    def __init__(self, words: IntArray | None = None) -> None:
        self._words: Words = np.zeros(1, np.uint64) if words is None else words.view(np.uint64)

    def export(self) -> IntArray:
        return self._words.view(np.int64)

    def add(self, hashes: Words) -> None:
        self._take(hashes.sum(keepdims=True), _runs(hashes)[_varied(hashes)])

    def merge(self, other: "Fingerprint") -> None:
        self._take(other._words[:1], other._words[1:])

    def _take(self, total: Words, new: Words) -> None:
        new = new[new < self._words[-1]] if len(self._words) > KEPT else new
        runs = np.sort(np.append(self._words[1:], new))
        runs = np.delete(runs, np.flatnonzero(runs[1:] == runs[:-1]))[:KEPT]
        self._words = np.concatenate([self._words[:1] + total, runs])

    def is_in(self, hashes: Words) -> bool:
        """Whether these are the same rows, or have a stretch in common with them."""
        return bool(hashes.sum() == self._words[0] or np.isin(_runs(hashes), self._words[1:]).any())


def hash_rows(rows: Rows, arms: Sequence[str], columns: Iterable[str]) -> Words:
    """A hash of each row's arm, reward, and values in these columns."""
    named = np.array([zlib.crc32(arm.encode("utf-8", "replace")) for arm in arms], np.uint64)
    hashes = _mix(named[rows.arms])
    tables = (rows.values[name].reshape(len(rows), -1).T for name in columns)
    for numbers in rows.rewards, *(column for table in tables for column in table):
        hashes = _mix(hashes + _bits(numbers))
    return hashes


def _bits(numbers: FloatArray) -> Words:
    """In single precision, so that a log saved again with fewer digits is still the same."""
    singles = (numbers + 0.0).astype(np.float32)
    singles[np.isnan(singles)] = 0
    return singles.view(np.uint32).astype(np.uint64)


def _runs(hashes: Words) -> Words:
    if len(hashes) < RUN:
        return hashes[:0]
    for step in 2 ** np.arange(RUN.bit_length() - 1):
        hashes = _mix(_mix(hashes[:-step]) + hashes[step:])
    return hashes


def _varied(hashes: Words) -> NDArray[np.bool_]:
    """For each run. A row surprises if it is unique, or follows another row than it did last."""
    bits = len(hashes).bit_length()  # Each carries its place, for a stable argsort is far slower.
    order = np.sort(hashes.view(np.int64) >> bits << bits | np.arange(len(hashes))) & 2**bits - 1
    own, before = hashes[order], np.roll(hashes, 1)[order]
    again, surprises = own == np.roll(own, 1), np.empty(len(own), bool)
    surprises[order] = np.where(again, before != np.roll(before, 1), own != np.roll(own, -1))
    counts = np.cumsum(surprises)
    return np.asarray(counts[RUN - 1 :] - counts[: 1 - RUN] >= _LEAST_SURPRISES)


def _mix(words: Any) -> Words:
    words = words + np.uint64(1)
    for factor in 0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93:
        words *= np.uint64(factor)
        words ^= words >> np.uint64(32)
    return np.asarray(words)
