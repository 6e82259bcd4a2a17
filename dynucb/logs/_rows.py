"""Checked rows of a log, as arrays."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynucb.logs._join import PART_ROWS
from dynucb.logs._spool import Spool
from dynucb.validation import FloatArray, IntArray

CHUNK_ROWS = 8192
TIME = ""  # the name of the times among the values of rows that are to be sorted


@dataclass(frozen=True, eq=False)
class Rows:
    values: dict[str, NDArray[Any]]  # of the features: raw, or as an `Encoding` takes them
    arms: IntArray  # positions in the log's list of arms
    rewards: FloatArray
    propensities: FloatArray  # 1 where the log has none
    users: NDArray[Any]  # text, or None for a stranger
    slots: IntArray  # places in the slate, from 0
    offers: NDArray[np.uint8]  # a bit for each arm that was on offer, or no bits if all were

    def __len__(self) -> int:
        return len(self.arms)

    def __getitem__(self, index: slice | IntArray) -> "Rows":
        values = {name: column[index] for name, column in self.values.items()}
        return Rows(values, *(getattr(self, field.name)[index] for field in fields(self)[1:]))

    def on_offer(self, n_arms: int) -> NDArray[np.bool_]:
        """An array of shape (rows, arms)."""
        if not self.offers.shape[1]:
            return np.ones((len(self), n_arms), np.bool_)
        return np.unpackbits(self.offers, axis=1, count=n_arms).view(np.bool_)

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        values = {name: np.concatenate([p.values[name] for p in parts]) for name in parts[0].values}
        others = (np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Rows)[1:])
        return Rows(values, *others)


def in_chunks(parts: Iterable[Rows]) -> Iterator[Rows]:
    """`CHUNK_ROWS` at a time, so that how a log was cut into files shows in no result."""
    held: list[Rows] = []
    for part in parts:
        held.append(part)
        if (size := sum(map(len, held))) >= CHUNK_ROWS:
            rows, whole = Rows.join(held), size - size % CHUNK_ROWS
            yield from (rows[first : first + CHUNK_ROWS] for first in range(0, whole, CHUNK_ROWS))
            held = [rows[whole:]]
    if sum(map(len, held)):
        yield Rows.join(held)


def in_order(batches: Iterable[Rows], sample: FloatArray, n_rows: int) -> Iterator[Rows]:
    """`in_chunks`, sorted on disk by `TIME`. A sample of the times says how to cut the rows."""
    bounds, parts = np.sort(sample)[:: max(1, PART_ROWS // 4 * len(sample) // n_rows)][1:], Spool()
    for rows in batches:
        parts.scatter(np.searchsorted(bounds, rows.values[TIME]), rows)
    filled = filter(None, (list(parts[part]) for part in range(len(bounds) + 1)))
    return in_chunks(
        r[np.argsort(r.values.pop(TIME), kind="stable")] for r in map(Rows.join, filled)
    )
