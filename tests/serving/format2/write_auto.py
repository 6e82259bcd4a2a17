"""How auto.npz and auto.json were written: python -m tests.serving.format2.write_auto

They stand for what users have saved. Never write them again.
"""

import json
from pathlib import Path

import numpy as np

import dynucb

FOLDER = Path(__file__).parent
UNITS = np.array([1.0, 1.0, 500.0])
USERS = range(0, 70, 3)


def caught_midway():
    """A taste that two clusters share has turned, and the verdict has reached only some users."""
    policy, random = dynucb.AutoUCB(3, seed=0), np.random.default_rng(0)
    for t in range(2000):
        x, user = random.normal(size=3), random.integers(60)
        reward = x[0] * (-1.0) ** user + x[1] * (2 if t < 400 else -2) + random.normal(0, 1)
        policy.learn([UNITS * x], [reward], users=[user])
        header = policy.__getstate__()[0]
        if header["watch"]["kept"] < 1 and header["cursor"] > 20:
            return policy
    raise AssertionError("it noticed no change")


def predictions(policy):
    return np.array([policy.predict(np.diag(UNITS), user) for user in USERS]).tolist()


if __name__ == "__main__":
    saved = caught_midway()
    with (FOLDER / "auto.json").open("x") as file:
        file.write(json.dumps(predictions(saved)) + "\n")
    saved.save(FOLDER / "auto.npz")
