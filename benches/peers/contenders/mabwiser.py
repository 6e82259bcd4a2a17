"""mabwiser's LinUCB, on contiguous arrays, which it does not copy, with one job and no scaling.

It has no shared model. So on a, one arm learns every row, and `predict_expectations` scores the
candidates as if they were that arm's contexts.
"""

from typing import ClassVar

import numpy as np
from mabwiser.mab import MAB, LearningPolicy

from benches.peers.contender import MODES, Contender, Picks, Rewards
from benches.peers.workloads import Log


class Mabwiser(Contender):
    name = package = "mabwiser"
    workarounds: ClassVar = dict.fromkeys(MODES, "a")

    def convert_rounds(self, features: np.ndarray) -> list[np.ndarray]:
        return list(features if self.workload.is_shared else features[:, None])

    def fit(self, log: Log) -> None:
        self.mab = MAB(self.arms[: self.workload.n_models], LearningPolicy.LinUCB())
        self.mab.fit(log.arms, log.rewards, log.features)

    def play(self, rounds: list[np.ndarray], rewards: Rewards) -> Picks:
        mab, picks = self.mab, []
        for x, paid in zip(rounds, rewards, strict=True):
            if self.workload.is_shared:
                pick = self._scores(x).argmax()
                mab.partial_fit([0], [paid[pick]], x[pick : pick + 1])
            else:
                pick = mab.predict(x)
                mab.partial_fit([pick], [paid[pick]], x)
            picks.append(pick)
        return picks

    def choose(self, batch: np.ndarray) -> Picks:
        if not self.workload.is_shared:
            return self.mab.predict(batch)
        scores = self._scores(batch.reshape(-1, self.workload.dim))
        return scores.reshape(batch.shape[:2]).argmax(axis=1)

    def _scores(self, rows: np.ndarray) -> np.ndarray:
        return np.array([scores[0] for scores in self.mab.predict_expectations(rows)])
