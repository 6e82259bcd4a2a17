"""Add the buffer's rows to a fit's sums. That waits until they are needed, and is done in tiles."""

import math

from dynucb.kernels.arms.basis import expand
from dynucb.kernels.arms.buffer import evict, recall
from dynucb.kernels.arms.effects import sum_effects
from dynucb.kernels.arms.state import PAIRS, ROWS, Arm, BanditState, Fit, sums_of
from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.loads import load_singles
from dynucb.kernels.jit.pointers import Ints, Singles, Vectors, view
from dynucb.kernels.jit.simd import LANES, keep_first, one_hot, zeros
from dynucb.kernels.linalg.gram import add_tile
from dynucb.kernels.linalg.layout import TILE, panel_count, panel_origin


@inline
def triangle_floats(size: int) -> int:
    return LANES * (panel_origin(size, panel_count(size) - 1) + size)


@routine
def sum_rows(policy: BanditState, arm: Arm, fit: Fit) -> bool:
    """Add those that wait, with their rewards less their effects. Return whether any has some."""
    sums, has_effects, policy.candidates.n_wanted = sums_of(fit), False, 0
    dim, last = sums.dim, sums.dim >> 3
    for first in range(arm.n_rows - fit.n_waiting, arm.n_rows, TILE):
        for i in range(first, first + TILE):
            z = view(Vectors, policy.tile) + (last + 1) * (i - first)
            if i >= arm.n_rows:
                for p in range(last + 1):
                    z[p] = zeros()
                continue
            recall(policy, arm, i)
            row, root = expand(policy, fit, dim), math.sqrt(arm.weights[i])
            x, has_effects = view(Singles, row.x), has_effects or row.n_others > 0
            for p in range(last):
                z[p] = root * load_singles(x + LANES * p)
            target = arm.rewards[i] - fit.level - sum_effects(policy, fit, row)[0]
            rest = keep_first(load_singles(x + LANES * last), dim & 7, 0.0)
            z[last] = root * (rest + target * one_hot(dim & 7))
        add_tile(sums.sums, dim, policy.tile, policy.candidates)
    fit.n_waiting = 0
    return has_effects


@inline
def make_room(policy: BanditState, arm: Arm, count: int) -> None:
    """For a row of so many features. A full buffer loses its older half, which the sums keep."""
    while arm.n_rows == ROWS or view(Ints, arm.starts)[arm.n_rows] + count > PAIRS:
        if arm.fit.n_waiting > arm.n_rows >> 1:
            sum_rows(policy, arm, arm.fit)
        evict(arm, (arm.n_rows + 1) >> 1)
