"""The three workloads, each a linear world whose weights are known."""

from typing import NamedTuple

import numpy as np

from benches.workloads import unit_rows

NOISE = 0.1


class Workload(NamedTuple):
    """Either one model scores a row for each candidate, or each arm's model scores one context."""

    name: str
    n_arms: int
    dim: int
    is_shared: bool = False

    def __str__(self) -> str:
        kind = "candidates" if self.is_shared else "arms"
        return f"{self.name}: {self.n_arms} {kind}, d = {self.dim}"

    @property
    def n_models(self) -> int:
        return 1 if self.is_shared else self.n_arms


WORKLOADS = Workload("a", 25, 25, is_shared=True), Workload("b", 10, 25), Workload("c", 100, 64)


class Log(NamedTuple):
    """Rows that were chosen at random. Under a shared model, every arm is 0."""

    features: np.ndarray
    arms: np.ndarray
    rewards: np.ndarray


class Offers(NamedTuple):
    """Features of shape (rounds, candidates, d) or (rounds, d), and what each choice is worth."""

    features: np.ndarray
    means: np.ndarray
    rewards: np.ndarray

    def first(self, n_rounds: int) -> "Offers":
        return Offers(*(column[:n_rounds] for column in self))

    def skill(self, picks: object) -> float:
        """The mean reward of these picks, where choosing at random is 0 and the best is 1."""
        earned = self.means[np.arange(len(self.means)), np.asarray(picks)].mean()
        chance, best = self.means.mean(), self.means.max(axis=1).mean()
        return float((earned - chance) / (best - chance))


class World:
    """Features have length 1, and mean rewards a variance of about 1. No offer comes twice."""

    def __init__(self, workload: Workload) -> None:
        self.workload, self._random = workload, np.random.default_rng(0)
        self.weights = self._random.standard_normal((workload.n_models, workload.dim))

    def log(self, n_rows: int) -> Log:
        features = self._rows(n_rows)
        arms = self._random.integers(self.workload.n_models, size=n_rows)
        return Log(features, arms, self._noisy(np.vecdot(features, self.weights[arms])))

    def offers(self, n_rounds: int) -> Offers:
        if self.workload.is_shared:
            features = self._rows(n_rounds, self.workload.n_arms)
            means = features @ self.weights[0]
        else:
            features = self._rows(n_rounds)
            means = features @ self.weights.T
        return Offers(features, means, self._noisy(means))

    def _rows(self, *shape: int) -> np.ndarray:
        return unit_rows(*shape, self.workload.dim, seed=int(self._random.integers(2**63)))

    def _noisy(self, means: np.ndarray) -> np.ndarray:
        return means + NOISE * self._random.standard_normal(means.shape)
