"""What each policy earns. asv takes larger as worse, so this tracks what it fails to earn."""

import numpy as np

import dynucb

from .entrants import ENTRANTS

SEEDS = range(24)  # Other draws by the policy move the mean of so many by 1 to 2%.


class Regret:
    params, param_names = list(ENTRANTS), ("policy",)
    unit = "regret"

    def track_per_round(self, name: str) -> float:
        """The best candidate's expected reward, less that of the chosen one."""
        regrets = []
        for seed in SEEDS:
            world = ENTRANTS[name].world(seed)
            rounds, expected = world.rounds, world.expected
            chosen = dynucb.simulate(ENTRANTS[name].make(seed=seed), rounds).indices
            regrets.append(expected.max(axis=1) - expected[np.arange(len(rounds)), chosen])
        return float(np.mean(regrets))
