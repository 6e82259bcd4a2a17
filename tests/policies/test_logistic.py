"""LogisticUCB moves to the mode with each row, and takes rewards from 0 to 1."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit

import dynucb
from tests.naive.logistic import mode
from tests.policies.kinds import CLICK_POLICIES, make, offer, state_of, traffic, trained

click_policies = pytest.mark.parametrize("kind", CLICK_POLICIES)


def believing(mean):
    """A policy of one feature whose weight is N(mean, 1)."""
    policy = dynucb.LogisticUCB(1).learn([[0.0]], [0.0])
    header, arrays, added = policy.__getstate__()
    arrays["owner_weights"][:] = arrays["owner_sums"][:, 1] = mean
    policy.__setstate__((header, arrays, added))
    return policy


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(
    mean=st.floats(-15, 15),
    weight=st.floats(-6, 6).map(lambda exponent: 10**exponent),
    reward=st.sampled_from([0.0, 1.0]) | st.floats(0, 1),
)
# From the prior mean, Newton's method jumps to and fro across these modes.
@example(mean=-3.0292412951314036, weight=24.6532078498922, reward=1.0)
@example(mean=-2.707780589486979, weight=772.002840650535, reward=1.0)
@example(mean=2.64484652661242, weight=204.97915845349752, reward=0.0)
def test_a_row_moves_to_the_mode_and_adds_the_curvature_there(mean, weight, reward):
    found = believing(mean).learn([[1.0]], [reward], weights=[weight]).predict([[1.0]])
    p = expit(mode(mean, weight, reward))
    assert found.mean == pytest.approx([p], rel=1e-8, abs=0)
    assert found.width == pytest.approx([(1 + weight * p * (1 - p)) ** -0.5], rel=1e-8)


@pytest.mark.parametrize("mean", [-1e6, -800.0, -50.0, 50.0, 800.0, 1e6])
def test_a_certainty_that_is_contradicted_gives_way_by_its_variance(mean):
    policy = believing(mean).learn([[1.0]], [float(mean < 0)])
    moved = logit(policy.predict([[1 / mean]]).mean) * mean
    assert moved == pytest.approx([mean - np.sign(mean)], rel=1e-10)


@pytest.mark.parametrize("weight", [1e3, 1e12, 1e20, 1e30])
def test_clicks_and_their_absence_mirror_each_other(weight):
    up, down = (
        dynucb.LogisticUCB(1).learn([[1.0]], [reward], weights=[weight]).predict([[x]])
        for reward, x in [(1.0, 0.01), (0.0, -0.01)]
    )
    np.testing.assert_allclose(up, down, rtol=1e-4)


def test_rare_clicks_give_the_weights_of_the_world():
    random, truth = np.random.default_rng(0), np.array([-4.0, 1.0, -0.5])
    features = np.column_stack([np.ones(100_000), random.normal(size=(100_000, 2))])
    policy = dynucb.LogisticUCB(3).learn(features, random.random(100_000) < expit(features @ truth))
    assert logit(policy.predict(np.eye(3)).mean) == pytest.approx(truth, abs=0.15)


def test_candidates_whose_probabilities_round_to_one_are_still_told_apart():
    policy, features = believing(100.0), [[1.0], [3.0], [2.0]]
    assert policy.predict(features).score.tolist() == [1, 1, 1]
    assert policy.rank(features, 3).arms == [1, 2, 0]


@click_policies
@pytest.mark.parametrize("reward", [-1e-9, 1 + 1e-9, 2])
def test_a_reward_beyond_0_and_1_is_refused_by_every_method(kind, reward):
    policy = trained(kind)
    decision, slate = policy.select(offer(), "new"), policy.rank(offer(), 2, "new")
    batch, before = policy.select_many([offer()] * 2, ["new", "ann"]), state_of(policy)
    rounds = dynucb.Rounds([offer(count=2)] * 2, [[0, 1], [1, reward]], users=["new", "ann"])
    for call in (
        lambda: policy.update(decision, reward),
        lambda: policy.update(slate, [1, reward]),
        lambda: policy.update(batch, [1, reward]),
        lambda: policy.learn(**traffic(2) | {"rewards": [1, reward]}),
        lambda: dynucb.simulate(policy, rounds),
    ):
        with pytest.raises(ValueError, match="reward"):
            call()
    assert state_of(policy) == before


@click_policies
def test_a_merge_is_refused_with_what_to_do_instead(kind):
    policy = trained(kind)
    with pytest.raises(ValueError, match=r"cannot merge.*learn"):
        policy.merge(make(kind))
    assert state_of(policy) == state_of(trained(kind))
