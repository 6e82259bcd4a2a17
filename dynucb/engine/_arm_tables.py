"""A per-arm ridge engine, for callers who bring tables of contexts and want every arm's score."""

from collections.abc import Sequence

import numpy as np

from dynucb.engine._buffers import ScoreBuffers
from dynucb.engine._engine import Engine
from dynucb.engine._forks import after_fork
from dynucb.engine._memory import address_of
from dynucb.engine._regressions import Regressions
from dynucb.engine._workers import Worker
from dynucb.kernels.drivers import serving, upkeep
from dynucb.kernels.jit.compiling import address_of_routine
from dynucb.kernels.models import independent
from dynucb.validation import FloatArray, Id


class ArmScorer:
    """It scores up to so many contexts by one arm's model, in tiles, as if she were a user."""

    def __init__(self, engine: Engine, contexts: int) -> None:
        self._engine, self._worker = engine, Worker(engine.state, contexts)
        fields = self._worker.fields
        after_fork(self._worker.buffers["candidates"], ScoreBuffers.rewind)
        fields.per_arm, fields.score = False, address_of_routine(independent.score)

    def score(self, arm: Id, contexts: FloatArray) -> FloatArray:
        """A row of means, one of widths and one of scores. The contexts have been checked."""
        engine, worker, scores = self._engine, self._worker, np.empty((3, len(contexts)))
        worker.fields.alpha, contexts = engine.state.fields.alpha, np.ascontiguousarray(contexts)
        given = serving.Round(
            address_of(contexts), engine.dim, len(contexts), engine.index.find(arm)
        )
        if serving.predict.compiled(worker.address, address_of(given), address_of(scores)) < 0:
            raise ValueError("a score overflowed. Scale the contexts and rewards to about 1.")
        return scores


def arm_weights(engine: Engine, arms: Sequence[Id]) -> FloatArray:
    """A row for each arm."""
    state = engine.state
    models = state.read_owners(state.index.find_all(arms), "model")
    return Regressions(state, np.where(models, models, state.fields.prior)).read("weights")


def add_row(engine: Engine, arm: Id, context: FloatArray, reward: float) -> None:
    """Learn one checked row for a known arm, in a single step. Her model needs room."""
    if not context.flags.c_contiguous:
        context = context.copy()
    upkeep.add_row.compiled(
        engine.state.address, engine.index.find(arm), address_of(context), reward
    )
