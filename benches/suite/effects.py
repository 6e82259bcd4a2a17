"""What AutoUCB earns with item effects and friends, and what they cost."""

from functools import cache

import numpy as np

import dynucb

from .timed import Timed
from .workloads import DIM, unit_rows

SEEDS, USERS, ITEMS, FANS = range(8), 600, 500, np.arange(1, 100_001)
OPTIONS = ["item effects", "friends", "both", "both, of no use"]


@cache
def _world(seed: int, is_useful: bool) -> tuple[dynucb.Rounds, np.ndarray, np.ndarray]:
    """Rounds among many small communities, each candidate's mean reward, and the friends."""
    data = dynucb.datasets.planted(n_users=USERS, n_items=ITEMS, n_communities=60, seed=seed)
    rounds, random = data.rounds(10_000, seed=seed), np.random.default_rng(seed)
    effects = random.normal(0, 0.2 * is_useful, ITEMS)[rounds.candidates]
    liking = np.einsum("cd,id->ci", data.tastes, data.features)
    means = liking[data.communities[rounds.users][:, None], rounds.candidates] + effects
    friends = np.argwhere(data.communities[:, None] == data.communities)
    paid = rounds.rewards + effects
    rounds = dynucb.Rounds(data.features, paid, candidates=rounds.candidates, users=rounds.users)
    return rounds, means, friends if is_useful else random.permutation(USERS)[friends]


def _start(option: str, seed: int) -> tuple[dynucb.Policy, dynucb.Rounds, np.ndarray]:
    rounds, means, friends = _world(seed, "no use" not in option)
    friends = None if option == "item effects" else friends
    policy = dynucb.AutoUCB(DIM, item_effects=option != "friends", friends=friends, seed=seed)
    return policy, rounds, means


class Effects(Timed):
    params, param_names = OPTIONS, ("option",)

    def setup(self, option: str) -> None:
        self.policy, self.rounds, _ = _start(option, 0)

    def time_simulate(self, option: str) -> None:
        dynucb.simulate(self.policy, self.rounds)

    def time_select_and_update(self, option: str) -> None:
        policy, rounds = self.policy, self.rounds
        for t, (items, user) in enumerate(
            zip(rounds.candidates, rounds.users.tolist(), strict=True)
        ):
            decision = policy.select(rounds.features[items], user, items.tolist())
            policy.update(decision, rounds.rewards[t, decision.index])


class EffectsRegret:
    params, param_names, unit = OPTIONS, ("option",), "regret"

    def track_per_round(self, option: str) -> float:
        """The best candidate's expected reward, less that of the chosen one."""
        regrets = []
        for seed in SEEDS:
            policy, rounds, means = _start(option, seed)
            chosen = dynucb.simulate(policy, rounds).indices
            regrets.append(means.max(axis=1) - means[np.arange(len(rounds)), chosen])
        return float(np.mean(regrets))


class Hub(Timed):
    """A user with 100,000 friends, of whom 1,000 have come."""

    def setup(self) -> None:
        self.policy = dynucb.AutoUCB(DIM, friends=np.column_stack([0 * FANS, FANS]), seed=0)
        self.policy.learn(unit_rows(1000, DIM), np.ones(1000), users=FANS[::100])
        self.offer = unit_rows(25, DIM)

    def time_her_rounds(self) -> None:
        for _ in range(500):
            self.policy.update(self.policy.select(self.offer, 0), 1.0)

    def time_forget_her(self) -> None:
        self.policy.forget(0)


class ManyItems:
    def peakmem_learn(self) -> None:
        items, policy = np.arange(500_000), dynucb.AutoUCB(1, item_effects=True)
        policy.learn(np.ones((len(items), 1)), items % 2, users=items % 99, arms=items)
