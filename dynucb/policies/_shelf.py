"""The memory that one thread scores candidates in."""

from typing import Any

import numpy as np

from dynucb.engine._memory import address_of, aligned_copy, aligned_zeros
from dynucb.kernels.explore.leaders import block_count
from dynucb.kernels.jit.simd import LANES
from dynucb.kernels.linalg.layout import TILE
from dynucb.kernels.state.candidates import MOST_WANTED, Candidates
from dynucb.validation._arrays import FloatArray


class Shelf:
    """An `Offer`, and the arrays that it points to. It starts as a copy of the one given."""

    def __init__(self, offer: Candidates, capacity: int) -> None:
        self.offer, self._wanted = aligned_copy(offer), aligned_zeros(MOST_WANTED + LANES)
        self.offer.wanted, self.capacity = address_of(self._wanted), 0
        self.make_room_for(capacity)

    def make_room_for(self, candidates: int) -> None:
        """Grow the arrays, if need be."""
        if candidates <= self.capacity:
            return
        capacity = max(candidates, self.capacity * 3 // 2)
        arrays: dict[str, Any] = {
            name: aligned_zeros(capacity + TILE) for name in ("means", "widths", "scores", "named")
        }
        arrays |= {name: aligned_zeros(block_count(capacity)) for name in ("highs", "ties")}
        arrays["in_order"] = np.arange(capacity)
        self.outputs: dict[str, FloatArray] = arrays
        for name, array in arrays.items():
            setattr(self.offer, name, address_of(array))
        self.offer.items = self.offer.in_order
        self.capacity = self.offer.capacity = capacity
