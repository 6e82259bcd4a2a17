"""`Bandit` and `Recommender` on a log: new ones, and ones that have learned elsewhere."""

import warnings

import numpy as np
import pandas as pd
import pytest

import dynucb
from dynucb import Bandit, Recommender

ARMS = np.array(["a", "b", "c"])
ROLES = {"arm": "ad", "reward": "click", "user": "u", "features": "plan"}
NAMES = ["bandit", "recommender"]


def world(seed, n_rows=3000):
    """Free visitors click "a" at 0.6, paying ones "b", and "c" pays 0.9 but is seldom on offer."""
    random = np.random.default_rng(seed)
    plan, has_c = random.integers(2, size=n_rows), random.random(n_rows) < 0.25
    arms = random.integers(2 + has_c)
    rates = np.where(arms == 2, 0.9, np.where(arms == plan, 0.6, 0.1))
    columns = {"u": random.integers(200, size=n_rows), "plan": np.array(["free", "paid"])[plan]}
    columns |= {"ad": ARMS[arms], "click": random.random(n_rows) < rates, "p": 1 / (2 + has_c)}
    return pd.DataFrame(columns | {"on": np.where(has_c, "a|b|c", "a|b")})


BEST = 0.75 * 0.6 + 0.25 * 0.9


def evaluate(log, policies, **options):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return dynucb.evaluate(log, policies, **ROLES | {"propensity": "p"} | options)


@pytest.mark.parametrize("name", NAMES)
def test_a_new_one_learns_as_it_goes_among_the_arms_on_offer(name):
    found = evaluate(world(0), [name, "uniform"], available="on")
    for estimator in "ips", "snips", "dr":
        assert found.policies[name][estimator].value == pytest.approx(BEST, abs=0.06)
    assert found.difference(name, "uniform").low > 0.2
    assert found.warnings == []


@pytest.mark.parametrize("name", NAMES)
def test_replay_equals_a_plain_loop(name):
    log, earned = world(0, 1000).assign(p=1 / 3), []
    bandit, rec = Bandit(ARMS.tolist(), seed=0), Recommender(seed=0)
    rec.add_items(ARMS.tolist())
    for row in log.itertuples():
        arms, context = row.on.split("|"), {"plan": row.plan}
        if name == "bandit":
            policy, decision = bandit, bandit.select(context, arms)
        else:
            policy, decision = rec, rec.recommend(row.u, 1, context=context, among=arms)[0]
        if decision.arm == row.ad:
            policy.update(decision, row.click)
            earned.append(row.click)
    found = evaluate(log, name, available="on").policies[name]["replay"]
    assert found.value == pytest.approx(np.mean(earned))


@pytest.mark.parametrize("name", NAMES)
def test_it_is_scored_on_a_row_before_it_learns_from_it(name):
    log = world(0).assign(click=np.random.default_rng(1).random(3000) < 0.5)
    log["plan"] = [f"request {i}" for i in range(3000)]
    for _, low, high in evaluate(log, name, available="on").policies[name].values():
        assert low < 0.5 < high


@pytest.mark.parametrize("available", ["on", None])
@pytest.mark.parametrize("name", NAMES)
def test_one_that_has_learned_stands_and_equals_its_stated_chances(name, available):
    fitted, log = dynucb.fit(world(1, 300), name, **ROLES), world(2, 500)

    def stated(row):
        arms, context = row.get("on", ARMS.tolist()), {"plan": row["plan"]}
        if name == "bandit":
            return dict(zip(arms, fitted.probabilities(context, arms), strict=True))
        return fitted.recommend(int(row["u"]), 1, context=context, among=arms).arms[0]

    found = evaluate(log, {"saved": fitted, "stated": stated}, available=available)
    np.testing.assert_allclose(*(list(found.policies[k].values()) for k in found.policies))
    assert fitted.n_updates == 300
    assert any("saved keeps no trace" in note for note in found.warnings)


def test_a_recommender_meets_its_own_users_under_the_logs_ids():
    rec = Recommender(seed=0)
    rec.add_items(["1", "2"], {"kind": ["x", "y"]})
    rec.learn(["7", "7", "8", "8"] * 50, ["1", "2"] * 100, [1, 0, 0, 1] * 50)
    log = {"u": [7, 7, 8, 8], "ad": [1, 2, 1, 2], "click": [1, 0, 0, 1], "p": [0.5] * 4}
    assert evaluate(log, rec, features=()).policies["Recommender"]["ips"].value == 1
    notes = " ".join(evaluate(log, rec, features=(), user=None).warnings)
    assert "gets no context" in notes
    assert "takes all for strangers" in notes


@pytest.mark.parametrize("name", NAMES)
def test_each_place_of_a_slate_is_scored(name):
    """The best order of two arms is "a", "b": 0.8 in the first place, and 0.1 in the second."""
    random = np.random.default_rng(0)
    arms, places = random.integers(2, size=(2, 3000))
    click = random.random(3000) < np.array([0.8, 0.2])[arms] * np.array([1, 0.5])[places]
    log = {"ad": ARMS[arms], "click": click, "p": np.full(3000, 0.5), "place": places + 1}
    found = evaluate(log, name, position="place", user=None, features=())
    for estimate in found.policies[name].values():
        assert estimate.value == pytest.approx(0.45, abs=0.04)


def test_a_bandits_own_log_can_be_evaluated():
    bandit, random, rows = Bandit(ARMS.tolist(), seed=0), np.random.default_rng(0), []
    for plan in random.integers(2, size=20_000).tolist():
        decision = bandit.select({"plan": plan})
        click = random.random() < (0.6 if decision.index == plan else 0.1)
        bandit.update(decision, click)
        rows.append({"plan": plan, "ad": decision.arm, "click": click, "p": decision.propensity})
    assert min(row["p"] for row in rows) == pytest.approx(0.005 / 3)
    found = evaluate(rows, {"itself": bandit, "a": {"a": 1}}, user=None)
    for name, truth in ("itself", 0.6 - 0.5 * 0.005 * 2 / 3), ("a", 0.35):
        _, low, high = found.policies[name]["dr"]
        assert low < truth < high
    assert not any("deterministic" in note for note in found.warnings)


def test_a_subclass_is_run_through_its_overrides():
    updates = []

    class Stubborn(Bandit):
        def select(self, context=None, arms=None):
            return super().select(context, ["a"])

        def update(self, decision, reward):
            updates.append(decision.arm)
            super().update(decision, reward)

    log = world(0, 200)
    found = evaluate(log, {"stubborn": Stubborn(), "a": {"a": 1}})
    assert found.policies["stubborn"]["ips"] == found.policies["a"]["ips"]
    assert updates[:200] == log["ad"].tolist()
