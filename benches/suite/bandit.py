"""`Bandit` on raw rows: what a round takes, and what it earns."""

import numpy as np

import dynucb

from .raw_worlds import SHAPES, visits
from .timed import Timed


class RawRounds(Timed):
    """Clicks at 2%, and rewards without noise, on which the bumps are in use."""

    params, param_names = ("clicks", "curves"), ("rewards",)

    def setup(self, rewards: str) -> None:
        self.world = visits("linear" if rewards == "clicks" else "curved", 10_000, 0)[0]
        if rewards == "curves":
            self.world = self.world._replace(rewards=self.world.means.tolist())

    def time_select_and_update(self, rewards: str) -> None:
        self.world.play(seed=0)

    def time_learn(self, rewards: str) -> None:
        paid, arms = [row[0] for row in self.world.rewards], np.arange(10_000) % 10
        dynucb.Bandit(seed=0).learn(self.world.rows, paid, arms=arms)


class RawRewards:
    params, param_names = SHAPES, ("shape",)

    def track_shortfall(self, shape: str) -> float:
        """From 0, for the best choices, to 1, for random ones. A fifth of those are clicked."""
        gaps = []
        for seed in range(6):
            world = visits(shape, 10_000, seed, rate=0.2)[0]
            best = world.means.max(axis=1).mean()
            gaps.append((best - world.worth(world.play(seed=seed))) / (best - world.means.mean()))
        return float(np.mean(gaps))

    track_shortfall.unit = "regret"


class UniqueIds:
    def peakmem_learn(self) -> None:
        bandit = dynucb.Bandit(seed=0)
        for first in range(0, 300_000, 10_000):
            rows = [{"request": f"r{t}", "age": t % 61} for t in range(first, first + 10_000)]
            bandit.learn(rows, np.arange(10_000) % 3, arms=np.arange(10_000) % 10)
