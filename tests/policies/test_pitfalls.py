"""Input that is valid, but that a careless engine would serve badly and in silence."""

import subprocess
import sys
import warnings

import numpy as np
import pytest

import dynucb
from tests.policies.kinds import every_explorer, every_policy, make, offer, trained


@every_policy
@every_explorer
def test_a_slate_has_no_id_twice(kind, explore):
    policy, arms = trained(kind, explore), ["a", "a", "b", 1, "b"]
    scores = policy.predict(offer(), "ann", arms).score
    slate = policy.rank(offer(), 4, "ann", arms)
    assert sorted(map(str, slate.arms)) == ["1", "a", "b"]
    for arm, index in zip(slate.arms, slate.indices, strict=True):
        assert arms[index] == arm
        assert scores[index] == max(s for s, a in zip(scores, arms, strict=True) if a == arm)
    policy.update(slate, [1.0, 0.0, 0.0])


def test_nor_has_one_from_a_single_context():
    assert sorted(make("per-arm").rank(np.ones(3), 3, arms=["a", "a", "b"]).arms) == ["a", "b"]


def test_nor_one_in_simulate():
    rounds = dynucb.Rounds(np.eye(3), np.ones((2, 3)), candidates=[[0, 0, 1], [2, 1, 0]])
    with pytest.warns(UserWarning, match="only 2 different"):
        shown = dynucb.simulate(make("shared"), rounds, k=3).arms
    assert sorted(shown[0]) == [0, 1]
    assert len(set(shown[1])) == 2


def serve(policy, how, payouts):
    rewards = np.array(payouts) + np.random.default_rng(0).normal(size=(100, 3)) * payouts[0] / 20
    if how == "simulate":
        dynucb.simulate(policy, dynucb.Rounds(np.ones((100, 1)), rewards, users=["ann"] * 100))
    for paid in rewards[: 100 * (how != "simulate")]:
        if how == "select":
            decision = policy.select(np.ones((3, 1)), "ann")
            policy.update(decision, paid[decision.index])
        elif how == "learn":
            arm = policy.select(np.ones((3, 1))).index
            policy.learn([[1.0]], [paid[arm]], arms=[arm])
        else:
            batch = policy.select_many(np.ones((2, 3, 1)), ["ann", "bo"])
            policy.update(batch, paid[batch.indices])


@pytest.mark.parametrize("how", ["select", "learn", "select_many", "simulate"])
@pytest.mark.parametrize("explore", [None, dynucb.Thompson()])
def test_rewards_that_dwarf_alpha_are_warned_of_once(how, explore):
    policy = make("per-arm", explore, dim=1)
    with pytest.warns(UserWarning, match="dwarfs .*=1.*Scale the rewards") as caught:
        serve(policy, how, [20, 30, 50])
    assert len(caught) == 1
    assert caught[0].filename == __file__
    serve(policy, how, [20, 30, 50])


@pytest.mark.parametrize(
    ("kind", "settings", "payouts"),
    [
        ("per-arm", {}, [0.2, 0.3, 0.5]),
        ("per-arm", {}, [-20, -30, -50]),
        ("per-arm", {"alpha": 50}, [20, 30, 50]),
        ("per-arm", {"alpha": 0}, [20, 30, 50]),
        ("per-arm", {"explore": dynucb.EpsilonGreedy()}, [20, 30, 50]),
        ("auto", {}, [20, 30, 50]),
    ],
)
def test_no_warning_where_nothing_locks_in(kind, settings, payouts):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        serve(make(kind, dim=1, **settings), "select", payouts)
    assert caught == []


def test_a_file_that_is_loaded_for_each_request_warns_of_its_repeated_draws(tmp_path):
    path = tmp_path / "policy.npz"
    make("shared", dynucb.EpsilonGreedy(0.9), seed=None).save(path)
    first = dynucb.load(path).select(offer()).index
    with pytest.warns(UserWarning, match=r'load\(path, seed="random"\)'):
        assert dynucb.load(path).select(offer()).index == first
    assert len({dynucb.load(path, seed="random").select(offer()).index for _ in range(40)}) > 2
    with pytest.raises(TypeError, match='whole number or "random"'):
        dynucb.load(path, seed="rnd")


@pytest.mark.parametrize("argument", ["user", "arms"])
def test_the_fast_call_leaves_an_id_that_cannot_be_saved_to_be_refused(argument):
    policy, huge = make("shared"), 10**5000
    policy.select(offer(count=1))
    with pytest.raises(ValueError, match="digits"):
        policy.select(offer(count=1), **{argument: huge if argument == "user" else [huge]})


def test_asking_for_a_module_whose_extra_is_missing_is_no_error():
    program = """
import sys
sys.modules["matplotlib"] = None
import dynucb
assert not hasattr(dynucb, "plot") and getattr(dynucb, "plot", None) is None
for attempt in "dynucb.plot.sweep()", "from dynucb import plot", "import dynucb.plot":
    try:
        exec(attempt)
    except ImportError as error:
        print("atplotlib" in str(error))
"""
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert finished.stdout.split() == ["True"] * 3, finished.stderr
