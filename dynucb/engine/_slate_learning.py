"""Learn with a catalogue: from the slots of a slate, or from a log."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dynucb.engine._contexts import ContextModels
from dynucb.engine._engine import Engine
from dynucb.engine._memory import address_of, link
from dynucb.engine._owners import places_within
from dynucb.features import KEY_LIMIT
from dynucb.kernels.drivers import learning
from dynucb.kernels.drivers import slate_records as kernel
from dynucb.kernels.drivers.checking import NO_ROOM
from dynucb.kernels.explore.state import RECORD_HEADER
from dynucb.validation import Coded, FloatArray, IntArray, encode


class SlateRows(NamedTuple):
    """Rows that have been checked."""

    users: Coded
    items: IntArray  # slots, or -1 for one that has been removed
    features: FloatArray | None  # None for the items' own
    rewards: FloatArray
    weights: FloatArray
    positions: IntArray  # -1 where unknown
    pairs: FloatArray  # of the contexts
    spans: IntArray  # where each row's pairs start, and how many it has

    def only(self, rows: IntArray, users: Coded) -> "SlateRows":
        """Those at some positions, whose users these are, with no pairs but their own."""
        starts, counts = self.spans[rows].T
        pairs = self.pairs[np.repeat(starts, counts) + places_within(counts)]
        columns: Any = (None if column is None else column[rows] for column in self[1:-2])
        spans = np.column_stack([np.cumsum(counts) - counts, counts])
        return SlateRows._make([users, *columns, pairs, spans])

    @classmethod
    def join(cls, parts: "Sequence[SlateRows]") -> "SlateRows":
        """The rows of several slates, each of which is for one user."""
        sizes, names = [len(part.items) for part in parts], [p.users.distinct[0] for p in parts]
        distinct, codes = encode("users", names)
        joined = cls(
            Coded(distinct, codes.repeat(sizes)),
            *map(np.concatenate, list(zip(*parts, strict=True))[1:]),
        )
        lengths = np.array([len(part.pairs) for part in parts])
        joined.spans[:, 0] += np.repeat(np.cumsum(lengths) - lengths, sizes)
        return joined


class SlateRecords(NamedTuple):
    """What the records of a slate say."""

    basis: float
    features: FloatArray
    positions: IntArray
    pairs: FloatArray


def read_records(records: FloatArray) -> SlateRecords | None:
    """None unless they are those of `kernels/drivers/slate_records.py`."""
    if records.shape[1] < RECORD_HEADER + kernel.TRAILER + 2:
        return None
    trailers = records[:, -kernel.TRAILER :]
    basis, n_pairs = trailers[0, kernel.BASIS], trailers[0, kernel.N_PAIRS]
    end = records.shape[1] - kernel.TRAILER - 2 * int(n_pairs)
    if n_pairs < 0 or n_pairs % 1 or end < RECORD_HEADER + 2 or not 2**40 <= basis < KEY_LIMIT:
        return None
    pairs = records[0, end : -kernel.TRAILER].reshape(-1, 2)
    positions, keys = trailers[:, kernel.POSITION], pairs[:, 0]
    is_placed = (positions >= 0) & (positions <= kernel.LAST_POSITION)
    if not (is_placed.all() and ((keys >= 1) & (keys < KEY_LIMIT)).all()):
        return None
    return SlateRecords(
        float(basis), records[:, RECORD_HEADER:end], positions.astype(np.int64), pairs
    )


def learn_slots(engine: Engine, contexts: ContextModels, rows: SlateRows) -> None:
    """Rows of weight 0 are skipped. The caller is uninterrupted."""
    if not (seen := rows.weights > 0).any():
        return
    state, model, users = engine.state, engine.model, rows.users
    columns = rows._asdict()
    if not seen.all():
        users = users.only(seen)
        names = columns.keys() - {"users", "pairs"}
        columns |= {name: columns[name][seen] for name in names if columns[name] is not None}
    driver, job = state.learning(kernel.learn), kernel.SlateRows(size=len(users.codes))
    state.reserve_models(engine.index.find_all(users.distinct), np.bincount(users.codes))
    columns["users"] = model.enrol(users.distinct)[users.codes]
    link(job, **{name: np.ascontiguousarray(c) for name, c in columns.items() if c is not None})
    while driver(state.address, address_of(job)) == NO_ROOM:
        model.make_room(1)
        contexts.make_room(int(columns["spans"][job.done, 1]))


def credit(engine: Engine, record: FloatArray, reward: float) -> None:
    """Tell the explorer what a slate paid."""
    if engine.state.exploration.learns:
        record, rewards = np.ascontiguousarray(record), np.array([reward])
        learning.credit(engine.state.address, address_of(record), 1, address_of(rewards))
