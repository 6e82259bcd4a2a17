"""Factors on many stored sums at once, so that forgetting need not visit each of them."""

import math

from dynucb.kernels.jit.compiling import inline
from dynucb.kernels.jit.structs import Struct

WIDEST = 1e30  # Once a factor passes this or its inverse, the stored sums take it over.


class Fading(Struct):
    weights: float  # multiplies each stored sum of weights
    totals: float  # and this, each stored sum of weights times rewards
    log_kept: float  # the sum of the logarithms of all factors on the evidence so far
    log_gain: float  # the same for factors on the rewards


@inline
def fade(fading: Fading, kept: float, gain: float) -> bool:
    """Keep a share of all evidence, and multiply its rewards. Return whether to `settle` now."""
    fading.weights *= kept
    fading.totals *= kept * gain
    fading.log_kept += math.log(kept)
    fading.log_gain += math.log(gain)
    return min(fading.weights, fading.totals) < 1.0 / WIDEST or fading.totals > WIDEST


@inline
def settle(fading: Fading) -> None:
    """Call this once the stored sums have been multiplied by the factors."""
    fading.weights = fading.totals = 1.0
