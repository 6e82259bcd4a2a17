"""Who may yet take a place, given rough scores and a bound on their error."""

import math

from dynucb.kernels.language.jit import routine
from dynucb.kernels.language.pointers import Vectors, view
from dynucb.kernels.language.simd import (
    LANES,
    broadcast,
    count_bits,
    keep_first,
    lane_max,
    lanes_reaching,
    lowest_bit,
    maximum,
)
from dynucb.kernels.offer import Offer
from dynucb.kernels.ridge.layout import panel_count

UNDERFLOW = 1e-15  # more than any error that underflow can cause in a rough score


@routine
def shortlist(offer: Offer, margin: float) -> int:
    """Count those who are within `margin` of a place, or are NaN.

    It sets `offer.level`, and `offer.leader` if there is one place and one contender for it.
    """
    scores, panels, least = view(Vectors, offer.scores), panel_count(offer.count), math.inf
    scores[panels - 1] = keep_first(scores[panels - 1], ((offer.count - 1) & 7) + 1, -math.inf)
    for group in range(offer.places):  # That many candidates reach the least of the groups' highs.
        highs, p = broadcast(-math.inf), group
        while p < panels:
            highs, p = maximum(scores[p], highs), p + offer.places
        least = min(least, lane_max(highs))
    offer.level = level = least - margin

    contenders = leader = 0
    for p in range(panels):
        close = lanes_reaching(scores[p], level)
        contenders += count_bits(close)
        leader += LANES * p + lowest_bit(close) if close else 0
    offer.leader = leader if contenders == 1 == offer.places else -1
    return contenders
