"""Every kind of policy, seeded traffic for them, and ways to compare two policies."""

import itertools
import json
import pickle
from functools import partial

import numpy as np

import dynucb
from tests.policies.kinds import payable

DIM = 3
ARMS = ["p", "q", "s", 7]
USERS = ["ann", "bo", "cy", "di", "ed", 5, 6, 7]
NEWCOMERS = ["new", 99]
CROWD = [f"one of {i}" for i in range(60)]  # enough for AutoUCB to find clusters
PROBE = np.random.default_rng(0).normal(size=(len(ARMS), DIM))

FRIENDS = [*itertools.pairwise(USERS), ("ann", 7), ("new", 5), ("absent", 6)]

_CLUB = partial(dynucb.CLUB, users=USERS, alpha2=0.6)
KINDS = {
    "shared": dynucb.LinUCB,
    "per-user": partial(dynucb.LinUCB, per="user"),
    "per-arm": partial(dynucb.LinUCB, per="arm", arms=ARMS),
    "gradient": partial(dynucb.GradientLinUCB, arms=ARMS),
    "dynucb-mean": partial(dynucb.DynUCB, n_clusters=3, initial_clusters={"ann": 2, 5: 0}),
    "dynucb-pooled": partial(dynucb.DynUCB, n_clusters=3, centroid="pooled"),
    "club-random": _CLUB,
    "club-complete": partial(_CLUB, graph="complete"),
    "club-pairs": partial(_CLUB, graph=[*itertools.pairwise(USERS), ("ann", "cy"), ("bo", 7)]),
    "goblin": partial(dynucb.GOBLin, friends=[*itertools.pairwise(USERS), ("ann", 7)], steps=2),
    "hierarchical": dynucb.HierarchicalUCB,
    "auto": dynucb.AutoUCB,
    "auto-effects": partial(dynucb.AutoUCB, item_effects=True, friends=FRIENDS),
    "logistic": dynucb.LogisticUCB,
    "logistic-per-user": partial(dynucb.LogisticUCB, per="user"),
    "logistic-per-arm": partial(dynucb.LogisticUCB, per="arm", arms=ARMS),
}
BY_ARM = ["per-arm", "gradient", "logistic-per-arm"]
BY_USER = [kind for kind in KINDS if kind not in ("shared", "logistic", *BY_ARM)]
#: The others take rewards from 0 to 1 only, and do not merge.
LINEAR = [kind for kind in KINDS if not kind.startswith("logistic")]

EXPLORERS = {
    "none": None,
    "greedy": dynucb.EpsilonGreedy(0.3),
    "decreasing": dynucb.EpsilonDecreasing(40),
    "gradient": dynucb.ExponentiatedGradient([0.0, 0.2, 0.6], tau=0.1, beta=0.01),
    "thompson": dynucb.Thompson(0.5),
    "thompson-estimating": dynucb.Thompson(0.5, propensity_samples=20),
    "square": dynucb.SquareCB(),
}


def make(kind, n_features=DIM, **settings):
    return KINDS[kind](n_features, **{"seed": 0} | settings)


def log(rows, seed=0, users=USERS, n_features=DIM, kind=None):
    """The arguments of `learn`, for users of two opposite tastes. The rewards suit `kind`."""
    random = np.random.default_rng(seed)
    features, who = random.normal(size=(rows, n_features)), random.integers(len(users), size=rows)
    rewards = features[:, 0] * (-1.0) ** who + 0.1 * random.normal(size=rows)
    return {
        "features": features,
        "rewards": payable(kind, rewards),
        "users": [users[i] for i in who],
        "arms": [ARMS[i] for i in random.integers(len(ARMS), size=rows)],
    }


def crowd_log(n_features=DIM):
    """Rows that are few and noisy enough, user by user, for clusters to help AutoUCB."""
    rows = log(240, users=CROWD, n_features=n_features)
    return rows | {"rewards": rows["rewards"] + np.random.default_rng(1).normal(0, 0.7, 240)}


def play(policy, rounds, seed, users=USERS + NEWCOMERS):
    """Select and reward in turn. Returns each round's arm and propensity."""
    random, history = np.random.default_rng(seed), []
    for _ in range(rounds):
        offer, who = random.normal(size=(len(ARMS), policy.n_features)), random.integers(len(users))
        offer[3] = offer[1]  # A tie, so that every policy draws random numbers.
        decision = policy.select(offer, users[who], ARMS)
        policy.update(decision, float(offer[decision.index, 0] * (-1) ** who > 0))
        history.append([decision.arm, decision.propensity])
    return history


def seasoned(kind, n_features=DIM, **settings):
    """A policy with a past: owners with many rows and with few, a decay, and a freed slot."""
    policy = make(kind, n_features, **settings)
    policy.learn(**log(30, users=USERS[:3], n_features=n_features, kind=kind))
    if kind.startswith("auto"):
        policy.learn(**crowd_log(n_features))
    policy.learn(np.ones((1, n_features)), [1.0], users=["gone"], arms=["gone"])
    policy.decay(0.9)
    play(policy, 12, seed=1, users=USERS)
    if kind in BY_USER:
        policy.forget("gone")
    if kind in (*BY_ARM, "auto-effects"):
        policy.remove_arm("gone")
    if kind.startswith("auto"):
        play(policy, 12, seed=3, users=USERS)  # into the middle of a sweep
    return policy


def beliefs(policy, users=USERS + NEWCOMERS):
    """Means, widths and scores for every user and arm."""
    offer = np.resize(PROBE, (len(ARMS), policy.n_features))
    return np.array([policy.predict(offer, user, ARMS) for user in users])


def clusters(policy, users=USERS + NEWCOMERS):
    return [policy.cluster_of(user) for user in users] if hasattr(policy, "cluster_of") else None


def state(policy):
    """All that would be saved, in a form that `==` compares bit for bit."""
    header, arrays, _ = policy.__getstate__()
    return json.dumps(header), {name: (a.shape, a.tobytes()) for name, a in arrays.items()}


def through_pickle(thing):
    return pickle.loads(pickle.dumps(thing))


def restarted(policy, folder):
    policy.save(folder / "restart.npz")
    return dynucb.load(folder / "restart.npz")
