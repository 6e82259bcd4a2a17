"""AutoUCB's friends."""

import copy
import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import dynucb
from dynucb import AutoUCB
from dynucb.kernels.models import auto
from dynucb.validation import _pairs
from tests.policies.kinds import FRIENDS, make, play, predictions, state_of, traffic, twin_of
from tests.policies.lockstep import assert_same, teach

ONE = [[1.0]]


def edges_of(policy):
    pairs = policy.get_params()["friends"]
    return set() if pairs is None else set(map(frozenset, pairs.tolist()))


def two_camps(**settings):
    """Users 0 to 19 are paid about 5 if they are even, and else about 1."""
    users = np.arange(600) % 20
    paid = 5 - 4 * (users % 2) + np.random.default_rng(0).normal(0, 0.3, 600)
    return AutoUCB(1, seed=0, **settings).learn(np.ones((600, 1)), paid, users=users)


def lean_of(policy, user):
    return policy.predict(ONE, user).mean.item() - policy.predict(ONE, "nobody").mean.item()


def test_friends_count_as_far_as_they_help():
    data = dynucb.datasets.planted(n_users=600, n_communities=100, n_features=8, seed=0)
    alike = np.argwhere(data.communities[:, None] == data.communities)
    graphs, earned = (None, alike, np.random.default_rng(0).permutation(600)[alike]), np.zeros(3)
    for seed in range(30):  # One seed's ratio strays by several percent.
        alone, helped, misled = policies = [AutoUCB(8, friends=pairs, seed=0) for pairs in graphs]
        rounds = data.rounds(6000, seed=seed)
        earned += [dynucb.simulate(policy, rounds).rewards.sum() for policy in policies]
    assert earned[1] > 1.15 * earned[0]
    assert earned[2] > 0.96 * earned[0]
    assert helped.friend_ridge <= 1 < 8 <= misled.friend_ridge <= alone.friend_ridge


