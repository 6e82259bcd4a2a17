"""The logger's chances, where it did not write them down: a softmax over the arms on offer."""

import dataclasses
from typing import Any

import numpy as np

from dynucb.evaluation._reward_model import FOLDS, Contexts
from dynucb.logs import Rows, option
from dynucb.validation import FloatArray

_RIDGES = 300.0, 10.0, 0.3, 0.01  # tried in turn, on rows that were held out
_MOST_ROWS, _MOST_PRODUCTS = 40_000, 2**28  # in one fit
_KNOTS = np.array([-1.0, 0.0, 1.0])  # in standard deviations

WARNING = (
    "The log has no propensities, so they were estimated from the features. If the logger went by "
    "anything else that bears on the reward, every estimate is biased, and no interval shows it. "
    f"If it kept its chances, pass {option('propensity')}."
)


def with_estimated_propensities(
    rows: Rows, contexts: Contexts, n_arms: int, random: np.random.Generator
) -> Rows:
    """Each row's comes from a fit to the other folds."""
    order, estimated = random.permutation(len(rows)), np.empty(len(rows))
    sample = contexts(rows[order[:_MOST_ROWS]])
    # A number with many values may bend at the knots, since loggers go by thresholds.
    bent = [j for j in range(sample.shape[1]) if len(np.unique(sample[:1000, j])) > 10][:32]
    knots = sample[:, bent].mean(axis=0) + _KNOTS[:, None] * sample[:, bent].std(axis=0)

    def data(some: Any) -> tuple[Any, ...]:
        x = contexts(part := rows[some])
        hinges = np.maximum(x[:, None, bent] - knots, 0).reshape(len(x), -1)
        return np.hstack([x, hinges]), part.arms, part.on_offer(n_arms)

    weights = np.zeros((sample.shape[1] + knots.size, n_arms))
    most, ridge = min(_MOST_ROWS, max(1000, _MOST_PRODUCTS // weights.size)), _RIDGES[0]
    for fold in range(min(FOLDS, len(rows))):
        own, others = order[fold::FOLDS], np.delete(order, slice(fold, None, FOLDS))[:most]
        training = data(others if len(others) else own)
        if fold == 0:
            held_out, best = data(own[:most]), -np.inf
            for tried in _RIDGES:
                fitted = _fit(weights, tried, *training)
                if (likelihood := np.log(_chances(fitted, *held_out)[1]).sum()) <= best:
                    break
                weights, ridge, best = fitted, tried, likelihood
        else:
            weights = _fit(weights, ridge, *training)
        for some in np.array_split(own, -(-len(own) // most)):
            estimated[some] = _chances(weights, *data(some))[1]
    return dataclasses.replace(rows, propensities=np.maximum(estimated, 1 / len(rows)))


def _chances(weights: FloatArray, x: FloatArray, arms: Any, offered: Any) -> tuple[Any, Any]:
    """Every arm's in each row, and that of the arm that was shown."""
    scores = np.where(offered, x @ weights, -np.inf)
    chances = np.exp(scores - scores.max(axis=1, keepdims=True))
    chances /= chances.sum(axis=1, keepdims=True)
    return chances, np.maximum(chances[np.arange(len(arms)), arms], 1e-300)


def _fit(start: FloatArray, ridge: float, x: FloatArray, arms: Any, offered: Any) -> FloatArray:
    from scipy.optimize import minimize

    ridges = np.append(_RIDGES[-1], np.full(len(start) - 1, ridge))[:, None]  # The first is for 1.

    def loss(flat: FloatArray) -> tuple[float, FloatArray]:
        weights = flat.reshape(start.shape)
        residuals, shown = _chances(weights, x, arms, offered)
        residuals[np.arange(len(arms)), arms] -= 1
        total = (ridges * weights**2).sum() / 2 - np.log(shown).sum()
        return total / len(x), (x.T @ residuals + ridges * weights).ravel() / len(x)

    options = {"maxiter": 100, "ftol": 1e-7}
    found = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    return np.reshape(found.x, start.shape)
