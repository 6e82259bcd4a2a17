"""What AutoUCB finds in a world, and that it needs no help with units."""

import copy
import itertools
import pickle

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import dynucb
from dynucb import AutoUCB, Rounds, simulate
from tests import naive
from tests.naive.refitting import Fit
from tests.policies.kinds import make, offer, traffic, trained, twin_of
from tests.policies.lockstep import teach
from tests.policies.test_oracle import race
from tests.test_simulate import call_by_call


def world(communities, noise=0.3, seed=0):
    return dynucb.datasets.planted(
        n_users=200, n_items=300, n_communities=communities, n_features=10, noise=noise, seed=seed
    )


def raised_in(planted, rounds=10_000):
    policy = AutoUCB(10, seed=0)
    simulate(policy, planted.rounds(rounds, seed=0, n_candidates=10))
    return policy


@pytest.mark.parametrize(("communities", "noise"), [(1, 0.3), (2, 0.3), (3, 0.1), (5, 0.2)])
def test_it_finds_the_communities_their_members_and_the_noise(communities, noise):
    """In about one world of 30, a community is split in two."""
    counts, agreements = [], []
    for seed in range(8):
        policy = raised_in(planted := world(communities, noise, seed))
        assert policy.noise == pytest.approx(noise, rel=0.05)
        homes = [policy.membership(user).argmax() for user in planted.users]
        counts.append(policy.n_clusters)
        agreements.append(adjusted_rand_score(planted.communities, homes))
    assert counts.count(communities) >= 6
    assert set(counts) <= {communities, communities + 1}
    assert np.median(agreements) > 0.95


@pytest.mark.parametrize("offset", [0.1, 0.5])
def test_it_finds_the_strength_of_pooling_and_no_clusters_in_one_cloud_of_users(offset):
    random = np.random.default_rng(0)
    users, features = random.integers(300, size=9000), random.normal(size=(9000, 5))
    tastes = 1 + offset * random.normal(size=(300, 5))
    rewards = (features * tastes[users]).sum(axis=1) + random.normal(0, 0.5, 9000)
    policy = AutoUCB(5).learn(features, rewards, users=users)
    assert policy.ridge == pytest.approx((0.5 / offset) ** 2, rel=0.2)
    assert policy.n_clusters == 1


def test_a_stranger_belongs_by_size_and_then_by_her_rows():
    planted = world(3)
    policy, hers = raised_in(planted), planted.features[:30]
    shares = policy.membership("new")
    assert sorted(shares) == pytest.approx(sorted(np.bincount(planted.communities) / 200), abs=0.02)
    policy.learn(hers, hers @ planted.tastes[planted.communities[0]], users=["new"] * 30)
    assert policy.membership("new") == pytest.approx(policy.membership(0), abs=0.01)
    policy.forget("new")
    assert policy.membership("new").tolist() == policy.membership("another").tolist()


def test_membership_changes_nothing_and_is_the_callers():
    policy = raised_in(world(3), 3000)
    before, first = pickle.dumps(policy), policy.membership(0)
    kept = first.copy()
    assert policy.membership("stranger").tolist() != first.tolist() == kept.tolist()
    assert pickle.dumps(policy) == before
    with pytest.raises(TypeError, match="an id must be"):
        policy.membership(None)


@pytest.mark.parametrize("dim", [8, 9, 16])
def test_it_picks_as_the_twin_with_clusters_in_use(dim):
    policy = make("auto", dim=dim)
    race(policy, [9] * 400, users=range(30))
    assert policy.n_clusters > 1


def test_thompson_draws_from_the_twins_posterior_with_clusters_in_use():
    policy = make("auto")
    twin = twin_of(policy)
    teach(policy, twin, **traffic(120, users=range(30)))
    assert policy.n_clusters > 1
    policy.set_params(explore=dynucb.Thompson(10))
    for user in 4, "stranger":
        expected = naive.thompson_chances(*twin.posterior(offer(), user), 10)
        assert np.sort(expected)[-2] > 0.1
        assert policy.probabilities(offer(), user) == pytest.approx(expected, abs=0.025)


def test_simulate_decides_as_call_by_call_with_clusters_in_use():
    policy = AutoUCB(10, seed=0)
    rounds = world(3).rounds(2500, seed=0, n_candidates=10)
    other, picks = copy.copy(policy), simulate(policy, rounds).indices
    assert picks.tolist() == list(call_by_call(other, rounds)[0])
    assert policy.n_clusters > 1
    np.testing.assert_equal(vars(Fit(policy)), vars(Fit(other)))


