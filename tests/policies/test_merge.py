"""Merging adds up evidence, and counts a common checkpoint once."""

import copy

import numpy as np
import pytest

import dynucb
from tests.policies.kinds import (
    BY_USER,
    KINDS,
    POLICIES,
    USERS,
    linear_policies,
    make,
    per_arm_ridge_policies,
    play,
    predictions,
    state_of,
    traffic,
    trained,
    twin_of,
)
from tests.policies.lockstep import assert_same, teach

EVERYBODY = [*USERS, "east", "west"]
per_user_policies = pytest.mark.parametrize("kind", [kind for kind in BY_USER if kind in POLICIES])
# AutoUCB refits in every merge, which moves its settings.
exact_policies = pytest.mark.parametrize("kind", [kind for kind in POLICIES if kind != "auto"])
# Users hold their first few rows as they came, and then only their sums.
few_and_many_rows = pytest.mark.parametrize("rows", [(6, 6, 6), (6, 60, 6), (6, 6, 60), (60, 6, 6)])


def replicas(kind, rows):
    """A checkpoint and two replicas that have gone on from it, each with its twin."""
    policy = make(kind)
    base = policy, twin_of(policy)
    teach(*base, **traffic(rows[0]))
    east, west = copy.deepcopy(base), copy.deepcopy(base)
    teach(*east, **traffic(rows[1], 1, users=[*USERS, "east"], arms=[0, 1, 2]))
    teach(*west, **traffic(rows[2], 2, users=["west", *USERS], arms=[2, 3, 4]))
    return base, east, west


def merge(mine, theirs, base=(None, None)):
    others = [policy for policy in (theirs[0], base[0]) if policy]
    before = list(map(state_of, others))
    assert mine[0].merge(theirs[0], base=base[0]) is mine[0]
    mine[1].merge(theirs[1], base[1])
    assert list(map(state_of, others)) == before
    assert_same(*mine, EVERYBODY)
    teach(*mine, **traffic(20, 3, users=EVERYBODY))
    assert_same(*mine, EVERYBODY)


@pytest.mark.parametrize("kind", ["shared", "per-user", "per-arm", "hierarchical"])
def test_merged_halves_equal_the_whole(kind):
    merged = make(kind).learn(**traffic(40, 1)).merge(make(kind).learn(**traffic(15, 2)))
    whole = make(kind).learn(**traffic(40, 1)).learn(**traffic(15, 2))
    assert merged.n_updates == 55
    np.testing.assert_allclose(predictions(merged), predictions(whole), rtol=1e-10)


@linear_policies
@few_and_many_rows
def test_without_a_base_all_rows_count(kind, rows):
    _, east, west = replicas(kind, rows)
    merge(east, west)


@linear_policies
@few_and_many_rows
def test_a_base_counts_once(kind, rows):
    base, east, west = replicas(kind, rows)
    merge(east, west, base)
    assert east[0].n_updates == sum(rows) + 20


@linear_policies
@few_and_many_rows
@pytest.mark.parametrize("factors", [(0.5, 1), (1, 0.5), (0.1, 0.1), (1, 1e-200)])
def test_a_base_counts_once_after_decay(kind, rows, factors):
    base, east, west = replicas(kind, rows)
    for pair, factor in zip((east, west), factors, strict=True):
        for model in pair:
            model.decay(factor)
        teach(*pair, **traffic(4, 4))
    merge(east, west, base)


@per_user_policies
@few_and_many_rows
@pytest.mark.parametrize("returns", [False, True])
def test_a_base_counts_once_after_forgetting(kind, rows, returns):
    base, east, west = replicas(kind, rows)
    for pair, user in (east, "eve"), (west, 3):
        for model in pair:
            model.forget(user)
        teach(*pair, **traffic(7 * returns, 4, users=[user]))
    merge(east, west, base)


@per_user_policies
def test_a_replica_that_learned_nothing_of_a_forgotten_user_does_not_bring_her_back(kind):
    base = make(kind).learn(**traffic(30, users=["private person", *USERS]))
    east, west = copy.deepcopy(base), copy.deepcopy(base).learn(**traffic(10, 1))
    east.forget("private person")
    assert b"private person" not in state_of(east.merge(west, base=base))


@per_arm_ridge_policies
def test_a_removed_arm_stays_removed_and_a_new_one_arrives(kind):
    policy, other = trained(kind), trained(kind)
    policy.remove_arm(2)
    other.add_arm("idle")
    with pytest.warns(UserWarning, match=r"removed arm\(s\) \[2\]"):
        policy.merge(other)
    assert policy.arms == [0, 1, 3, 4, "idle"]


@per_arm_ridge_policies
def test_an_arm_that_a_replica_brought_back_returns(kind):
    base = trained(kind)
    base.remove_arm(2)
    policy, replica = copy.deepcopy(base), copy.deepcopy(base)
    replica.learn(**traffic(5, arms=[2]))
    np.testing.assert_allclose(predictions(policy.merge(replica, base=base)), predictions(replica))


@exact_policies
def test_merging_with_nothing_new_keeps_the_decisions(kind):
    policy, expected = trained(kind), trained(kind)
    policy.merge(make(kind)).merge(expected, base=copy.deepcopy(expected))
    assert play(policy) == play(expected)


@exact_policies
def test_merging_into_a_new_policy_copies_the_models(kind):
    other = trained(kind, rows=100)
    # Not for strangers: between equally large clusters, CLUB goes by their numbers.
    merged = make(kind).merge(other)
    np.testing.assert_allclose(predictions(merged, USERS), predictions(other, USERS), atol=1e-12)


@linear_policies
def test_unlike_policies_are_refused(kind):
    policy = trained(kind)
    before = state_of(policy)
    differences = [({"dim": 4}, "n_features=4")] + [({"ridge": 2}, "ridge=2")] * (kind != "auto")
    for settings, message in differences:
        with pytest.raises(ValueError, match=f"other has {message}"):
            policy.merge(trained(kind, **settings))
        with pytest.raises(ValueError, match=f"base has {message}"):
            policy.merge(trained(kind), base=make(kind, **settings))
    alike = next(
        (group for group in (["per-arm", "gradient"], ["mean", "pooled"]) if kind in group), [kind]
    )
    for unlike in KINDS.keys() - alike:
        with pytest.raises(ValueError, match=r"other (has|must be)"):
            policy.merge(trained(unlike))
    assert state_of(policy) == before


def test_another_number_of_clusters_is_refused():
    with pytest.raises(ValueError, match="n_clusters=5"):
        dynucb.DynUCB(3, n_clusters=2).merge(dynucb.DynUCB(3, n_clusters=5))


@linear_policies
def test_a_base_that_is_ahead_is_refused(kind):
    policy, other = trained(kind), trained(kind)
    before, decayed = state_of(policy), trained(kind)
    decayed.decay(0.5)
    for base in trained(kind).learn(**traffic(1)), decayed:
        with pytest.raises(ValueError, match="did not start from it"):
            policy.merge(other, base=base)
    assert state_of(policy) == before
