"""gittins, a Rust engine with hashed features, on dicts that are built before the clock starts.

Its table has eight slots or more for each weight: a smaller one is no faster, and learns less. It
forgets nothing, since the world does not change. It has no batches, and learns only from its own
decisions, so a fit offers it each logged row as the only candidate.
"""

from typing import Any, ClassVar

import gittins
import numpy as np

from benches.peers.contender import Contender, Picks, Rewards
from benches.peers.workloads import Log

Features = dict[str, float]
Offer = tuple[Features, list[tuple[str, Features]]]


class Gittins(Contender):
    name = package = "gittins"
    is_linucb = False
    enters: ClassVar = {"round": "abc", "fit": "abc"}
    workarounds: ClassVar = {"fit": "abc"}

    def convert_log(self, log: Log) -> list[tuple[Offer, float]]:
        rows = zip(self._dicts(log.features), log.arms, log.rewards.tolist(), strict=True)
        if self.workload.is_shared:
            return [(({}, [("", row)]), reward) for row, _, reward in rows]
        return [((row, [(str(arm), {})]), reward) for row, arm, reward in rows]

    def convert_rounds(self, features: np.ndarray) -> list[Offer]:
        if self.workload.is_shared:
            return [({}, [("", row) for row in self._dicts(block)]) for block in features]
        candidates: list[Any] = [(str(arm), {}) for arm in self.arms]
        return [(row, candidates) for row in self._dicts(features)]

    def fit(self, log: list[tuple[Offer, float]]) -> None:
        bits = (8 * self.workload.n_models * self.workload.dim).bit_length()
        self.state = state = gittins.create(bits=bits, horizon=1.0, forgetfulness=1.0)
        for (context, candidates), reward in log:
            decision = gittins.decide(state, context, candidates, 0.0, "")
            gittins.learn(state, decision.decision_id, reward, 0.0)

    def play(self, rounds: list[Offer], rewards: Rewards) -> Picks:
        state, picks = self.state, []
        for (context, candidates), paid in zip(rounds, rewards, strict=True):
            decision = gittins.decide(state, context, candidates, 0.0, "")
            pick = decision.chosen
            gittins.learn(state, decision.decision_id, paid[pick], 0.0)
            picks.append(pick)
        return picks

    def _dicts(self, rows: np.ndarray) -> list[Features]:
        names = list(map(str, range(self.workload.dim)))
        return [dict(zip(names, row, strict=True)) for row in rows.tolist()]
