"""Score an offer against one model, by the quickest look that settles it.

Each look is taken only while it has lately paid. That changes the time, and never the choice.
"""

import math

from dynucb.kernels.language.jit import inline, routine
from dynucb.kernels.language.pointers import Floats
from dynucb.kernels.language.simd import LANES
from dynucb.kernels.offer import Offer
from dynucb.kernels.ridge.glance import glance
from dynucb.kernels.ridge.layout import TILE, Model
from dynucb.kernels.ridge.screen import PATIENCE, PENALTY, is_worth_screening, screen
from dynucb.kernels.ridge.shortlist import shortlist
from dynucb.kernels.ridge.tiles import score_tiles

RETRY = 256  # Once a glance has been given up, it is tried again after so many offers.


@inline
def settles_at_a_glance(model: Model, offer: Offer, exploration: float, work: Floats) -> bool:
    """Whether the means leave few contenders. A success pays for three failures."""
    tiles = 1 + offer.count // TILE
    if offer.misses >= PATIENCE:
        offer.pause -= 1
        if offer.pause > 0:
            return False
    margin = glance(model, offer, exploration, work)
    contenders = shortlist(offer, margin)
    if contenders > tiles > TILE:  # The whole scores of the first few set a higher bar.
        score_tiles(model, offer, exploration, offer.level + margin, work)
        contenders = shortlist(offer, margin)
    if contenders <= tiles:
        offer.misses = max(offer.misses - 3 * tiles, 0)
        return True
    offer.misses, offer.pause = min(offer.misses + tiles, PATIENCE), RETRY
    return False


@routine
def score_candidates(model: Model, offer: Offer, exploration: float, work: Floats) -> None:
    """As `score_tiles`, but those who surely miss the offer's places may keep rough scores."""
    level = math.nan
    offer.doubt = max(offer.doubt - 1, 0)
    if is_worth_screening(offer, LANES):
        if settles_at_a_glance(model, offer, exploration, work):
            level = offer.level
        elif offer.doubt < PATIENCE:
            if screen(model, model.weights, offer, exploration, 0.0, work) < 0:
                offer.doubt += PENALTY if offer.places == 1 else 0
            level = offer.level
    if offer.leader < 0:
        score_tiles(model, offer, exploration, level, work)
