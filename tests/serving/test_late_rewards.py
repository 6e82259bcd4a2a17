"""Decisions wait, travel, and are rewarded in any order."""

import copy
import itertools

import numpy as np
import pytest

import dynucb
from tests.serving.policies import (
    ARMS,
    BY_ARM,
    BY_USER,
    DIM,
    LINEAR,
    PROBE,
    beliefs,
    make,
    restarted,
    seasoned,
    state,
    through_pickle,
)

JOURNEYS = [through_pickle, copy.deepcopy, lambda sent: type(sent).from_json(sent.to_json())]


def pending(policy):
    """A decision, a slate and a batch, each with its rewards."""
    offers = np.random.default_rng(2).normal(size=(3, len(ARMS), DIM))
    return [
        (policy.select(offers[0], "new", ARMS), 1.0),
        (policy.rank(offers[1], 3, 5, ARMS), [0.0, 1.0, 0.25]),
        (policy.select_many(offers, ["ann", 7, "ann"], ARMS), [1.0, 0.0, 0.5]),
    ]


def visible(choice):
    names = "id", "arm", "arms", "index", "indices", "user", "propensity", "propensities"
    values = {name: getattr(choice, name) for name in names if hasattr(choice, name)}
    return {name: v.tolist() if isinstance(v, np.ndarray) else v for name, v in values.items()}


def test_a_copy_teaches_a_restarted_policy_what_the_original_would(kind, explore, tmp_path):
    policy = seasoned(kind, explore=explore)
    waiting = pending(policy)
    successors = [restarted(policy, tmp_path) for _ in JOURNEYS]
    for choice, reward in waiting:
        for journey, successor in zip(JOURNEYS, successors, strict=True):
            arrived = journey(choice)
            assert visible(arrived) == visible(choice)
            successor.update(arrived, reward)
        policy.update(choice, reward)
    assert all(state(successor) == state(policy) for successor in successors)


def test_a_batch_can_be_rewarded_one_decision_at_a_time(kind, explore):
    policy = seasoned(kind, explore=explore)
    batch, rewards = pending(policy)[2]
    twin = copy.deepcopy(policy)
    policy.update(batch, rewards)
    for decision, reward in zip(batch, rewards, strict=True):
        twin.update(dynucb.Decision.from_json(decision.to_json()), reward)
    assert state(twin) == state(policy)


@pytest.mark.parametrize("kind", [kind for kind in LINEAR if not kind.startswith("auto")])
@pytest.mark.parametrize("order", list(itertools.permutations(range(3)))[1:])
def test_the_order_of_rewards_does_not_matter(kind, order):
    """Clusters depend on the order by design, so this holds them still.

    So do AutoUCB's sweeps and LogisticUCB's steps, which cannot be held.
    """
    still = {"dynucb": {"n_clusters": 1, "initial_clusters": None}, "club": {"alpha2": 1e6}}
    still["goblin"] = {"steps": 5000}  # Its means depend on the order until they have converged.
    policy = make(kind, **still.get(kind.split("-")[0], {}))
    twin, offer, decisions = copy.deepcopy(policy), np.empty_like(PROBE), []
    for i, user in enumerate(["ann", "bo", "ann"]):
        offer[:] = PROBE * (i + 1) + i  # The caller reuses its array.
        decisions.append(decision := policy.select(offer, user, ARMS))
        twin.learn(offer[[decision.index]], [i - 0.5], users=[user], arms=[decision.arm])
    offer[:] = np.nan
    for i in order:
        policy.update(decisions[i], i - 0.5)
    np.testing.assert_allclose(beliefs(policy), beliefs(twin), rtol=1e-9, atol=1e-12)


def test_a_second_reward_is_refused_and_changes_nothing(kind):
    policy = seasoned(kind)
    for choice, reward in pending(policy):
        policy.update(choice, reward)
        before = state(policy)
        with pytest.raises(ValueError, match="already been rewarded"):
            policy.update(choice, reward)
        assert state(policy) == before


def test_a_refused_reward_can_be_given_again(kind):
    policy = seasoned(kind)
    for choice, reward in pending(policy):
        before, rows = state(policy), policy.n_updates
        with pytest.raises(ValueError, match="reward"):
            policy.update(choice, np.multiply(reward, np.nan))
        assert state(policy) == before
        policy.update(choice, reward)
        assert policy.n_updates == rows + np.size(reward)


def test_a_policy_of_another_width_refuses_a_decision(kind):
    wider = make(kind, DIM + 1)
    before = state(wider)
    for choice, reward in pending(make(kind)):
        with pytest.raises(ValueError, match=r"3 features.*n_features=4"):
            wider.update(through_pickle(choice), reward)
    assert state(wider) == before


def test_unrewarded_decisions_leave_nothing_but_used_random_numbers(kind, explore):
    policy = seasoned(kind, explore=explore)
    arrays, rows = state(policy)[1], policy.n_updates
    pending(policy)
    assert (state(policy)[1], policy.n_updates) == (arrays, rows)


@pytest.mark.parametrize("kind", BY_ARM)
def test_a_reward_for_a_removed_arm_is_dropped_even_after_a_restart(kind, tmp_path):
    policy = make(kind)
    waiting = [
        (policy.select(PROBE[0], arms=["q"]), 1),
        (policy.rank(PROBE[0], 1, arms=["q"]), [1]),
    ]
    policy.remove_arm("q")
    policy = restarted(policy, tmp_path)
    for choice, reward in waiting:
        with pytest.warns(UserWarning, match="removed arm.*'q'"):
            policy.update(through_pickle(choice), reward)
    assert "q" not in policy.arms
    assert policy.n_updates == 0


@pytest.mark.parametrize("kind", BY_ARM)
def test_a_removed_arm_that_is_offered_again_learns_again(kind):
    policy = make(kind)
    policy.remove_arm("q")
    policy.update(through_pickle(policy.select(PROBE[0], arms=["q"])), 1.0)
    assert "q" in policy.arms


@pytest.mark.parametrize("kind", BY_USER)
def test_a_late_reward_registers_a_forgotten_user_again(kind):
    policy = seasoned(kind)
    decision = policy.select(PROBE, "bo", ARMS)
    policy.forget("bo")
    assert '"bo"' not in state(policy)[0]
    policy.update(decision, 1.0)
    assert '"bo"' in state(policy)[0]
