"""River's LinUCBDisjoint, on dicts with integer keys. Its widths include the noise of the reward.

It has no shared model, so on a the `BayesianLinearRegression` inside it scores each candidate. It
has no bulk fit either, so a fit hands data frames to `learn_many` of those regressions, which the
policy keeps in a private attribute. Their `predict_many` gives no widths, so there are no batches.
"""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from river.bandit import LinUCBDisjoint

from benches.peers.contender import Contender, Picks, Rewards
from benches.peers.workloads import Log


class River(Contender):
    name, package = "River", "river"
    enters: ClassVar = {"round": "abc", "fit": "abc"}
    workarounds: ClassVar = {"round": "a", "fit": "abc"}

    def convert_rounds(self, features: np.ndarray) -> list[Any]:
        if self.workload.is_shared:
            return [[dict(enumerate(row)) for row in block] for block in features.tolist()]
        return [dict(enumerate(row)) for row in features.tolist()]

    def fit(self, log: Log) -> None:
        self.policy = LinUCBDisjoint(seed=0)
        self.models = self.policy._bayes_lin_regs
        for arm, rows in enumerate(self.rows_by_model(log.arms)):
            frame = pd.DataFrame(log.features[rows], copy=False)
            self.models[arm].learn_many(frame, pd.Series(log.rewards[rows], copy=False))

    def play(self, rounds: list[Any], rewards: Rewards) -> Picks:
        policy, shared, picks = self.policy, self.models[0], []
        for x, paid in zip(rounds, rewards, strict=True):
            if self.workload.is_shared:
                scores = [belief.mu + belief.sigma for belief in map(shared.predict_dist_one, x)]
                pick = scores.index(max(scores))
                shared.learn_one(x[pick], paid[pick])
            else:
                pick = policy.pull(self.arms, x)
                policy.update(pick, x, paid[pick])
            picks.append(pick)
        return picks
