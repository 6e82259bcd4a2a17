"""Have a kernel score one request and answer it. None of this learns."""

from collections.abc import Callable
from ctypes import addressof
from functools import partial

import numpy as np

from dynucb.engine._engine import Engine
from dynucb.engine._interrupts import uninterrupted
from dynucb.engine._memory import address_of
from dynucb.engine._requests import Request
from dynucb.engine._scales import check_features
from dynucb.engine._state import State
from dynucb.engine._threads import spread
from dynucb.engine._workers import Worker, make_workers, threads_worth
from dynucb.kernels.drivers import serving
from dynucb.kernels.jit.compiling import Entry
from dynucb.kernels.linalg.layout import TILE
from dynucb.validation import FloatArray


def score(engine: Engine, request: Request) -> FloatArray:
    """A row of means, one of widths and one of scores, as the kernel has them."""
    return serve(engine, serving.predict, request, 0, np.empty((3, request.size)))


def predict(engine: Engine, request: Request) -> FloatArray:
    """The same, as users are told them."""
    return engine.model.expected(score(engine, request))


def serve(
    engine: Engine, driver: Entry[int], request: Request, k: int, answer: FloatArray
) -> FloatArray:
    """Have a driver of `kernels/drivers/serving.py` write its answer, and return that."""
    state, (table, size, user, ids, _) = engine.state, request
    stride = engine.dim if len(table) == size else 0
    # By position, ctypes would count references to `_fields_`, which all threads share.
    given = serving.Round(
        features=address_of(table), stride=stride, count=size, user=engine.slot_for(user), k=k
    )
    if ids and state.arms is not None:
        slots = state.arms.find_all(ids)
        given.arms = address_of(slots)
    state.scores.make_room_for(size)
    call, arguments = state.scoring(driver), (state.address, addressof(given), address_of(answer))
    threads = threads_worth(state, engine.n_jobs, size) if engine.n_jobs else 1
    # Under Thompson sampling, arms with models of their own draw in turn.
    if threads > 1 and not (k and engine.per == "arm" and engine.rule.kind == "thompson"):
        call = partial(_in_threads, state, given, threads, call)
    if call(*arguments) < 0:
        try_again(engine, partial(call, *arguments), table)
    return answer


def _in_threads(
    state: State, given: serving.Round, threads: int, call: Callable[..., int], *arguments: int
) -> int:
    """Score in parts, and leave the rest to `call`."""
    score_part, after = serving.score_part.compiled, set[int]()

    def on_part(worker: State | Worker, first: int, stop: int) -> int:
        worker.random.state = before
        status = score_part(worker.address, address_of(given), first, stop)
        after.add(worker.random.state)  # Every part makes the same draws.
        return status

    with uninterrupted():
        before = state.random.state
        status = spread(on_part, make_workers(state, threads), given.count, TILE)
        state.random.state, given.is_scored = before if status else after.pop(), True
        return status or call(*arguments)


def try_again(engine: Engine, attempt: Callable[[], int], features: FloatArray) -> None:
    """A kernel has refused. Raise and say why, or else lift its limit and call it again."""
    check_features(engine.state, features)
    if attempt() < 0:
        raise ValueError("a score overflowed. Scale the features and rewards to about 1.")
