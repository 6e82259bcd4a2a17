"""The highest of the scores that are left, and who has it.

A candidate leaves by having its score set to minus infinity. Scores are summarised in blocks, so
that each slot of a slate rereads one block and the summaries, not the whole catalogue.
"""

import math

from dynucb.kernels.jit.compiling import inline
from dynucb.kernels.jit.pointers import Vectors, view
from dynucb.kernels.jit.simd import (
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
from dynucb.kernels.state.candidates import Candidates

SHIFT = 10  # a block holds 2^10 scores
GONE = -math.inf


@inline
def block_count(candidates: int) -> int:
    return ((candidates - 1) >> SHIFT) + 1


@inline
def panels_of(candidates: Candidates, block: int) -> tuple[int, int]:
    stop = min((block + 1) << SHIFT, candidates.count)
    return (block << SHIFT) >> 3, (stop + LANES - 1) >> 3


@inline
def summarise(candidates: Candidates, block: int) -> None:
    scores, (first, stop) = view(Vectors, candidates.scores), panels_of(candidates, block)
    highs = broadcast(GONE)
    for p in range(first, stop):
        highs = maximum(scores[p], highs)
    high, ties = lane_max(highs), 0
    for p in range(first, stop):
        ties += count_bits(lanes_reaching(scores[p], high))
    candidates.highs[block], candidates.ties[block] = high, ties


@inline
def survey(candidates: Candidates) -> bool:
    """Summarise fresh scores. Return whether all of them are finite."""
    scores, last = view(Vectors, candidates.scores), (candidates.count - 1) >> 3
    scores[last] = keep_first(scores[last], candidates.count - LANES * last, GONE)
    poison = 0.0 * keep_first(scores[last], candidates.count - LANES * last, 0.0)
    for p in range(last):
        poison += 0.0 * scores[p]
    for block in range(block_count(candidates.count)):
        summarise(candidates, block)
    return lane_sum(poison) == 0.0


@inline
def leaders(candidates: Candidates) -> tuple[float, int]:
    """The highest score, and how many candidates have it."""
    high, ties = candidates.highs[0], candidates.ties[0]
    for block in range(1, block_count(candidates.count)):
        if candidates.highs[block] > high:
            high, ties = candidates.highs[block], 0
        if candidates.highs[block] == high:
            ties += candidates.ties[block]
    return high, ties


@inline
def nth_leader(candidates: Candidates, high: float, n: int) -> int:
    """The index of the candidate with the score `high` who has n others before her."""
    block = 0
    while candidates.highs[block] != high or n >= candidates.ties[block]:
        n -= candidates.ties[block] if candidates.highs[block] == high else 0
        block += 1
    p = panels_of(candidates, block)[0]
    tied = lanes_reaching(view(Vectors, candidates.scores)[p], high)
    while n >= count_bits(tied):
        n, p = n - count_bits(tied), p + 1
        tied = lanes_reaching(view(Vectors, candidates.scores)[p], high)
    for _ in range(n):
        tied &= tied - 1
    return LANES * p + lowest_bit(tied)


@inline
def strike_out(candidates: Candidates, index: int) -> None:
    candidates.scores[index] = GONE
    summarise(candidates, index >> SHIFT)


@inline
def sole_leader(candidates: Candidates) -> int:
    """The one candidate with the highest of fresh scores, or -1 if they tie or are not finite."""
    if candidates.leader >= 0 or not survey(candidates):
        return candidates.leader
    high, ties = leaders(candidates)
    return nth_leader(candidates, high, 0) if ties == 1 else -1
