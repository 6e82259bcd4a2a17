"""Floors and caps."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dynucb
from dynucb import Bandit
from tests.bandit.traffic import ARMS, PROBES, play, trained, visits
from tests.naive import bandit as naive
from tests.policies.kinds import assert_frequencies

EXPLORERS = [None, dynucb.EpsilonGreedy(0.5), dynucb.SquareCB(), dynucb.Thompson()]
SHARES = st.lists(st.sampled_from([0, 0.05, 0.2, 1 / 3]), min_size=3, max_size=3)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(SHARES, SHARES, st.sampled_from(EXPLORERS[:3]))
def test_chances_are_the_twins(floors, room, explore):
    caps = np.array([max(floors[0], room[0]), max(floors[1], 2 * room[1]), 1])
    free = trained(60, explore=explore)
    bounded = trained(
        60,
        explore=explore,
        floors=dict(zip(ARMS, floors, strict=True)),
        caps=dict(zip(ARMS, caps, strict=True)),
    )
    for row in PROBES:
        twins = naive.within_bounds(free.probabilities(row), free.predict(row).score, floors, caps)
        np.testing.assert_allclose(bounded.probabilities(row), twins, atol=1e-9)


@pytest.mark.parametrize("explore", EXPLORERS, ids=repr)
def test_every_decision_obeys_them_and_says_so(explore):
    shares = {"floors": {"control": 0.2}, "caps": {"new": 0.1}}
    bandit = Bandit(["control", "new", "old"], explore=explore, **shares, seed=0)
    history = play(bandit, visits(3000), lambda _, arm: {"new": 3, "old": 2}.get(arm, 0))
    arms, chances = map(np.array, zip(*history, strict=True))
    assert chances[arms == "control"].min() >= 0.2
    assert chances[arms == "new"].max() <= 0.1
    assert (arms == "control").mean() > 0.18
    assert 0.08 < (arms == "new").mean() < 0.12


def test_draws_have_their_frequencies():
    bandit = trained(floors={7: 0.2}, caps={"p": 0.3}, explore=dynucb.EpsilonGreedy(0.1))
    chances, batch = bandit.probabilities(PROBES[2]), bandit.select_many([PROBES[2]] * 5000)
    assert_frequencies(np.bincount(batch.indices), chances)
    np.testing.assert_allclose(batch.propensities, chances[batch.indices])


def test_the_first_slot_of_a_slate_obeys_them():
    bandit = trained(caps={"p": 0.1})
    slates = [bandit.rank(PROBES[2], 3).arms for _ in range(400)]
    assert all(set(arms) == set(ARMS) for arms in slates)
    assert 0.05 < np.mean([arms[0] == "p" for arms in slates]) < 0.15


def test_they_come_and_go_with_their_arm():
    bandit = trained()
    bandit.add_arm("new", cap=0.05)
    assert bandit.probabilities()[3] == pytest.approx(0.05)
    assert bandit.probabilities(arms=ARMS).sum() == pytest.approx(1)
    bandit.remove_arm("new")
    bandit.add_arm("newer")
    assert bandit.probabilities()[3] > 0.99


@pytest.mark.parametrize(
    ("shares", "message"),
    [
        ({"floors": {"p": 0.6, "q": 0.6}}, "add up to 1.2"),
        ({"floors": {"p": 0.3}, "caps": {"p": 0.2}}, "above its cap"),
        ({"floors": {"typo": 0.1}}, "'typo' has a floor"),
        ({"caps": {"p": 10}}, r"caps\['p'\]"),
        ({"caps": [0.1]}, "must be a dict"),
        ({"caps": {"p": 0.1}, "explore": dynucb.ExponentiatedGradient()}, "another explorer"),
    ],
)
def test_shares_that_cannot_hold_are_refused(shares, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Bandit(ARMS, **shares)


def test_caps_that_leave_no_room_are_refused():
    bandit = trained(caps={"p": 0.1, "q": 0.2})
    bandit.select()
    with pytest.raises(ValueError, match=r"add up to 0\.3"):
        bandit.select(arms=["p", "q"])
