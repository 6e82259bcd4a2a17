"""An explorer's state within one policy."""

import numpy as np

from dynucb.engine._memory import address_of
from dynucb.explorers._explorers import (
    EpsilonDecreasing,
    EpsilonGreedy,
    Explorer,
    ExponentiatedGradient,
    SquareCB,
    Thompson,
)
from dynucb.kernels.explore import gradient, state
from dynucb.kernels.state.random import Random
from dynucb.storage._archive import Snapshot, require


class Exploration:
    """The kernels' form of an explorer, with what exponentiated gradient has learned."""

    def __init__(self, explorer: Explorer | None) -> None:
        self.explorer, self._estimating = explorer, Random()
        self.struct = struct = state.Explorer(estimating=address_of(self._estimating))
        epsilons = [0.0]
        match explorer:
            case EpsilonGreedy(epsilon):
                epsilons = [epsilon]
            case EpsilonDecreasing(c):
                struct.kind, struct.setting = state.DECREASING, c
            case ExponentiatedGradient(rates, tau, beta, kappa, (low, high)):
                epsilons, struct.kind = list(rates), state.GRADIENT
                struct.tau, struct.beta, struct.kappa = tau, beta, kappa
                struct.low, struct.high = low, high
            case Thompson(scale, samples):
                struct.kind, struct.setting, struct.samples = state.THOMPSON, scale, samples or 0
            case SquareCB(gamma):
                struct.kind, struct.setting = state.SQUARE, -1.0 if gamma is None else gamma

        struct.count = len(epsilons)
        self._table = np.zeros((5, len(epsilons)))
        self.epsilons, self.chances, self.log_weights = self._table[:3]
        names = "epsilons", "chances", "log_weights", "weights", "beliefs"
        for name, row in zip(names, self._table, strict=True):
            setattr(struct, name, address_of(row))
        self.epsilons[:], self.chances[:] = epsilons, 1.0
        self._refresh()

    @property
    def learns(self) -> bool:
        return self.struct.kind == state.GRADIENT

    def _refresh(self) -> None:
        if self.learns:
            gradient.refresh(address_of(self.struct))

    def export(self, snapshot: Snapshot) -> None:
        snapshot.arrays["log_weights"] = self.log_weights.copy()

    def restore(self, snapshot: Snapshot) -> None:
        self.log_weights[:] = snapshot.get("log_weights", "f", len(self.epsilons))
        require(self.log_weights.max() >= 0, "the explorer's weights are all below 1")
        self._refresh()
