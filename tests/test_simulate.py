"""`simulate` makes the same decisions as `select` or `rank`, and `update`, in turn."""

import copy

import numpy as np
import pytest

import dynucb
from dynucb import Rounds, simulate
from tests.policies.kinds import (
    DIM,
    EXPLORERS,
    USERS,
    every_explorer,
    every_policy,
    linear_policies,
    make,
    payable,
    per_arm_policies,
    per_user_policies,
    play,
    predictions,
    state_of,
    trained,
)

EVERYBODY = [*USERS, *range(100, 120)]
with_and_without_slates = pytest.mark.parametrize("k", [None, 3])


def table(layout, n_rounds=100, count=10, seed=0, users=EVERYBODY, kind=None):
    random = np.random.default_rng(seed)
    who = [users[i] for i in random.integers(len(users), size=n_rounds)]
    rewards = payable(kind, random.normal(size=(n_rounds, count)).round())
    if layout == "items":
        items = random.normal(size=(30, DIM))[random.integers(30, size=40)]  # with ties
        candidates = random.random((n_rounds, 40)).argsort()[:, :count]
        return Rounds(items, rewards, candidates=candidates, users=who)
    shape = (n_rounds, DIM) if layout == "contexts" else (n_rounds, count, DIM)
    return Rounds(random.normal(size=shape), rewards, users=who)


def call_by_call(policy, rounds, k=None, arms=None):
    history = []
    for t, rewards in enumerate(rounds.rewards):
        if rounds.candidates is None:
            features, ids = rounds.features[t], arms or range(len(rewards))
        else:
            features, ids = rounds.features[rounds.candidates[t]], rounds.candidates[t]
        user = None if rounds.users is None else rounds.users[t]
        if k is None:
            pending = policy.select(features, user, ids)
            history.append([pending.index, pending.arm, rewards[pending.index], pending.propensity])
        else:
            pending = policy.rank(features, k, user, ids)
            paid = rewards[pending.indices]
            history.append([pending.indices, pending.arms, paid, pending.propensities])
        policy.update(pending, history[-1][2])
    return list(zip(*history, strict=True))


def assert_same_as_call_by_call(policy, rounds, k=None, arms=None):
    other = copy.deepcopy(policy)
    result = simulate(policy, rounds, k=k)
    indices, ids, rewards, propensities = call_by_call(other, rounds, k, arms)
    assert result.indices.tolist() == np.array(indices).tolist()
    assert result.arms.tolist() == np.array(ids, object).tolist()
    assert result.rewards.tolist() == np.array(rewards).tolist()
    if propensities[0] is None:
        assert result.propensities is None
    else:
        assert result.propensities.tolist() == np.array(propensities).tolist()

    assert policy.n_updates == other.n_updates
    assert set(policy.arms) == set(other.arms)
    np.testing.assert_array_equal(predictions(policy, EVERYBODY), predictions(other, EVERYBODY))
    assert play(copy.deepcopy(policy), 10) == play(other, 10)


@every_policy
@every_explorer
@with_and_without_slates
@pytest.mark.parametrize("layout", ["items", "cube"])
def test_a_new_and_then_a_trained_policy_decide_as_call_by_call(kind, explore, k, layout):
    policy = make(kind, explore)
    assert_same_as_call_by_call(policy, table(layout, users=EVERYBODY[:12], kind=kind), k)
    assert_same_as_call_by_call(policy, table(layout, seed=1, kind=kind), k)


@per_arm_policies
@every_explorer
@with_and_without_slates
@pytest.mark.parametrize("arms", [None, ["p", 7, "q", 2**70]])
def test_contexts_decide_as_call_by_call(kind, explore, k, arms):
    policy = make(kind, explore, arms=arms)
    assert_same_as_call_by_call(policy, table("contexts", count=4, kind=kind), k, arms)


@per_arm_policies
def test_arms_that_were_never_chosen_stay_unknown(kind):
    policy = make(kind)
    result = simulate(policy, table("items", n_rounds=3, kind=kind))
    assert policy.arms == list(dict.fromkeys(result.arms.tolist()))


@per_user_policies
@with_and_without_slates
def test_many_new_users_decide_as_call_by_call(kind, k):
    policy = trained(kind, EXPLORERS["epsilon"])
    for user in "bo", 3:
        policy.forget(user)
    assert_same_as_call_by_call(policy, table("items", 3000, users=range(10, 600), kind=kind), k)


