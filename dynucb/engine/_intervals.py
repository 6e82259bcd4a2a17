"""Bounds on expected rewards, and the estimate of the rewards' noise that they need.

Widths are posterior deviations for a noise of 1. If the noise is unknown, and the prior scales with
it, the posterior of an expected reward is Student's t, with a degree of freedom for each row and

    noise^2 = (squared errors + the prior's penalty) / rows.

The penalty covers what the ridge has shrunk the means by.
"""

import numpy as np

from dynucb.engine._engine import Engine
from dynucb.engine._interrupts import uninterrupted
from dynucb.engine._memory import address_of
from dynucb.engine._requests import Request, read_request
from dynucb.engine._scoring import score
from dynucb.kernels.drivers import residuals
from dynucb.kernels.drivers.residuals import ERROR, FIT, ROWS, WEIGHTS
from dynucb.kernels.state.random import Random
from dynucb.validation import FloatArray, Id, IntArray

_SAMPLE = 256  # owners whose rows stand for everybody's
_BORROWED_ROWS = 4.0  # what others' noise is worth to an owner who has a model of her own


def weights(engine: Engine, user: Id | None, arm: Id | None) -> FloatArray:
    """A linear model's means at the unit vectors are its weights."""
    if engine.per and engine.index.owners_among(user, arm) is None:
        engine.refuse_missing(engine.per, f"{engine.per}=")
    arms = [arm] * engine.dim if engine.per == "arm" else None
    means: FloatArray = score(engine, read_request(engine, np.eye(engine.dim), user, arms))[0]
    return means.copy()


def interval(engine: Engine, request: Request, level: float) -> FloatArray:
    """A row of lower bounds and one of upper bounds."""
    from scipy.special import stdtrit

    model, (means, widths, _) = engine.model, score(engine, request)
    if model.knows_noise or not model.alpha_has_units:
        noise, freedom = np.ones(1), np.full(1, np.inf)
    else:
        with uninterrupted():
            noise, freedom = _noise(engine, request)
    reach = -stdtrit(freedom, (1 - level) / 2) * noise * widths
    return model.rewards_at(np.array([means - reach, means + reach]))


def _noise(engine: Engine, request: Request) -> tuple[FloatArray, FloatArray]:
    """The deviation of the candidates' rewards, and how many rows that rests on."""
    sample = np.empty(_SAMPLE, np.int64)
    count = residuals.pick_owners(engine.state.address, address_of(sample), _SAMPLE)
    loss, rows = _losses(engine, sample[:count]).sum(axis=1, keepdims=True)
    if not loss > 0:  # Nothing has shown the rewards' scale. Allow for one reward of 1.
        loss, rows = np.ones(1), rows + 1
    if engine.model.learns_apart and engine.per:
        owners = request.arms if engine.per == "arm" else [request.user]
        own_loss, own_rows = _losses(engine, engine.index.find_all(owners))  # type: ignore[arg-type]
        borrowed = np.clip(rows - own_rows, 1 / _SAMPLE, _BORROWED_ROWS)
        loss, rows = own_loss + borrowed * loss / rows, own_rows + borrowed
    return np.sqrt(loss / rows), np.maximum(rows, 1.0)


def _losses(engine: Engine, slots: IntArray) -> FloatArray:
    """Each owner's squared errors with her part of the penalty, and her rows less their decay."""
    state, model, random = engine.state, engine.model, Random()
    units = None if model.learns_apart else np.eye(engine.dim)
    if units is not None:
        state.load_sample()
        state.scores.make_room_for(engine.dim)
    table = np.zeros((len(slots), WEIGHTS + engine.dim))
    residuals.write_residuals(
        state.address,
        address_of(slots),
        len(slots),
        0 if units is None else address_of(units),
        address_of(random),
        address_of(table),
    )
    penalties = model.penalties(slots, table[:, WEIGHTS:], table[:, FIT])
    return np.array([table[:, ERROR] + penalties, table[:, ROWS] * engine.freshness])
