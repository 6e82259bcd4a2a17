"""Score and choose for raw rows. A record's features are a mark, and then the row's pairs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dynucb.engine._choosing import choose
from dynucb.engine._engine import Engine
from dynucb.engine._memory import address_of
from dynucb.engine._raw_model import MAX_ARMS, RawModel
from dynucb.engine._records import Choices
from dynucb.engine._requests import Request, read_arms
from dynucb.engine._scoring import predict
from dynucb.features import RawRows
from dynucb.kernels.drivers import raw_rows
from dynucb.kernels.explore.shares import SLACK
from dynucb.kernels.explore.state import INDEX, RECORD_HEADER
from dynucb.kernels.features.keys import MARK
from dynucb.validation import FloatArray, Id, IdsLike, Lookup, as_distinct_ids

OVERFLOW = "a score overflowed. Scale the rewards and the weights toward 1."

_STAND_IN = np.zeros((1, 1))


def model_of(engine: Engine) -> RawModel:
    assert isinstance(engine.model, RawModel)
    return engine.model


def table_of(rows: RawRows) -> raw_rows.Table:
    return raw_rows.Table(rows.size, address_of(rows.starts), address_of(rows.pairs))


def eligible_arms(engine: Engine, arms: IdsLike | None, chooses: bool = True) -> Sequence[Id]:
    """Check the argument `arms`."""
    ids, bounds = read_arms(engine, arms, None) or [], model_of(engine).bounds
    if len(ids) > MAX_ARMS:
        raise ValueError(f"arms has {len(ids):,} ids, and a Bandit's limit is {MAX_ARMS:,}")
    if bounds and chooses:
        as_distinct_ids("arms", [arm for arm in ids if arm in bounds])
        if (room := sum(bounds.get(arm, (0, 1))[1] for arm in ids)) < 1 - SLACK:
            raise ValueError(
                f"the caps of the eligible arms {list(ids)!r:.200} add up to {room:g}, so no "
                "choice can obey them. Offer another arm, or raise a cap."
            )
    return ids


def raw_request(engine: Engine, rows: RawRows, arms: Sequence[Id], i: int = 0) -> Request:
    """What `predict` and `interval` take for row i. It holds until the next call on raw rows."""
    table = table_of(rows)
    raw_rows.present(engine.state.address, address_of(table), i)
    return Request(_STAND_IN, len(arms), None, arms)


def raw_chances(engine: Engine, rows: RawRows, arms: Sequence[Id]) -> FloatArray:
    """For each row, each arm's chance."""
    chances = np.empty((rows.size, len(arms)))
    _run(engine, raw_rows.write_row_chances, rows, arms, chances)
    return chances


def choose_raw(engine: Engine, kind: str, rows: RawRows, arms: Sequence[Id]) -> Choices:
    """One choice for each row."""
    headers = _headers(engine, rows, arms)
    chosen = Lookup(arms, headers[:, INDEX].astype(np.int64))
    return Choices(kind, [None] * rows.size, chosen, _records(headers, rows), None)


def rank_raw(engine: Engine, rows: RawRows, arms: Sequence[Id], k: int) -> Choices:
    """A slate for one row. With floors or caps, each slot obeys them among the arms left."""
    if model_of(engine).bounds:
        left, slots = list(range(len(arms))), list[FloatArray]()
        while left and len(slots) < k:
            slots.append(header := _headers(engine, rows, [arms[i] for i in left])[0])
            header[INDEX] = index = left[int(header[INDEX])]
            left = [i for i in left if arms[i] != arms[index]]
        headers = np.array(slots)
    else:
        headers = choose(engine, raw_request(engine, rows, arms), k)[:, :RECORD_HEADER]
    chosen = [arms[int(index)] for index in headers[:, INDEX].tolist()]
    records = _records(headers, RawRows.of([rows.row(0)] * len(chosen)))
    return Choices("Slate", [None] * len(chosen), chosen, records, None)


def _headers(engine: Engine, rows: RawRows, arms: Sequence[Id]) -> FloatArray:
    headers = np.empty((rows.size, RECORD_HEADER))
    _run(engine, raw_rows.choose_rows, rows, arms, headers)
    return headers


def _run(engine: Engine, driver: Any, rows: RawRows, arms: Sequence[Id], out: FloatArray) -> None:
    """Have a driver write a row of `out` for each row. A refusal draws nothing."""
    state, slots, table = engine.state, engine.index.find_all(arms), table_of(rows)
    given = None
    if explore := engine.rule.chances:
        requests = (raw_request(engine, rows, arms, i) for i in range(rows.size))
        given = np.array([explore(predict(engine, request)) for request in requests])
    state.scores.make_room_for(len(arms))
    job = raw_rows.Eligible(address_of(slots), len(arms), 0 if given is None else address_of(given))
    if not state.scoring(driver)(
        state.address, address_of(table), address_of(job), address_of(out)
    ):
        raise ValueError(OVERFLOW)


def _records(headers: FloatArray, rows: RawRows) -> FloatArray:
    """Shorter rows end in zeros."""
    lengths = 2 * np.diff(rows.starts)
    records = np.zeros((rows.size, RECORD_HEADER + 1 + lengths.max(initial=0)))
    records[:, :RECORD_HEADER], records[:, RECORD_HEADER] = headers, MARK
    features = records[:, RECORD_HEADER + 1 :]
    features[np.arange(features.shape[1]) < lengths[:, None]] = rows.pairs.ravel()
    return records
