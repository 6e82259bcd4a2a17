"""What AutoUCB earns in rough traffic and in a changing world, and what that costs in time."""

import numpy as np

import dynucb

from .rough_worlds import WORLDS

SEEDS = range(8)
GUARDED = [
    "plain",
    "units from 1e-3 to 1e6",
    "and a bot that always clicks",
    "0.1% of rewards are 1000",
    "rewards grow 1000 times",
]


def changing(seed: int) -> dynucb.Rounds:
    world = dynucb.datasets.planted(n_users=200, n_communities=4, seed=seed)
    return world.rounds(16_000, seed=seed, change_at=8000)


class RoughTraffic:
    params, param_names = GUARDED, ("world",)

    def setup(self, name: str) -> None:
        self.rounds = WORLDS[name](0).rounds()
        self.time_simulate(name)

    def time_simulate(self, name: str) -> None:
        dynucb.simulate(dynucb.AutoUCB(self.rounds.n_features, seed=0), self.rounds)

    def track_shortfall(self, name: str) -> float:
        """From 0, for the best choices, to 1, for random ones."""
        return 1 - float(np.mean([WORLDS[name](seed).skill(dynucb.AutoUCB) for seed in SEEDS]))

    track_shortfall.unit = "regret"


class Change:
    def setup(self) -> None:
        self.rounds = changing(0)
        self.time_simulate()

    def time_simulate(self) -> None:
        dynucb.simulate(dynucb.AutoUCB(25, seed=0), self.rounds)

    def track_shortfall(self) -> float:
        """The best reward on offer, less the one that was paid."""
        gaps = []
        for rounds in map(changing, SEEDS):
            paid = dynucb.simulate(dynucb.AutoUCB(25, seed=0), rounds).rewards
            gaps.append(rounds.rewards.max(axis=1).mean() - paid.mean())
        return float(np.mean(gaps))

    track_shortfall.unit = "regret"
