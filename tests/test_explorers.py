"""The explorers' settings, their probabilities, and what exponentiated gradient learns."""

import dataclasses
import math
import pickle

import numpy as np
import pytest

import dynucb
from dynucb import EpsilonDecreasing, EpsilonGreedy, ExponentiatedGradient, SquareCB, Thompson
from tests import naive
from tests.policies.kinds import (
    EXPLORERS,
    assert_frequencies,
    choices_of,
    every_policy,
    make,
    offer,
    play,
    ridge_policies,
    traffic,
    trained,
)

LADDER = [[1.0], [2.0], [3.0], [4.0]]  # A new LinUCB scores each as its feature.
NOT_NUMBERS = [np.nan, np.inf, "0.1", [0.1, 0.2]]


@pytest.mark.parametrize(
    ("explorer", "name", "values"),
    [
        (EpsilonGreedy, "epsilon", [-0.1, 1.5, None, *NOT_NUMBERS]),
        (EpsilonDecreasing, "c", [-1, None, *NOT_NUMBERS]),
        (ExponentiatedGradient, "epsilons", [[], 0.1, [0, 1.5], [np.nan], [[0.1]], None]),
        (ExponentiatedGradient, "tau", [-1, *NOT_NUMBERS]),
        (ExponentiatedGradient, "beta", [-1, *NOT_NUMBERS]),
        (ExponentiatedGradient, "kappa", [0, 1.5, *NOT_NUMBERS]),
        (ExponentiatedGradient, "reward_range", [(1, 0), (1, 1), (0, np.inf), (np.nan, 1), 1]),
        (Thompson, "scale", [-1, *NOT_NUMBERS]),
        (Thompson, "propensity_samples", [0, -1, 2.5, 10**12]),
        (SquareCB, "gamma", [-1, *NOT_NUMBERS]),
    ],
)
def test_bad_settings_are_refused_by_name(explorer, name, values):
    for value in values:
        with pytest.raises((ValueError, TypeError), match=name):
            explorer(**{name: value})


@pytest.mark.parametrize("explorer", [e for e in EXPLORERS.values() if e], ids=repr)
def test_an_explorer_is_an_immutable_value_that_policies_can_share(explorer):
    assert len({explorer, pickle.loads(pickle.dumps(explorer)), dataclasses.replace(explorer)}) == 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(explorer, dataclasses.fields(explorer)[0].name, 0.5)
    first, second = make("shared", explorer), make("shared", explorer)
    assert play(first) == play(second)


def test_the_defaults_of_exponentiated_gradient():
    expected = ExponentiatedGradient([0, 0.01, 0.02, 0.05, 0.1], 0.03, 0, 0.05, [0, 1])
    assert dynucb.GradientLinUCB(1).explore == expected


@pytest.mark.parametrize(
    ("explorer", "expected"),
    [
        (None, [0, 0, 0, 1]),
        (EpsilonGreedy(0), [0, 0, 0, 1]),
        (EpsilonGreedy(1), [0.25] * 4),
        (EpsilonDecreasing(0), [0, 0, 0, 1]),
        (EpsilonDecreasing(5), [0.25] * 4),
        (ExponentiatedGradient([0, 0.8]), [0.1, 0.1, 0.1, 0.7]),
        (ExponentiatedGradient([1]), [0.25] * 4),
        (SquareCB(0), [0.25] * 4),
        (SquareCB(2), [1 / 10, 1 / 8, 1 / 6, 73 / 120]),
        (SquareCB(), [1 / 34, 1 / 24, 1 / 14, 1 - 1 / 34 - 1 / 24 - 1 / 14]),
        (SquareCB(1e30), [0, 0, 0, 1]),
        (Thompson(0), [0.25] * 4),
    ],
    ids=repr,
)
def test_probabilities_and_draws_of_a_new_policy(explorer, expected):
    policy = make("shared", explorer, dim=1)
    assert policy.probabilities(LADDER) == pytest.approx(expected)
    batch = policy.select_many(catalog=LADDER, users=range(20_000))
    assert_frequencies(np.bincount(batch.indices, minlength=4), expected)


@every_policy
def test_epsilon_decreases_with_the_rows_learned_and_nothing_else(kind):
    policy = trained(kind, EpsilonDecreasing(10), rows=39)
    policy.learn(**traffic(5, kind=kind), weights=np.zeros(5))
    policy.select(offer(), "ann")
    policy.decay(0.5)
    assert policy.probabilities(offer(), "ann").min() == pytest.approx(10 / 40 / 5)


@pytest.mark.parametrize(
    "explorer",
    [
        ExponentiatedGradient(),
        ExponentiatedGradient([0, 0.5, 1], tau=0.2, beta=0.05, kappa=0.3, reward_range=(-1, 1)),
        ExponentiatedGradient([0.1, 0.1], tau=30, kappa=0.01),
        ExponentiatedGradient([0, 1], tau=0),
        ExponentiatedGradient([0, 1], kappa=1),
    ],
)
@pytest.mark.parametrize("delay", [0, 7])
@pytest.mark.parametrize("k", [None, 3])
def test_exponentiated_gradient_learns_as_the_twin(explorer, delay, k):
    policy, twin = make("per-arm", explorer), naive.Exploration(explorer)
    random, waiting = np.random.default_rng(0), []
    for t in range(200):
        pending = policy.rank(offer(t), k) if k else policy.select(offer(t))
        (j,) = {choice["draw"][0] for choice in choices_of(pending)}
        waiting.append((pending, j, twin.epsilon_probabilities()[j]))
        if len(waiting) > delay:
            pending, j, chance = waiting.pop(random.integers(len(waiting)))
            rewards = random.normal(0.5, 1, k)
            policy.update(pending, rewards)
            twin.credit(j, chance, np.mean(rewards))
            np.testing.assert_allclose(policy.epsilon_probabilities, twin.epsilon_probabilities())


