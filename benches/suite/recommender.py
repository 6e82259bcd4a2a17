"""`Recommender`: what its calls take, its memory, and what it earns."""

from functools import cache
from typing import Any

import numpy as np

import dynucb

from .timed import Timed
from .workloads import planted, unit_rows

ITEMS, USERS, SHELVES = 20_000, 64, 12


def _described(kind: str, count: int) -> Any:
    """Embeddings have a few leading directions, as real ones do."""
    if kind == "embeddings":
        return (unit_rows(count, 96) * 0.96 ** np.arange(96)).astype(np.float32)
    shelves, prices = np.arange(count) % SHELVES, unit_rows(count, 2)[:, 0]
    return {"shelf": [f"shelf {shelf}" for shelf in shelves], "price": prices}


@cache
def _trained(kind: str) -> "dynucb.Recommender":  # Quoted, for commits that lack it.
    recommender, random = dynucb.Recommender(seed=0), np.random.default_rng(0)
    recommender.add_items(range(ITEMS), _described(kind, ITEMS))
    users, items = random.integers(USERS, size=5000), random.integers(ITEMS, size=5000)
    return recommender.learn(users, items, random.random(5000) < 0.1 + 0.2 * (items % 4 == 0))


class Scan(Timed):
    params, param_names = ("embeddings", "categories"), ("items",)

    def setup(self, kind: str) -> None:
        self.recommender, self.seen = _trained(kind), list(range(0, ITEMS, ITEMS // 200))

    def time_recommend(self, kind: str) -> None:
        where = {"price": slice(0, None)} if kind == "categories" else None
        for user in 2 * [*range(-USERS, USERS)]:
            self.recommender.recommend(user, exclude=self.seen, where=where)

    def time_recommend_many(self, kind: str) -> None:
        self.recommender.recommend_many(range(-USERS, USERS), exclude=self.seen)


class Serving(Timed):
    def setup(self) -> None:
        self.rounds, self.recommender = planted(3000).rounds, dynucb.Recommender(seed=0)
        self.recommender.add_items(range(len(self.rounds.features)), self.rounds.features)

    def time_recommend_and_update(self) -> None:
        dynucb.simulate(self.recommender, self.rounds)

    def time_add_items_singly(self) -> None:
        for item in range(100):
            self.recommender.add_items([-1 - item], self.rounds.features[item : item + 1])


class Memory:
    def peakmem_items(self) -> None:
        recommender, piece = dynucb.Recommender(), _described("embeddings", ITEMS)
        for first in range(0, 10 * ITEMS, ITEMS):
            recommender.add_items(range(first, first + ITEMS), piece)

    def peakmem_users(self) -> None:
        recommender, users = dynucb.Recommender(), np.arange(200_000) % 10_000
        recommender.add_items(range(1000), _described("embeddings", 1000))
        recommender.learn(users, np.arange(200_000) % 997, np.arange(200_000) % 7 == 0)


class Rewards:
    """A user's country sets her taste."""

    params, param_names, unit = ("embeddings", "three ids"), ("items",), "regret"

    def track_shortfall(self, kind: str) -> float:
        """From 0, for the best choices, to 1, for random ones."""
        return float(np.mean([_shortfall(kind, seed) for seed in range(12)]))


def _shortfall(kind: str, seed: int, visits: int = 3000) -> float:
    random, recommender = np.random.default_rng(seed), dynucb.Recommender(seed=seed)
    table = _described("embeddings", 3 if kind == "three ids" else 500)
    recommender.add_items(range(len(table)), table if kind == "embeddings" else None)
    liking = random.normal(size=(4, table.shape[1])) @ table.T
    rates, missed = (0.4 + 0.2 * liking / liking.std()).clip(0, 1), 0.0
    for user in random.integers(1000, size=visits).tolist():
        slate = recommender.recommend(user, 1, context={"country": f"country {user % 4}"})
        rate = rates[user % 4, slate.arms[0]]
        recommender.update(slate, float(random.random() < rate))
        missed += rates[user % 4].max() - rate
    return missed / visits / (rates.max(axis=1).mean() - rates.mean())
