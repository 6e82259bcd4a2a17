"""Every kind of policy and explorer, each policy's twin, and traffic that suits them all."""

import json
import pickle

import numpy as np
import pytest

import dynucb
from tests import naive

DIM = 3
USERS = ["ann", "bo", 2, 3, "eve", 5]
FRIENDS = [("ann", "bo"), ("bo", 2), (2, "ann"), (3, 2), ("late", "eve")]

POLICIES = {
    "shared": (dynucb.LinUCB, {}),
    "per-user": (dynucb.LinUCB, {"per": "user"}),
    "per-arm": (dynucb.LinUCB, {"per": "arm"}),
    "gradient": (dynucb.GradientLinUCB, {}),
    "mean": (dynucb.DynUCB, {"n_clusters": 3, "centroid": "mean"}),
    "pooled": (dynucb.DynUCB, {"n_clusters": 3, "centroid": "pooled"}),
    "club": (dynucb.CLUB, {"users": USERS, "graph": "complete", "alpha2": 0.5}),
    # So many steps that the means converge after every row, and can be held to the twin's.
    "goblin": (dynucb.GOBLin, {"friends": FRIENDS, "steps": 5000}),
    "hierarchical": (dynucb.HierarchicalUCB, {}),
    "auto": (dynucb.AutoUCB, {}),
}
#: These take rewards from 0 to 1 only, and do not merge.
CLICK_POLICIES = {
    "logistic": (dynucb.LogisticUCB, {}),
    "logistic-per-user": (dynucb.LogisticUCB, {"per": "user"}),
    "logistic-per-arm": (dynucb.LogisticUCB, {"per": "arm"}),
}
KINDS = POLICIES | CLICK_POLICIES
#: AutoUCB's options. They are under the contract, and have their own tests of all else.
OPTIONS = {
    "auto-friends": (dynucb.AutoUCB, {"friends": FRIENDS}),
    "auto-effects": (dynucb.AutoUCB, {"friends": FRIENDS, "item_effects": True}),
}
#: These serve by one ridge regression, so small cases can be worked out by hand.
RIDGE_POLICIES = [kind for kind in POLICIES if kind not in ("goblin", "hierarchical", "auto")]
BY_ARM = ["per-arm", "gradient", "logistic-per-arm"]
BY_USER = [
    "per-user",
    "mean",
    "pooled",
    "club",
    "goblin",
    "hierarchical",
    "auto",
    "logistic-per-user",
]

EXPLORERS = {
    "none": None,
    "epsilon": dynucb.EpsilonGreedy(0.3),
    "decreasing": dynucb.EpsilonDecreasing(20),
    "exponentiated": dynucb.ExponentiatedGradient([0, 0.3, 0.9], 0.05, 0.01, 0.2, (-1, 2)),
    "thompson": dynucb.Thompson(0.8),
    "estimating": dynucb.Thompson(1.5, propensity_samples=20),
    "square": dynucb.SquareCB(),
}

every_policy = pytest.mark.parametrize("kind", KINDS)
linear_policies = pytest.mark.parametrize("kind", POLICIES)
ridge_policies = pytest.mark.parametrize("kind", RIDGE_POLICIES)
per_arm_ridge_policies = pytest.mark.parametrize("kind", ["per-arm", "gradient"])
every_explorer = pytest.mark.parametrize("explore", EXPLORERS.values(), ids=EXPLORERS)
per_arm_policies = pytest.mark.parametrize("kind", BY_ARM)
per_user_policies = pytest.mark.parametrize("kind", BY_USER)


def make(kind, explore=None, dim=DIM, **settings):
    policy, own = (KINDS | OPTIONS)[kind]
    return policy(dim, **{"explore": explore, "seed": 0} | own | settings)


def with_ridge(kind, ridge):
    """The setting, for a kind that has it."""
    return {} if kind.startswith("auto") else {"ridge": ridge}


