"""Open Bandit Pipeline's LinUCB, whose `epsilon` is alpha. It has no shared model and no batches.

It learns one row at a time, and copies every model after each `batch_size` rows. So a fit sets that
size to the whole log, and rounds set it to 1.
"""

from typing import ClassVar

import numpy as np
from obp.policy import LinUCB

from benches.peers.contender import Contender, Picks, Rewards
from benches.peers.workloads import Log

Rows = list[tuple[int, float, np.ndarray]]


class OpenBanditPipeline(Contender):
    name = package = "obp"
    enters: ClassVar = {"round": "bc", "fit": "bc"}
    workarounds: ClassVar = {"fit": "bc"}

    def convert_log(self, log: Log) -> Rows:
        columns = log.arms.tolist(), log.rewards.tolist(), log.features[:, None]
        return list(zip(*columns, strict=True))

    def convert_rounds(self, features: np.ndarray) -> list[np.ndarray]:
        return list(features[:, None])

    def fit(self, log: Rows) -> None:
        self.policy = LinUCB(self.workload.dim, len(self.arms), batch_size=len(log), epsilon=1.0)
        for arm, reward, context in log:
            self.policy.update_params(arm, reward, context)
        self.policy.batch_size = 1

    def play(self, rounds: list[np.ndarray], rewards: Rewards) -> Picks:
        policy, picks = self.policy, []
        for context, paid in zip(rounds, rewards, strict=True):
            pick = policy.select_action(context)[0]
            policy.update_params(pick, paid[pick], context)
            picks.append(pick)
        return picks