def test_epsilons_are_drawn_by_their_probabilities_and_then_obeyed():
    policy = make("shared", ExponentiatedGradient([0, 1, 0.5], tau=0.3), dim=1)
    policy.update(policy.select([[1.0]]), 1.0)
    choices = choices_of(policy.select_many(catalog=LADDER, users=range(6000)))
    draws, indices = np.array([(choice["draw"][0], choice["index"]) for choice in choices]).T
    assert_frequencies(np.bincount(draws), policy.epsilon_probabilities)
    for j, epsilon in enumerate(policy.explore.epsilons):
        expected = epsilon / 4 + (1 - epsilon) * np.eye(4)[3]
        assert_frequencies(np.bincount(indices[draws == j], minlength=4), expected)


def test_a_slot_that_explored_makes_the_next_likelier_to():
    policy = make("shared", ExponentiatedGradient([0, 1]), dim=1)
    slates = (policy.rank(LADDER, 2) for _ in range(500))
    found = {tuple(slate.arms): slate.propensities for slate in slates}
    assert found[0, 3] == pytest.approx([1 / 8, 1 / 3])
    assert found[3, 2] == pytest.approx([5 / 8, 4 / 5 + 1 / 15])


@every_policy
def test_only_rewarded_decisions_move_the_weights(kind):
    policy = trained(kind, ExponentiatedGradient([0, 1], beta=0.1))
    policy.decay(0.5)
    policy.update(make(kind).select(offer(), "ann"), 1.0)  # It drew no epsilon.
    assert policy.epsilon_probabilities.tolist() == [0.5, 0.5]
    policy.update(policy.select(offer(), "ann"), 1.0)
    assert policy.epsilon_probabilities[0] != 0.5
    assert policy.set_params(explore=None).epsilon_probabilities is None


def test_rewards_are_clipped_for_the_weights_but_not_for_the_model():
    huge, top = (make("shared", ExponentiatedGradient(), dim=1) for _ in range(2))
    huge.update(huge.select([[1]]), 100)
    top.update(top.select([[1]]), 1)
    assert huge.epsilon_probabilities.tolist() == top.epsilon_probabilities.tolist()
    assert huge.predict([[1]]).mean == pytest.approx([50])


def test_the_weights_stay_finite_over_ten_million_rounds():
    size = 200_000
    rounds = dynucb.Rounds(np.tile([[1.0], [0.0]], (size, 1, 1)), np.tile([1.0, 0.0], (size, 1)))
    policy = make("shared", ExponentiatedGradient(), dim=1)
    for _ in range(50):
        result = dynucb.simulate(policy, rounds)
    assert policy.n_updates == 10**7
    assert policy.epsilon_probabilities == pytest.approx([0.96, 0.01, 0.01, 0.01, 0.01])
    assert np.isfinite(result.propensities).all()


@pytest.mark.parametrize("beta", [0, 1e30])
def test_the_weights_stay_finite_under_extreme_settings(beta):
    policy = make("shared", ExponentiatedGradient([0, 1], tau=1e30, beta=beta, kappa=1e-30))
    assert all(0 < propensity <= 1 for _, propensity in play(policy, 200))
    assert pickle.loads(pickle.dumps(policy)).epsilon_probabilities.sum() == pytest.approx(1)


@ridge_policies
@pytest.mark.parametrize("scale", [0.5, 2])
def test_thompson_draws_from_the_posterior(kind, scale):
    policy = make(kind, Thompson(scale), dim=1)
    policy.learn([[1]], [1], users=["ann"], arms=[0], weights=[3])
    positive = (1 + math.erf(0.75 / (0.5 * scale) / math.sqrt(2))) / 2
    batch = policy.select_many(catalog=[[1], [0]], users=["ann"] * 20_000)
    assert_frequencies(np.bincount(batch.indices), [positive, 1 - positive])


@pytest.mark.parametrize(
    "kind", ["shared", "per-user", "mean", "club", "hierarchical", "auto", "logistic"]
)
def test_thompson_draws_once_for_all_candidates_of_a_model(kind):
    policy = make(kind, Thompson(), dim=1)
    slates = {tuple(policy.rank(LADDER, 4, "ann").arms) for _ in range(100)}
    assert slates == {(0, 1, 2, 3), (3, 2, 1, 0)}


@every_policy
def test_thompson_ignores_alpha_and_estimates_leave_its_choices_alone(kind):
    def choices(*arguments, **settings):
        return [index for index, _ in play(make(kind, Thompson(*arguments), **settings))]

    assert choices(alpha=0) == choices(alpha=9) == choices(1.0, 50)


@every_policy
def test_thompson_estimates_each_slots_propensity(kind):
    policy, features = trained(kind, Thompson(3, 20_000)), offer(count=3)
    slate = policy.rank(features, 3, "ann", range(3))
    policy.set_params(explore=Thompson(3))
    others = np.array([policy.rank(features, 3, "ann", range(3)).arms for _ in range(3000)])
    agreeing = np.cumprod(others == slate.arms, axis=1).mean(axis=0)
    assert np.cumprod(slate.propensities) == pytest.approx(agreeing, abs=0.04)
