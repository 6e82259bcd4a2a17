"""A world in which a user's country sets her taste, and most visits are first ones."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from dynucb import AutoUCB, LinUCB, Recommender

COUNTRIES, ITEMS, FEATURES, OFFERED, VISITS, RETURNING = 8, 500, 10, 25, 10_000, 0.5


class World(NamedTuple):
    items: np.ndarray
    users: list[int]  # of each visit, like the rest
    countries: np.ndarray
    offered: np.ndarray
    rates: np.ndarray
    clicks: np.ndarray

    def share(self, picks: list[int]) -> float:
        """Over first visits, from 0 for random choices to 1 for the best."""
        firsts = np.unique(self.users, return_index=True)[1]
        rates, chosen = self.rates[firsts], self.rates[firsts, np.array(picks)[firsts]]
        return float((chosen.mean() - rates.mean()) / (rates.max(axis=1).mean() - rates.mean()))


def world(seed: int) -> World:
    random = np.random.default_rng(seed)
    items = random.normal(size=(ITEMS, FEATURES))
    items /= np.linalg.norm(items, axis=1, keepdims=True)
    so_far = np.cumsum(random.random(VISITS) > RETURNING)
    users = np.where(np.diff(so_far, prepend=0), so_far, random.integers(so_far + 1))
    homes = random.integers(COUNTRIES, size=VISITS + 1)
    tastes = random.normal(size=(COUNTRIES, FEATURES))[homes]
    tastes += random.normal(0, 0.3, tastes.shape)
    offered = random.random((VISITS, ITEMS)).argpartition(OFFERED)[:, :OFFERED]
    rates = (0.3 + 0.15 * np.einsum("td,tcd->tc", tastes[users], items[offered])).clip(0, 1)
    clicks = (random.random(rates.shape) < rates).astype(float)
    return World(items, users.tolist(), homes[users], offered, rates, clicks)


def recommend(world: World, is_told: bool = True) -> float:
    recommender, picks = Recommender(seed=0), []
    recommender.add_items(range(ITEMS), world.items)
    for t, (user, offered) in enumerate(zip(world.users, world.offered.tolist(), strict=True)):
        context = {"country": f"country {world.countries[t]}"} if is_told else None
        slate = recommender.recommend(user, 1, context=context, among=offered)
        picks.append(offered.index(slate.arms[0]))
        recommender.update(slate, world.clicks[t, picks[-1]])
    return world.share(picks)


def cross(world: World, make: Callable[[int], Any]) -> float:
    """The item's features and a constant, and those again in the place of the user's country."""
    items, picks = np.column_stack([world.items, np.ones(ITEMS)]), []
    policy = make((1 + COUNTRIES) * (1 + FEATURES))
    places = np.column_stack([np.ones(COUNTRIES), np.eye(COUNTRIES)])
    crosses = [np.kron(place, items) for place in places]
    for t, user in enumerate(world.users):
        decision = policy.select(crosses[world.countries[t]][world.offered[t]], user)
        picks.append(decision.index)
        policy.update(decision, world.clicks[t, decision.index])
    return world.share(picks)


def first_visits(seeds: list[int]) -> Iterator[tuple[str, np.ndarray]]:
    plays: dict[str, Callable[[World], float]] = {
        "`Recommender`, not told the country": lambda w: recommend(w, is_told=False),
        "`Recommender`, with `context`": recommend,
        "`AutoUCB` on crosses": lambda w: cross(w, lambda d: AutoUCB(d, seed=0)),
    }
    for alpha in 0.1, 0.3, 1.0:
        plays[f"`LinUCB` on crosses, alpha {alpha}"] = lambda w, alpha=alpha: cross(
            w, lambda d: LinUCB(d, alpha=alpha, ridge=10, seed=0)
        )
    worlds = list(map(world, seeds))
    for name, play in plays.items():
        yield name, np.array([100 * play(each) for each in worlds])
