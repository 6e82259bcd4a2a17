"""What randomness goes on top of a model."""

from dynucb.explorers._explorer import Explorer, export_explorer, restore_explorer, rule_of
from dynucb.explorers._explorers import (
    EpsilonDecreasing,
    EpsilonGreedy,
    ExponentiatedGradient,
    SquareCB,
    Thompson,
)
