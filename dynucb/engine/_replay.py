"""Put a policy through many logged rows inside one kernel."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynucb.engine._engine import Engine
from dynucb.engine._memory import address_of, aligned_zeros, link
from dynucb.kernels.drivers import contexts
from dynucb.kernels.drivers import replay as drivers
from dynucb.kernels.drivers.batches import Batch
from dynucb.kernels.explore.state import RECORD_HEADER
from dynucb.validation import FloatArray, Id, IntArray, encode


class LoggedRows(NamedTuple):
    """The arrays of `kernels/drivers/replay.py`'s `Logged`. The features must come to `dim`."""

    contexts: FloatArray
    items: FloatArray | None
    n_crossed: int
    arms: Sequence[Id]
    on_offer: NDArray[np.bool_]
    users: NDArray[Any]
    places: IntArray


def chances_in(
    engine: Engine, rows: LoggedRows, draws: bool, by_hand: Callable[[int], FloatArray]
) -> FloatArray:
    """An array of shape (rows, arms). `by_hand` answers for a row that the kernel declines."""
    logged, _ = _logged(engine, rows)
    link(logged, chances=(chances := np.zeros(rows.on_offer.shape)))
    if engine.per == "arm" and engine.rule.kind != "square" and not (draws or logged.on_offer):
        link(logged, leaders=_leading_arms(engine, logged))
    driver, logged.draws = engine.state.scoring(drivers.chances), draws
    while not driver(engine.state.address, address_of(logged)) and logged.done < logged.size:
        chances[logged.done] = by_hand(logged.done)
        logged.done += 1
    return chances


def _leading_arms(engine: Engine, logged: Any) -> IntArray:
    """Many contexts are scored at once in single precision, as in `select_many`."""
    batch, leaders = Batch(size=logged.size, count=logged.n_arms), np.full(logged.size, -1)
    link(batch, leaders=leaders, records=np.empty((logged.size, RECORD_HEADER + engine.dim)))
    link(batch, features=vars(logged)["contexts"], arms=vars(logged)["arm_slots"])
    scratch = aligned_zeros(contexts.scratch_size(engine.dim))
    engine.state.scores.make_room_for(contexts.CONTEXTS)
    contexts.find_leading_arms(engine.state.address, address_of(batch), address_of(scratch))
    return leaders


def replay(
    engine: Engine,
    rows: LoggedRows,
    shown: IntArray,
    rewards: FloatArray,
    by_hand: Callable[[int], bool],
) -> NDArray[np.bool_]:
    """In which rows it chose the arm that was shown, and learned. `by_hand` plays a row so too."""
    (logged, refresh), matched = _logged(engine, rows), np.zeros(len(shown), np.int64)
    link(logged, shown=np.array(shown, np.int64), rewards=np.array(rewards), matched=matched)
    engine.state.load_score()
    driver = engine.state.learning(drivers.replay)
    while not driver(engine.state.address, address_of(logged)) and logged.done < logged.size:
        matched[logged.done] = by_hand(logged.done)
        refresh(logged.done, int(shown[logged.done]))
        logged.done += 1
    return matched.astype(np.bool_)


def _logged(engine: Engine, rows: LoggedRows) -> tuple[Any, Callable[[int, int], None]]:
    """The struct, and a function that looks up again the slots of a row's user and of an arm."""
    (size, n_arms), state, width = rows.on_offer.shape, engine.state, rows.contexts.shape[1]
    logged = drivers.Logged(size=size, n_arms=n_arms, width=width, n_crossed=rows.n_crossed)
    if rows.items is not None:
        link(logged, items=np.array(rows.items, order="C"), table=np.zeros((n_arms, engine.dim)))
        logged.item_width = rows.items.shape[1]
        width = rows.n_crossed * (width - 1) + logged.item_width
    assert width == engine.dim
    if not rows.on_offer.all():
        link(logged, on_offer=np.array(rows.on_offer, np.int64, order="C"))
    names, codes = [None], np.zeros(size, np.int64)
    if engine.per == "user":
        names, codes = encode("users", rows.users.tolist())  # type: ignore[assignment]
    users = np.array(list(map(engine.slot_for, names)), np.int64)
    arms = np.full(n_arms, -1) if state.arms is None else state.arms.find_all(rows.arms).copy()
    link(logged, contexts=np.array(rows.contexts, order="C"), places=np.array(rows.places))
    link(logged, users=codes, user_slots=users, arm_slots=arms, shares=np.zeros(n_arms))
    link(logged, offered=np.zeros(n_arms, np.int64), offered_slots=np.zeros(n_arms, np.int64))
    link(logged, records=np.zeros((rows.places.max() + 1, RECORD_HEADER + engine.dim)))
    state.scores.make_room_for(n_arms)

    def refresh(row: int, arm: int) -> None:
        users[codes[row]] = engine.slot_for(names[codes[row]])
        if state.arms is not None:
            arms[arm] = state.arms.find(rows.arms[arm])

    return logged, refresh
