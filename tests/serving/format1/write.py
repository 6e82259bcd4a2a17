"""How the files beside this one were written: python -m tests.serving.format1.write

They stand for files that users have. Never write them again: a new format gets a new folder.
Only those that are missing are written.
"""

import json
import pickle
from pathlib import Path

import numpy as np

import dynucb

FOLDER = Path(__file__).parent
USERS = ["ann", "bo", "Zoë", 2**63, 5, "her"]
ARMS = ["p", "q", 7]
OFFER = np.array([[1.0, 0.25, -0.5], [-0.75, 1.0, 0.5], [0.125, -0.25, 1.0]])


def new_policies():
    pairs = [("ann", "bo"), ("ann", "Zoë"), ("bo", 2**63), (2**63, 5), (5, "her")]
    greedy, gradient = dynucb.EpsilonGreedy(0.4), dynucb.ExponentiatedGradient([0, 0.5], tau=0.1)
    return {
        "shared": dynucb.LinUCB(3, alpha=0.5, ridge=2.0, explore=greedy, seed=0),
        "per-user": dynucb.LinUCB(3, per="user", explore=dynucb.Thompson(0.5, 50), seed=1),
        "per-arm": dynucb.LinUCB(3, per="arm", arms=ARMS, explore=dynucb.SquareCB(4), seed=2),
        "gradient": dynucb.GradientLinUCB(3, arms=ARMS, explore=gradient, seed=3),
        "dynucb-mean": dynucb.DynUCB(3, n_clusters=3, initial_clusters={5: 1}, seed=4),
        "dynucb-pooled": dynucb.DynUCB(3, n_clusters=2, centroid="pooled", explore=greedy, seed=5),
        "club-random": dynucb.CLUB(3, USERS, explore=dynucb.EpsilonDecreasing(20), seed=6),
        "club-complete": dynucb.CLUB(3, USERS, alpha2=0.3, graph="complete", seed=7),
        "club-pairs": dynucb.CLUB(3, USERS, alpha2=0.6, graph=pairs, seed=8),
        "hierarchical": dynucb.HierarchicalUCB(3, ridge=2.0, explore=greedy, seed=9),
        "auto": dynucb.AutoUCB(3, explore=dynucb.SquareCB(4), seed=10),
        "logistic": dynucb.LogisticUCB(3, alpha=0.5, explore=dynucb.SquareCB(4), seed=11),
        "logistic-per-user": dynucb.LogisticUCB(3, per="user", ridge=2.0, seed=12),
        "logistic-per-arm": dynucb.LogisticUCB(3, per="arm", arms=ARMS, explore=greedy, seed=13),
        "goblin": dynucb.GOBLin(3, friends=pairs, ridge=0.5, steps=2, explore=greedy, seed=14),
    }


def train(policy):
    """Ann and Bo get models and the others hold rows. One user or arm is erased."""
    import pandas as pd

    users = ["her", *["ann", "bo"] * 9, "Zoë", "Zoë", 2**63, 5, 5, 5]
    features = np.random.default_rng(0).normal(size=(len(users), 3))
    rewards = features[:, 0] * [-1 if user in ("bo", 5) else 1 for user in users]
    if isinstance(policy, dynucb.LogisticUCB):
        rewards = rewards > 0
    if isinstance(policy, dynucb.AutoUCB):
        policy.learn(**crowd())
    table, arms = pd.DataFrame(features, columns=["a", "b", "c"]), ["old", *ARMS * 8]
    policy.learn(table, rewards, users=users, arms=arms, weights=np.linspace(0.5, 2, len(users)))
    policy.decay(0.9)
    policy.update(policy.select(OFFER, "ann", ARMS), 1.0)
    if policy.arms:
        policy.remove_arm("old")
    elif getattr(policy, "per", "user"):
        policy.forget("her")
    if isinstance(policy, dynucb.AutoUCB):  # into the middle of a sweep
        policy.learn(OFFER, OFFER[:, 0], users=["ann"] * 3)
    return policy


def crowd():
    """Enough users of two tastes for AutoUCB to find clusters."""
    random, users = np.random.default_rng(1), np.arange(240) % 60 + 100
    features = random.normal(size=(240, 3))
    rewards = features[:, 0] * (-1.0) ** users + random.normal(0, 0.7, 240)
    return {"features": features, "rewards": rewards, "users": users}


def observe(policy):
    """What a policy believes and then does: facts that must be equal, and numbers to be close."""
    users = [*USERS, "stranger"]
    facts = {"class": type(policy).__name__, "n_updates": policy.n_updates, "arms": policy.arms}
    facts |= {"names": list(policy.feature_names), "clusters": [], "choices": []}
    numbers = {"predictions": [], "propensities": []}
    for turn in range(2):
        numbers["predictions"] += [policy.predict(OFFER, u, ARMS).score.tolist() for u in users]
        if hasattr(policy, "cluster_of"):
            facts["clusters"] += map(policy.cluster_of, users)
        for i, user in enumerate(users * 2):
            decision = policy.select(np.roll(OFFER, i + turn), user, ARMS)
            policy.update(decision, float(decision.index == i % 3))
            facts["choices"].append(decision.arm)
            numbers["propensities"].append(decision.propensity)
    return {"facts": facts, "numbers": numbers}


def write():
    import pandas as pd

    for name, policy in new_policies().items():
        if (FOLDER / f"{name}.npz").exists():
            continue
        train(policy).save(FOLDER / f"{name}.npz")
        (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps(policy, protocol=4))
        (FOLDER / f"{name}.json").write_text(json.dumps(observe(policy)) + "\n")
    if (FOLDER / "decisions.jsonl").exists():
        return

    policy = dynucb.load(FOLDER / "gradient.npz")
    choices = [
        policy.select(pd.DataFrame(OFFER, columns=["a", "b", "c"]), "Zoë", ARMS),
        policy.rank(OFFER, 2, 2**63, ARMS),
        policy.select_many([OFFER, -OFFER], arms=ARMS),
    ]
    (FOLDER / "decisions.jsonl").write_text("".join(c.to_json() + "\n" for c in choices))
    (FOLDER / "decisions.pickle").write_bytes(pickle.dumps(choices, protocol=4))
    policy = dynucb.load(FOLDER / "gradient.npz")
    (FOLDER / "decisions.json").write_text(json.dumps(reward_and_observe(policy, choices)) + "\n")


def reward_and_observe(policy, choices):
    for choice, reward in zip(choices, [1.0, [0.5, 0.0], [0.0, 1.0]], strict=True):
        policy.update(choice, reward)
    return observe(policy)


if __name__ == "__main__":
    write()
