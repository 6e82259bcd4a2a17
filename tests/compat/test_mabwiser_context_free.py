"""The context-free policies: beside the real mabwiser, and against their own formulas."""

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mabwiser import mab as real
from numpy.testing import assert_allclose
from scipy import sparse, special

from dynucb.compat import mabwiser as ours
from dynucb.compat.mabwiser import MAB
from dynucb.compat.mabwiser import LearningPolicy as L
from tests.compat.logs import COLUMNS, as_table, seeded
from tests.compat.test_mabwiser_parity import NAMES, pair


def above_half(arm, reward):
    return reward > 0.5


def by_arm(arm, reward):
    return int(reward > len(str(arm)) / 8)


POLICIES = [
    ("EpsilonGreedy", {"epsilon": 0}),
    ("EpsilonGreedy", {"epsilon": 0.4}),
    ("UCB1", {"alpha": 0.3}),
    ("Softmax", {"tau": 0.2}),
    ("Softmax", {"tau": 1e-4}),
    ("ThompsonSampling", {}),
    ("ThompsonSampling", {"binarizer": above_half}),
    ("Popularity", {}),
    ("Random", {}),
]
SUM_IS_COMPENSATED = sys.version_info >= (3, 12)  # Then mabwiser's last bits depend on types.
KINDS = sorted({kind for kind, _ in POLICIES})
every_kind = pytest.mark.parametrize("kind", KINDS)
STEPS = st.tuples(
    st.sampled_from(["fit", *["partial_fit"] * 3, "add", "remove", "warm", "pickle"]),
    st.integers(0, 2**16),
    st.sampled_from([1, 1, 2, 9, 300]),
    st.sampled_from(list(COLUMNS)),
)


def fitted(kind, *settings):
    mab = MAB(["p", "q", "s"], getattr(L, kind)(*settings))
    mab.fit(["p", "q", "p"], [1, 1, 0])
    return mab


def draw_rewards(random, rows, policy):
    if policy == real.LearningPolicy.ThompsonSampling(None) or random.random() < 0.3:
        return random.integers(2, size=rows).astype(random.choice(["i8", "f8", "?"]))
    lowest = 0 if isinstance(policy, real.LearningPolicy.Popularity) else -3
    return random.integers(lowest, 12, rows) / 10  # Sums that tie but for their rounding.


def take_step(both, step, new_name):
    action, seed, rows, column = step
    arms, policy, random = list(both[1].arms), both[1].learning_policy, np.random.default_rng(seed)
    decisions = [arms[i] for i in random.integers(seed % 2, len(arms), size=rows)]
    log = COLUMNS[column](decisions), COLUMNS[column](draw_rewards(random, rows, policy))
    features = dict(zip(arms, random.normal(size=(len(arms), 2)).tolist(), strict=True))
    if action == "pickle":
        both[0] = pickle.loads(pickle.dumps(both[0]))
    for mab in both:
        if action in ("fit", "partial_fit"):
            assert getattr(mab, action)(*log) is None
        elif action == "add":
            mab.add_arm(new_name, by_arm if hasattr(policy, "binarizer") and seed % 2 else None)
        elif action == "remove" and len(arms) > 2:
            mab.remove_arm(arms[seed % len(arms)])
        elif action == "warm":
            mab.warm_start(features, seed % 5 / 4)


@pytest.mark.parametrize(("kind", "options"), POLICIES)
@settings(seeded, max_examples=12)
@given(
    steps=st.lists(STEPS, min_size=6, max_size=12),
    names=st.sampled_from(list(NAMES)),
    seed=st.integers(0, 2**32),
)
def test_any_history_gives_the_very_same_draws(kind, options, steps, names, seed):
    both = pair([*map(NAMES[names], range(4))], kind, seed, **options)
    for count, step in enumerate(steps):
        take_step(both, step, NAMES[names](4 + count))
        mine, theirs = both
        for name in "arms", "cold_arms", "learning_policy", "is_contextual", "_is_initial_fit":
            assert getattr(mine, name) == getattr(theirs, name)
        for contexts in [None, [[1, 2]], np.ones((7, 1)), None] * theirs._is_initial_fit:
            got, wanted = (mab.predict_expectations(contexts) for mab in both)
            assert type(got) is type(wanted)
            assert_allclose(as_table(got), as_table(wanted), rtol=1e-9 * SUM_IS_COMPENSATED)
            assert list(got if isinstance(got, dict) else got[0]) == theirs.arms
            assert repr(mine.predict(contexts)) == repr(theirs.predict(contexts))


