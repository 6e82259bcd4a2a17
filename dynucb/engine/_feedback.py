"""Learn from the policy's own choices, and tell the explorer what they paid."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynucb.engine._engine import Engine
from dynucb.engine._interrupts import uninterrupted
from dynucb.engine._learning import learn
from dynucb.engine._memory import address_of
from dynucb.engine._records import Choices
from dynucb.engine._rows import Rows, read_outcomes
from dynucb.features import column_order
from dynucb.kernels.drivers import learning
from dynucb.kernels.explore.state import RECORD_HEADER, REMOVALS
from dynucb.notices import warn
from dynucb.validation import Coded, FloatArray, Id, as_id, encode, real_number


class Feedback(NamedTuple):
    """Choices that have been checked, with their rewards."""

    owners: Coded | None
    records: FloatArray
    rewards: FloatArray
    weights: FloatArray
    is_slate: bool  # Its slots share one draw of epsilon.
    items: Coded | None = None


def update(engine: Engine, choices: Choices, rewards: Any, weights: Any) -> None:
    with uninterrupted():
        if choices.kind == "Decision":
            has_learned = _update_one(engine, choices, rewards, weights)
        else:
            has_learned = give_feedback(engine, read_feedback(engine, choices, rewards, weights))
        if has_learned:
            engine.columns = engine.columns or choices.columns


def read_feedback(engine: Engine, choices: Choices, rewards: Any, weights: Any) -> Feedback:
    """A late reward for a removed arm gets a weight of 0."""
    kind, users, arms, *_ = choices
    if kind == "Decision":
        rewards, weights = [real_number("reward", rewards)], real_number("weight", weights, 0)
    count = len(arms)
    rewards, weights = read_outcomes(engine, rewards, weights, count, f"there are {count} choices")
    records = _aligned_records(engine, choices)
    if engine.per == "user" and None in users:
        engine.refuse_missing("user", "decisions that were made with user=")
    if engine.reads_arms:
        weights = weights * are_in_time(engine, arms, records, weights > 0)
    engine.watch.see(records[weights > 0, RECORD_HEADER:], rewards[weights > 0])
    names = engine.index.owners_among(users, arms)
    owners = None if names is None else encode(f"{engine.per}s", names)
    items = None if engine.state.items is None else encode("arms", arms)
    return Feedback(owners, records, rewards, weights, kind == "Slate", items)


def give_feedback(engine: Engine, feedback: Feedback) -> bool:
    """Return whether any row had weight."""
    owners, records, rewards, weights, is_slate, items = feedback
    with uninterrupted():
        learn(engine, Rows(records[:, RECORD_HEADER:], rewards, weights, owners, items), True)
        credit(engine, records, rewards, weights, is_slate)
    return bool((weights > 0).any())


def credit(
    engine: Engine, records: FloatArray, rewards: FloatArray, weights: FloatArray, is_slate: bool
) -> None:
    """Tell the explorer what the choices that were seen have paid."""
    state, seen = engine.state, weights > 0
    if state.exploration.learns and seen.any():
        records, rewards = records[seen], rewards[seen]
        rewards = rewards.mean(keepdims=True) if is_slate else rewards
        learning.credit(state.address, address_of(records), len(rewards), address_of(rewards))


def _update_one(engine: Engine, choice: Choices, reward: Any, weight: Any) -> bool:
    """The same for one decision, at a tenth of the cost: a new arm's, or one with columns."""
    state, model, (user,), (arm,) = engine.state, engine.model, choice.users, choice.arms
    reward = real_number("reward", reward, *engine.reward_range)
    weight, record = real_number("weight", weight, 0), _aligned_records(engine, choice)
    if engine.per == "user" and user is None:
        engine.refuse_missing("user", "a decision that was made with user=")
    name = as_id(engine.per, engine.index.owners_among(user, arm)) if engine.per else 0
    is_removed = state.arms is not None and arm in state.arms.removed
    if not weight or (is_removed and not are_in_time(engine, [arm], record, np.True_)):
        return False
    if abs(reward) > state.fields.usual_reward:
        engine.watch.see(record[:, RECORD_HEADER:], np.array([reward]))
    driver, slot = state.learning(learning.update), engine.index.find(name)
    model.make_room(1)
    if slot < 0:
        engine.index.warn_of_clashes([name])
        (slot,) = model.admit([name], state.fields.n_updates)
        engine.index.add(name)
    if state.items is not None:
        state.fields.item = model.enrol_items([as_id("arm", arm)]).item()
    driver(state.address, slot, address_of(record), reward, weight)
    return True


def _aligned_records(engine: Engine, choices: Choices) -> FloatArray:
    """Check that the records suit the policy, and align their features by name."""
    kind, _, _, records, columns = choices
    if len(records) and records.shape[1] != RECORD_HEADER + engine.dim:
        raise ValueError(
            f"this {kind} has {records.shape[1] - RECORD_HEADER} features, "
            f"but this policy was made with n_features={engine.dim}"
        )
    order = columns and engine.columns and column_order(columns, engine.columns)
    if order and len(records):
        return np.hstack([records[:, :RECORD_HEADER], records[:, RECORD_HEADER:][:, order]])
    return records


def are_in_time(
    engine: Engine, arms: Sequence[Id], records: FloatArray, seen: Any
) -> NDArray[np.bool_]:
    """Which choices' arms have not been removed since. Warn of the others that were seen."""
    assert engine.state.arms is not None
    is_late, removals = engine.state.arms.is_late, records[:, REMOVALS].tolist()
    late = np.array(list(map(is_late, arms, removals)), bool) & seen
    if late.any():
        names = list(dict.fromkeys(arms[i] for i in np.flatnonzero(late).tolist()))
        warn(f"dropped {late.sum()} late reward(s) for the removed arm(s) {names!r:.200}")
    return np.asarray(~late)