@pytest.mark.parametrize(("longer", "richer"), [(100, 1), (0.01, 1), (1, 100), (1, 0.01)])
def test_the_units_of_features_and_rewards_hardly_matter(longer, richer):
    rounds = world(3).rounds(6000, seed=0, n_candidates=10)
    scaled = Rounds(
        longer * rounds.features,
        richer * rounds.rewards,
        candidates=rounds.candidates,
        users=rounds.users,
    )
    plain, other = AutoUCB(10, seed=0), AutoUCB(10, seed=0)
    ours, theirs = simulate(plain, rounds), simulate(other, scaled)
    assert theirs.rewards.sum() / richer == pytest.approx(ours.rewards.sum(), rel=0.03)
    assert np.mean(ours.indices[3000:] == theirs.indices[3000:]) > 0.85
    assert other.noise / richer == pytest.approx(plain.noise, rel=0.03)
    assert other.n_clusters == plain.n_clusters


def assert_sound(policy, features):
    """It serves, and does so after every kind of upkeep and a restart."""
    other = copy.copy(policy)
    for step in lambda: None, lambda: policy.decay(0.5), lambda: policy.merge(other):
        step()
        for user in 0, "stranger":
            assert np.isfinite(policy.predict(features, user)).all()
            assert policy.membership(user).sum() == pytest.approx(1)
            assert policy.select(features, user).propensity > 0
    policy.forget(1)
    assert 0 < copy.copy(policy).noise < np.inf


@pytest.mark.filterwarnings("ignore:a feature is as large as")
@pytest.mark.parametrize(("dim", "n_users"), [(1, 1), (1, 30), (3, 1), (3, 30)])
def test_any_scale_stays_finite_also_before_and_after_ordinary_rows(dim, n_users):
    rows, scales = traffic(300, dim=dim, users=range(n_users)), [0, 1e-150, 1e-20, 1, 1e29]
    for longer, richer, weight in itertools.product(scales, scales, [1e-300, 1, 1e30]):
        features, rewards = longer * rows["features"], richer / 10 * rows["rewards"]
        policy = AutoUCB(dim, seed=0)
        for _ in range(2):
            policy.learn(features, rewards, users=rows["users"], weights=np.full(300, weight))
            assert np.isfinite(policy.predict(features[:9], 0)).all(), (longer, richer, weight)
            policy.learn(**rows)
        assert_sound(policy, features[:9])


@pytest.mark.parametrize("silent", ["features", "rewards"])
def test_a_start_of_zeros_does_no_lasting_harm(silent):
    planted, policy, rows = world(2), AutoUCB(10, seed=0), traffic(50, dim=10)
    rows |= {"features": rows["features"] / 3, "rewards": rows["rewards"] / 10}
    policy.learn(**rows | {silent: 0 * rows[silent]})
    assert not policy.predict(offer(dim=10), "ann").mean.any()
    assert policy.predict(offer(dim=10), "ann").width.all()
    paid = simulate(policy, planted.rounds(4000, seed=0)).rewards.sum()
    assert paid > 0.95 * simulate(AutoUCB(10, seed=0), planted.rounds(4000, seed=0)).rewards.sum()


def test_one_user_with_one_feature_gets_her_mean_and_her_noise():
    rewards = np.random.default_rng(0).normal(7, 2, 500)
    policy = AutoUCB(1).learn(np.ones((500, 1)), rewards, users=["ann"] * 500)
    mean, width, _ = policy.predict([[1]], "ann")
    assert mean == pytest.approx([rewards.mean()], rel=0.01)
    assert policy.noise == pytest.approx(rewards.std(), rel=0.06)
    assert width == pytest.approx([policy.noise / np.sqrt(500)], rel=0.05)


def test_steady_decay_keeps_the_clusters_and_the_noise():
    planted, policy = dynucb.datasets.planted(seed=0), AutoUCB(25, seed=0)
    for seed in range(25):
        dynucb.simulate(policy, planted.rounds(1000, seed=seed))
        policy.decay(0.9)
    assert 8 <= policy.n_clusters <= 10
    assert policy.noise == pytest.approx(0.3, rel=0.05)


def test_endless_decay_leaves_a_policy_that_learns_again():
    policy = trained("auto")
    for _ in range(5):
        policy.decay(1e-100)
    assert_sound(policy, offer())
    policy.learn(**traffic(2000))
    assert policy.noise == pytest.approx(0.3, rel=0.2)


def test_a_merge_into_a_new_policy_takes_over_the_clusters():
    other = raised_in(world(3))
    merged = AutoUCB(10).merge(other)
    assert (merged.n_clusters, merged.noise) == (3, pytest.approx(other.noise, rel=0.02))
    for user in 0, 1, "stranger":
        ours, theirs = (p.predict(world(3).features, user).mean for p in (merged, other))
        np.testing.assert_allclose(ours, theirs, atol=0.05)


@pytest.mark.parametrize("faded_is_other", [False, True])
def test_a_merge_with_a_decayed_policy_keeps_the_noise(faded_is_other):
    faded, fresh = make("auto").learn(**traffic(3000)), make("auto").learn(**traffic(2000, 1))
    faded.decay(0.01)
    merged = fresh.merge(faded) if faded_is_other else faded.merge(fresh)
    assert merged.noise == pytest.approx(0.3, rel=0.1)
