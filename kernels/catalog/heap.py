"""The highest k numbers so far, in a binary heap whose first is the least of them."""

import math

from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Floats


@inline
def clear_heap(heap: Floats, k: int) -> None:
    for i in range(k):
        heap[i] = -math.inf


@routine
def replace_least(heap: Floats, k: int, value: float) -> None:
    place, child = 0, 1
    while child < k:
        child += child + 1 < k and heap[child + 1] < heap[child]
        if heap[child] >= value:
            break
        heap[place], place, child = heap[child], child, 2 * child + 1
    heap[place] = value
