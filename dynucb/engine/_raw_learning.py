"""Learn raw rows, from a log or from the bandit's own choices."""

from typing import Any

import numpy as np

from dynucb.engine._arm_snapshots import are_keys
from dynucb.engine._engine import Engine
from dynucb.engine._feedback import are_in_time, credit
from dynucb.engine._interrupts import uninterrupted
from dynucb.engine._memory import address_of
from dynucb.engine._raw_choosing import model_of, table_of
from dynucb.engine._records import Choices
from dynucb.engine._rows import read_outcomes
from dynucb.features import MAX_FEATURES, RawRows
from dynucb.kernels.drivers import raw_rows
from dynucb.kernels.explore.state import RECORD_HEADER
from dynucb.kernels.features.keys import MARK
from dynucb.validation import Coded, FloatArray, encode, real_number


def learn_raw(engine: Engine, rows: RawRows, rewards: Any, arms: Any, weights: Any) -> None:
    """As if one by one. If anything is bad, nothing is learned."""
    coded, described = encode("arms", arms), f"there are {rows.size:,} contexts"
    rewards, weights = read_outcomes(engine, rewards, weights, rows.size, described)
    if len(coded.codes) != rows.size:
        raise ValueError(f"arms has {len(coded.codes):,} ids, but {described}")
    _learn(engine, rows, coded, rewards, weights)


def update_raw(engine: Engine, choices: Choices, rewards: Any, weights: Any) -> None:
    """A late reward for a removed arm is dropped."""
    kind, _, arms, records, _ = choices
    if kind == "Decision":
        rewards, weights = [real_number("reward", rewards)], real_number("weight", weights, 0)
    described = f"there are {len(arms)} choices"
    rewards, weights = read_outcomes(engine, rewards, weights, len(arms), described)
    rows, coded = _rows_of(kind, records), encode("arms", arms)
    weights = weights * are_in_time(engine, arms, records, weights > 0)
    with uninterrupted():
        _learn(engine, rows, coded, rewards, weights)
        headers = np.ascontiguousarray(records[:, : RECORD_HEADER + engine.dim])
        credit(engine, headers, rewards, weights, kind == "Slate")


def _rows_of(kind: str, records: FloatArray) -> RawRows:
    marks, features = records[:, RECORD_HEADER:][:, :1], records[:, RECORD_HEADER + 1 :]
    if not len(records):
        return RawRows.of([])
    if (
        marks.size
        and (marks == MARK).all()
        and features.shape[1] in range(0, 2 * MAX_FEATURES + 1, 2)
    ):
        pairs = features.reshape(len(records), features.shape[1] // 2, 2)
        is_used = np.logical_and.accumulate(pairs[:, :, 0] != 0, axis=1)
        if are_keys(pairs[is_used][:, 0]):
            return RawRows(np.append(0, is_used.sum(axis=1).cumsum()), pairs[is_used])
    raise ValueError(
        f"this {kind} was not made by a Bandit, and does not hold a context. To learn from "
        "another policy's choices, call learn."
    )


def _learn(
    engine: Engine, rows: RawRows, arms: Coded, rewards: FloatArray, weights: FloatArray
) -> None:
    model, table, weights = model_of(engine), table_of(rows), np.ascontiguousarray(weights)
    seen = np.flatnonzero(np.bincount(arms.codes, weights > 0, len(arms.distinct)))
    names, slots = [arms.distinct[i] for i in seen], np.zeros(len(arms.distinct), np.int64)
    model.check_room(names)
    driver = raw_rows.learn_rows.compiled
    with uninterrupted():
        slots[seen] = model.enrol(names)
        for slot in slots[seen].tolist():
            model.prepare(slot)
        slots = slots[arms.codes]
        driver(engine.state.address, address_of(table), *map(address_of, (slots, rewards, weights)))
