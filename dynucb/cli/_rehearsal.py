"""Every kind of public call, on made-up data, to compile whatever else they need."""

import copy
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import dynucb
from dynucb import Explorer, Policy, Rounds
from dynucb.compat import contextualbandits, mabwiser

_DIM, _ARMS, _USERS = 3, 4, 20
_FEW, _MANY = 8, 5000
_EXPLORERS: list[Explorer] = [
    dynucb.EpsilonGreedy(),
    dynucb.EpsilonDecreasing(),
    dynucb.ExponentiatedGradient(),
    dynucb.Thompson(propensity_samples=10),
    dynucb.SquareCB(),
]


def rehearse() -> None:
    random = np.random.default_rng(0)
    features, rewards = random.random((_MANY, _ARMS, _DIM)), random.random((_MANY, _ARMS))
    users = np.arange(_MANY) % _USERS
    few = Rounds(features[:_FEW], rewards[:_FEW], users=users[:_FEW])
    with tempfile.TemporaryDirectory() as folder:
        for policy, per in _policies():
            for rounds in few, Rounds(features, rewards, users=users):
                _batches(policy, rounds)
            for explorer in None, *_EXPLORERS:
                _serve(policy.set_params(explore=explorer), few)
            _maintain(policy, per, Path(folder, "policy.npz"))
    _adapters(features[:100, 0], rewards[:100, 0], users[:100] % _ARMS)
    _logs(features[:1000, 0, 0], rewards[:1000, 0], random.integers(_ARMS, size=1000))


def _policies() -> Iterator[tuple[Policy, str | None]]:
    """Each policy, and what it keeps its rows by."""
    for per in None, "user", "arm":
        yield dynucb.LinUCB(_DIM, per=per, seed=0), per
        yield dynucb.LogisticUCB(_DIM, per=per, seed=0), per
    for centroid in "mean", "pooled":
        yield dynucb.DynUCB(_DIM, n_clusters=2, centroid=centroid, seed=0), "user"
    yield dynucb.GradientLinUCB(_DIM, seed=0), "arm"
    yield dynucb.CLUB(_DIM, range(_USERS // 2), seed=0), "user"
    yield dynucb.HierarchicalUCB(_DIM, seed=0), "user"
    yield dynucb.AutoUCB(_DIM, seed=0), "user"


def _batches(policy: Policy, rounds: Rounds) -> None:
    paid, arms = rounds.rewards[:, 0], np.arange(len(rounds)) % _ARMS
    policy.learn(rounds.features[:, 0], paid, users=rounds.users, arms=arms)
    policy.update(policy.select_many(rounds.features, rounds.users), paid)
    policy.select_many(catalog=rounds.features[0], users=rounds.users)
    dynucb.simulate(policy, rounds)


def _serve(policy: Policy, rounds: Rounds) -> None:
    offer = rounds.features[0]
    policy.update(policy.select(offer, 0), 1.0)
    policy.update(policy.rank(offer, 2, 0), [1.0, 0.0])
    policy.predict(offer, 0)
    policy.probabilities(offer, 0)
    dynucb.simulate(policy, rounds, k=2)


def _maintain(policy: Policy, per: str | None, file: Path) -> None:
    policy.save(file)
    dynucb.load(file)
    policy.decay(0.5)
    if not isinstance(policy, dynucb.LogisticUCB):
        policy.merge(copy.deepcopy(policy))
    if isinstance(policy, dynucb.DynUCB):
        policy.recluster()
    if isinstance(policy, dynucb.DynUCB | dynucb.CLUB):
        policy.cluster_of(_USERS)
    if isinstance(policy, dynucb.AutoUCB):
        policy.membership(0)
    if per == "user":
        policy.forget(0)
    if per == "arm":
        policy.remove_arm(0)


def _adapters(contexts: np.ndarray, rewards: np.ndarray, arms: np.ndarray) -> None:
    bandit = mabwiser.MAB(list(range(_ARMS)), mabwiser.LearningPolicy.LinUCB())
    bandit.fit(arms, rewards, contexts)
    bandit.partial_fit(arms[:1], rewards[:1], contexts[:1])
    bandit.predict(contexts)
    bandit.predict_expectations(contexts[:1])
    contextualbandits.LinUCB(_ARMS).fit(contexts, arms, rewards).predict(contexts)


def _logs(feature: np.ndarray, rewards: np.ndarray, arms: np.ndarray) -> None:
    log = {"x": feature, "arm": arms, "reward": rewards, "p": np.full(len(arms), 1 / _ARMS)}
    dynucb.fit(log, arm="arm", reward="reward", features="x").select({"x": 0.5})
    dynucb.evaluate(log, ["linucb"], arm="arm", reward="reward", propensity="p", features="x")
