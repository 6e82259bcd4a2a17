"""Each kind of policy that a ledger takes, with a way to ask it or its ledger."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

import dynucb

ARMS, EXPLORE = ["tea", "coffee", 7], dynucb.EpsilonGreedy(0.3)
GRADIENT = dynucb.ExponentiatedGradient([0.3, 0.5])
TABLE = np.array([[1.0, 0.0], [0.0, 1.0], [0.6, 0.6]])


def bandit(**settings):
    return dynucb.Bandit(ARMS, **{"explore": EXPLORE, "seed": 0} | settings)


def recommender(**settings):
    made = dynucb.Recommender(**{"explore": EXPLORE, "seed": 0} | settings)
    made.add_items(ARMS, [{"kind": "hot", "price": 2}, {"kind": "hot", "price": 3}, {"price": 9}])
    return made


def encoded():
    log = {"hour": [8, 9, 20, 21], "drink": ["tea", "coffee", 7, "tea"], "sold": [1, 0, 0, 1]}
    template = dynucb.LinUCB(1, per="arm", explore=EXPLORE)
    return dynucb.fit(log, template, arm="drink", reward="sold", features=["hour"])


def user(i):
    return f"user {i % 5}"


class Kind(NamedTuple):
    make: Callable
    one: Callable  # a choice for round i
    two: Callable  # a slate of two
    means: Callable


def _by_user(make, table=TABLE):
    return Kind(
        make,
        lambda p, i: p.select(table, user(i), ARMS),
        lambda p, i: p.rank(table, 2, user=user(i), arms=ARMS),
        lambda p: p.predict(table, user(0), ARMS).mean,
    )


def _by_row(make, row):
    return Kind(
        make,
        lambda p, i: p.select(row(i)),
        lambda p, i: p.rank(row(i), 2),
        lambda p: p.predict(row(3)).mean,
    )


KINDS = {
    "bandit": _by_row(bandit, lambda i: {"hour": i % 24, "user": user(i)}),
    "encoded": _by_row(encoded, lambda i: {"hour": i % 24}),
    "per arm": _by_row(
        lambda: dynucb.GradientLinUCB(2, arms=ARMS, explore=GRADIENT, seed=0),
        lambda i: [1.0, i % 24 / 24],
    ),
    "dynucb": _by_user(lambda: dynucb.DynUCB(2, n_clusters=2, explore=EXPLORE, seed=0)),
    "frame": _by_user(
        lambda: dynucb.LinUCB(2, per="user", explore=EXPLORE, seed=0),
        pd.DataFrame(TABLE, columns=["sweet", "strong"]),
    ),
    "recommender": Kind(
        recommender,
        lambda p, i: p.recommend(user(i), 1, context={"hour": i % 24}),
        lambda p, i: p.recommend(user(i), 2, context={"hour": i % 24}),
        lambda p: p.predict(user(0), among=ARMS, context={"hour": 3}).mean,
    ),
}


def paid(made):
    """Tea sells."""
    if isinstance(made, dynucb.Slate):
        return [float(arm == "tea") for arm in made.arms]
    return float(made.arm == "tea")


def play(ledger, kind, rounds):
    for i in range(rounds):
        made = KINDS[kind].one(ledger, i)
        assert ledger.reward(made.id, paid(made))


def eventually(condition, patience=60):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never got there"
        time.sleep(0.02)
    return result


def files_with(folder, text):
    """Another process reads them, since closing a database's file here would drop its locks."""
    code = (
        "import sys, pathlib; files = pathlib.Path(sys.argv[1]).iterdir();"
        "print(*(f.name for f in files if sys.argv[2].encode() in f.read_bytes()))"
    )
    return set(
        subprocess.check_output([sys.executable, "-S", "-c", code, folder, text], text=True).split()
    )


def copy_of(module, tmp_path):
    return shutil.copytree(module.FOLDER, tmp_path / "copy")
