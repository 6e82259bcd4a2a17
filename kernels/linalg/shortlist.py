"""Who may yet take a place, given rough scores and a bound on their error."""

import math

from dynucb.kernels.jit.compiling import routine
from dynucb.kernels.jit.pointers import Vectors, view
from dynucb.kernels.jit.simd import (
    LANES,
    broadcast,
    count_bits,
    keep_first,
    lane_max,
    lanes_reaching,
    lowest_bit,
    maximum,
)
from dynucb.kernels.linalg.layout import panel_count
from dynucb.kernels.state.candidates import Candidates

UNDERFLOW = 1e-15  # more than any error that underflow can cause in a rough score


@routine
def shortlist(candidates: Candidates, margin: float) -> int:
    """Count those who are within `margin` of a place, or are NaN.

    It sets `candidates.level`, and `candidates.leader` if one place has one survivor.
    """
    scores, panels, least = (
        view(Vectors, candidates.scores),
        panel_count(candidates.count),
        math.inf,
    )
    scores[panels - 1] = keep_first(scores[panels - 1], ((candidates.count - 1) & 7) + 1, -math.inf)
    for group in range(
        candidates.places
    ):  # That many candidates reach the least of the groups' highs.
        highs, p = broadcast(-math.inf), group
        while p < panels:
            highs, p = maximum(scores[p], highs), p + candidates.places
        least = min(least, lane_max(highs))
    candidates.level = level = least - margin

    survivors = leader = 0
    for p in range(panels):
        close = lanes_reaching(scores[p], level)
        survivors += count_bits(close)
        leader += LANES * p + lowest_bit(close) if close else 0
    candidates.leader = leader if survivors == 1 == candidates.places else -1
    return survivors
