"""Seeded visits for `Bandit`, and ways to compare two bandits."""

import numpy as np

import dynucb

ARMS = ["p", "q", 7]
PROBES = [None, {"age": 25, "plan": "free"}, {"age": 61.5, "plan": "paid", "tags": ["b", "new"]}]


def visits(count, seed=0):
    random = np.random.default_rng(seed)
    return [
        {
            "age": random.uniform(18, 70),
            "spend": random.exponential(100) if random.random() < 0.7 else None,
            "plan": ["free", "paid", "trial"][random.integers(3)],
            "tags": [tag for tag in "abc" if random.random() < 0.3],
            "city": f"city {random.integers(400)}",
        }
        for _ in range(count)
    ]


def expected(row, arm):
    """One arm is linear, one has a peak, and one is flat."""
    if arm == "p":
        return row["age"] / 100 + 0.3 * (row["plan"] == "paid")
    return float(np.exp(-(((row["age"] - 40) / 10) ** 2))) if arm == "q" else 0.45


def log(count, seed=0, arms=ARMS, noise=0.1):
    """The arguments of `learn`."""
    rows, random = visits(count, seed), np.random.default_rng([seed, 1])
    shown = [arms[i] for i in random.integers(len(arms), size=count)]
    rewards = np.array(list(map(expected, rows, shown))) + random.normal(0, noise, count)
    return {"contexts": rows, "rewards": rewards, "arms": shown}


def trained(count=300, **settings):
    return dynucb.Bandit(ARMS, **{"seed": 0} | settings).learn(**log(count))


def play(bandit, rows, pays=expected):
    """Select and reward in turn. Returns each round's arm and propensity."""
    history = []
    for row in rows:
        decision = bandit.select(row)
        bandit.update(decision, pays(row, decision.arm))
        history.append((decision.arm, decision.propensity))
    return history


def choices(bandit, rows, pays=expected):
    return np.array([arm for arm, _ in play(bandit, rows, pays)], object)


def beliefs(bandit, rows=PROBES):
    """For each row: the means, the widths and the scores."""
    return np.array([bandit.predict(row) for row in rows])


def error(bandit, arm, seed=99):
    """The root mean squared error of an arm's means, on new rows."""
    gaps = [bandit.predict(row, [arm]).mean[0] - expected(row, arm) for row in visits(200, seed)]
    return float(np.sqrt(np.mean(np.square(gaps))))