@every_kind
def test_new_warm_and_removed_arms_agree_between_and_after_updates(kind):
    both = pair([1, 2, 3], kind)
    calls = [
        ("fit", [1, 1, 2, 1, 2], [1, 0, 1, 1, 0]),
        ("add_arm", 4),
        ("warm_start", {1: [1, 0], 2: [0, 1], 3: [1, 0.1], 4: [-1, -1]}, 0.5),
        ("partial_fit", [3], [0]),
        ("remove_arm", 1),
        ("partial_fit", [2, 4], [1, 1]),
        ("fit", [2, 3], [0, 0]),
        ("add_arm", 1),
        ("partial_fit", [], []),
    ]
    for method, *arguments in calls:
        for mab in both:
            getattr(mab, method)(*arguments)
        assert both[0].cold_arms == both[1].cold_arms
        assert both[0].predict_expectations([[0]] * 9) == both[1].predict_expectations([[0]] * 9)


@every_kind
def test_rows_of_unknown_arms_count_as_in_mabwiser_but_are_warned_of(kind):
    mine, theirs = pair([date(2020, 1, 1), date(2020, 1, 2)], kind)
    for decisions in [*mine.arms, date.min], [date.min]:
        theirs.partial_fit(decisions, [1] * len(decisions))
        with pytest.warns(UserWarning, match=r"1 row\(s\) of the unknown arm") as caught:
            mine.partial_fit(decisions, [1] * len(decisions))
        assert caught[0].filename == __file__
        assert mine.predict_expectations() == theirs.predict_expectations()


@seeded
@given(seed=st.integers(0, 2**16), cuts=st.lists(st.integers(0, 40), max_size=6))
def test_scores_follow_their_formulas_however_the_log_is_cut(seed, cuts):
    random = np.random.default_rng(seed)
    arms, rewards = random.permutation(40) % 3, random.normal(size=40)
    counts = np.bincount(arms)
    means = np.bincount(arms, rewards) / counts
    bounds = means + 2 * np.sqrt(2 * np.log(40) / counts)
    for policy, wanted in (L.EpsilonGreedy(0), means), (L.UCB1(2), bounds):
        mab = MAB([0, 1, 2, 3], policy)
        for rows in np.split(np.arange(40), sorted(cuts)):
            mab.partial_fit(arms[rows], rewards[rows])
        assert_allclose(as_table(mab.predict_expectations())[0], [*wanted, 0], atol=1e-12)


@pytest.mark.parametrize(
    ("kind", "settings", "shares"),
    [
        ("EpsilonGreedy", [0.3], [0.1, 0.8, 0.1]),
        ("Random", [], [1 / 3] * 3),
        ("ThompsonSampling", [], [1 / 5, 8 / 15, 4 / 15]),  # Beta(2, 2), (2, 1) and (1, 1)
    ],
)
def test_each_arm_is_chosen_as_often_as_it_should_be(kind, settings, shares):
    choices = fitted(kind, *settings).predict(np.empty((40_000, 0)))
    assert [choices.count(arm) / 40_000 for arm in "pqs"] == pytest.approx(shares, abs=0.01)


@pytest.mark.parametrize(
    ("kind", "settings", "shares"),
    [("Softmax", [0.5], special.softmax([1, 2, 0])), ("Popularity", [], [1 / 3, 2 / 3, 0])],
)
def test_the_draws_average_to_the_shares(kind, settings, shares):
    draws = as_table(fitted(kind, *settings).predict_expectations(np.empty((20_000, 0))))
    assert_allclose(draws.mean(axis=0), shares, atol=0.01)


