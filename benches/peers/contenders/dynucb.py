"""dynucb's LinUCB through its public methods, with float64 input and every check on."""

from typing import ClassVar

import numpy as np

from benches.peers.contender import Contender, Picks, Rewards
from benches.peers.workloads import Log
from dynucb import LinUCB

SMALL = 0.001


class Dynucb(Contender):
    name = package = "dynucb"
    is_peer = False

    def fit(self, log: Log) -> None:
        if self.workload.is_shared:
            self.policy = LinUCB(self.workload.dim, seed=0).learn(log.features, log.rewards)
        else:
            self.policy = LinUCB(self.workload.dim, per="arm", arms=self.arms, seed=0)
            self.policy.learn(log.features, log.rewards, arms=log.arms)

    def play(self, rounds: list[np.ndarray], rewards: Rewards) -> Picks:
        policy, picks = self.policy, []
        for features, paid in zip(rounds, rewards, strict=True):
            decision = policy.select(features)
            pick = decision.index
            policy.update(decision, paid[pick])
            picks.append(pick)
        return picks

    def choose(self, batch: np.ndarray) -> Picks:
        return self.policy.select_many(batch).indices


class WithoutShortCut(Dynucb):
    """With rewards a thousandth the size, no mean leads by more than a width could make up.

    So it only explores. Peers take the same time whatever the rewards.
    """

    remark, is_checked = "no short cut", False
    enters: ClassVar = {"round": "abc"}

    def fit(self, log: Log) -> None:
        super().fit(log._replace(rewards=SMALL * log.rewards))

    def play(self, rounds: list[np.ndarray], rewards: Rewards) -> Picks:
        policy, picks = self.policy, []
        for features, paid in zip(rounds, rewards, strict=True):
            decision = policy.select(features)
            pick = decision.index
            policy.update(decision, SMALL * paid[pick])
            picks.append(pick)
        return picks
