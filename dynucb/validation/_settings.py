"""Checks of single settings. Each returns the value as a plain Python number."""

import numbers
import operator
import sys
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from dynucb.validation._arrays import LARGEST, refuse_masked
from dynucb.validation._messages import shown

T = TypeVar("T")

#: Python writes and reads an int of this many bits under any setting, as it has under 640 digits.
SURELY_WRITABLE = 2000
_MOST_DIGITS = 4300  # Python's default limit, which another process is likely to have


def writable(name: str, number: int) -> int:
    """Return `number` if this process can write it as text, and any usual one can read it back."""
    if number.bit_length() > SURELY_WRITABLE:
        digits = min(sys.get_int_max_str_digits() or _MOST_DIGITS, _MOST_DIGITS)
        if abs(number) >= 10**digits:
            raise ValueError(
                f"{name} is {shown(number)}, but an int of more than {digits:,} digits cannot be "
                "saved. Use a shorter one."
            )
    return number


def whole_number(name: str, value: Any, low: int = 1, high: int | None = None) -> int:
    """Return `value` if it is an integer from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, but it is {shown(value)}")
    number = writable(name, operator.index(value))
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
        if isinstance(value, np.ma.MaskedArray):
            refuse_masked(name, value)
        value = value.item()
    if isinstance(value, np.ndarray) or not hasattr(value, "__float__"):
        raise TypeError(f"{name} must be a single number, but it is {shown(value)}")
    if value != value or not low <= value <= high:
        given = shown(value) if isinstance(value, int) else value
        raise ValueError(f"{name} must be a finite number from {low:g} to {high:g}, not {given}")
    return float(value)


def positive_number(name: str, value: Any, high: float = LARGEST) -> float:
    """Return `value` if it is above 0, by enough to divide by, and at most `high`."""
    return real_number(name, value, 1 / LARGEST, high)


def inner_share(name: str, value: Any) -> float:
    """Return `value` if it is above 0 and below 1."""
    share = real_number(name, value)
    if not 0 < share < 1:
        raise ValueError(f"{name} must be above 0 and below 1, such as 0.95, not {share:g}")
    return share


def flag(name: str, value: Any) -> bool:
    """Return `value` if it is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, but it is {shown(value)}")
    return bool(value)


def one_of(name: str, value: T, options: Sequence[T]) -> T:
    """Return `value` if it is among `options`."""
    if not (value is None or isinstance(value, str)) or value not in options:
        listed = ", ".join(map(repr, options))
        raise ValueError(f"{name} must be one of {listed}, but it is {shown(value)}")
    return value


def optional_seed(seed: Any) -> int | None:
    """Return `seed` if it is None or an integer that is not negative."""
    return None if seed is None else whole_number("seed", seed, 0)
