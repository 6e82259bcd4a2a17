"""Where a ridge regression lives in memory.

A row is z = sqrt(weight) [x r]. With G = sum x x' and b = sum r x, a model is one run of floats:

    [ header | weights w | diagonal D | lower W | sums of z z' ]

The sums hold G, with b as one more row. They are the truth, and the rest is derived from them:

    (G + ridge I)^-1 = W' diag(D) W,  W unit lower triangular,  w = (G + ridge I)^-1 b.

Both triangles are cut into panels eight columns wide, stored one after another, so that a row of a
panel is one vector and one cache line. For dim = 19:

              lower W                            sums
     panel  0        1        2         0        1        2
          +--------+                  +--------+
    row 0 |1       |                  |GGGGGGGG|
        : |WWW1    |                  |GGGGGGGG|
          |        +--------+         |        +--------+
        8 |WWWWWWWW|1       |         |GGGGGGGG|GGGGGGGG|
        : |WWWWWWWW|WWW1    |         |GGGGGGGG|GGGGGGGG|
          |        |        +----+    |        |        +----+
       16 |WWWWWWWW|WWWWWWWW|1   |    |GGGGGGGG|GGGGGGGG|GGG |
       18 |WWWWWWWW|WWWWWWWW|WW1 |    |GGGGGGGG|GGGGGGGG|GGG |
       19 +--------+--------+----+    |bbbbbbbb|bbbbbbbb|bbbR|     R = sum r^2
                                      +--------+--------+----+

Blanks are zeros. In the sums, lanes above the diagonal are never used.
"""

from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from dynucb.kernels.jit.compiling import inline
from dynucb.kernels.jit.pointers import WORD, Floats, Vectors, address, view
from dynucb.kernels.jit.simd import LANES
from dynucb.kernels.jit.structs import Inside, Struct

BLOCK = 4  # rows worked on together, enough to hide the latency of a multiply-add
TILE = 32  # the most candidates that are scored together


class Model(Struct):
    """The header of one ridge regression."""

    dim: int
    ridge: float
    weights: Inside
    diagonal: Inside
    lower: Inside
    sums: Inside
    size: int  # vectors in all
    stretch: float  # no width passes the prior's by more than this share. Exactly, it would be 0


@inline
def factor_size(model: Model) -> int:
    """Vectors from the header up to the sums."""
    return (address(model.sums) - address(model)) >> 6


@inline
def panel_count(columns: int) -> int:
    return (columns + LANES - 1) >> 3


@inline
def panel_origin(size: int, panel: int) -> int:
    """Where row 0 of a panel would be, in vectors. Panel p holds rows 8p to size - 1."""
    return panel * (size - LANES // 2 * (panel + 1))


@inline
def panel_of(triangle: Floats, size: int, panel: int) -> Vectors:
    """A panel of a triangle with `size` rows, indexed by row."""
    return view(Vectors, triangle) + panel_origin(size, panel)


def padded_size(dim: int) -> int:
    """Floats in a row of `dim` features and a reward, made up to whole vectors."""
    return LANES * panel_count(dim + 1)


def triangle_size(size: int) -> int:
    """Floats in a triangle with `size` rows."""
    return LANES * (panel_origin(size, panel_count(size) - 1) + size)


def work_size(dim: int) -> int:
    """Floats of working memory that are enough for any one kernel on a model."""
    padded = padded_size(dim)
    return padded * (padded + TILE) + 8 * TILE


def new_header(dim: int, ridge: float) -> Model:
    """The header that all models of a policy share."""
    sizes = [LANES, padded_size(dim), padded_size(dim), triangle_size(dim), triangle_size(dim + 1)]
    *starts, end = (WORD * size for size in accumulate(sizes))
    return Model(dim, ridge, *starts, end // (WORD * LANES))


def positions(dim: int, part: str) -> NDArray[np.int64]:
    """Where the entries of one part of a model lie, in words. Triangles go row by row.

    "lower" is W below its diagonal, and "ones" is that diagonal.
    """
    start = int(getattr(new_header(dim, 1.0), "lower" if part == "ones" else part)) // WORD
    rows = columns = np.arange(dim)
    if part in ("weights", "diagonal"):
        return start + rows
    size = dim + (part == "sums")
    if part != "ones":
        rows, columns = np.tril_indices(size, -(part == "lower"))
    origins = np.array([panel_origin(size, p) for p in range(panel_count(size))])
    return np.asarray(start + LANES * (origins[columns // LANES] + rows) + columns % LANES)
