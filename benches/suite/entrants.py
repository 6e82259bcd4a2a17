"""Each policy and explorer, in a world where it has something to learn."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

import dynucb
from dynucb import Explorer, Policy, Rounds

from .workloads import DIM, unit_rows

ROUNDS, USERS, ARMS = 5000, 100, 10


@dataclass
class World:
    rounds: Rounds
    expected: np.ndarray  # each candidate's mean reward

    @cached_property
    def offers(self) -> np.ndarray:
        """What `select` takes in each round."""
        features, candidates = self.rounds.features, self.rounds.candidates
        return features if candidates is None else features[candidates]


def _planted(seed: int, n_communities: int) -> World:
    data = dynucb.datasets.planted(n_users=USERS, n_communities=n_communities, seed=0)
    rounds = data.rounds(ROUNDS, seed=seed)
    liking = np.einsum("cd,id->ci", data.tastes, data.features)
    return World(rounds, liking[data.communities[rounds.users][:, None], rounds.candidates])


def _clicks(seed: int) -> World:
    contexts = unit_rows(ROUNDS, DIM, seed=2 * seed + 1)
    chances = 1 / (1 + np.exp(-5 * np.einsum("td,ad->ta", contexts, unit_rows(ARMS, DIM))))
    clicks = np.random.default_rng(2 * seed + 2).random(chances.shape) < chances
    return World(Rounds(contexts, clicks, users=np.arange(ROUNDS) % USERS), chances)


one_taste = cache(partial(_planted, n_communities=1))
communities = cache(partial(_planted, n_communities=4))
clicks = cache(_clicks)


class Entrant(NamedTuple):
    world: Callable[[int], World]  # from a seed
    make: Callable[..., Policy]  # from seed=


def _per_arm(kind: Callable[..., Policy], **settings: object) -> Entrant:
    return Entrant(clicks, partial(kind, DIM, arms=range(ARMS), **settings))


def _exploring(explorer: Explorer) -> Entrant:
    return _per_arm(dynucb.LinUCB, per="arm", alpha=0, explore=explorer)


def _goblin(**settings: object) -> Policy:
    """A commit that lacks it fails only its own benchmarks, which the guard then calls new."""
    homes = dynucb.datasets.planted(n_users=USERS, n_communities=4, seed=0).communities
    members = np.argsort(homes, kind="stable")  # Friends are neighbours in this order.
    friends = np.vstack([np.column_stack([members[:-gap], members[gap:]]) for gap in (1, 2, 3)])
    return dynucb.GOBLin(DIM, friends=friends, **settings)


POLICIES = {
    "shared": Entrant(one_taste, partial(dynucb.LinUCB, DIM)),
    "per_user": Entrant(communities, partial(dynucb.LinUCB, DIM, per="user", alpha=0.3)),
    "per_arm": _per_arm(dynucb.LinUCB, per="arm"),
    "logistic": _per_arm(dynucb.LogisticUCB, per="arm"),
    "dynucb_mean": Entrant(communities, partial(dynucb.DynUCB, DIM, alpha=0.3)),
    "dynucb_pooled": Entrant(
        communities, partial(dynucb.DynUCB, DIM, centroid="pooled", alpha=0.3)
    ),
    "club": Entrant(communities, partial(dynucb.CLUB, DIM, range(USERS), alpha=0.3, alpha2=0.5)),
    "goblin": Entrant(communities, _goblin),
    "hierarchical": Entrant(communities, partial(dynucb.HierarchicalUCB, DIM)),
    "auto": Entrant(communities, partial(dynucb.AutoUCB, DIM)),
}
EXPLORERS = {
    "epsilon_greedy": _exploring(dynucb.EpsilonGreedy()),
    "epsilon_decreasing": _exploring(dynucb.EpsilonDecreasing()),
    "gradient": _per_arm(dynucb.GradientLinUCB),
    "thompson": _exploring(dynucb.Thompson(0.5)),
    "square_cb": _exploring(dynucb.SquareCB()),
}
ENTRANTS = POLICIES | EXPLORERS
