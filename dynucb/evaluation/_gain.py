"""What a logger earned beyond a uniform choice. It needs no model, and no list of the arms."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynucb.evaluation import _estimators
from dynucb.evaluation._diagnostics import FEW_EFFECTIVE_CLICKS, FEW_ROWS
from dynucb.evaluation._estimators import Estimate, Trial, effective_size
from dynucb.evaluation._rewards import Rewards
from dynucb.validation import FloatArray


class Gain(NamedTuple):
    logged: Estimate
    uniform: Estimate  # self-normalised
    difference: Estimate
    effective_rows: float
    is_rough: bool
    is_supported: bool  # whether the weights average 1, as they do if every arm had a chance


def gain_over_uniform(values: FloatArray, weights: FloatArray, users: NDArray[Any] | None) -> Gain:
    """A row's weight is a uniform choice's chance of its arm, over the logger's."""
    rewards, ones = Rewards(values, users), np.ones(len(values))
    logged = _estimators.terms_of("ips", Trial(ones, ones, ones), rewards)
    uniform = _estimators.terms_of("snips", Trial(weights, ones, weights), rewards)
    rows, clicks = effective_size(weights), effective_size(weights * rewards.departures)
    return Gain(
        _estimators.estimate(logged, rewards),
        _estimators.estimate(uniform, rewards),
        _estimators.difference(logged, uniform, rewards),
        rows,
        rows < FEW_ROWS or clicks < FEW_EFFECTIVE_CLICKS,
        abs(weights.mean() - 1) <= max(0.02, 3.5 * weights.std() / len(weights) ** 0.5),
    )
