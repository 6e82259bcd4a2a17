"""Score candidates against one model, by the quickest bound that settles the choice.

Each bound is tried only while it has lately helped. That changes the time, and never the choice.
"""

import math

from dynucb.kernels.jit.compiling import inline, routine
from dynucb.kernels.jit.pointers import Floats, Singles, view
from dynucb.kernels.jit.simd import LANES
from dynucb.kernels.linalg.float32_bound import (
    PATIENCE,
    PENALTY,
    bound_in_float32,
    is_worth_bounding,
)
from dynucb.kernels.linalg.layout import TILE, Model
from dynucb.kernels.linalg.mean_bound import bound_by_means
from dynucb.kernels.linalg.shortlist import shortlist
from dynucb.kernels.linalg.tiles import score_tiles
from dynucb.kernels.state.candidates import Candidates

RETRY = 256  # Once the mean bound has been given up, it is tried again after so many rounds.


@inline
def means_settle_it(model: Model, candidates: Candidates, exploration: float, work: Floats) -> bool:
    """Whether the means leave few survivors. A success pays for three failures."""
    tiles = 1 + candidates.count // TILE
    if candidates.misses >= PATIENCE:
        candidates.pause -= 1
        if candidates.pause > 0:
            return False
    margin = bound_by_means(model, candidates, exploration, work)
    survivors = shortlist(candidates, margin)
    if survivors > tiles > TILE:  # The whole scores of the first few set a higher bar.
        score_tiles(model, candidates, exploration, candidates.level + margin, work)
        survivors = shortlist(candidates, margin)
    if survivors <= tiles:
        candidates.misses = max(candidates.misses - 3 * tiles, 0)
        return True
    candidates.misses, candidates.pause = min(candidates.misses + tiles, PATIENCE), RETRY
    return False


@routine
def score_candidates(
    model: Model, candidates: Candidates, exploration: float, work: Floats
) -> None:
    """As `score_tiles`, but those who surely miss a place may keep rough scores."""
    level = math.nan
    candidates.failures = max(candidates.failures - 1, 0)
    if is_worth_bounding(candidates, LANES):
        if means_settle_it(model, candidates, exploration, work):
            level = candidates.level
        elif candidates.failures < PATIENCE:
            weights, unscaled = model.weights, view(Singles, 0)
            if bound_in_float32(model, weights, candidates, exploration, 0.0, unscaled, work) < 0:
                candidates.failures += PENALTY if candidates.places == 1 else 0
            level = candidates.level
    if candidates.leader < 0:
        score_tiles(model, candidates, exploration, level, work)
