"""Simulated logs, in which the true value of any policy is known."""

import warnings
from dataclasses import dataclass, field

import numpy as np

import dynucb

ARMS, SEGMENTS = np.array(["a", "b", "c", "d"]), np.array(["new", "old", "rare"])
ROLES = {"arm": "arm", "reward": "reward", "propensity": "p"}
MEANS = np.array([[0.5, 0.2, 0.1, 0.3], [0.1, 0.5, 0.3, 0.2], [0.2, 0.1, 0.5, 0.3]])
LOGGER = np.array([[0.15, 0.4, 0.25, 0.2], [0.4, 0.2, 0.15, 0.25], [0.25, 0.25, 0.2, 0.3]])


@dataclass
class World:
    """Tables of shape (segments, arms): the mean reward, and the logger's chances."""

    means: np.ndarray = field(default_factory=MEANS.copy)
    logger: np.ndarray = field(default_factory=LOGGER.copy)
    spread: float = 0.0  # If above 0, a click pays a log-normal amount of mean 1.

    def log(self, n_rows, seed):
        random = np.random.default_rng(seed)
        segments = random.integers(len(SEGMENTS), size=n_rows)
        arms = (self.logger[segments].cumsum(axis=1) > random.random((n_rows, 1))).argmax(axis=1)
        clicks = random.random(n_rows) < self.means[segments, arms]
        return {
            "segment": SEGMENTS[segments].tolist(),
            "arm": ARMS[arms].tolist(),
            "reward": clicks * random.lognormal(-(self.spread**2) / 2, self.spread, n_rows),
            "p": self.logger[segments, arms],
        }

    def value(self, chances):
        return float((self.means * chances).sum(axis=1).mean())


def evaluate(log, policies, **options):
    """`dynucb.evaluate`, whose warnings are left for the test to find in the result."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return dynucb.evaluate(log, policies, **ROLES | options)


def seasonal(n_rows, seed):
    """The arm c pays 0.5 and the others 0.1, but it is on offer in only half the rows."""
    random = np.random.default_rng(seed)
    counts = random.integers(2, 4, size=n_rows)
    arms = random.integers(counts)
    clicks = random.random(n_rows) < np.where(arms == 2, 0.5, 0.1)
    offers = np.where(counts == 3, "a|b|c", "a|b")
    return {"arm": ARMS[arms], "reward": clicks, "p": 1 / counts, "on": offers}


def regulars(sizes, seed):
    """Users with these many rows each, and tastes of their own. Over all users, arms pay 0.3."""
    random, users = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    tastes, arms = random.beta(0.6, 1.4, (len(sizes), 2)), random.integers(2, size=len(users))
    clicks = random.random(len(users)) < tastes[users, arms]
    return {"arm": ARMS[arms], "reward": clicks, "p": np.full(len(users), 0.5), "user": users}
