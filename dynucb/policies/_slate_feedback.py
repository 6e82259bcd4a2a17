"""Read a recommender's rewards, and learn from them. The caller holds the lock."""

from typing import Any, NamedTuple

import numpy as np

from dynucb import engine as ops
from dynucb.decisions import Decision, Slate, mark_rewarded, open_choices
from dynucb.engine import ANONYMOUS, Choices, Engine, SlateCall, SlateRows, uninterrupted
from dynucb.notices import warn
from dynucb.policies._catalog_model import read_users
from dynucb.validation import Coded, FloatArray, as_floats, check_values, encode


def update(engine: Engine, fast: SlateCall, pending: Any, reward: Any, weight: Any) -> None:
    paid = read_rewards(engine, pending, reward, weight)
    with uninterrupted():
        if paid:
            ops.learn_slots(engine, engine.model.contexts, paid.rows)  # type: ignore[attr-defined]
            ops.credit(engine, paid.record, paid.mean)
        mark_rewarded(pending)
        fast.prepare_update()


class SlateRewards(NamedTuple):
    rows: SlateRows
    record: FloatArray  # of the first slot, for the explorer
    mean: float  # of the slots that were seen


def read_rewards(engine: Engine, pending: Any, reward: Any, weight: Any) -> SlateRewards | None:
    """The arguments of `update`, checked. It is None if no slot has weight."""
    if not isinstance(pending, Slate | Decision):
        raise TypeError(
            f"update takes what recommend returned, or one of its slots, not {pending!r:.80}. "
            "To learn from logged rows, call learn."
        )
    choices, done = open_choices(pending)
    count = len(choices.arms)
    rewards = as_floats("rewards", reward)
    rewards = rewards.reshape(1) if count == 1 and not rewards.ndim else rewards
    described = f"there are {count} slots"
    rewards, weights = ops.read_outcomes(engine, rewards, weight, count, described)
    weights = weights.copy()
    weights[done] = 0
    rows = _rows_of(engine, choices, rewards, weights) if count else None
    if rows is None or not (seen := rows.weights > 0).any():
        return None
    return SlateRewards(rows, choices.records[0], rewards[seen].mean())


def _rows_of(
    engine: Engine, choices: Choices, rewards: FloatArray, weights: FloatArray
) -> SlateRows:
    """A slate's slots, in today's features."""
    model: Any = engine.model
    shown, items = ops.read_records(choices.records), model.items.find_all(choices.arms)
    if shown is None or choices.columns:
        raise ValueError(f"this {choices.kind} did not come from a Recommender")
    features, matrix = shown.features, model.catalog.history.get(shown.basis)
    if matrix is not None and matrix.shape[1] == features.shape[1]:
        features = features @ matrix.T
    elif shown.basis != model.catalog.projection.basis or features.shape[1] != engine.dim:
        if (is_lost := (items < 0) & (weights > 0)).any():
            names = [choices.arms[i] for i in np.flatnonzero(is_lost).tolist()]
            warn(f"dropped {len(names)} reward(s) for the unknown item(s) {names!r:.200}")
        features, weights = np.zeros((len(items), engine.dim)), weights * ~is_lost
        features[items >= 0] = model.compact.read(items[items >= 0])
    check_values("features", features, -1e8, 1e8)
    user = ANONYMOUS if choices.users[0] is None else choices.users[0]
    users, spans = (
        Coded([user], np.zeros_like(items)),
        np.tile([0, len(shown.pairs)], (len(items), 1)),
    )
    return SlateRows(users, items, features, rewards, weights, shown.positions, shown.pairs, spans)


def learn(engine: Engine, rows: SlateRows) -> None:
    """From a log. If it has positions, their bias is learned from now on, unless it was given."""
    model: Any = engine.model
    with uninterrupted():
        if rows.weights.any() and rows.positions[0] >= 0:
            model.positions.expect_positions()
        ops.learn_slots(engine, model.contexts, rows)


def read_logged(
    engine: Engine,
    users: Any,
    items: Any,
    rewards: Any,
    contexts: Any,
    positions: Any,
    weights: Any,
) -> SlateRows:
    """The arguments of `Recommender.learn`, checked."""
    model: Any = engine.model
    distinct, codes = encode("items", items)
    count, described = len(codes), f"items has {len(codes):,} ids"
    slots = model.slots_of("items", distinct)[codes]
    outcomes = ops.read_outcomes(
        engine, rewards, 1.0 if weights is None else weights, count, described
    )
    owners = Coded([ANONYMOUS], np.zeros_like(codes)) if users is None else read_users(users)
    if len(owners.codes) != count:
        raise ValueError(f"users has {len(owners.codes):,} ids, but {described}")
    pairs, spans = np.zeros((0, 2)), np.zeros((count, 2), np.int64)
    if contexts is not None:
        starts, pairs = ops.read_raw_rows("contexts", contexts)
        if len(starts) - 1 != count:
            raise ValueError(f"contexts has {len(starts) - 1:,} rows, but {described}")
        spans = np.column_stack([starts[:-1], np.diff(starts)])
    places = np.full(count, -1) if positions is None else _read_positions(positions, count)
    return SlateRows(owners, slots, None, *outcomes, places, pairs, spans)


def _read_positions(positions: Any, count: int) -> Any:
    places = as_floats("positions", positions)
    if places.shape != (count,):
        raise ValueError(f"positions has shape {places.shape}, but items has {count:,} ids")
    check_values("positions", places, 0, 2**31, "; no rows were learned")
    if (is_odd := places % 1 > 0).any():
        first = is_odd.argmax()
        raise ValueError(
            f"positions[{first}] is {places[first]:g}, but slots are 0, 1, 2 and so on"
        )
    if count >= 100 and places.min() == 1 < places.max():
        warn("no position is 0, which is the first slot. If yours count from 1, subtract 1.")
    return places.astype(np.int64)
