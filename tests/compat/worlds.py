"""One stream of rounds, and what a policy earns on it with no wrapper."""

import numpy as np

import dynucb
from tests.policies import kinds

ARMS, DIM, ROUNDS = 3, 2, 150

_random = np.random.default_rng(0)
USERS = _random.choice([2, 3, 5], ROUNDS).tolist()
CONTEXTS = _random.normal(size=(ROUNDS, DIM))
_tastes = _random.normal(size=(6, ARMS, DIM))
REWARDS = 1.0 * (
    np.einsum("tad,td->ta", _tastes[USERS], CONTEXTS) > _random.normal(size=(ROUNDS, 1))
)
LOGGED = _random.integers(ARMS, size=ROUNDS).tolist()

#: It learns from `update` and not from `learn`, so it shows whether a wrapper rewards decisions.
LEARNING_EXPLORER = dynucb.ExponentiatedGradient([0, 0.3, 0.9], 0.5, 0.01, 0.2)


def make(kind, dim=DIM, explore=LEARNING_EXPLORER):
    """A policy for contexts of `dim` features."""
    return kinds.make(kind, explore, dim if kind in kinds.BY_ARM else ARMS * dim)


def table(kind, context):
    return np.tile(context, (ARMS, 1)) if kind in kinds.BY_ARM else np.kron(np.eye(ARMS), context)


def play(kind, replay=False):
    """The decisions and their rewards. A replay skips rounds in which the log chose otherwise."""
    policy, decisions, rewards = make(kind), [], []
    for t in range(ROUNDS):
        decision = policy.select(table(kind, CONTEXTS[t]), USERS[t], range(ARMS))
        decisions.append(decision)
        if not replay or decision.arm == LOGGED[t]:
            rewards.append(REWARDS[t, decision.arm])
            policy.update(decision, rewards[-1])
    return decisions, rewards, policy


def assert_same_model(kind, one, other):
    assert one.n_updates == other.n_updates > 0
    got, wanted = (p.predict(table(kind, CONTEXTS[0]), USERS[0], range(ARMS)) for p in (one, other))
    np.testing.assert_array_equal(got, wanted)
    np.testing.assert_array_equal(one.epsilon_probabilities, other.epsilon_probabilities)