@every_kind
def test_contexts_of_any_content_are_only_counted(kind):
    wanted, table = fitted(kind).predict([[0]] * 3), [["a", None], ["b", np.nan], ["c", 1.0]]
    frames = pd.DataFrame(table), pl.DataFrame(table, orient="row")
    for contexts in table, *frames, sparse.eye_array(3):
        assert fitted(kind).predict(contexts) == wanted
    mab, empty = fitted(kind), np.empty((0, 2))
    assert mab.predict(empty) == mab.predict_expectations(empty) == []
    with pytest.raises(TypeError, match=r"shape \(2,\).*as \[context\]"):
        mab.predict(pd.Series([1, 2]))


@every_kind
def test_the_last_arm_can_be_replaced(kind):
    mab = fitted(kind)
    for arm in "pqs":
        mab.remove_arm(arm)
    with pytest.raises(ValueError, match="no arms"):
        mab.predict()
    mab.add_arm("t")
    assert mab.predict([[0], [0]]) == ["t", "t"]


@pytest.mark.parametrize("kind", ["EpsilonGreedy", "UCB1"])
def test_expectations_are_the_callers_own_plain_floats(kind):
    mab = fitted(kind, 0)
    first, second = mab.predict_expectations([[0], [0]])
    first["p"] = mab.predict_expectations()["p"] = 9
    assert repr(second) == repr(mab.predict_expectations()) == "{'p': 0.5, 'q': 1.0, 's': 0.0}"


@pytest.mark.parametrize("dtype", [np.float16, np.int8, bool])
def test_narrow_rewards_do_not_overflow(dtype):
    mab = MAB([0], L.EpsilonGreedy(0))
    mab.fit(np.zeros(70_000, int), np.ones(70_000, dtype))
    mab.partial_fit([0], np.ones(1, dtype))
    assert mab.predict_expectations() == {0: 1}


def test_popularity_names_negative_rewards():
    mine, theirs = both = pair([1, 2], "Popularity")
    for mab in both:
        mab.fit([1, 2], [-1, -3])
    with pytest.warns(UserWarning, match="below 0"):
        assert mine.predict_expectations() == theirs.predict_expectations()
    mine.fit([1, 2], [-1, 3])
    with pytest.raises(ValueError, match="below 0"):
        mine.predict()


def test_a_binarizer_gets_each_arm_and_reward_as_plain_values():
    seen = []
    mab = MAB(["p", "q"], L.ThompsonSampling(lambda *row: seen.append(row) is None))
    mab.fit(np.array(["p", "q"]), pd.Series([3, 0]))
    mab.partial_fit(["q"], [1.0])
    assert repr(seen) == "[('p', 3), ('q', 0), ('q', 1.0)]"


@pytest.mark.parametrize(
    ("binarizer", "error", "words"),
    [
        (None, ValueError, r"rewards\[1\] is 2; no rows were learned.*binarizer"),
        (lambda arm, reward: reward, ValueError, r"binarizer's results\[1\] is 2; no rows"),
        (lambda arm, reward: None, TypeError, r"binarizer's results\[0\] is None"),
        (lambda arm, reward: [1], TypeError, "binarizer must return True or False"),
        (lambda arm, reward: {"s": 1}[arm], KeyError, "q"),
    ],
)
def test_a_reward_that_is_no_success_or_failure_changes_nothing(binarizer, error, words):
    mab, twin = fitted("ThompsonSampling"), fitted("ThompsonSampling")
    mab.add_arm("t", binarizer)
    twin.add_arm("t")
    for learn in mab.fit, mab.partial_fit:
        with pytest.raises(error, match=words):
            learn(["s", "q"], [1, 2])
    assert mab.predict_expectations() == twin.predict_expectations()


