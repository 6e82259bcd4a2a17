"""Everything that can be saved, each with a past, and the same future on every platform."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import dynucb
from tests.bandit import traffic
from tests.logs import samples
from tests.recommender import worlds
from tests.serving import policies

ROUNDS = 100


class Kind(NamedTuple):
    make: Callable  # one with a past
    choose: Callable  # (policy, round): a decision or a slate
    has_file: bool = True  # The baselines are only pickled.


def among_rows(policy, t):
    offer = np.random.default_rng(t).normal(size=(len(policies.ARMS), policies.DIM))
    offer[3] = offer[1]  # A tie, so that every policy draws random numbers.
    users = policies.USERS + policies.NEWCOMERS
    if t % 5:
        return policy.select(offer, users[t % len(users)], policies.ARMS)
    return policy.rank(offer, 2, users[t % len(users)], policies.ARMS)


def for_a_visit(bandit, t):
    (row,) = traffic.visits(1, seed=t)
    return bandit.select(row) if t % 5 else bandit.rank(row, 2)


def from_a_catalogue(rec, t):
    users, among = policies.USERS + policies.NEWCOMERS, None if t % 3 else rec.items[:12]
    return rec.recommend(users[t % len(users)], 3, context=worlds.CONTEXTS[t % 4], among=among)


def for_columns(policy, t):
    row = {"city": ["Zürich", "Oslo", "Rome"][t % 3], "income": 900.0 * t, "member": t % 2 == 0}
    return policy.select(row, user="ann")


def fitted():
    return dynucb.fit(samples.as_columns(samples.sample()), "linucb", **samples.ROLES, seed=0)


def _matrix_kinds():
    """The explorers take turns. GradientLinUCB comes with its own."""
    for kind, explore in zip(policies.KINDS, itertools.cycle(policies.EXPLORERS.values())):
        settings = {} if kind == "gradient" else {"explore": explore}
        yield kind, Kind(partial(policies.seasoned, kind, **settings), among_rows)


KINDS = dict(_matrix_kinds()) | {
    "bandit": Kind(partial(traffic.trained, floors={7: 0.1}), for_a_visit),
    "recommender": Kind(worlds.seasoned, from_a_catalogue),
    "embeddings": Kind(partial(worlds.trained, "embeddings", 3000), from_a_catalogue),
    "encoded": Kind(fitted, for_columns),
    "popularity": Kind(partial(dynucb.Popularity, seed=0), among_rows, has_file=False),
    "uniform": Kind(partial(dynucb.Uniform, seed=0), among_rows, has_file=False),
}


def reward_for(choice, t):
    """It depends on the choice, and is the same bits everywhere."""
    if isinstance(choice, dynucb.Slate):
        return [float((t + index) % 3 == 0) for index in choice.indices.tolist()]
    return float((t + choice.index) % 3 == 0)


def go_on(choose, update, first=1, rounds=ROUNDS):
    """Choose and reward in turn. Returns the picks, and their propensities or else -1."""
    picks, chances = [], []
    for t in range(first, first + rounds):
        choice = choose(t)
        update(choice, reward_for(choice, t))
        for slot in choice if isinstance(choice, dynucb.Slate) else [choice]:
            picks.append(slot.arm)
            chances.append(-1.0 if slot.propensity is None else slot.propensity)
    return {"picks": picks, "chances": chances}


def future_of(name, policy, waiting):
    """The picks that follow the late reward for a choice."""
    policy.update(waiting, reward_for(waiting, 0))
    return go_on(partial(KINDS[name].choose, policy), policy.update)


def future_of_ledger(ledger, waiting):
    """The same, for the id of a decision."""
    assert ledger.reward(waiting, 1.0)
    return go_on(
        partial(for_a_visit, ledger), lambda choice, reward: ledger.reward(choice.id, reward)
    )
