"""Bad input is named and changes nothing. Odd input leaves a bandit that works."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dynucb
from dynucb import Bandit
from tests.bandit.traffic import ARMS, beliefs, log, trained
from tests.serving.policies import state, through_pickle

ROWS = log(3)
BAD_CONTEXTS = {
    "limit is 2,048": dict.fromkeys(map(str, range(3000)), 1),
    r"\['tags'\].*4,096": {"tags": ["a"] * 5000},
    r"\['note'\].*65,536": {"note": "x" * 70_000},
    r"\['age'\].*inf": {"plan": "new", "age": np.inf},
    r"\['thing'\]": {"thing": object()},
    "must be a dict": "DE",
}
BAD_CALLS = {
    r"rewards\[1\] is nan": lambda b: b.learn(**ROWS | {"rewards": [1, np.nan, 0]}),
    r"weights\[2\]": lambda b: b.learn(**ROWS, weights=[1, 1, -1]),
    "arms has 2 ids": lambda b: b.learn(**ROWS | {"arms": ["new", "p"]}),
    r"arms\[1\]": lambda b: b.learn(**ROWS | {"arms": ["new", None, "p"]}),
    "3 contexts": lambda b: b.learn(**ROWS | {"rewards": [1]}),
    "limit is 10,000": lambda b: b.learn(None, np.ones(10_000), arms=range(10, 10_010)),
    "10,001 ids": lambda b: b.select(arms=range(10_001)),
    "no arms|empty|no candidates": lambda b: b.select(arms=[]),
    "list of ids": lambda b: b.select(arms="pq"),
    "k must": lambda b: b.rank(None, 0),
    "no arm 'typo'": lambda b: b.explain({"age": 3}, "typo"),
    "not made by a Bandit": lambda b: b.update(dynucb.LinUCB(3).select(np.eye(3)), 1.0),
}


@pytest.fixture
def bandit():
    bandit = trained(50)
    bandit.update(bandit.select(), 0.5)  # From here on, the fast call is tried first.
    before = state(bandit)
    yield bandit
    assert state(bandit) == before


@pytest.mark.parametrize(("message", "context"), BAD_CONTEXTS.items(), ids=range(6))
def test_a_bad_context_is_refused(bandit, message, context):
    for call in bandit.select, bandit.predict, lambda row: bandit.rank(row, 2):
        with pytest.raises((TypeError, ValueError), match=message):
            call(context)
    with pytest.raises((TypeError, ValueError), match=r"contexts\[1\]"):
        bandit.learn([{"new": 1}, context], [1, 1], arms=["new", "p"])


@pytest.mark.parametrize("message", BAD_CALLS)
def test_a_bad_call_is_refused(bandit, message):
    with pytest.raises((TypeError, ValueError), match=message):
        BAD_CALLS[message](bandit)


@pytest.mark.parametrize("reward", [np.nan, np.inf, None, "much", [1, 2]])
def test_after_a_bad_reward_a_decision_can_be_rewarded_once(reward):
    bandit = trained(50)
    bandit.update(bandit.select(), 0.5)
    decision = bandit.select({"age": 30})
    with pytest.raises((TypeError, ValueError), match="reward"):
        bandit.update(decision, reward)
    bandit.update(decision, 1.0)
    with pytest.raises(ValueError, match="already"):
        bandit.update(decision, 1.0)
    assert bandit.n_updates == 52


def test_a_bandit_without_arms_says_so():
    with pytest.raises(ValueError, match="knows no arms"):
        Bandit().select({"age": 3})


EXTREMES = st.sampled_from([0, 1, -1, 5e-324, 1e-200, 1e-30, 1e9, 1e29, -1e29])
VALUES = st.one_of(EXTREMES, st.none(), st.sampled_from(["a", "b", ["a", "a"], [1e29, 0], True]))
STEPS = st.tuples(st.dictionaries(st.sampled_from("xyz"), VALUES), EXTREMES, EXTREMES.map(abs))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(STEPS, min_size=1, max_size=12), st.sampled_from([1, 1, 0.5, 1e-300]))
def test_any_rows_rewards_and_weights_leave_it_finite_and_savable(steps, factor):
    bandit = Bandit(ARMS, seed=0)
    for _ in range(4):
        for row, reward, weight in steps:
            bandit.update(bandit.select(row), reward, weight=weight)
        bandit.decay(factor)
    assert np.isfinite(beliefs(bandit, [row for row, *_ in steps])).all()
    assert state(through_pickle(bandit)) == state(bandit)
