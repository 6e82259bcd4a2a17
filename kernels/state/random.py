"""Random numbers from one word of state: SplitMix64 (Steele, Lea and Flood, 2014)."""

import math

import numpy as np

from dynucb.kernels.jit.compiling import entry, inline
from dynucb.kernels.jit.structs import Struct

_STEP = np.uint64(0x9E3779B97F4A7C15)
_MIX1, _MIX2 = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


class Random(Struct):
    state: int


def after_draws(state: int, count: int) -> int:
    """The state that so many calls of `uniform` lead to."""
    return (state + count * int(_STEP) + 2**63) % 2**64 - 2**63


@inline
def uniform(random: Random) -> float:
    """A multiple of 2^-53 in [0, 1)."""
    z = np.uint64(random.state) + _STEP
    random.state = int(np.int64(z))
    z = (z ^ (z >> np.uint64(30))) * _MIX1
    z = (z ^ (z >> np.uint64(27))) * _MIX2
    return float(np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


@entry
def draw_uniform(random: Random) -> float:
    return uniform(random)


@inline
def below(random: Random, count: int) -> int:
    """One of 0 to count - 1."""
    return int(uniform(random) * count)


@inline
def normal(random: Random) -> float:
    """A standard normal, by Marsaglia's polar method."""
    while True:
        x, y = 2.0 * uniform(random) - 1.0, 2.0 * uniform(random) - 1.0
        square = x * x + y * y
        if 0.0 < square < 1.0:
            return x * math.sqrt(-2.0 * math.log(square) / square)
