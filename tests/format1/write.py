"""How the files beside this one were written, at 415b7d1: python -m tests.format1.write

They stand for what users have of that release. Never write them again.
"""

import json
import pickle
import warnings
import zlib
from pathlib import Path

import numpy as np

import dynucb
from tests.policies.kinds import DIM, EXPLORERS, KINDS, USERS, make, payable, traffic

FOLDER = Path(__file__).parent
LOG = {
    "hour": [8, 9, 20, 21, 7, 22] * 50,
    "city": ["Oslo", "Rome", "Oslo"] * 100,
    "u": ["ann", "bo", "cy", "di", "ed"] * 60,
    "drink": ["tea", "wine"] * 150,
    "sold": [1, 0, 0, 1, 1, 1] * 50,
    "p": [0.5] * 300,
}
ROLES = {"arm": "drink", "reward": "sold", "user": "u", "features": ["hour", "city"]}


def objects():
    """One of each public class that is not a policy, a decision or an adapter."""
    from dynucb.distributed import Loss

    world = dynucb.datasets.planted(n_users=4, n_communities=2, n_items=30, n_features=3, seed=0)
    rounds, policy = world.rounds(5, seed=0), dynucb.DynUCB(3, n_clusters=2, seed=0)
    with warnings.catch_warnings(action="ignore"):
        evaluation = dynucb.evaluate(LOG, ["uniform"], propensity="p", **ROLES)
    return {
        "classes": [getattr(dynucb, name) for name in dynucb.__all__ if name != "datasets"],
        "explorers": list(EXPLORERS.values()),
        "world": world,
        "contexts": dynucb.datasets.classification([[0.0], [1.0], [2.0]], ["a", "b", "a"]),
        "rounds": rounds,
        "result": dynucb.simulate(policy, rounds),
        "prediction": policy.predict(np.eye(3), 0),
        "comparison": dynucb.compare([dynucb.LinUCB(3)], rounds, seeds=2),
        "evaluation": evaluation,
        "encoded per arm": dynucb.fit(LOG, "linucb", **ROLES),
        "encoded per user": dynucb.fit(LOG, "dynucb", **ROLES),
        "loss": Loss(1, 2),
    }


def describe(saved):
    """What the objects say, and what they go on to do."""
    row, rounds = {"hour": 8, "city": "Rome"}, saved["rounds"]
    policies = [saved["encoded per arm"], saved["encoded per user"]]
    return {
        "text": {name: repr(one) for name, one in saved.items() if name != "classes"},
        "classes": [one.__name__ for one in saved["classes"]],
        "played": dynucb.simulate(dynucb.DynUCB(3, seed=1), rounds).arms.tolist(),
        "dealt": saved["world"].rounds(3, seed=1).candidates.tolist(),
        "labels": saved["contexts"].rounds(4, seed=1).rewards.tolist(),
        "difference": [round(x, 9) for x in saved["evaluation"].difference("uniform")],
        "scores": [policy.predict(row, "ann").score.round(9).tolist() for policy in policies],
    }


def picks(kind, explore):
    """A checksum of the choices of each kind of call, in a life with upkeep and newcomers."""
    policy, random, found = make(kind, explore, seed=5), np.random.default_rng(7), {}
    users, arms = [*USERS, *range(100, 130)], list(range(12))

    def note(call, indices):
        found[call] = zlib.crc32(np.asarray(indices, "<i8").tobytes(), found.get(call, 0))

    def rewards(*shape):
        return payable(policy, random.normal(0.3, 1, shape))

    for _ in range(2):
        for user in random.permutation(np.array(users, object)):
            decision = policy.select(random.normal(size=(6, DIM))[[*range(6)] * 2], user, arms)
            policy.update(decision, rewards())
            slate = policy.rank(random.normal(size=(12, DIM)), 3, user, arms)
            policy.update(slate, rewards(3))
            note("select", decision.index)
            note("rank", slate.indices)
        batch = policy.select_many(random.normal(size=(len(users), 12, DIM)), users, arms)
        policy.update(batch, rewards(len(users)))
        note("select_many", batch.indices)
        policy.learn(**traffic(200, users=users, kind=kind))
        for k in None, 2:
            rounds = dynucb.Rounds(
                random.normal(size=(40, DIM)),
                rewards(300, 10),
                candidates=random.permuted(np.tile(np.arange(40), (300, 1)), axis=1)[:, :10],
                users=random.integers(90, 160, 300),
            )
            note("simulate", dynucb.simulate(policy, rounds, k=k).indices)
        policy.decay(0.9)
        if policy.arms:
            policy.remove_arm(3)
        elif getattr(policy, "per", "user"):
            policy.forget("ann")
    return found


def write():
    saved = objects()
    with (FOLDER / "objects.pickle").open("xb") as file:
        pickle.dump(saved, file, protocol=4)
    chosen = {f"{k}, {name}": picks(k, e) for k in KINDS for name, e in EXPLORERS.items()}
    with (FOLDER / "expected.json").open("x") as file:
        file.write(json.dumps({"objects": describe(saved), "picks": chosen}) + "\n")


if __name__ == "__main__":
    import benches.loopback  # noqa: F401, since `Loss` comes with Ray

    write()
