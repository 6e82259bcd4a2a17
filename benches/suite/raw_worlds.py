"""Visits as dicts, with a known chance of a click for each arm."""

from typing import Any, NamedTuple

import numpy as np

import dynucb

NUMBERS, DEVICES = 8, np.array(["phone", "tablet", "laptop", "tv"])
SHAPES = "linear", "logistic", "curved"


class Visits(NamedTuple):
    rows: list[dict[str, Any]]
    means: np.ndarray  # for each row and arm
    rewards: list[list[float]]

    def play(self, bandit: Any = None, **settings: Any) -> np.ndarray:
        """The arms that a `Bandit` chooses, one visit at a time."""
        bandit, picks = bandit or dynucb.Bandit(range(self.means.shape[1]), **settings), []
        for row, paid in zip(self.rows, self.rewards, strict=True):
            decision = bandit.select(row)
            bandit.update(decision, paid[decision.arm])
            picks.append(decision.arm)
        return np.array(picks)

    def worth(self, picks: np.ndarray) -> float:
        """Their mean expected reward."""
        return float(self.means[np.arange(len(picks)), picks].mean())


def visits(
    shape: str, n_rounds: int, seed: int, n_arms: int = 10, rate: float = 0.02
) -> tuple[Visits, np.ndarray]:
    """A uniform choice gets about `rate`. The array is the rows as an expert would prepare them."""
    random = np.random.default_rng(seed)
    z, devices = random.normal(size=(n_rounds, NUMBERS)), random.integers(4, size=n_rounds)
    prepared = np.column_stack([z / NUMBERS**0.5, np.eye(4)[devices], np.ones(n_rounds)])
    lift = prepared[:, :-1] @ random.normal(size=(NUMBERS + 4, n_arms))
    if shape == "curved":  # Each arm also has a peak in two of the numbers.
        columns, centres = random.integers(3, size=n_arms), random.normal(0, 0.8, (2, n_arms))
        distances = (z[:, columns] - centres[0]) ** 2 + (z[:, columns + 1] - centres[1]) ** 2
        odds = np.exp(0.15 * lift) * (0.5 + 3 * np.exp(-distances))
    else:
        odds = np.maximum(1 + 0.35 * lift, 0.02) if shape == "linear" else np.exp(0.45 * lift)
    means = np.minimum(rate * odds / odds.mean(), 1)
    numbers = (z * np.logspace(-1, 3, NUMBERS) + np.arange(NUMBERS)).tolist()
    names = [*(f"x{j}" for j in range(NUMBERS)), "device"]
    columns = zip(numbers, DEVICES[devices].tolist(), strict=True)
    rows = [dict(zip(names, [*values, device], strict=True)) for values, device in columns]
    return Visits(rows, means, (1.0 * (random.random(means.shape) < means)).tolist()), prepared
