"""AutoUCB needs no settings for odd units, bots, outliers and rare clicks."""

import copy
import itertools
from functools import cache, partial

import numpy as np
import pytest

import dynucb
from benches.suite import rough_worlds as worlds
from dynucb import AutoUCB
from tests.policies.kinds import state_of, traffic
from tests.policies.test_auto import world

SEEDS = range(10, 13)


@cache
def skill(make_world, *arguments):
    return np.mean([make_world(seed, *arguments).skill(AutoUCB) for seed in SEEDS])


@pytest.mark.filterwarnings("ignore:a feature is as large as")
@pytest.mark.parametrize(
    "spoiled",
    [
        (worlds.with_column, 5, 200),
        (worlds.with_column, 18, 80),
        (worlds.with_column, 1.7e18, 1.8e18),
        (worlds.in_units, 1e-3, 1e6),
        (worlds.with_outlier, 1e6, 5),
        (worlds.with_outlier, -1e20, 3000),
        (worlds.with_outliers, 1000, 0.001),
    ],
    ids=["prices", "ages", "nanoseconds", "units", "early outlier", "outlier", "outliers"],
)
def test_odd_columns_and_outliers_cost_under_a_twentieth(spoiled):
    assert skill(*spoiled) > 0.95 * skill(worlds.plain) > 0.7


@pytest.mark.parametrize(("reward", "bots"), [(0, 1), (1, 1), (100, 1), (1, 5)])
def test_bots_with_half_the_traffic_cost_the_others_under_a_tenth(reward, bots):
    assert skill(worlds.with_bots, reward, bots) > 0.9 * skill(worlds.without_bots) > 0.55


@pytest.mark.parametrize("factor", [10, 1000, 0.001])
def test_rewards_may_change_their_unit(factor):
    assert skill(worlds.rescaled, factor) > 0.8


def test_with_rare_clicks_it_is_level_with_a_tuned_linucb():
    rivals = [partial(dynucb.LinUCB, alpha=alpha) for alpha in (0.03, 0.1, 0.3)]
    skills = [[worlds.rare(seed).skill(make) for make in (AutoUCB, *rivals)] for seed in range(5)]
    ours, *theirs = np.mean(skills, axis=0)
    assert ours > 0.95 * max(theirs)


@pytest.mark.parametrize("miss", [0, -0.01])
def test_no_rare_click_is_taken_for_an_outlier(miss):
    random = np.random.default_rng(0)
    rewards, users = miss + (random.random(40_000) < 0.003), random.integers(500, size=40_000)
    policy = AutoUCB(1).learn(np.ones((40_000, 1)), rewards, users=users)
    assert policy.predict([[1]], "new").mean - miss == pytest.approx(rewards.mean() - miss, rel=0.1)


@pytest.mark.parametrize("users", [500, 10_000])
def test_skewed_revenue_keeps_its_mean(users):
    random = np.random.default_rng(0)
    rewards = random.lognormal(3, 1, 40_000) * (random.random(40_000) < 0.05)
    policy = AutoUCB(1).learn(
        np.ones((40_000, 1)), rewards, users=random.integers(users, size=40_000)
    )
    assert policy.predict([[1]], "new").mean == pytest.approx(rewards.mean(), rel=0.1)


def test_a_rare_category_is_not_taken_for_a_small_unit():
    random = np.random.default_rng(0)
    features = np.eye(3)[random.choice(3, 5000, p=[0.6, 0.395, 0.005])]
    policy = AutoUCB(3).learn(features, random.normal(size=5000), users=np.arange(5000) % 50)
    assert policy.__getstate__()[1]["scales"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("explore", [None, dynucb.Thompson(1e-9)])
def test_in_any_units_select_and_rank_follow_the_exact_scores(explore):
    """The bound in single precision, and a draw, work on the scaled columns."""
    units, rows = np.geomspace(1e-9, 1e7, 9), traffic(400, dim=9, users=range(20))
    policy = AutoUCB(9, explore=explore).learn(**rows | {"features": units * rows["features"]})
    for user, offer in enumerate(units * np.random.default_rng(1).normal(size=(25, 300, 9))):
        mean, _, score = policy.predict(offer, user)
        order = np.argsort(-mean if explore else -score)
        assert policy.select(offer, user).index == order[0]
        assert list(policy.rank(offer, 2, user).indices) == order[:2].tolist()


def test_the_widths_hold_the_truth_about_95_times_in_100():
    """Early on, one world's share is off by 0.05 or so, which takes many to average out."""
    held = np.zeros(3)
    for seed in range(16):
        planted, policy = world(4, seed=seed), AutoUCB(10, seed=0)
        for i, rounds in enumerate([500, 2000, 10_000]):
            dynucb.simulate(policy, planted.rounds(rounds, seed=i))
            for user, offer in enumerate(planted.rounds(100, seed=9).candidates):
                mean, width, score = policy.predict(planted.features[offer], user)
                truth = planted.features[offer] @ planted.tastes[planted.communities[user]]
                held[i] += (abs(truth - mean) < 1.96 * width)[score.argmax()] / 1600
    assert held == pytest.approx(0.95, abs=0.03)


@pytest.mark.filterwarnings("ignore:a feature is as large as")
@pytest.mark.parametrize("n_users", [1, 30])
@pytest.mark.parametrize("weight", [5e-324, 1e-300, 1e-90, 1, 1e30])
def test_whatever_it_has_learned_can_be_saved_and_loaded(n_users, weight, tmp_path):
    rows, sizes = traffic(150, users=range(n_users)), [0, 1e-300, 1e-45, 1, 1e29]
    columns = [*sizes, [1e29, 1e-45, 1], [1e-45, 1e-45, 1e29]]
    for longer, richer, is_first in itertools.product(columns, sizes, [True, False]):
        policy, features = AutoUCB(3, seed=0), rows["features"] * longer
        extreme = {"features": features, "rewards": richer / 10 * rows["rewards"]}
        extreme = rows | extreme | {"weights": np.full(150, weight)}
        for log in [extreme, rows] if is_first else [rows, extreme]:
            policy.learn(**log)
            assert np.isfinite(copy.copy(policy).predict(features[:9], 0)).all(), (longer, richer)
    policy.save(tmp_path / "policy.npz")
    assert state_of(dynucb.load(tmp_path / "policy.npz")) == state_of(policy)
