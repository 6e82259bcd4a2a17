"""Checks of single settings. Each returns the value as a plain Python number."""

import numbers
import operator
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from dynucb.kernels.state.policy import LARGEST

T = TypeVar("T")


def whole_number(name: str, value: Any, low: int = 1, high: int | None = None) -> int:
    """Return `value` if it is an integer from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, but it is {value!r}")
    number = operator.index(value)
    if number < low:
        raise ValueError(f"{name} must be at least {low}, but it is {number}")
    if high is not None and number > high:
        raise ValueError(f"{name} must be at most {high:,}, but it is {number:,}")
    return number


def real_number(name: str, value: Any, low: float = -LARGEST, high: float = LARGEST) -> float:
    """Return `value` if it is a number from `low` to `high`. NaN never is."""
    if isinstance(value, float) and low <= float(value) <= high:
        return float(value)
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, np.ndarray) or not hasattr(value, "__float__"):
        raise TypeError(f"{name} must be a single number, but it is {value!r}")
    if value != value or not low <= value <= high:
        raise ValueError(f"{name} must be a finite number from {low:g} to {high:g}, not {value}")
    return float(value)


def positive_number(name: str, value: Any, high: float = LARGEST) -> float:
    """Return `value` if it is above 0, by enough to divide by, and at most `high`."""
    return real_number(name, value, 1 / LARGEST, high)


def one_of(name: str, value: T, options: Sequence[T]) -> T:
    """Return `value` if it is among `options`."""
    if not (value is None or isinstance(value, str)) or value not in options:
        listed = ", ".join(map(repr, options))
        raise ValueError(f"{name} must be one of {listed}, but it is {value!r}")
    return value


def optional_seed(seed: Any) -> int | None:
    """Return `seed` if it is None or an integer that is not negative."""
    return None if seed is None else whole_number("seed", seed, 0)
