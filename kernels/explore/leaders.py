"""The highest of the scores that are left, and who has it.

A candidate leaves by having its score set to minus infinity. Scores are summarised in blocks, so
that each slot of a slate rereads one block and the summaries, not the whole catalogue.
"""

import math

from dynucb.kernels.language.jit import inline
from dynucb.kernels.language.pointers import Vectors, view
from dynucb.kernels.language.simd import (
    LANES,
    broadcast,
    count_bits,
    keep_first,
    lane_max,
    lane_sum,
    lanes_reaching,
    lowest_bit,
    maximum,
)
from dynucb.kernels.offer import Offer

SHIFT = 10  # a block holds 2^10 scores
GONE = -math.inf


@inline
def block_count(candidates: int) -> int:
    return ((candidates - 1) >> SHIFT) + 1


@inline
def panels_of(offer: Offer, block: int) -> tuple[int, int]:
    stop = min((block + 1) << SHIFT, offer.count)
    return (block << SHIFT) >> 3, (stop + LANES - 1) >> 3


@inline
def summarise(offer: Offer, block: int) -> None:
    scores, (first, stop) = view(Vectors, offer.scores), panels_of(offer, block)
    highs = broadcast(GONE)
    for p in range(first, stop):
        highs = maximum(scores[p], highs)
    high, ties = lane_max(highs), 0
    for p in range(first, stop):
        ties += count_bits(lanes_reaching(scores[p], high))
    offer.highs[block], offer.ties[block] = high, ties


@inline
def survey(offer: Offer) -> bool:
    """Summarise fresh scores. Return whether all of them are finite."""
    scores, last = view(Vectors, offer.scores), (offer.count - 1) >> 3
    scores[last] = keep_first(scores[last], offer.count - LANES * last, GONE)
    poison = 0.0 * keep_first(scores[last], offer.count - LANES * last, 0.0)
    for p in range(last):
        poison += 0.0 * scores[p]
    for block in range(block_count(offer.count)):
        summarise(offer, block)
    return lane_sum(poison) == 0.0


@inline
def leaders(offer: Offer) -> tuple[float, int]:
    """The highest score, and how many candidates have it."""
    high, ties = offer.highs[0], offer.ties[0]
    for block in range(1, block_count(offer.count)):
        if offer.highs[block] > high:
            high, ties = offer.highs[block], 0
        if offer.highs[block] == high:
            ties += offer.ties[block]
    return high, ties


@inline
def nth_leader(offer: Offer, high: float, n: int) -> int:
    """The index of the candidate with the score `high` who has n others before her."""
    block = 0
    while offer.highs[block] != high or n >= offer.ties[block]:
        n -= offer.ties[block] if offer.highs[block] == high else 0
        block += 1
    p = panels_of(offer, block)[0]
    tied = lanes_reaching(view(Vectors, offer.scores)[p], high)
    while n >= count_bits(tied):
        n, p = n - count_bits(tied), p + 1
        tied = lanes_reaching(view(Vectors, offer.scores)[p], high)
    for _ in range(n):
        tied &= tied - 1
    return LANES * p + lowest_bit(tied)


@inline
def strike_out(offer: Offer, index: int) -> None:
    offer.scores[index] = GONE
    summarise(offer, index >> SHIFT)


@inline
def sole_leader(offer: Offer) -> int:
    """The one candidate with the highest of fresh scores, or -1 if they tie or are not finite."""
    if offer.leader >= 0 or not survey(offer):
        return offer.leader
    high, ties = leaders(offer)
    return nth_leader(offer, high, 0) if ties == 1 else -1
