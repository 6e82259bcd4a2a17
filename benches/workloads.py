"""The traffic that benchmarks time."""

import numpy as np

import dynucb

DIM = 25


class Stream:
    """Rounds, also in the form that a loop in Python takes: a block of features for each."""

    def __init__(self, rounds: dynucb.Rounds) -> None:
        assert rounds.users is not None
        self.rounds, self.rewards = rounds, rounds.rewards
        self.blocks = rounds.features[rounds.candidates]
        ids, self.codes = np.unique(rounds.users, return_inverse=True)
        self.population, self.users = ids.tolist(), rounds.users.tolist()

    def serve(self, policy: dynucb.Policy) -> None:
        """`select` and `update`, in the same kind of loop as the NumPy baseline's."""
        blocks, rewards = self.blocks, self.rewards
        for t, user in enumerate(self.users):
            decision = policy.select(blocks[t], user)
            policy.update(decision, rewards[t, decision.index])


def planted(n_rounds: int) -> Stream:
    return Stream(dynucb.datasets.planted(seed=0).rounds(n_rounds, seed=0))


def unit_rows(*shape: int, seed: int = 0) -> np.ndarray:
    rows = np.random.default_rng(seed).standard_normal(shape)
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)