def payable(policy, rewards):
    """The nearest rewards that a policy, or a kind of policy, takes."""
    takes_clicks = isinstance(policy, dynucb.LogisticUCB) or policy in list(CLICK_POLICIES)
    return np.clip(rewards, 0.0, 1.0) if takes_clicks else rewards


def twin_of(policy):
    """The twin of a policy that has not learned yet."""
    settings = policy.get_params()
    for name in "explore", "seed", "n_jobs", "initial_clusters":
        settings.pop(name, None)
    if isinstance(policy, dynucb.DynUCB):
        return naive.DynUCB(**settings)
    if isinstance(policy, dynucb.CLUB):
        graph = settings["graph"]
        return naive.CLUB(
            **settings | {"graph": graph if isinstance(graph, str) else graph.tolist()}
        )
    if isinstance(policy, dynucb.GOBLin):
        return naive.GOBLin(**settings)
    if isinstance(policy, dynucb.HierarchicalUCB):
        return naive.HierarchicalUCB(**settings)
    if isinstance(policy, dynucb.AutoUCB):
        if settings["item_effects"] or settings["friends"] is not None:
            return naive.AutoUCBWithEffects(**settings, policy=policy)
        del settings["item_effects"], settings["friends"]
        return naive.AutoUCB(**settings, policy=policy)
    twin = naive.LogisticUCB if isinstance(policy, dynucb.LogisticUCB) else naive.LinUCB
    return twin(**settings | {"per": policy.per, "arms": policy.arms})


def traffic(rows, seed=0, dim=DIM, users=USERS, arms=range(5), kind=None):
    """Arguments for `learn`, from users of three tastes, with rewards that `kind` takes."""
    random = np.random.default_rng(seed)
    tastes = np.random.default_rng(99).normal(size=(3, dim))
    features, who = random.normal(size=(rows, dim)), random.integers(len(users), size=rows)
    rewards = (features * tastes[who % 3]).sum(axis=1) + random.normal(0, 0.3, rows)
    return {
        "features": features,
        "rewards": payable(kind, rewards),
        "users": [users[i] for i in who],
        "arms": [arms[i] for i in random.integers(len(arms), size=rows)],
    }


def trained(kind, explore=None, rows=30, **settings):
    """A policy that has learned some rows. If it is per arm, it knows the arms 0 to 4."""
    policy = make(kind, explore, **settings)
    for arm in range(5 * (kind in BY_ARM)):
        policy.add_arm(arm)
    return policy.learn(**traffic(rows, dim=policy.n_features, kind=kind))


def offer(seed=0, count=5, dim=DIM):
    return np.random.default_rng([seed, 1]).normal(size=(count, dim))


def play(policy, rounds=30, seed=0):
    """Choose and learn, with ties and late users, and return all that was decided."""
    random, history = np.random.default_rng(seed), []
    users = [*USERS, "late", 77]
    for _ in range(rounds):
        features = random.normal(size=(3, policy.n_features))[[0, 1, 2, 0, 1]]
        decision = policy.select(features, users[random.integers(len(users))], range(5))
        policy.update(decision, payable(policy, features[decision.index, 0] + random.normal()))
        history.append((decision.index, decision.propensity))
    return history


def state_of(policy):
    """All that a policy is, the random state included, in a form that can be compared."""
    return pickle.dumps(pickle.loads(pickle.dumps(policy)))


def predictions(policy, users=(*USERS, "stranger")):
    features = offer(7, dim=policy.n_features)
    return np.array([policy.predict(features, user, range(5)) for user in users])


def choices_of(pending):
    """The JSON of each choice in a decision, a slate or a batch."""
    message = json.loads(pending.to_json())
    return message.get("choices", [message])


def assert_frequencies(counts, chances):
    """Each count is within five standard deviations of what its chance promises."""
    counts, chances = np.asarray(counts), np.asarray(chances)
    expected = counts.sum() * chances
    slack = 5 * np.sqrt(expected * np.abs(1 - chances)) + (chances > 0)
    assert (np.abs(counts - expected) <= slack).all(), (counts, expected)
