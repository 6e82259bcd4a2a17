"""get_params, set_params, clone and repr."""

import inspect

import numpy as np
import pytest
from sklearn.base import clone

import dynucb
from tests.policies.kinds import (
    EXPLORERS,
    USERS,
    every_explorer,
    every_policy,
    make,
    offer,
    play,
    predictions,
    state_of,
    trained,
    with_ridge,
)


@every_policy
def test_get_params_lists_the_arguments_of_the_class(kind):
    policy = make(kind, alpha=0.3, seed=5, **with_ridge(kind, 2))
    settings = policy.get_params()
    assert settings.keys() == inspect.signature(type(policy)).parameters.keys()
    for name, value in {"n_features": 3, "alpha": 0.3, "seed": 5, **with_ridge(kind, 2)}.items():
        assert settings[name] == getattr(policy, name) == value


@every_policy
@every_explorer
def test_params_clone_and_repr_each_make_the_policy_as_it_started(kind, explore):
    policy = make(kind, explore, alpha=0.3, **with_ridge(kind, 2.0))
    history = play(policy)
    made = (
        type(policy)(**policy.get_params()),
        clone(policy),
        eval(repr(policy), vars(dynucb).copy()),
    )
    for fresh in made:
        assert fresh.n_updates == 0
        assert play(fresh) == history


@every_policy
@every_explorer
def test_alpha_and_explore_change_after_training(kind, explore):
    policy, expected = trained(kind, EXPLORERS["square"]), trained(kind, explore, alpha=0.2)
    assert policy.set_params(alpha=0.2, explore=explore) is policy
    assert policy.explore == explore
    assert play(policy) == play(expected)


@every_policy
@every_explorer
def test_setting_the_same_values_changes_nothing(kind, explore):
    policy = trained(kind, explore)
    play(policy)
    before = state_of(policy)
    assert state_of(policy.set_params(**policy.get_params())) == before


@every_policy
def test_any_setting_changes_before_training(kind):
    policy = make(kind)
    policy.select(offer(), "ann")
    policy.set_params(n_features=9, seed=3, alpha=0.5, **with_ridge(kind, 4))
    expected = make(kind, dim=9, seed=3, alpha=0.5, **with_ridge(kind, 4))
    assert play(policy) == play(expected)
    np.testing.assert_array_equal(predictions(policy), predictions(expected))


@every_policy
@pytest.mark.parametrize("setting", [{"n_features": 4}, {"ridge": 2}, {"seed": 1}], ids=str)
def test_other_settings_are_fixed_by_training(kind, setting):
    (name,) = setting
    message = "no setting 'ridge'" if (kind, name) == ("auto", "ridge") else f"{name} cannot change"
    with pytest.raises(ValueError, match=message):
        trained(kind).set_params(**setting)


def test_a_policy_shares_no_settings_with_its_caller():
    arms, start, users = ["p"], {"ann": 1}, list(USERS)
    policies = {
        "arms": make("per-arm", arms=arms),
        "initial_clusters": make("mean", initial_clusters=start),
        "users": make("club", users=users),
    }
    before = list(map(state_of, policies.values()))
    for given in arms, start, users, *(p.get_params()[name] for name, p in policies.items()):
        given.clear()
    policies["arms"].arms.clear()
    assert list(map(state_of, policies.values())) == before


def test_repr_shows_what_is_not_the_default_and_stays_short():
    assert repr(dynucb.DynUCB(25)) == "DynUCB(n_features=25)"
    assert repr(dynucb.GradientLinUCB(2, seed=0)) == "GradientLinUCB(n_features=2, seed=0)"
    assert repr(dynucb.LinUCB(2, per="arm")) == "LinUCB(n_features=2, per='arm')"
    assert len(repr(dynucb.CLUB(2, range(500), graph=[(u, u + 1) for u in range(499)]))) < 200


def test_gradient_linucb_is_per_arm_linucb_under_exponentiated_gradient():
    spelled_out = dynucb.LinUCB(3, per="arm", explore=dynucb.ExponentiatedGradient(), seed=0)
    assert play(dynucb.GradientLinUCB(3, seed=0), 200) == play(spelled_out, 200)


def test_arms_need_a_per_arm_policy():
    with pytest.raises(ValueError, match='per="arm"'):
        dynucb.LinUCB(2, arms=["p"])


@every_policy
def test_unusual_settings_are_fine(kind):
    for setting in {"seed": 0}, {"alpha": 0}, with_ridge(kind, 1e-9), {"seed": 2**200}:
        policy = make(kind, **setting)
        assert play(policy) == play(make(kind, **setting)), setting
        assert np.isfinite(predictions(policy)).all(), setting
