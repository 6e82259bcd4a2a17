"""`interval` and `weights`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import dynucb
from tests.policies.kinds import (
    BY_ARM,
    BY_USER,
    CLICK_POLICIES,
    DIM,
    USERS,
    every_policy,
    make,
    offer,
    state_of,
    traffic,
    trained,
    twin_of,
)
from tests.policies.lockstep import teach

ASKED = offer(), "ann", range(5)


def reach(policy, *asked, **level):
    low, high = policy.interval(*asked or ASKED, **level)
    return (high - low) / 2


@every_policy
def test_bounds_surround_the_mean_and_widen_with_the_level(kind):
    for policy in make(kind), trained(kind, rows=1), trained(kind):
        before, mean = state_of(policy), policy.predict(*ASKED).mean
        inner, outer = policy.interval(*ASKED, level=0.5), policy.interval(*ASKED)
        assert np.isfinite(outer).all()
        assert (np.diff([outer.low, inner.low, mean, inner.high, outer.high], axis=0) > 0).all()
        assert state_of(policy) == before


@every_policy
def test_bounds_do_not_depend_on_alpha_or_the_explorer(kind):
    policy = trained(kind)
    before = policy.interval(*ASKED)
    policy.set_params(alpha=7.0, explore=dynucb.SquareCB())
    assert_array_equal(policy.interval(*ASKED), before)


@pytest.mark.parametrize(
    "kind", ["shared", "per-user", "per-arm", "mean", "hierarchical", "goblin"]
)
@pytest.mark.parametrize("unit", [1e-4, 1e5])
def test_bounds_are_in_the_rewards_units(kind, unit):
    log = traffic(60)
    plain, scaled = (make(kind).learn(**log | {"rewards": u * log["rewards"]}) for u in (1, unit))
    assert_allclose(np.divide(scaled.interval(*ASKED), unit), plain.interval(*ASKED), 1e-6)


def test_with_a_slight_ridge_they_are_those_of_least_squares():
    log = traffic(200, users=["ann"])
    x, rewards = log["features"], log["rewards"]
    weights, (errors,), *_ = np.linalg.lstsq(x, rewards)
    deviations = np.sqrt(errors / 197 * (offer() @ np.linalg.inv(x.T @ x) * offer()).sum(axis=1))
    low, high = dynucb.LinUCB(DIM, ridge=1e-9).learn(x, rewards).interval(offer(), level=0.9)
    assert_allclose((low + high) / 2, offer() @ weights)
    assert_allclose((high - low) / 2, stats.t.ppf(0.95, 197) * deviations, rtol=0.01)


@pytest.mark.parametrize("kind", ["shared", "mean", "pooled", "club", "hierarchical", "goblin"])
@pytest.mark.parametrize("rows", [12, 90], ids=["held rows", "sums"])
def test_the_noise_is_that_of_the_posterior(kind, rows):
    """At the optimum, squared errors plus the penalty come to the sum of r (r - prediction)."""
    policy, log = make(kind), traffic(rows)
    teach(policy, twin := twin_of(policy), **log)
    means = [
        twin.predict([x], u).mean[0] for x, u in zip(log["features"], log["users"], strict=True)
    ]
    noise = np.sqrt(log["rewards"] @ (log["rewards"] - means) / rows)
    assert_allclose(reach(policy), stats.t.ppf(0.975, rows) * noise * twin.predict(*ASKED).width)


@pytest.mark.parametrize("per", ["arm", "user"])
def test_an_owner_has_her_own_noise_and_a_new_one_has_everybodys(per):
    policy, draws = dynucb.LinUCB(1, per=per), np.random.default_rng(0).normal(size=2000)
    for owner, noise in ("calm", 1.0), ("wild", 5.0):
        policy.learn(np.ones((2000, 1)), noise * draws, **{f"{per}s": [owner] * 2000})
    for owner, noise, rows in ("calm", 1.0, 2004), ("wild", 5.0, 2004), ("new", 13**0.5, 4):
        width = policy.predict([[1]], owner, [owner]).width
        expected = stats.t.ppf(0.975, rows) * noise * width
        assert_allclose(reach(policy, [[1]], owner, [owner]), expected, rtol=0.03)


def test_a_sample_of_many_users_finds_the_noise_beside_a_large_shared_mean():
    random, users = np.random.default_rng(0), np.arange(12_000) % 2000
    rewards = 50 + random.normal(0, 2 / np.sqrt(3), 2000)[users] + random.normal(0, 2, len(users))
    policy = dynucb.HierarchicalUCB(1).learn(np.ones((len(users), 1)), rewards, users=users)
    assert_allclose(reach(policy, [[1]], 0), 1.96 * 2 * policy.predict([[1]], 0).width, rtol=0.08)


def test_rewards_that_are_all_zero_are_no_certainty():
    highs = [
        dynucb.LinUCB(1).learn(np.ones((n, 1)), np.zeros(n)).interval([[1]]).high for n in (30, 300)
    ]
    assert_allclose(np.ravel(highs), [2 / 31, 2 / 301], rtol=0.03)


def test_decay_widens_the_bounds_and_leaves_the_noise(tmp_path):
    def steady(policy, seed):
        for draws in np.random.default_rng(seed).normal(0, 3, (30, 400)):
            policy.learn(np.ones((400, 1)), draws).decay(0.5)
        return policy

    def noise(policy):
        return reach(policy, [[1]]) / 1.96 / policy.predict([[1]]).width

    policy = steady(dynucb.LinUCB(1), 0)
    policy.save(tmp_path / "policy.npz")
    base, other = dynucb.load(tmp_path / "policy.npz"), dynucb.load(tmp_path / "policy.npz")
    assert reach(base, [[1]]) == reach(policy, [[1]])
    for each in policy, dynucb.LinUCB(1).merge(policy), policy.merge(steady(other, 1), base=base):
        assert_allclose(noise(each), 3, rtol=0.08)
    base.decay(1e-300)
    assert np.isfinite(base.interval([[1]])).all()


@pytest.mark.parametrize("kind", CLICK_POLICIES)
def test_logistic_bounds_are_probabilities(kind):
    policy = trained(kind)
    mean, width, _ = policy.predict(*ASKED)
    logits = special.logit(mean) + np.outer(stats.norm.ppf([0.025, 0.975]), width)
    assert_allclose(policy.interval(*ASKED), special.expit(logits))


@pytest.mark.parametrize("level", [0, 1, 95, -0.5, np.nan, "high"])
def test_a_bad_level_is_refused(level):
    with pytest.raises((TypeError, ValueError), match="level must be"):
        make("shared").interval(offer(), level=level)


@every_policy
def test_weights_give_the_means(kind):
    policy = trained(kind)
    for user, arm in (USERS[0], 0), (USERS[2], 3), ("stranger", "new"):
        mean = policy.predict(offer(count=1), user, [arm]).mean
        linear = offer(count=1) @ policy.weights(user=user, arm=arm)
        assert_allclose(special.expit(linear) if kind in CLICK_POLICIES else linear, mean, 1e-9)


@every_policy
def test_weights_need_the_id_that_the_policy_learns_by(kind):
    needed = "arm=" if kind in BY_ARM else "user=" if kind in BY_USER else None
    if needed:
        with pytest.raises(ValueError, match=needed):
            make(kind).weights()
    else:
        assert_array_equal(make(kind).weights(), np.zeros(DIM))
