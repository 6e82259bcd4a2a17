"""A world of clicks, and the ways in which real traffic spoils it."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from dynucb import Policy, Rounds, simulate

USERS, COMMUNITIES, DIM, ITEMS, CANDIDATES = 300, 4, 10, 2000, 10


class Traffic(NamedTuple):
    features: np.ndarray  # of the items
    candidates: np.ndarray
    users: np.ndarray
    rewards: np.ndarray
    chances: np.ndarray  # of a click, on which the choices are judged
    judged: np.ndarray  # whether each round counts

    def rounds(self) -> Rounds:
        return Rounds(self.features, self.rewards, candidates=self.candidates, users=self.users)

    def skill(self, make: Callable[..., Policy]) -> float:
        """From 0, for random choices, to 1, for the best. `make` takes the number of features."""
        chosen = simulate(make(self.features.shape[1], seed=0), self.rounds()).indices
        chances = self.chances[self.judged]
        earned = chances[np.arange(len(chances)), chosen[self.judged]].mean()
        return float((earned - chances.mean()) / (chances.max(axis=1).mean() - chances.mean()))


@cache
def plain(seed: int, rate: float = 0.3, n_rounds: int = 20_000) -> Traffic:
    """Logistic clicks on features of unit length and a constant. Communities partly agree."""
    random = np.random.default_rng(seed)
    features = random.normal(size=(ITEMS, DIM))
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    tastes = 0.8 * (random.normal(size=DIM) + 2 * random.normal(size=(COMMUNITIES, DIM))) / 5**0.5
    homes, users = random.integers(COMMUNITIES, size=USERS), random.integers(USERS, size=n_rounds)
    candidates = random.integers(ITEMS, size=(n_rounds, CANDIDATES))
    odds = np.exp(features @ tastes.T)
    for _ in range(20):
        odds *= rate / (odds / (1 + odds)).mean()
    chances = (odds / (1 + odds))[candidates, homes[users][:, None]]
    clicks = 1.0 * (random.random(chances.shape) < chances)
    features = np.column_stack([features, np.ones(ITEMS)])
    return Traffic(features, candidates, users, clicks, chances, np.ones(n_rounds, bool))


def _draws(seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, 1])


def with_column(seed: int, low: float, high: float) -> Traffic:
    """One more column, which tells nothing."""
    column = _draws(seed).uniform(low, high, ITEMS)
    return plain(seed)._replace(features=np.column_stack([plain(seed).features, column]))


def in_units(seed: int, smallest: float, largest: float) -> Traffic:
    units = _draws(seed).permutation(np.geomspace(smallest, largest, DIM + 1))
    return plain(seed)._replace(features=units * plain(seed).features)


def with_bots(seed: int, reward: float, bots: int = 1, share: float = 0.5) -> Traffic:
    """Bots take so great a share of the rounds, and always pay `reward`. The others are judged."""
    world, random = plain(seed), _draws(seed)
    is_bot = random.random(len(world.users)) < share
    users = np.where(is_bot, USERS + random.integers(bots, size=len(is_bot)), world.users)
    rewards = np.where(is_bot[:, None], reward, world.rewards)
    return world._replace(users=users, rewards=rewards, judged=~is_bot)


def without_bots(seed: int, share: float = 0.5) -> Traffic:
    """The others' rounds alone."""
    features, *rounds = world = with_bots(seed, 0.0, share=share)
    return Traffic(features, *(part[world.judged] for part in rounds))


def with_outliers(seed: int, reward: float, share: float) -> Traffic:
    world = plain(seed)
    is_wild = _draws(seed).random(world.rewards.shape) < share
    return world._replace(rewards=np.where(is_wild, reward, world.rewards))


def with_outlier(seed: int, reward: float, at: int) -> Traffic:
    rewards = plain(seed).rewards.copy()
    rewards[at] = reward
    return plain(seed)._replace(rewards=rewards)


def rescaled(seed: int, factor: float) -> Traffic:
    """Rewards change their unit halfway. The second half is judged."""
    world = plain(seed)
    is_late = np.arange(len(world.users)) >= len(world.users) // 2
    rewards = world.rewards * np.where(is_late, factor, 1)[:, None]
    return world._replace(rewards=rewards, judged=is_late)


def rare(seed: int) -> Traffic:
    return plain(seed, 0.002, 100_000)


WORLDS: dict[str, Callable[[int], Traffic]] = {
    "plain": plain,
    "a column of prices": lambda seed: with_column(seed, 5, 200),
    "a column of ages": lambda seed: with_column(seed, 18, 80),
    "units from 1e-3 to 1e6": lambda seed: in_units(seed, 1e-3, 1e6),
    "half the rounds": without_bots,
    "and a bot that never clicks": lambda seed: with_bots(seed, 0),
    "and a bot that always clicks": lambda seed: with_bots(seed, 1),
    "and a bot that pays 100": lambda seed: with_bots(seed, 100),
    "one reward of 1e6": lambda seed: with_outlier(seed, 1e6, 3000),
    "0.1% of rewards are 1000": lambda seed: with_outliers(seed, 1000, 0.001),
    "1% of rewards are 100": lambda seed: with_outliers(seed, 100, 0.01),
    "rewards grow 10 times": lambda seed: rescaled(seed, 10),
    "rewards grow 1000 times": lambda seed: rescaled(seed, 1000),
    "rewards shrink 1000 times": lambda seed: rescaled(seed, 0.001),
    "clicks at 0.2%": rare,
}
