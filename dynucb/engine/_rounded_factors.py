"""The memory for each arm's factor in 16 bits, which kernels fill when they need it."""

from dynucb.engine._memory import lazy_zeros, link
from dynucb.engine._state import State
from dynucb.kernels.linalg.int16_bound import rounded_size

_FEATURES = range(32, 1025)  # With fewer, the factors themselves are read about as quickly.
_MOST_FLOATS = 2**24  # Arms beyond these 128 MB go without.


class RoundedFactors:
    """Kernels notice a row that an arm has learned. After any other change, call `clear`."""

    def __init__(self, state: State) -> None:
        self._fields, self._size = state.fields, rounded_size(state.dim)
        is_used = state.fields.per_arm and state.dim in _FEATURES
        self._most = _MOST_FLOATS // self._size if is_used else 0

    def reserve(self, arms: int) -> None:
        if self._fields.n_rounded < min(arms, self._most):
            self._allocate(min(2 * arms, self._most))

    def clear(self) -> None:
        if self._fields.n_rounded:
            self._allocate(self._fields.n_rounded)

    def _allocate(self, arms: int) -> None:
        link(self._fields, rounded=lazy_zeros(arms * self._size))
        self._fields.n_rounded = arms
