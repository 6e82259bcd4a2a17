"""contextualbandits, in its default float32 with Sherman-Morrison updates, and fed float32.

It enters twice. Its `LinUCB` has a model for each arm, and visits them all through joblib in every
call. Its public `LinearRegression` is the compiled model inside that policy: a loop over those
skips joblib, and one alone is a shared model.
"""

from typing import ClassVar

import numpy as np
from contextualbandits.linreg import LinearRegression
from contextualbandits.online import LinUCB

from benches.peers.contender import MODES, Contender, Picks, Rewards
from benches.peers.workloads import Log


class _InFloat32(Contender):
    package, remark = "contextualbandits", "float32"

    def convert_log(self, log: Log) -> Log:
        return Log(log.features.astype(np.float32), log.arms, log.rewards.astype(np.float32))

    def convert_rounds(self, features: np.ndarray) -> list[np.ndarray]:
        return [np.array(x, np.float32, ndmin=2) for x in features]

    def convert_batch(self, features: np.ndarray) -> np.ndarray:
        return features.reshape(-1, self.workload.dim).astype(np.float32)


class Policy(_InFloat32):
    name = "contextualbandits"
    enters: ClassVar = dict.fromkeys(MODES, "bc")

    def fit(self, log: Log) -> None:
        self.policy = LinUCB(len(self.arms), fit_intercept=False, random_state=1).fit(*log)

    def play(self, rounds: list[np.ndarray], rewards: Rewards) -> Picks:
        policy, picks = self.policy, []
        for x, paid in zip(rounds, rewards, strict=True):
            chosen = policy.predict(x)
            policy.partial_fit(x, chosen, np.array([paid[chosen[0]]], np.float32))
            picks.append(chosen[0])
        return picks

    def choose(self, batch: np.ndarray) -> Picks:
        return self.policy.predict(batch)


class Regressors(_InFloat32):
    name = "contextualbandits.linreg"
    workarounds: ClassVar = dict.fromkeys(MODES, "abc")

    def fit(self, log: Log) -> None:
        self.models = []
        for rows in self.rows_by_model(log.arms):
            model, rewards = LinearRegression(fit_intercept=False), log.rewards[rows]
            if len(rewards):
                x = log.features if self.workload.is_shared else log.features.take(rows, axis=0)
                model.fit(x, rewards)
            self.models.append(model)

    def play(self, rounds: list[np.ndarray], rewards: Rewards) -> Picks:
        models, is_shared, picks = self.models, self.workload.is_shared, []
        for x, paid in zip(rounds, rewards, strict=True):
            if is_shared:
                pick = models[0].predict_ucb(x).argmax()
                models[0].partial_fit(x[pick : pick + 1], [paid[pick]])
            else:
                pick = np.concatenate([model.predict_ucb(x) for model in models]).argmax()
                models[pick].partial_fit(x, [paid[pick]])
            picks.append(pick)
        return picks

    def choose(self, batch: np.ndarray) -> Picks:
        if self.workload.is_shared:
            return self.models[0].predict_ucb(batch).reshape(-1, len(self.arms)).argmax(axis=1)
        return np.argmax([model.predict_ucb(batch) for model in self.models], axis=0)
