"""coba's LinUCBLearner, on tuples, with only the terms that the world needs. It has no batches.

It has one model, and does not tell its scores. So on b the context is crossed with a one-hot arm,
which makes 250 features. On c that would be 6,400, and an inverse of 330 MB to rewrite for each
row: too slow to train, so it does not enter. It learns a log one row at a time, and the fit is
timed only on a, since b's is several times as slow again.
"""

from typing import Any, ClassVar

import numpy as np
from coba import LinUCBLearner

from benches.peers.contender import Contender, Picks, Rewards
from benches.peers.workloads import Log


class Coba(Contender):
    name = package = "coba"
    enters: ClassVar = {"round": "ab", "fit": "a"}
    workarounds: ClassVar = {"round": "b", "fit": "a"}

    def convert_log(self, log: Log) -> list[tuple[Any, Any, float]]:
        rows = zip(map(tuple, log.features.tolist()), log.arms, log.rewards.tolist(), strict=True)
        if self.workload.is_shared:
            return [(None, row, reward) for row, _, reward in rows]
        actions = self._one_hot()
        return [(row, actions[arm], reward) for row, arm, reward in rows]

    def convert_rounds(self, features: np.ndarray) -> list[tuple[Any, list[Any]]]:
        if self.workload.is_shared:
            return [(None, list(map(tuple, block))) for block in features.tolist()]
        actions = self._one_hot()
        return [(tuple(row), actions) for row in features.tolist()]

    def fit(self, log: list[tuple[Any, Any, float]]) -> None:
        self.learner = LinUCBLearner(features=["a" if self.workload.is_shared else "ax"])
        for context, action, reward in log:
            self.learner.learn(context, action, reward, 1.0)

    def play(self, rounds: list[tuple[Any, list[Any]]], rewards: Rewards) -> Picks:
        learner, picks = self.learner, []
        for (context, actions), paid in zip(rounds, rewards, strict=True):
            action, probability = learner.predict(context, actions)
            pick = actions.index(action)
            learner.learn(context, action, paid[pick], probability)
            picks.append(pick)
        return picks

    def _one_hot(self) -> list[tuple[float, ...]]:
        return list(map(tuple, np.eye(len(self.arms)).tolist()))