MISTAKES = {
    "MAB([1, 2], L.EpsilonGreedy(-0.1))": "epsilon",
    "MAB([1, 2], L.EpsilonGreedy(2))": "epsilon",
    "MAB([1, 2], L.EpsilonGreedy('0.1'))": "epsilon",
    "MAB([1, 2], L.UCB1(-1))": "alpha",
    "MAB([1, 2], L.UCB1(None))": "alpha",
    "MAB([1, 2], L.Softmax(0))": "tau",
    "MAB([1, 2], L.Softmax(np.nan))": "tau",
    "MAB([1, 2], L.ThompsonSampling(0.5))": "binarizer",
    "MAB([1, 2], L.ThompsonSampling()).add_arm(3, 'yes')": "binarizer",
    "MAB([1, 2], L.Random)": "learning_policy",
    "MAB([1, 2], L.Random()).predict()": "Call fit",
    "mab.fit([1], [1], [[1, 2]])": "contexts",
    "mab.partial_fit([1], [1], [[1, 2]])": "contexts",
    "mab.fit((1,), [1])": "decisions",
    "mab.fit([1], 1)": "rewards",
    "mab.fit([1, 2], [1])": "2 decisions and 1 rewards",
    "mab.fit([1, 2], [1, None])": r"rewards\[1\]",
    "mab.fit([1, 2], [1, np.nan])": r"rewards\[1\]",
    "mab.partial_fit([1], [np.inf])": r"rewards\[0\]",
    "mab.predict([1, 2])": "shape",
    "mab.predict([])": "shape",
    "mab.predict([[1, 2], [1]])": "different lengths",
    "mab.predict_expectations(((1, 2),))": "list of rows",
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_raises_what_mabwiser_raises_and_changes_nothing(mistake):
    for kind in KINDS:
        both, errors = pair([1, 2], kind), []
        for mab in both:
            mab.fit([1, 2], [1, 0])
        before = copy.deepcopy(both[0])
        for library, mab in zip((ours, real), both, strict=True):
            with pytest.raises(Exception) as caught:  # noqa: PT011
                eval(
                    mistake, {"np": np, "MAB": library.MAB, "L": library.LearningPolicy, "mab": mab}
                )
            errors.append(caught)
        assert issubclass(errors[0].type, errors[1].type)
        assert errors[0].match(MISTAKES[mistake])
        assert both[0].__getstate__() == before.__getstate__()


@every_kind
def test_mabwisers_own_values_are_accepted_and_left_out_of_pickles(kind):
    value = getattr(real.LearningPolicy, kind)()
    assert repr(getattr(L, kind)()) == repr(value)
    mab = MAB(["p", "q", "s"], value)
    mab.fit(["p", "q", "p"], [1, 1, 0])
    saved = pickle.dumps(mab)
    assert b"mabwiser.mab" not in saved
    assert b"compat._" not in saved
    assert pickle.loads(saved).predict_expectations() == fitted(kind).predict_expectations()


def test_the_first_format_still_opens():
    """This state stands for what users have saved. Never change it."""
    state = {
        "version": 1,
        "attributes": {"seed": 3, "n_jobs": 1, "backend": None, "is_contextual": False},
        "arms": ["p", "q", "s"],
        "policy": ("UCB1", {"alpha": 2}),
        "random": np.random.default_rng(3).bit_generator.state,
        "fitted": {
            "sums": [1.0, 1.0, 0.0],
            "counts": [2.0, 2.0, 0.0],
            "values": [2.9, 2.9, 0.0],
            "statuses": ["trained", "warm", "cold"],
            "n_rows": 4,
        },
    }
    mab = MAB.__new__(MAB)
    mab.__setstate__(state)
    assert (mab.cold_arms, mab.predict_expectations()) == (["s"], {"p": 2.9, "q": 2.9, "s": 0})
    mab.partial_fit(["p"], [2])
    assert mab.predict_expectations()["p"] == pytest.approx(1 + 2 * np.sqrt(2 * np.log(5) / 3))


def test_threads_lose_no_row():
    mab = MAB([0], L.UCB1())

    def work(reward):
        for _ in range(500):
            mab.partial_fit([0], [reward])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert mab.predict_expectations()[0] == pytest.approx(1.5 + np.sqrt(np.log(2000) / 1000), 1e-12)
