"""The memory that one thread scores candidates in."""

import numpy as np

from dynucb.engine._interrupts import uninterrupted
from dynucb.engine._memory import aligned_copy, aligned_zeros, link
from dynucb.kernels.explore.leaders import block_count
from dynucb.kernels.jit.simd import LANES
from dynucb.kernels.linalg.layout import TILE
from dynucb.kernels.state.candidates import MOST_WANTED, Candidates


class ScoreBuffers:
    """A `Candidates`, and the arrays that it points to. It starts as a copy of the one given."""

    def __init__(self, struct: Candidates, capacity: int) -> None:
        self.struct, self.capacity = aligned_copy(struct), 0
        link(self.struct, wanted=aligned_zeros(MOST_WANTED + LANES))
        self.make_room_for(capacity)

    def make_room_for(self, candidates: int) -> None:
        """Grow the arrays, if need be."""
        if candidates <= self.capacity:
            return
        with uninterrupted():
            capacity = max(candidates, self.capacity * 3 // 2)
            sizes = dict.fromkeys(("means", "widths", "scores", "named"), capacity + TILE)
            sizes |= dict.fromkeys(("highs", "ties"), block_count(capacity))
            arrays, in_order = {n: aligned_zeros(s) for n, s in sizes.items()}, np.arange(capacity)
            link(self.struct, **arrays, in_order=in_order, items=in_order)
            self.capacity = self.struct.capacity = capacity

    def make_room_to_widen(self, floats: int) -> None:
        """For the fast call, should it be given so many features as float32."""
        if floats > self.struct.widened_room:
            with uninterrupted():
                link(self.struct, widened=aligned_zeros(2 * floats))
                self.struct.widened_room = 2 * floats

    def rewind(self) -> None:
        """Point at the arrays' starts again, after a kernel was cut off in the middle of them."""
        link(self.struct, **vars(self.struct))
