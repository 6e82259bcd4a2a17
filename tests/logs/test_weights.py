"""`fit` allows for the logger's habits, and for places that get less attention."""

import numpy as np
import pytest

import dynucb

ROLES = {"arm": "ad", "reward": "click"}


def confounded(size=20_000):
    """Members buy more, and were shown the worse arm: 0.3 on average, against 0.4."""
    random = np.random.default_rng(0)
    member = random.random(size) < 0.5
    chance = np.where(member, 0.9, 0.1)
    worse = random.random(size) < chance
    clicks = random.random(size) < 0.2 + 0.4 * member - 0.1 * worse
    return {
        "ad": np.where(worse, "worse", "better"),
        "click": clicks,
        "p": np.where(worse, chance, 1 - chance),
    }


@pytest.mark.parametrize("name", ["linucb", "logistic", "bandit:adapt=false"])
def test_with_propensities_it_picks_the_better_arm(name):
    assert dynucb.fit(confounded(), name, **ROLES).select().arm == "worse"
    policy = dynucb.fit(confounded(), name, propensity="p", **ROLES)
    assert policy.select().arm == "better"
    assert policy.predict().mean == pytest.approx([0.4, 0.3], abs=0.02)


def test_so_do_a_bandit_and_a_recommender_that_follow_changes():
    for options, order in ({}, ["worse", "better"]), ({"propensity": "p"}, ["better", "worse"]):
        policy = dynucb.fit(confounded(), "recommender", **ROLES, **options)
        assert policy.recommend(k=2).arms == order
        assert dynucb.fit(confounded(), "bandit", **ROLES, **options).rank(None, 2).arms == order


def test_weighted_rows_count_as_their_effective_size():
    log = {"ad": ["a"] * 400, "click": [1, 0] * 200, "p": [0.1, 0.4] * 200}
    inverse = 1 / np.array(log["p"])
    size = inverse.sum() ** 2 / (inverse @ inverse)
    found = dynucb.fit(log, propensity="p", **ROLES).predict()
    assert (*found.mean, *found.width) == pytest.approx(
        (0.8 * size / (size + 1), (size + 1) ** -0.5)
    )


def test_one_tiny_propensity_does_not_outweigh_the_rest():
    log = confounded()
    log["p"][np.argmax(log["click"] & (log["ad"] == "worse"))] = 1e-9
    assert dynucb.fit(log, propensity="p", **ROLES).select().arm == "better"


@pytest.mark.parametrize(
    ("name", "price"), [("linucb", 1), ("logistic", 1), ("linucb", 7), ("bandit", 1)]
)
def test_with_positions_it_finds_the_strong_item_that_stood_second(name, price):
    random = np.random.default_rng(0)
    strong_first = random.random(30_000) < 0.1
    strong, place = np.c_[strong_first, ~strong_first].ravel(), np.tile([1, 2], 30_000)
    clicks = random.random(60_000) < np.where(strong, 0.3, 0.2) * np.where(place == 2, 0.3, 1)
    log = {"ad": np.where(strong, "strong", "weak"), "click": price * clicks, "place": place}
    assert dynucb.fit(log, name, **ROLES).select().arm == "weak"
    means = dynucb.fit(log, name, position="place", **ROLES).predict().mean
    assert means / price == pytest.approx([0.3, 0.2], abs=0.02)
