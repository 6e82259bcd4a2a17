"""CLUB's graph: how it starts, grows and falls apart."""

import copy
import math

import numpy as np
import pytest

from dynucb import CLUB
from tests.policies.kinds import offer, play, traffic, twin_of
from tests.policies.lockstep import assert_same, partition, teach


def groups(*clusters):
    return set(map(frozenset, clusters))


def path(users):
    return [(users[i], users[i + 1]) for i in range(len(users) - 1)]


def without_others(policy, kept, everybody):
    """A copy that has only some users, which shows the edges between them."""
    policy = copy.deepcopy(policy)
    for user in everybody:
        if user not in kept:
            policy.forget(user)
    return policy


def test_a_random_graph_has_each_edge_with_probability_3_ln_n_over_n():
    n, trials, linked = 40, 400, 0
    for seed in range(trials):
        pair = np.random.default_rng(seed).permutation(n)[:2].tolist()
        policy = without_others(CLUB(1, range(n), seed=seed), pair, range(n))
        linked += len(policy.cluster_sizes) == 1
    assert linked / trials == pytest.approx(3 * math.log(n) / n, abs=0.07)


def test_a_random_graph_is_connected_and_follows_the_seed():
    def remains(seed):
        policy = CLUB(1, range(500), seed=seed)
        assert policy.cluster_sizes.tolist() == [500]
        return partition(without_others(policy, range(30), range(500)), range(30))

    assert remains(0) == remains(0) != remains(1)


def test_a_sparse_graph_takes_100_000_users():
    policy = CLUB(3, range(100_000), seed=0).learn(**traffic(2000, users=range(99_000, 101_000)))
    assert policy.cluster_sizes.sum() > 100_000


def test_a_complete_graph_that_is_too_large_is_refused_with_advice():
    with pytest.raises(ValueError, match=r'100,000 users.*graph="random"'):
        CLUB(3, range(100_000), graph="complete")


@pytest.mark.parametrize("form", [list, iter, set, np.array, lambda pairs: list(map(list, pairs))])
def test_given_pairs_ignore_direction_repeats_and_loops(form):
    pairs = [("a", "b"), ("b", "a"), ("c", "b"), ("d", "d"), ("e", "f"), ("e", "f")]
    policy = CLUB(1, list("abcdefg"), graph=form(pairs))
    assert partition(policy, "abcdefg") == groups("abc", "d", "ef", "g")
    assert sorted(policy.cluster_sizes) == [1, 1, 2, 3]


@pytest.mark.parametrize("graph", ["random", "complete", []])
@pytest.mark.parametrize("users", [[], ["ann"]])
def test_it_may_start_with_hardly_anyone(users, graph):
    policy = CLUB(3, users, graph=graph, seed=0)
    assert policy.cluster_sizes.tolist() == [1] * len(users)
    play(policy, 60)
    assert policy.cluster_sizes.sum() == 8


def test_an_edge_is_tested_on_what_was_known_before_the_row():
    policy = CLUB(1, ["ann", "bo"], graph="complete").learn([[1]], [100], users=["ann"])
    assert policy.cluster_sizes.tolist() == [2]
    policy.learn([[1]], [-100], users=["ann"])  # It is too late that she agrees again.
    assert policy.cluster_sizes.tolist() == [1, 1]
    policy.learn(np.ones((50, 1)), np.zeros(50), users=["ann", "bo"] * 25)
    assert policy.cluster_sizes.tolist() == [1, 1]


@pytest.mark.parametrize(("margin", "clusters"), [(0.999999, 1), (1.000001, 2)])
def test_an_edge_goes_just_past_its_bound(margin, clusters):
    bound = 0.7 * (math.sqrt((1 + math.log(2)) / 2) + 1)
    policy = CLUB(1, ["ann", "bo"], graph="complete", alpha2=0.7)
    policy.learn([[1], [1]], [2 * bound * margin, 0], users=["ann", "bo"])
    assert len(policy.cluster_sizes) == clusters


def test_a_later_user_is_served_by_the_largest_cluster_and_joins_it():
    policy = CLUB(3, range(9), graph=path([0, 1]) + path([3, 4, 5, 6]), alpha2=100)
    policy.learn(**traffic(40, users=range(9)))
    np.testing.assert_array_equal(policy.predict(offer(), "late"), policy.predict(offer(), 4))
    decision = policy.select(offer(), "late")
    assert policy.cluster_sizes.sum() == 9
    policy.update(decision, 1.0)
    assert frozenset([3, 4, 5, 6, "late"]) in partition(policy, [*range(9), "late"])


@pytest.mark.parametrize("loners", [0, 400])
def test_a_later_user_gets_about_3_ln_n_links(loners):
    leaves = range(1, 60)
    policy = CLUB(1, range(60 + loners), graph=[(0, leaf) for leaf in leaves], seed=0)
    policy.learn([[1]], [0], users=["late"])
    policy.forget(0)  # Only her links now hold any of the star together.
    links = policy.cluster_sizes[policy.cluster_of("late")] - 1
    assert links == pytest.approx(3 * math.log(61 + loners), abs=1.5)
    assert all(policy.cluster_of(u) != policy.cluster_of("late") for u in range(60, 60 + loners))


def test_forgetting_a_user_splits_what_only_she_held_together():
    users = ["a", "b", "private person", "c", "d", "e"]
    policy = CLUB(3, users, graph=[*path(users[:5]), ("e", "private person")], alpha2=100)
    twin = twin_of(policy)
    teach(policy, twin, **traffic(40, users=users))
    for model in policy, twin:
        model.forget("private person")
    assert partition(policy, "abcde") == groups("ab", "cd", "e")
    assert_same(policy, twin, users)
    assert "private person" not in str(policy.get_params())
    assert partition(CLUB(**policy.get_params()), "abcde") == groups("ab", "cd", "e")


@pytest.mark.parametrize("seed", range(5))
def test_forgetting_everybody_in_turn_follows_the_twin(seed):
    random = np.random.default_rng(seed)
    policy = CLUB(3, range(25), graph=random.integers(25, size=(45, 2)), alpha2=0.8)
    twin = twin_of(policy)
    teach(policy, twin, **traffic(100, seed, users=range(25)))
    for user in random.permutation(25).tolist():
        policy.forget(user)
        twin.forget(user)
        assert_same(policy, twin, [*list(twin.rows)[:3], "stranger"])


def test_a_huge_user_who_splits_off_leaves_her_cluster_exact():
    policy = CLUB(3, ["ann", "bo", "giant"], graph="complete", alpha2=5)
    twin, x = twin_of(policy), 1e7 * offer(count=3)
    teach(policy, twin, **traffic(30, users=["ann", "bo"]))
    policy.learn(x, x @ [100, 200, 300], users=["giant"] * 3)
    assert partition(policy, ["ann", "bo", "giant"]) == groups(["ann", "bo"], ["giant"])
    twin.t += 3
    np.testing.assert_allclose(policy.predict(offer(), "ann"), twin.predict(offer(), "ann"), 1e-9)


def test_a_merge_keeps_the_edges_that_neither_side_lacks():
    east = CLUB(1, list("abcdx"), graph=path("abcdx"))
    west = CLUB(1, list("ydcba"), graph=[*path("yab"), ("c", "d"), ("a", "d")])
    assert partition(east.merge(west), "abcdxy") == groups("yab", "cdx")
