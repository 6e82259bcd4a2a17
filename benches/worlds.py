"""The worlds in which policies' rewards are measured. Each is a function from a seed to rounds."""

import copy
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benches.workloads import unit_rows
from dynucb import Policy, Rounds, compare, datasets

World = Callable[..., Rounds]

#: Settings are chosen on the first seeds, and reported on the second.
TUNING, FRESH = range(100, 104), range(1000, 1010)
CLICK_RATE = 0.02


def planted(seed: int, change_at: int | None = None) -> Rounds:
    return datasets.planted(seed=seed).rounds(seed=seed, change_at=change_at)


def tagged(data: Path) -> dict[str, World]:
    """LastFM and Delicious at unit length, with and without repeated pairs."""
    worlds: dict[str, World] = {}
    for name, loaded in ("LastFM", datasets.lastfm(data)), ("Delicious", datasets.delicious(data)):
        worlds[name] = partial(loaded.rounds, unit=True)
        worlds[f"{name}, no repeats"] = partial(loaded.rounds, unit=True, repeats=False)
    return worlds


class Clicks(NamedTuple):
    """A logistic world of 50,000 rounds and 10 candidates, where a random choice gets CLICK_RATE.

    The features are `dim` of unit length, and a constant. The candidates share one vector of
    weights, or else are arms that share the features.
    """

    per_arm: bool
    dim: int
    signal: float  # the length of the weights

    def draw(self, seed: int) -> tuple[Rounds, np.ndarray]:
        """The rounds, and each candidate's chance of a click."""
        shape, n_weights = ((50_000,), 10) if self.per_arm else ((50_000, 10), 1)
        features = unit_rows(*shape, self.dim, seed=3 * seed)
        weights = self.signal * unit_rows(n_weights, self.dim, seed=3 * seed + 1)
        odds = np.exp(features @ weights.T).reshape(-1, 10)
        for _ in range(20):
            odds *= CLICK_RATE / (odds / (1 + odds)).mean()
        chances = odds / (1 + odds)
        clicks = np.random.default_rng(3 * seed + 2).random(chances.shape) < chances
        return Rounds(np.insert(features, self.dim, 1, axis=-1), clicks), chances


def altered(rounds: Rounds, features: float = 1.0, rewards: float = 1.0) -> Rounds:
    """The same rounds in other units."""
    return Rounds(
        features * rounds.features,
        rewards * rounds.rewards,
        candidates=rounds.candidates,
        users=rounds.users,
    )


def tuned(policy: Policy, world: World, grid: dict[str, list[Any]], k: int | None = None) -> Policy:
    """A new policy with those settings of the grid that earn most on the seeds for tuning."""
    own = {name: values for name, values in grid.items() if name in policy.get_params()}
    best = compare(policy, world, settings=own, seeds=TUNING, k=k).best
    return copy.deepcopy(policy).set_params(**best.settings)
