"""The time of each kind of call, for each policy."""

import numpy as np

import dynucb

from .entrants import ARMS, ENTRANTS, POLICIES, ROUNDS
from .timed import Timed


class Rounds(Timed):
    """5,000 rounds from a new policy: fused in one kernel, and called from Python."""

    params, param_names = list(ENTRANTS), ("policy",)

    def setup(self, name: str) -> None:
        world, self.policy = ENTRANTS[name].world(0), ENTRANTS[name].make(seed=0)
        self.rounds, self.offers = world.rounds, world.offers

    def time_simulate(self, name: str) -> None:
        dynucb.simulate(self.policy, self.rounds)

    def time_select_and_update(self, name: str) -> None:
        policy, rounds, offers = self.policy, self.rounds, self.offers
        for offer, user, rewards in zip(offers, rounds.users.tolist(), rounds.rewards, strict=True):
            decision = policy.select(offer, user)
            policy.update(decision, rewards[decision.index])


class Batches(Timed):
    """5,000 rows or offers in one call, to a policy that has learned as many."""

    params, param_names = list(POLICIES), ("policy",)

    def setup(self, name: str) -> None:
        world = POLICIES[name].world(0)
        rounds, self.offers = world.rounds, world.offers
        self.policy, self.users = POLICIES[name].make(seed=0), rounds.users
        self.arms = np.arange(ROUNDS) % ARMS
        shown = np.arange(ROUNDS), self.arms
        self.rows = self.offers[shown] if self.offers.ndim == 3 else self.offers
        self.rewards = rounds.rewards[shown]
        self.time_learn(name)

    def time_learn(self, name: str) -> None:
        self.policy.learn(self.rows, self.rewards, users=self.users, arms=self.arms)

    def time_select_many(self, name: str) -> None:
        self.policy.select_many(self.offers, self.users)
