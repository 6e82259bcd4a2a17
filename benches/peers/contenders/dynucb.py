"""dynucb's LinUCB through its public methods, with float64 input and every check on."""

import numpy as np

from benches.peers.contender import Contender, Picks, Rewards
from benches.peers.workloads import Log
from dynucb import LinUCB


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
