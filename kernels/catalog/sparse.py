"""The product of a sparse matrix and a dense one, for projecting items' descriptions."""

from dynucb.kernels.jit.compiling import entry
from dynucb.kernels.jit.pointers import Floats, Ints, Vectors, view
from dynucb.kernels.jit.simd import LANES


@entry
def add_product(
    out: Floats, rows: Ints, columns: Ints, values: Floats, count: int, dense: Floats, width: int
) -> None:
    """out[rows[i]] += values[i] * dense[columns[i]], where both have rows of `width` floats."""
    for i in range(count):
        target, source, value = out + width * rows[i], dense + width * columns[i], values[i]
        for j in range(0, width & -LANES, LANES):
            view(Vectors, target + j)[0] += value * view(Vectors, source + j)[0]
        for j in range(width & -LANES, width):
            target[j] += value * source[j]