@every_policy
@pytest.mark.parametrize(("count", "k"), [(1, None), (1, 5), (4, 4), (4, 9), (10, 1), (1500, 2)])
def test_any_length_of_slate_decides_as_call_by_call(kind, count, k):
    policy, rounds = make(kind, EXPLORERS["epsilon"]), table("cube", 10, count, kind=kind)
    result = simulate(policy, rounds, k=k)
    assert result.indices.shape == ((10,) if k is None else (10, min(k, count)))
    indices = call_by_call(make(kind, EXPLORERS["epsilon"]), rounds, k)[0]
    assert result.indices.tolist() == np.array(indices).tolist()


@every_policy
def test_an_item_offered_twice_decides_as_call_by_call(kind):
    rounds = table("items", kind=kind)
    twice = Rounds(
        rounds.features, rounds.rewards, candidates=rounds.candidates % 4, users=rounds.users
    )
    assert_same_as_call_by_call(make(kind), twice, 3)


@pytest.mark.parametrize("kind", ["shared", "per-arm"])
def test_users_are_optional_where_nothing_is_kept_by_user(kind):
    rounds = table("cube")
    assert_same_as_call_by_call(make(kind), Rounds(rounds.features, rounds.rewards))


@every_policy
@with_and_without_slates
def test_no_rounds_give_an_empty_result(kind, k):
    policy = trained(kind)
    before = state_of(policy)
    result = simulate(policy, table("items", n_rounds=0), k=k)
    assert result.indices.shape == result.rewards.shape == ((0,) if k is None else (0, k))
    assert state_of(policy) == before


def test_progress_goes_to_standard_error_and_changes_no_decision(capsys):
    shown = simulate(make("mean"), table("items"), progress=True)
    assert capsys.readouterr().out == ""
    assert shown.indices.tolist() == simulate(make("mean"), table("items")).indices.tolist()
    assert capsys.readouterr() == ("", "")


@every_policy
def test_bad_arguments_are_refused_and_change_nothing(kind):
    policy, rounds = trained(kind, EXPLORERS["exponentiated"]), table("cube")
    before = state_of(policy)
    with pytest.raises(ValueError, match=r"4 columns.*n_features=3"):
        simulate(policy, Rounds(np.ones((1, 5, 4)), np.ones((1, 5)), users=["new"]))
    for k in 0, -1, 1.5:
        with pytest.raises((ValueError, TypeError), match="k must be"):
            simulate(policy, rounds, k=k)
    with pytest.raises(TypeError, match="must be a Rounds"):
        simulate(policy, (rounds.features, rounds.rewards))
    with pytest.raises(TypeError, match="must be a policy"):
        simulate(rounds, policy)
    assert state_of(policy) == before


@per_user_policies
def test_rounds_that_do_not_suit_the_policy_are_refused(kind):
    with pytest.raises(ValueError, match="users="):
        simulate(make(kind), Rounds(np.ones((1, 2, DIM)), np.ones((1, 2))))
    with pytest.raises(ValueError, match='per="arm"'):
        simulate(make(kind), table("contexts", kind=kind))


@per_arm_policies
def test_named_arms_must_be_as_many_as_the_columns(kind):
    with pytest.raises(ValueError, match=r"10 candidates.*2 arms"):
        simulate(make(kind, arms=["p", "q"]), table("contexts", kind=kind))


def test_a_raw_timestamp_warns():
    with pytest.warns(UserWarning, match="Scale the features"):
        simulate(dynucb.LinUCB(1), Rounds([[[1.7e9], [1.8e9]]], [[0, 1]]))


@linear_policies
@pytest.mark.parametrize("spoiled", ["features", "rewards"])
def test_a_shared_array_that_is_spoiled_later_stops_at_that_round(kind, spoiled):
    rounds, policy = table("cube", kind=kind), make(kind)
    arrays = {"features": rounds.features.copy(), "rewards": rounds.rewards.copy()}
    views = {name: array.view() for name, array in arrays.items()}
    for view in views.values():
        view.flags.writeable = False
    rounds = Rounds(**views, users=rounds.users)
    arrays[spoiled][40] = np.nan
    with pytest.raises(ValueError, match="in round 40"):
        simulate(policy, rounds)
    assert policy.n_updates == 40
    assert np.isfinite(predictions(policy)).all()
