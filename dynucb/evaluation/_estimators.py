"""Estimates of a policy's reward per row, and their intervals.

With reward r, weight ``w = π(arm) / propensity``, and a reward model q:

    ips     mean(w r)
    snips   mean(w r) / mean(w)
    dr      mean(Σ π(a) q(a) + w (r - q(arm)))
    replay  as snips, with w zero for the rows that replay rejected
"""

import math
from typing import NamedTuple

import numpy as np

from dynucb.evaluation._rewards import Rewards
from dynucb.validation import FloatArray, IntArray

ESTIMATORS = "ips", "snips", "dr", "replay"
_Z = 1.959963984540054  # the normal quantile of a 95% interval
_EVEN = 3  # Squares of equal normal terms have a third of their number as their effective size.


class Estimate(NamedTuple):
    """A reward per row, or a difference of two, and the ends of its 95% interval.

    The value is NaN if no row of the log bears on it.
    """

    value: float
    low: float
    high: float


class Terms(NamedTuple):
    """An estimate as a mean of terms. Its interval reaches at least `below` and `above` it."""

    value: float
    deviations: FloatArray  # of each row's term from the value
    below: float
    above: float


class Trial(NamedTuple):
    """How one policy met the log: an entry for each row."""

    weights: FloatArray
    corrections: FloatArray  # Σ π(a) q(a) - w q(arm), which turns ips into dr
    replayed: FloatArray  # the weight in replay


def effective_size(weights: FloatArray) -> float:
    """How many rows of equal weight would tell as much: Kish's ``(Σ w)² / Σ w²``."""
    squares = weights @ weights
    return float(weights.sum() ** 2 / squares) if squares else 0.0


def terms_of(estimator: str, trial: Trial, rewards: Rewards) -> Terms:
    weights = trial.replayed if estimator == "replay" else trial.weights
    terms = weights * rewards.values
    if estimator in ("ips", "dr"):
        terms += trial.corrections if estimator == "dr" else 0.0
        value = float(terms.mean())
        deviations = terms - value
    elif weights.any():
        value = float(terms.sum() / weights.sum())
        deviations = (terms - value * weights) / weights.mean()
    else:
        return Terms(math.nan, terms, 0.0, 0.0)
    # Rows that all paid alike have no variance, yet this share of rounds might pay otherwise.
    unseen = _Z**2 / (effective_size(weights) + _Z**2)
    return Terms(
        value, deviations, unseen * (value - rewards.poor), unseen * (rewards.rich - value)
    )


def estimate(terms: Terms, rewards: Rewards) -> Estimate:
    if math.isnan(terms.value):
        return Estimate(math.nan, rewards.least, rewards.most)
    value, low, high = _interval(terms, rewards.users)
    low = max(low, min(0.0, value)) if rewards.least >= 0 else low
    return Estimate(value, low, min(high, max(1.0, value)) if rewards.are_clicks else high)


def difference(left: Terms, right: Terms, rewards: Rewards) -> Estimate:
    """Paired row by row, so that the luck which both share cancels."""
    value, deviations = left.value - right.value, left.deviations - right.deviations
    if math.isnan(value):
        return Estimate(math.nan, rewards.least - rewards.most, rewards.most - rewards.least)
    if not value and not deviations.any() and left.deviations.any():  # They chose alike.
        return Estimate(0.0, 0.0, 0.0)
    reaches = max(left.below, right.above), max(left.above, right.below)
    return _interval(Terms(value, deviations, *reaches), rewards.users)


def _interval(terms: Terms, users: IntArray | None) -> Estimate:
    """The wider of two: one with a term for each row, and one with a term for each user."""
    value, deviations, below, above = terms
    n = len(deviations)
    reaches = [(below, above), _reach(deviations / math.sqrt(n * max(n - 1, 1)), _Z)]
    if users is not None:
        from scipy.special import stdtrit

        # A user draws the estimate toward her own rows, which hides that part of her deviation.
        sums = np.bincount(users, deviations) / np.sqrt(n * (n - np.bincount(users)))
        squares = (sums / (np.abs(sums).max() or 1)) ** 2
        # Student's t, with as many degrees of freedom as users who bear on the variance.
        freedom = max(1.0, min(len(sums) - 1, _EVEN * effective_size(squares)))
        reaches.append(_reach(sums, float(stdtrit(freedom, 0.975))))
    below, above = map(max, zip(*reaches, strict=True))
    return Estimate(value, value - below, value + above)


def _reach(parts: FloatArray, quantile: float) -> tuple[float, float]:
    """How far below and above a sum of independent parts its interval ends.

    It is a score interval, like Wilson's: the variance grows with the mean, as the skew tells.
    """
    squares = parts * parts
    variance = float(squares.sum())
    shift = _Z**2 * float(squares @ parts) / (2 * variance) if variance else 0.0
    half = math.sqrt(quantile**2 * variance + shift**2)
    return half - shift, half + shift
