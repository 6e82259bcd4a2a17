"""How far to shrink a mean toward 0: the strength k in total / (weight + k).

Every strength of a grid predicts each row before it is learned, and the one with the least squared
error so far is the best. The last is infinite, so a mean that is of no use can count for nothing.
"""

import math

from dynucb.kernels.jit.compiling import inline
from dynucb.kernels.jit.pointers import Floats, Vectors, view
from dynucb.kernels.jit.simd import LANES, broadcast, lanes_reaching
from dynucb.kernels.jit.structs import Struct

STRENGTHS = (*(2.0**power for power in range(-2, 13)), math.inf)
GRID = len(STRENGTHS)
MEMORY = 100_000.0  # Row t weighs as t in the losses, until they reach back so many rows.


class Shrinkage(Struct):
    strengths: Floats  # `STRENGTHS`
    losses: Floats  # for each, its fading sum of squared errors, less that of predicting 0
    trials: float  # rows so far, up to `MEMORY`
    best: int


@inline
def best_strength(shrinkage: Shrinkage) -> float:
    return shrinkage.strengths[shrinkage.best]


@inline
def pick_best(shrinkage: Shrinkage) -> None:
    """The best stays unless another is better."""
    losses, rivals = shrinkage.losses, 0
    for p in range(GRID // LANES):
        rivals |= lanes_reaching(view(Vectors, losses)[p], losses[shrinkage.best]) ^ 0xFF
    if rivals:
        for k in range(GRID):
            if losses[k] < losses[shrinkage.best]:
                shrinkage.best = k


@inline
def try_strengths(
    shrinkage: Shrinkage, total: float, weight: float, target: float, precision: float
) -> None:
    """Let total / (weight + k) predict the target, in a row of this precision."""
    shrinkage.trials = min(shrinkage.trials + 1.0, MEMORY)
    losses, kept = view(Vectors, shrinkage.losses), 1.0 - 1.0 / shrinkage.trials
    for p in range(GRID // LANES):
        guess = broadcast(total) / (weight + view(Vectors, shrinkage.strengths)[p])
        losses[p] = kept * losses[p] + precision * guess * (guess - 2.0 * target)
    pick_best(shrinkage)


@inline
def scale_losses(shrinkage: Shrinkage, factor: float) -> None:
    for k in range(GRID):
        shrinkage.losses[k] *= factor
