"""Choose a banner for each visitor, from the first visit to the report. banners.md explains it.

    python banners.py

It writes the folder `banners`, and `banners.png`. The figure needs Matplotlib.
"""

import random
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import dynucb

VISITS, WINDOW, FOLDER = 30_000, 2000, Path("banners")
LATE = 200  # visits that pass before we hear of a click


def new_visitor():
    return {
        "device": random.choice(["phone", "laptop"]),
        "country": random.choice(["DE", "IT", "NO"]),
        "age": random.randint(18, 75),
    }


def chances(visitor):
    """This stands in for real people. The bandit never sees it."""
    return {
        "sale": 0.14 if visitor["country"] == "DE" else 0.05,
        "app": 0.18 if visitor["device"] == "phone" and visitor["age"] < 40 else 0.02,
        "newsletter": 0.003 * (visitor["age"] - 18),
    }


def new_bandit():
    """One choice in twenty is random, so that the report can tell how well the rest do."""
    return dynucb.Bandit(["sale", "app", "newsletter"], explore=dynucb.EpsilonGreedy(0.05), seed=0)


def serve(ledger):
    """Return, for each visit, the chance of a click on what was shown and on a uniform choice."""
    rates, waiting = [], []
    for _ in range(VISITS):
        visitor = new_visitor()
        decision = ledger.select(visitor)  # In a service, this is the handler of a page view.

        truth = chances(visitor)
        rates.append((truth[decision.arm], np.mean([*truth.values()])))
        waiting.append((decision.id, random.random() < truth[decision.arm]))
        if len(waiting) > LATE:
            ledger.reward(*waiting.pop(0))  # And this is the handler of a click, or of its absence.
    for decision_id, clicked in waiting:
        ledger.reward(decision_id, clicked)
    return np.array(rates)


def draw(rates):
    figure = Figure((6, 3.2), layout="constrained")
    ax, visits = figure.subplots(), np.arange(WINDOW, VISITS + 1, WINDOW)
    ax.plot(visits, 100 * rates.reshape(-1, WINDOW, 2).mean(axis=1), label=["Bandit", "Uniform"])
    ax.set(xlabel="Visits", ylabel="Chance of a click, %", ylim=(0, None))
    ax.legend()
    figure.savefig("banners.png", dpi=110)


if __name__ == "__main__":
    if FOLDER.exists():
        raise SystemExit(f"The folder {FOLDER} holds an earlier run. Remove it to start afresh.")
    random.seed(0)
    with dynucb.Ledger(FOLDER, new_bandit) as ledger:
        rates = serve(ledger)
        young = {"device": "phone", "country": "IT", "age": 22}
        print(ledger.policy.explain(young, "app"))
    print("Bandit {:.1%}, uniform {:.1%}".format(*rates.mean(axis=0)))
    draw(rates)