def test_useless_friends_are_dropped_and_heard_again_once_they_help():
    random, policy = np.random.default_rng(0), AutoUCB(1, friends=np.arange(2000).reshape(-1, 2))
    paid = random.normal(size=2000)[users := random.integers(2000, size=18_000)]
    policy.learn(np.ones((18_000, 1)), paid + random.normal(size=18_000), users=users)
    assert policy.friend_ridge == np.inf
    policy.add_friends(np.arange(2000, 6000).reshape(-1, 2))
    paid = random.normal(size=3000)[(users := random.integers(2000, 6000, size=30_000)) // 2]
    policy.learn(np.ones((30_000, 1)), paid + random.normal(size=30_000), users=users)
    assert policy.friend_ridge < 8


def test_resting_friends_follow_the_twin():
    header, arrays, added = make("auto-friends").__getstate__()
    header["friend_fit"] |= {"best": 15, "trials": 15_000}
    (policy := AutoUCB(1)).__setstate__((header, arrays, added))
    twin = twin_of(policy)
    twin.friend_fit.best, twin.friend_fit.trials = np.inf, 15_000
    teach(policy, twin, **traffic(30))
    assert_same(policy, twin)
    assert (
        15_000 < policy.__getstate__()[0]["friend_fit"]["trials"] == twin.friend_fit.trials < 15_009
    )


@pytest.mark.parametrize("is_late", [False, True])
def test_a_user_who_has_not_come_yet_leans_toward_her_friends(is_late):
    pairs = [("high", 0), ("high", 2), (1, "low")]
    policy = two_camps(friends=None if is_late else pairs)
    policy.select([[1.0], [-1.0]], 0)  # The fast call has loaded the routines that it had then.
    if is_late:
        policy.add_friends(pairs)
    assert lean_of(policy, "high") > 0.8 > -0.5 > lean_of(policy, "low")
    assert policy.__getstate__()[0]["ids"] == list(range(20))


def test_each_way_of_choosing_hears_a_strangers_friends():
    users, offer = np.arange(600) % 20, np.array([[1.0], [-1.0]])
    policy = AutoUCB(1, alpha=0).learn(np.ones((600, 1)), 1 - 2 * (users % 2), users=users)
    policy.update(policy.select(offer, 0), 1.0)
    policy.add_friends([("up", 0), ("down", 1)])
    for _ in range(2):
        assert [policy.select(offer, user).index for user in ("up", "down")] == [0, 1]
    assert [policy.rank(offer, 1, user).arms for user in ("up", "down")] == [[0], [1]]
    assert policy.select_many(catalog=offer, users=["up", "down"]).indices.tolist() == [0, 1]


def test_users_without_friends_are_served_as_without_the_option():
    plain, social = make("auto"), make("auto", friends=[("x", "y")])
    assert play(plain, 100) == play(social, 100)
    np.testing.assert_array_equal(predictions(plain), predictions(social))


def test_with_both_options_off_it_runs_the_plain_kernel():
    def routines(policy):
        play(policy, 1)
        return policy._engine.state.fields.score, policy._engine.state.fields.learn

    assert routines(make("auto", friends=[])) == (auto.score.address, auto.learn.address)
    assert auto.score.address not in routines(make("auto-friends"))


@pytest.mark.parametrize(
    "form",
    [lambda pairs: pairs[::-1], lambda pairs: [p[::-1] for p in pairs] * 2, pd.DataFrame, iter],
)
def test_the_form_and_the_order_of_the_pairs_do_not_matter(form):
    assert state_of(make("auto", friends=form(FRIENDS))) == state_of(make("auto-friends"))


def test_settings_hold_all_friends_and_make_a_like_policy():
    policy = make("auto-friends").learn(**traffic(20))
    policy.add_friends([(2, "new"), FRIENDS[0]])
    assert (
        edges_of(policy) == set(map(frozenset, [*FRIENDS, (2, "new")])) == edges_of(clone(policy))
    )
    assert policy.set_params(**policy.get_params()).n_updates == 20
    with pytest.raises(ValueError, match="friends cannot change"):
        policy.set_params(friends=[(1, 2)])
    assert not edges_of(make("auto-friends").set_params(friends=None))


def test_a_hub_hears_all_of_her_100_000_friends_and_keeps_no_edge():
    """The keeper of an edge does its work, so it is the edges that she keeps that take time."""
    policy = two_camps(friends=[("hub", user) for user in range(-200_000, 20, 2)])
    assert lean_of(policy, "hub") > 1.5
    header, arrays, _ = policy.__getstate__()
    assert np.bincount(arrays["friends"][:, 0]).max() == 1
    assert len(header["ids"]) == 20
    policy.forget("hub")
    assert not edges_of(policy)


@pytest.mark.parametrize("user", ["ann", "absent"], ids=["with rows", "never seen"])
def test_forget_removes_her_edges_from_everywhere(user, tmp_path):
    policy = make("auto", friends=[*FRIENDS, (user, "only hers")]).learn(**traffic(30))
    policy.get_params()
    policy.forget(user)
    policy.save(tmp_path / "policy.npz")
    left = {frozenset(pair) for pair in FRIENDS if user not in pair}
    assert edges_of(policy) == edges_of(dynucb.load(tmp_path / "policy.npz")) == left
    for form in (tmp_path / "policy.npz").read_bytes(), pickle.dumps(policy):
        assert user.encode() not in form
        assert b"only hers" not in form


def test_her_taste_leaves_what_her_friends_have_published():
    """She alone has the last feature."""
    others, hers = traffic(60), traffic(9, 1, users=["her"])
    others["features"][:, -1] = 0
    policy = make("auto", friends=[*FRIENDS, ("her", "ann")]).learn(**hers).learn(**others)
    assert policy.__getstate__()[1]["friend_nodes"][:, 2].any()
    policy.forget("her")
    np.testing.assert_allclose(policy.__getstate__()[1]["friend_nodes"][:, 2], 0, atol=1e-12)


def test_a_newcomer_does_not_inherit_the_friends_of_a_freed_slot():
    policy, twin = two_camps(friends=[("gone", 0)]), two_camps()
    for each in policy, twin:
        each.learn(ONE, [3.0], users=["gone"])
        each.forget("gone")
        each.learn(ONE, [3.0], users=["next"])
    policy.add_friends([("other", 0)])
    np.testing.assert_array_equal(policy.predict(ONE, "next"), twin.predict(ONE, "next"))


def test_a_merge_takes_the_edges_that_the_other_has_gained():
    base = two_camps(friends=[(0, 6), (6, 2)])
    mine, other = copy.deepcopy(base), copy.deepcopy(base)
    mine.forget(2)
    other.add_friends([("high", 4)])
    mine.merge(other, base=base)
    assert edges_of(mine) == {frozenset([0, 6]), frozenset(["high", 4])}
    assert lean_of(mine, "high") > 0.5


def test_policies_with_and_without_friends_merge_either_way():
    pairs = [("high", 0)]
    for mine, other in itertools.permutations([two_camps(), AutoUCB(1, friends=pairs)]):
        assert lean_of(copy.deepcopy(mine).merge(other), "high") > 0.5


@pytest.mark.parametrize("pairs", [[(1, 2), (3, None)], [(1, 2), (3,)], "ab", None])
def test_bad_pairs_change_nothing(pairs):
    policy = make("auto-friends").learn(**traffic(9))
    before = state_of(policy)
    with pytest.raises((TypeError, ValueError), match="pairs"):
        policy.add_friends(pairs)
    assert state_of(policy) == before


@pytest.mark.parametrize("pairs", [itertools.repeat((1, 2)), np.ones((11, 2), int)])
def test_too_many_pairs_are_refused(pairs, monkeypatch):
    monkeypatch.setattr(_pairs, "MAX_PAIRS", 10)
    with pytest.raises(ValueError, match="friends has more than 10 pairs"):
        AutoUCB(1, friends=pairs)


def test_friends_named_by_text_and_users_by_number_give_a_warning():
    with pytest.warns(UserWarning, match="different ids"):
        two_camps(friends=[("0", "ann")])
    policy = two_camps()
    with pytest.warns(UserWarning, match="different ids"):
        policy.add_friends([("0", "ann")])
