"""Small choices whose right answers are known."""

import numpy as np
import pytest

import dynucb
from tests.policies.kinds import (
    BY_ARM,
    CLICK_POLICIES,
    assert_frequencies,
    every_policy,
    make,
    offer,
    per_arm_policies,
    per_arm_ridge_policies,
    ridge_policies,
    traffic,
    trained,
)

X = [1.0, 0.0]


def logged(kind, **settings):
    """Arm "p" paid 1 at X, "q" paid 0, and "s" has seen nothing."""
    policy = make(kind, dim=2, arms=["p", "q", "s"], **settings)
    return policy.learn([X, X], [1, 0], arms=["p", "q"])


def bonus(kind, t):
    """What multiplies alpha times the width."""
    return np.sqrt(np.log(t + 1)) if kind in ("mean", "pooled", "club") else 1.0


@per_arm_ridge_policies
def test_scores_after_a_short_log(kind):
    mean, width, score = logged(kind).predict(X)
    assert mean == pytest.approx([0.5, 0, 0])
    assert width == pytest.approx([0.70711, 0.70711, 1], abs=1e-5)
    assert score == pytest.approx([1.20711, 0.70711, 1], abs=1e-5)


@per_arm_policies
def test_only_eligible_arms_are_chosen(kind):
    policy = logged(kind)
    decision = policy.select(X, arms=["q", "s"])
    assert (decision.arm, decision.index) == ("s", 1)
    assert policy.select(X).arm == "p"
    assert policy.select(X, arms=["q", "new"]).arm == "new"
    with pytest.raises(ValueError, match="no candidates"):
        policy.select(X, arms=[])


@per_arm_policies
def test_a_slate_is_in_order_of_score(kind):
    assert logged(kind).rank(X, 2).arms == ["p", "s"]
    assert logged(kind).rank(X, 5).arms == ["p", "s", "q"]


@every_policy
@pytest.mark.parametrize("count", [20, 1024, 1025, 3000])
def test_a_long_slate_is_in_order_of_score(kind, count):
    policy, features = trained(kind), offer(count=count)
    order = np.argsort(-policy.predict(features, "ann").score)
    assert policy.rank(features, count, "ann").arms == order.tolist()


@per_arm_policies
def test_one_context_serves_as_a_row_for_each_arm(kind):
    policy, contexts = trained(kind), offer(count=20)
    rows = np.repeat(contexts[:, None], 5, axis=1)
    np.testing.assert_array_equal(policy.predict(contexts[0]), policy.predict(rows[0]))
    assert policy.select_many(contexts).arms.tolist() == policy.select_many(rows).arms.tolist()


@per_arm_ridge_policies
def test_rows_stay_with_their_arms_in_whatever_order_they_were_learned(kind):
    policy = make(kind, dim=1).learn([[1], [1]], [4, 2], arms=[2, 0])
    assert policy.predict(np.ones((3, 1))).mean == pytest.approx([1, 0, 2])


@ridge_policies
def test_a_new_policy_chooses_at_once(kind):
    policy = make(kind, dim=2)
    assert policy.predict([X] * 3, "ann").score == pytest.approx([bonus(kind, 1)] * 3)
    assert policy.select([[0.5, 0], X], "ann").index == 1


@every_policy
@pytest.mark.parametrize("count", [3, 25])
def test_ties_break_evenly_and_by_the_seed(kind, count):
    def choices(seed):
        policy, features = make(kind, dim=2, seed=seed), np.tile(X, (count, 1))
        decisions = [policy.select(features, "ann") for _ in range(3000)]
        assert {decision.propensity for decision in decisions} == {1 / count}
        return [decision.index for decision in decisions]

    assert_frequencies(np.bincount(choices(0), minlength=count), np.full(count, 1 / count))
    assert choices(0) == choices(0) != choices(1)


@every_policy
def test_ties_break_evenly_across_a_large_catalog(kind):
    features, tied = np.full((3000, 1), 0.5), [0, 7, 1023, 1024, 2047, 2999]
    features[tied] = 1
    batch = make(kind, dim=1).select_many(catalog=features, users=["ann"] * 600)
    assert_frequencies(np.bincount(batch.indices), features[:, 0] // 1 / len(tied))


@every_policy
@pytest.mark.parametrize("dim", [1, 7, 8, 25, 33])
def test_identical_candidates_score_identically_wherever_they_stand(kind, dim):
    policy, features = make(kind, dim=dim), offer(count=70, dim=dim)
    log = traffic(20, dim=dim, kind=kind)
    for arm in range(70 if kind in BY_ARM else 1):
        policy.learn(**log | {"arms": [arm] * 20})
    places = np.random.default_rng(0).permutation(70)[:25]
    features[places] = features[0]
    alone = policy.predict(features[:1], "ann", [0])
    for values, single in zip(policy.predict(features, "ann"), alone, strict=True):
        assert set(values[places]) == set(single)


@every_policy
def test_zero_features_score_zero(kind):
    policy, zeros = trained(kind), np.zeros((12, 3))
    mean, width, score = policy.predict(zeros, "ann")
    neutral = 0.5 if kind in CLICK_POLICIES else 0  # A logit of 0 is an even chance.
    assert not np.any([mean - neutral, width, score - neutral])
    assert policy.select(zeros, "ann").propensity == pytest.approx(1 / 12)


@per_arm_policies
def test_epsilon_greedy_draws_match_its_probabilities(kind):
    policy = logged(kind, explore=dynucb.EpsilonGreedy(0.3))
    assert policy.probabilities(X) == pytest.approx([0.8, 0.1, 0.1])
    draws = [policy.select(X).index for _ in range(10_000)]
    assert_frequencies(np.bincount(draws), [0.8, 0.1, 0.1])


@every_policy
def test_each_slot_of_a_slate_explores_on_its_own(kind):
    policy = make(kind, dynucb.EpsilonGreedy(0.1), dim=1)
    features = np.arange(1.0, 21)[:, None]
    slates = [policy.rank(features, 5, "ann") for _ in range(3000)]
    assert all(len(set(slate.arms)) == 5 for slate in slates)
    strays = np.array([slate.propensities < 0.5 for slate in slates])
    for slot in range(5):
        chance = 0.1 * (1 - 1 / (20 - slot))  # exploring may also land on the best
        assert_frequencies(np.bincount(strays[:, slot]), [1 - chance, chance])
    assert np.mean(strays.sum(axis=1) == 1) == pytest.approx(0.32, abs=0.04)


@pytest.mark.parametrize("kind", ["shared", "per-user", "mean", "pooled", "club"])
def test_the_number_of_candidates_may_change(kind):
    policy = make(kind, dim=2, **{"n_clusters": 1} if kind == "pooled" else {})
    policy.learn([X], [1], users=["ann"])
    expected = [bonus(kind, 2), 0.5 + 0.70711 * bonus(kind, 2)]
    assert policy.predict([[0, 1], X], "ann").score == pytest.approx(expected, abs=1e-5)
    assert policy.select([[0, 1]] * 6 + [X], "ann").index == 6


@per_arm_policies
def test_a_few_of_many_arms_are_scored_and_one_is_updated(kind):
    policy, eligible = make(kind, dim=2, arms=range(2000)), list(range(50, 2000, 100))
    assert len(policy.predict(X, arms=eligible).score) == 20
    decision = policy.select(X, arms=eligible)
    assert decision.propensity == pytest.approx(1 / 20)
    policy.update(decision, 1.0)
    assert np.flatnonzero(policy.predict(X).width < 1).tolist() == [decision.arm]
