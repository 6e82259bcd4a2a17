"""HierarchicalUCB is the joint Gaussian posterior, whatever is done to it."""

import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.policies.kinds import USERS, make, offer, traffic, twin_of
from tests.policies.lockstep import assert_same, teach


def taught(rows=40, **settings):
    policy = make("hierarchical", **settings)
    twin = twin_of(policy)
    teach(policy, twin, **traffic(rows, dim=policy.n_features))
    return policy, twin


def test_one_row_moves_its_user_and_everybody_else():
    policy = make("hierarchical", dim=1, ridge=2).learn([[1]], [5], users=["ann"])
    # Her weight has the prior variance 1.5, of which she shares 1 with a stranger.
    assert np.ravel(policy.predict([[1]], "ann"))[:2] == pytest.approx([3, np.sqrt(0.6)])
    assert np.ravel(policy.predict([[1]], "bo"))[:2] == pytest.approx([2, np.sqrt(1.1)])


@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(dim=st.integers(1, 18), rows=st.integers(1, 60), exponent=st.integers(-3, 30))
def test_learning_and_upkeep_give_the_joint_posterior_under_any_ridge(dim, rows, exponent):
    policy, twin = taught(rows, dim=dim, ridge=10.0**exponent)
    assert_same(policy, twin)
    for model, other in zip((policy, twin), copy.deepcopy((policy, twin)), strict=True):
        model.merge(other)
        model.decay(0.7)
        model.forget("bo")
    # Near a ridge of 1e9, a user's message is computed to only half of its digits.
    assert_same(policy, twin, tolerance=1e-5 if 4 < exponent < 15 else 1e-9)


@pytest.mark.parametrize("ridge", [1e16, 1e30])
def test_an_enormous_ridge_makes_one_model_for_all_also_after_upkeep(ridge):
    policy, shared, rows = make("hierarchical", ridge=ridge), make("shared", alpha=0.1), traffic(40)
    policy.learn(**rows).learn(**traffic(9, 1, users=["her"])).decay(0.5)
    policy.forget("her")
    shared.learn(**rows).decay(0.5)
    np.testing.assert_allclose(policy.predict(offer(), "ann"), shared.predict(offer()), 1e-10)


@pytest.mark.parametrize("ridge", [0.01, 3.0, 1e14])
@pytest.mark.parametrize("rows", [2, 30])
@pytest.mark.parametrize("scales", [(1e6, 1), (1, 1e6), (1e6, 1e6), (1, 1e15)], ids=str)
def test_a_user_of_a_huge_scale_is_forgotten_without_loss(ridge, rows, scales):
    policy, twin = taught(ridge=ridge)
    hers = traffic(rows, 1)
    policy.learn(scales[0] * hers["features"], scales[1] * hers["rewards"], users=["her"] * rows)
    twin.t += rows
    teach(policy, twin, **traffic(10, 2))
    policy.forget("her")
    assert_same(policy, twin, [*USERS, "her"])


def test_users_who_each_dwarf_the_next_are_forgotten_without_loss():
    policy, twin = taught()
    for exponent in range(1, 13):
        policy.learn(offer(exponent), np.full(5, 10.0**exponent), users=[f"1e{exponent}"] * 5)
    twin.t += 60
    for exponent in range(12, 0, -1):
        policy.forget(f"1e{exponent}")
        policy = copy.copy(policy)  # What it knows of its own rounding must be saved too.
    assert_same(policy, twin)


def test_rounding_does_not_build_up_over_a_long_run():
    assert_same(*taught(3000), ["ann", "stranger"], tolerance=1e-11)
