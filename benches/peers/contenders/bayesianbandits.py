"""bayesianbandits' `NormalRegressor` under Thompson sampling, with the tests for NaN turned off.

It has no closed form of LinUCB: its upper bound is a quantile of 1,000 draws for each candidate.
Thompson sampling takes one draw, which serves a whole batch, and is its fastest policy.

On a, the regressor is sampled directly, which skips the featurizer of the agent for shared models.
"""

from typing import ClassVar

import numpy as np
from bayesianbandits import Arm, ContextualAgent, NormalRegressor, ThompsonSampling
from sklearn import config_context

from benches.peers.contender import MODES, Contender, Picks, Rewards
from benches.peers.workloads import Log


class BayesianBandits(Contender):
    name = package = "bayesianbandits"
    is_linucb = False
    workarounds: ClassVar = dict.fromkeys(MODES, "a")

    def convert_rounds(self, features: np.ndarray) -> list[np.ndarray]:
        return list(features if self.workload.is_shared else features[:, None])

    @config_context(assume_finite=True)
    def fit(self, log: Log) -> None:
        self.models = [NormalRegressor(alpha=1.0, beta=1.0) for _ in range(self.workload.n_models)]
        arms = [Arm(arm, learner=model) for arm, model in enumerate(self.models)]
        self.agent = ContextualAgent(arms, ThompsonSampling(), random_seed=0)
        for arm, rows in zip(arms, self.rows_by_model(log.arms), strict=True):
            if len(rewards := log.rewards[rows]):
                arm.update(log.features[rows], rewards)

    @config_context(assume_finite=True)
    def play(self, rounds: list[np.ndarray], rewards: Rewards) -> Picks:
        agent, shared, picks = self.agent, self.models[0], []
        for x, paid in zip(rounds, rewards, strict=True):
            if self.workload.is_shared:
                pick = shared.sample(x).argmax()
                shared.partial_fit(x[pick : pick + 1], np.array([paid[pick]]))
            else:
                (pick,) = agent.pull(x)
                agent.update(x, np.array([paid[pick]]))
            picks.append(pick)
        return picks

    @config_context(assume_finite=True)
    def choose(self, batch: np.ndarray) -> Picks:
        if not self.workload.is_shared:
            return self.agent.pull(batch)
        draws = self.models[0].sample(batch.reshape(-1, self.workload.dim))
        return draws.reshape(batch.shape[:2]).argmax(axis=1)
