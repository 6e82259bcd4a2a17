"""The memory for each arm's factor in 16 bits, which kernels fill when they need it."""

from typing import Any

from dynucb.engine._memory import lazy_zeros, link
from dynucb.engine._state import State
from dynucb.kernels.linalg.int16_bound import rounded_size

_FEATURES = range(32, 1025)  # With fewer, the factors themselves are read about as quickly.
_MOST_FLOATS = 2**24  # Arms beyond these 128 MB go without.


class RoundedFactors:
    """Kernels notice a row that an arm has learned. After any other change, call `clear`."""

    def __init__(self, state: State) -> None:
        self._fields = state.fields
        is_used = state.fields.per_arm and state.dim in _FEATURES
        self._most = _MOST_FLOATS // rounded_size(state.dim) if is_used else 0

    def reserve(self, arms: int) -> None:
        if self._fields.n_rounded < min(arms, self._most):
            _allocate(self._fields, min(2 * arms, self._most))

    def clear(self) -> None:
        renew_rounded(self._fields)


def renew_rounded(fields: Any) -> None:
    """Point a policy's struct, or a thread's copy of it, at empty copies of its own."""
    if fields.n_rounded:
        _allocate(fields, fields.n_rounded)


def _allocate(fields: Any, arms: int) -> None:
    link(fields, rounded=lazy_zeros(arms * rounded_size(fields.dim)))
    fields.n_rounded = arms
