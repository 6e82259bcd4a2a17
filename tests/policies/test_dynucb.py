"""Where DynUCB's users start, how they move, and what they leave behind."""

import contextlib
import copy

import numpy as np
import pytest

from dynucb import DynUCB
from tests.policies.kinds import assert_frequencies, make, offer, play, state_of, traffic, twin_of
from tests.policies.lockstep import assert_same, teach

both_rules = pytest.mark.parametrize("kind", ["mean", "pooled"])


def learn_one(policy, user, reward):
    policy.learn([[1.0]], [reward], users=[user])
    return policy.cluster_of(user)


@pytest.mark.parametrize("users", [range(0, 64_000, 16), [f"user{i}" for i in range(4000)]])
def test_strangers_start_evenly_and_by_the_seed(users):
    def starts(seed):
        return list(map(DynUCB(1, seed=seed).cluster_of, users))

    assert_frequencies(np.bincount(starts(0)), np.full(16, 1 / 16))
    assert starts(0) == starts(0) != starts(1)


@both_rules
def test_a_stranger_is_served_by_her_first_cluster_and_not_counted(kind):
    policy = make(kind, dim=1, initial_clusters={"ann": 2, "bo": 2, "cy": 1})
    learn_one(policy, "ann", 1)
    assert [policy.predict([[1]], user).mean[0] for user in ("bo", "cy")] == [0.5, 0]
    assert policy.cluster_sizes.tolist() == [0, 0, 1]


@pytest.mark.parametrize(("kind", "home"), [("mean", 0), ("pooled", 1)])
def test_only_the_pooled_rule_moves_a_user_on_her_first_row(kind, home):
    policy = make(kind, dim=1, initial_clusters={"ann": 0, "bo": 0})
    learn_one(policy, "ann", 1)
    assert learn_one(policy, "bo", -1) == home  # the lowest of the two empty clusters


@both_rules
def test_a_tie_with_her_own_cluster_keeps_her_there(kind):
    policy = make(kind, dim=1, initial_clusters={"ann": 2, "bo": 2})
    assert {learn_one(policy, user, 0) for user in ["ann", "bo"] * 5} == {2}


@both_rules
def test_more_clusters_than_users_is_fine(kind):
    policy = make(kind, n_clusters=1000)
    play(policy, 100)
    assert policy.cluster_sizes.sum() == 8


@pytest.mark.parametrize("scale", [1e6, 1e9])
@pytest.mark.parametrize("rows", [2, 20])
@pytest.mark.parametrize("huge", ["features", "rewards", "weights"])
@pytest.mark.parametrize("kind", ["mean", "pooled", "club"])
@pytest.mark.filterwarnings("ignore:a feature is as large")
def test_a_huge_user_who_is_forgotten_leaves_her_cluster_exact(kind, huge, rows, scale):
    policy = make(kind, **{"alpha2": 1e20} if kind == "club" else {"n_clusters": 1})
    twin = twin_of(policy)
    teach(policy, twin, **traffic(40))
    log = traffic(rows, 1, users=["giant"]) | {"weights": np.ones(rows)}
    policy.learn(**log | {huge: log[huge] * (scale**2 if huge == "weights" else scale)})
    twin.t += rows
    teach(policy, twin, **traffic(10, 2))
    policy.forget("giant")
    assert_same(policy, twin)


@both_rules
@pytest.mark.parametrize("scale", [1e6, 1e9])
@pytest.mark.filterwarnings("ignore:a feature is as large")
def test_a_huge_user_who_moves_leaves_her_cluster_exact(kind, scale):
    start = {"ann": 0, "bo": 0, "giant": 0, "cy": 1}
    policy = make(kind, n_clusters=2, initial_clusters=start)
    twin, taste = twin_of(policy), np.array([1.0, -2.0, 0.5])
    for seed, (user, sign) in enumerate([("ann", 1), ("bo", 1), ("cy", -1)]):
        x = offer(seed, 20)
        teach(policy, twin, x, sign * x @ taste, [user] * 20, [0] * 20)
    x = scale * np.linalg.qr(offer(5, 3))[0]
    policy.learn(x, x @ taste, users=["giant"] * 3)
    assert policy.cluster_of("giant") == 0
    x = 10 * scale * taste  # One row turns her round. A pooled centroid would follow small steps.
    policy.learn([x], [-x @ taste], users=["giant"])
    assert list(map(policy.cluster_of, start)) == [0, 0, 1, 1]
    twin.t += 4
    np.testing.assert_allclose(policy.predict(offer(), "ann"), twin.predict(offer(), "ann"), 1e-9)


@both_rules
def test_a_user_of_huge_weights_leaves_the_centroids_exact(kind):
    """Later moves would go astray if her rounding stayed in the sum of the members' weights."""
    policy = make(kind)
    twin = twin_of(policy)
    teach(policy, twin, **traffic(40))
    log = traffic(1, 1, users=["giant"])
    policy.learn(**log | {"rewards": [1e20]})
    policy.forget("giant")
    twin.t += 1
    teach(policy, twin, **traffic(100, 2, users=range(10, 30)))
    assert_same(policy, twin)


@both_rules
@pytest.mark.parametrize("n_clusters", [2, 3, 9])
def test_recluster_sweeps_as_the_twin(kind, n_clusters):
    policy = make(kind, n_clusters=n_clusters)
    twin = twin_of(policy)
    teach(policy, twin, **traffic(80, 3, users=range(40)))
    moves = twin.moves
    at_rest = twin.recluster(max_sweeps=20)
    assert twin.moves > moves
    assert at_rest or kind == "pooled"  # That rule can cycle.
    with contextlib.nullcontext() if at_rest else pytest.warns(UserWarning, match="still moving"):
        assert policy.recluster(max_sweeps=20) is policy
    assert_same(policy, twin, range(40))
    teach(policy, twin, **traffic(30, 1, users=range(40)))
    assert_same(policy, twin, range(40))


def test_recluster_finds_tastes_and_then_rests():
    policy = make("mean", n_clusters=6)
    for user in range(30):
        x = offer(user, 25)
        policy.merge(make("mean", n_clusters=6).learn(x, 3 * x[:, user % 3], users=[user] * 25))

    def purity():
        homes = list(map(policy.cluster_of, range(30)))
        return len({(home, user % 3) for user, home in enumerate(homes)}) - len(set(homes)), homes

    assert purity()[0] > 0
    policy.recluster()
    mixed, homes = purity()
    assert mixed == 0
    policy.recluster(max_sweeps=1)
    assert purity()[1] == homes


@both_rules
def test_recluster_warns_if_it_runs_out_of_sweeps(kind):
    policy = make(kind).learn(**traffic(80, users=range(40)))
    with pytest.warns(UserWarning, match="still moving after 1 sweeps"):
        policy.recluster(max_sweeps=1)


@both_rules
def test_recluster_needs_no_users_but_a_sweep(kind):
    policy = make(kind)
    assert state_of(copy.deepcopy(policy).recluster()) == state_of(policy)
    with pytest.raises(ValueError, match="max_sweeps"):
        policy.recluster(max_sweeps=0)
