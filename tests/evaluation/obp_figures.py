"""The inputs that dynucb and the Open Bandit Pipeline are both given. Run this file, where obp
0.5.7 is installed, to print its figures for `test_obp.py`. It does not import dynucb.
"""

import sys
from pathlib import Path

import numpy as np

N_ARMS = 5


def expected_reward(high, arms):
    """A reward model that is fixed, so that both packages use the very same one."""
    return 0.05 + 0.08 * arms + 0.2 * high * (arms % 2)


def made_up(is_uniform):
    """A log, and the chances that the evaluated policy gives each arm in each row."""
    random, rows = np.random.RandomState(0), np.arange(2000)  # Its stream is frozen for good.
    logger = random.dirichlet(np.full(N_ARMS, 2.0), len(rows))
    chances = random.dirichlet(np.ones(N_ARMS), len(rows))
    if is_uniform:  # obp's replay takes only a uniform logger and a deterministic policy.
        logger, chances = np.full_like(logger, 1 / N_ARMS), np.eye(N_ARMS)[chances.argmax(axis=1)]
    arms = (logger.cumsum(axis=1) > random.rand(len(rows), 1)).argmax(axis=1)
    high = random.randint(2, size=len(rows))
    clicks = (random.rand(len(rows)) < 0.1 + 0.1 * arms * high).astype(int)
    return {"arm": arms, "click": clicks, "p": logger[rows, arms], "high": high}, chances


def main():
    import pandas as pd
    from obp import ope

    estimators = {
        "ips": ope.InverseProbabilityWeighting(),
        "snips": ope.SelfNormalizedInverseProbabilityWeighting(),
        "dr": ope.DoublyRobust(),
        "replay": ope.ReplayMethod(),
    }

    def show(title, names, **inputs):
        print(title, {n: float(estimators[n].estimate_policy_value(**inputs)) for n in names})

    for is_uniform in False, True:
        log, chances = made_up(is_uniform)
        model = expected_reward(log["high"][:, None], np.arange(N_ARMS))
        show(
            f"is_uniform={is_uniform}",
            list(estimators)[: 3 + is_uniform],
            reward=log["click"],
            action=log["arm"],
            pscore=log["p"],
            action_dist=chances[:, :, None],
            estimated_rewards_by_reg_model=model[:, :, None],
        )
    for path in map(Path, sys.argv[1:]):  # Open Bandit's logs
        log = pd.read_csv(path)
        show(
            path.name,
            ["ips", "snips", "dr"],
            reward=log["click"].to_numpy(),
            action=log["item_id"].to_numpy(),
            pscore=log["propensity_score"].to_numpy(),
            position=log["position"].to_numpy() - 1,
            action_dist=np.full((len(log), 80, 3), 1 / 80),
            estimated_rewards_by_reg_model=np.full((len(log), 80, 3), 0.004),
        )


if __name__ == "__main__":
    main()
