"""What `Bandit` learns from raw rows, with nothing set."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

import dynucb
from dynucb import Bandit
from tests.bandit.traffic import ARMS, beliefs, choices, error, expected, log, trained, visits
from tests.serving.policies import state
from tests.shared_data import data_or_skip


@pytest.mark.parametrize("means", [(20, 30, 50), (-50, -30, -20), (1e6, 1e6 + 10, 1e6 + 30)])
def test_rewards_in_money_find_the_best_arm_for_every_seed(means):
    for seed in range(30):
        random = np.random.default_rng(seed)
        arms = choices(
            Bandit(range(3), seed=seed),
            [None] * 1000,
            lambda _, a, r=random: r.normal(means[a], 10),
        )
        assert (arms == 2).mean() > 0.8


@pytest.mark.parametrize("unit", [2.0**-40, 2.0**40])
def test_the_unit_of_rewards_changes_no_choice(unit):
    rows = visits(600)
    scaled = choices(Bandit(ARMS, seed=0), rows, lambda *both: unit * expected(*both))
    assert (scaled == choices(Bandit(ARMS, seed=0), rows)).all()


def test_the_unit_of_a_column_changes_no_belief():
    rows, probes = log(400), visits(5, 1)

    def moved(rows):
        return [row | {"age": 1e6 * row["age"] + 2e9} for row in rows]

    other = Bandit(ARMS).learn(**rows | {"contexts": moved(rows["contexts"])})
    usual = beliefs(Bandit(ARMS).learn(**rows), probes)
    np.testing.assert_allclose(beliefs(other, moved(probes)), usual, atol=2e-3)


@pytest.mark.parametrize("before", [1000, 30_000])
def test_categories_that_appear_later_are_learned(before):
    wants = {"free": 0, "paid": 1, "trial": 1, "school": 0}
    for seed in range(5):
        bandit, random = Bandit([0, 1], seed=seed), np.random.default_rng(seed)
        stages = (["free", "paid"], before), (["trial", "school"], 1000), (["trial", "school"], 200)
        for plans, count in stages:
            rows = [{"plan": plan} for plan in random.choice(plans, count).tolist()]
            arms = choices(bandit, rows, lambda row, arm: wants[row["plan"]] == arm)
        assert np.mean(arms == [wants[row["plan"]] for row in rows]) > 0.9


@pytest.mark.parametrize("before", [1000, 30_000])
def test_a_column_that_appears_later_is_learned(before):
    bandit, random = Bandit([0, 1], seed=0), np.random.default_rng(0)

    def pays(row, arm):
        return random.random() < (0.2 if arm == (row.get("cart", 0) < 50) else 0.8)

    choices(bandit, [{"age": age} for age in random.uniform(18, 70, before)], pays)
    rows = [{"age": age, "cart": cart} for age, cart in random.uniform(18, 82, (3000, 2))]
    right = choices(bandit, rows, pays) == [row["cart"] > 50 for row in rows]
    assert right[-1000:].mean() > 0.9


@pytest.mark.parametrize("as_time", [False, True])
def test_lunch_sells_around_noon(as_time):
    def visit(hour, day=0):
        start = dt.datetime(2024, 1, 1) + dt.timedelta(days=day)
        return {"at": start + dt.timedelta(hours=hour)} if as_time else {"hour": hour}

    for seed in range(5):
        bandit, random = Bandit(["lunch", "snacks"], seed=seed), np.random.default_rng(seed)
        for t, hour in enumerate(random.uniform(0, 24, 3000)):
            decision = bandit.select(visit(hour, t // 100))
            chance = 0.25 if decision.arm == "snacks" else 0.6 if abs(hour - 12) <= 3 else 0.05
            bandit.update(decision, random.random() < chance)
        best = [bandit.predict(visit(hour, 30)).mean.argmax() for hour in (3, 12, 21)]
        assert best == [1, 0, 1]


def test_it_is_curved_only_where_the_data_are():
    def uses_bumps(arm):
        bandit = Bandit().learn(**log(3000, arms=[arm]))
        values = bandit._engine_model.read(0)
        assert error(bandit, arm) < 0.05
        return values["dim"] > values["n_inputs"] + 1

    assert [uses_bumps(arm) for arm in ("q", 7)] == [True, False]


def test_it_follows_a_change_within_500_rounds():
    for seed, adapt in [*((seed, True) for seed in range(10)), (0, False)]:
        bandit, random = Bandit([0, 1], adapt=adapt, seed=seed), np.random.default_rng(seed)
        for rates, count in ((0.6, 0.3), 10_000), ((0.1, 0.3), 500), ((0.1, 0.3), 300):
            paid = random.random((count, 2)) < rates
            arms = dynucb.simulate(bandit, dynucb.Rounds([{}] * count, paid)).arms
        assert (arms.mean() > 0.8) == adapt


@pytest.mark.parametrize(("times", "plus"), [(10, 0), (1, 5)])
def test_when_all_rewards_jump_no_arm_is_left_behind(times, plus):
    for seed in range(100, 106):
        random = np.random.default_rng(seed)
        x, is_paid = random.random(8000), random.random(8000) < 0.5
        means = np.column_stack([0.2 + 0.4 * x, 0.6 - 0.4 * x, 0.3 + 0.3 * is_paid])
        paid = 1.0 * (random.random(means.shape) < means)
        paid[4000:] = times * paid[4000:] + plus
        rounds = dynucb.Rounds({"x": x, "is_paid": is_paid}, paid)
        picks = dynucb.simulate(Bandit(seed=seed), rounds).indices
        assert np.mean((picks == means.argmax(axis=1))[6000:]) > 0.8


@pytest.mark.parametrize("times", [3, 10, 1000])
def test_when_rewards_grow_an_arm_with_few_rows_does_not_keep_the_traffic(times):
    for seed in range(200, 210):
        paid = 1.0 * (np.random.default_rng(seed).random((8000, 3)) < [0.3, 0.4, 0.5])
        paid[4000:] *= times
        picks = dynucb.simulate(Bandit(seed=seed), dynucb.Rounds([{}] * 8000, paid)).indices
        assert np.mean(picks[6000:] == 2) > 0.8


def test_a_unique_id_and_a_unix_time_do_little_harm():
    rows = visits(5000)
    noisy = [row | {"request": f"r{t}", "at": 1.7e9 + 13 * t} for t, row in enumerate(rows)]
    means = np.array([[expected(row, arm) for arm in ARMS] for row in rows])
    paid = np.random.default_rng(0).random(means.shape) < means
    plain, disturbed = (
        means[range(5000), dynucb.simulate(Bandit(seed=0), dynucb.Rounds(r, paid)).indices].mean()
        for r in (rows, noisy)
    )
    assert disturbed > 0.98 * plain > 1.1 * means.mean(axis=0).max()


def test_unique_ids_do_not_grow_its_state():
    bandit, sizes = Bandit(), []
    for start in range(0, 240_000, 60_000):
        rows = [{"request": f"r{t}", f"key {t}": 1.5} for t in range(start, start + 60_000)]
        bandit.learn(rows, np.arange(60_000) % 2, arms=["a"] * 60_000)
        sizes.append(sum(len(data) for _, data in state(bandit)[1].values()))
    assert max(sizes) < 1.1 * sizes[0]


def test_a_category_with_many_levels_is_learned_level_by_level():
    random = np.random.default_rng(0)
    truth, shops = random.normal(size=2000), random.integers(2000, size=30_000)
    rows = [{"shop": f"shop {shop}"} for shop in shops]
    bandit = Bandit().learn(rows, random.normal(truth[shops]), arms=["a"] * len(rows))
    means = [bandit.predict({"shop": f"shop {shop}"}).mean[0] for shop in range(2000)]
    assert np.corrcoef(means, truth)[0, 1] > 0.9


def test_a_long_vector_is_learned():
    random = np.random.default_rng(0)
    x, taste = random.normal(size=(4200, 200)), random.normal(size=200)
    bandit = Bandit().learn([{"text": v} for v in x[:4000]], x[:4000] @ taste, arms=[0] * 4000)
    means = [bandit.predict({"text": v}).mean[0] for v in x[4000:]]
    assert np.corrcoef(means, x[4000:] @ taste)[0, 1] > 0.9


def test_the_few_embeddings_that_it_keeps_never_replace_all_that_it_has_learned():
    random = np.random.default_rng(0)
    x, tastes = random.normal(size=(4000, 1536)), random.normal(size=(1536, 2)) / 1536**0.5
    means = x @ tastes
    rounds = dynucb.Rounds([{"text": v} for v in x], random.normal(means, 0.3))
    picks = dynucb.simulate(Bandit(seed=0), rounds).indices
    assert (picks == means.argmax(axis=1))[-1000:].mean() > 0.68


def test_spellings_of_one_value_are_one_value():
    bandit = trained()
    spellings = [{"age": 31, "plan": "paid"}, {"age": "31", "plan": " PAID"}]
    first, second = beliefs(bandit, spellings)
    np.testing.assert_array_equal(first, second)


def test_an_interval_holds_the_truth_about_as_often_as_it_says():
    held = []
    for seed in range(40):
        bandit = Bandit().learn(**log(600, seed, arms=["p"], noise=0.5))
        for row in visits(5, 100 + seed):
            (low,), (high,) = bandit.interval(row)
            held.append([low <= expected(row, "p") <= high, high - low])
    share, length = np.mean(held, axis=0)
    assert share > 0.9
    assert length < 0.6


def test_explain_finds_the_columns_that_matter_and_adds_up():
    bandit, row = trained(2000), {"age": 68, "plan": "paid", "tags": ["a"], "unknown": 1}
    parts = bandit.explain(row, "p")
    assert list(parts) == list(row)
    assert min(parts["age"], parts["plan"]) > 0.15 > 0.03 > abs(parts["tags"])
    assert parts["unknown"] == 0
    gap = bandit.predict(row, ["p"]).mean - bandit.predict(None, ["p"]).mean
    assert sum(parts.values()) == pytest.approx(gap[0])
    assert bandit.explain(None, "p") == {}


def test_a_weight_counts_as_so_many_rows():
    bandit = Bandit().learn(None, [0, 10], arms=["a", "a"], weights=[3, 1])
    assert bandit.predict().mean[0] == pytest.approx(2.5)


def test_it_beats_a_linear_model_on_a_real_table():
    table = pd.read_csv(data_or_skip("tables") / "magic.csv.gz")[:10_000]
    data = dynucb.datasets.classification(table.drop(columns="label"), table["label"], raw=True)
    assert dynucb.simulate(Bandit(seed=0), data.rounds(seed=0)).rewards.mean() > 0.84


@pytest.mark.parametrize("seed", range(20, 26))
def test_a_late_category_finds_an_arm_that_had_been_given_up(seed):
    random, count = np.random.default_rng(seed), 12_000
    plans = random.integers(np.where(np.arange(count) < 8000, 2, 4))
    chances = np.array([[0.5, 0.2], [0.5, 0.2], [0.5, 0.8], [0.5, 0.2]])[plans]
    rounds = dynucb.Rounds([{"plan": f"p{p}"} for p in plans], random.random((count, 2)) < chances)
    picks = np.ravel(dynucb.simulate(dynucb.Bandit([0, 1], seed=seed), rounds).indices)
    assert np.mean(picks[-1000:] == (plans[-1000:] == 2)) > 0.95
