"""Where the stand-in for mabwiser deliberately differs, and what it promises besides."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from dynucb.compat.mabwiser import MAB, LearningPolicy
from tests.compat.logs import as_table, draw_log, ridge_scores

LinUCB = LearningPolicy.LinUCB


def fitted(policy=None):
    mab = MAB(["p", "q", "s"], policy or LinUCB())
    mab.fit(["p", "q"], [1, 0], [[1, 0], [1, 0]])
    return mab


def test_an_untried_arm_has_the_width_of_the_prior():
    mab = fitted(LinUCB(l2_lambda=100))
    mab.add_arm("t")
    mab.remove_arm("q")
    mab.add_arm("q")
    wanted = {"p": 0.10940, "s": 0.1, "t": 0.1, "q": 0.1}
    assert mab.predict_expectations([[1, 0]]) == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("dtype", [np.int8, bool, np.float32, ">f8"])
def test_narrow_contexts_do_not_overflow(dtype):
    mab = MAB([0], LinUCB())
    mab.fit([0] * 200, np.ones(200, dtype), np.ones((200, 1), dtype))
    assert mab.predict_expectations(np.ones((1, 1), dtype))[0] == pytest.approx(1.06556, abs=1e-5)


@pytest.mark.parametrize("form", [list, np.array])
@pytest.mark.parametrize("repeats", [1, 100])
def test_rows_of_unknown_arms_are_skipped_with_a_warning(form, repeats):
    mab = MAB([0, 1], LinUCB())
    with pytest.warns(
        UserWarning, match=rf"{repeats} row\(s\) of the unknown arm\(s\) \[-2\]"
    ) as w:
        mab.fit(form([1, -2] * repeats), [1, 5] * repeats, [[1]] * 2 * repeats)
    assert w[0].filename == __file__
    assert mab.cold_arms == [0]
    wanted = ridge_scores(np.ones((repeats, 1)), np.ones(repeats), np.ones((1, 1)), 1, 1)
    assert mab.predict_expectations([[1]])[1] == pytest.approx(wanted[0])
    with pytest.warns(UserWarning, match=r"\['0'\]. The arms are \[0, 1\]"):
        mab.partial_fit(form(["0"]), [1], [[1]])


@pytest.mark.parametrize("policy", [LinUCB(), LinUCB(scale=True), LearningPolicy.LinGreedy(0.5)])
@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e200])
@pytest.mark.parametrize("rows", [1, 3])
def test_a_bad_number_is_named_and_changes_nothing(policy, bad, rows):
    mab, contexts = fitted(policy), np.ones((rows, 2))
    contexts[-1, 1] = bad
    where = rf"contexts\[{rows - 1}, 1\]"
    for learn in mab.fit, mab.partial_fit:
        with pytest.raises(ValueError, match=where + ".*no rows were learned"):
            learn(["s"] * rows, [1] * rows, contexts)
        with pytest.raises(TypeError, match=rf"rewards\[{rows - 1}\].*no rows were learned"):
            learn(["s"] * rows, contexts[:, 1], np.ones((rows, 2)))
    with pytest.raises(ValueError, match=where):
        mab.predict(contexts)
    probes = np.ones((9, 2))
    assert mab.predict_expectations(probes) == fitted(policy).predict_expectations(probes)
    assert mab.cold_arms == ["s"]


@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("rows", [1, 37])
def test_the_first_of_equal_arms_always_wins(alpha, rows):
    arms = list(range(13))
    mab, (_, rewards, contexts) = MAB(arms, LinUCB(alpha)), draw_log(0, [0], 100, 25)
    mab.fit([5] * 100, rewards, contexts)
    mab.warm_start({arm: [1.0] for arm in arms}, 0.5)
    assert np.ptp(as_table(mab.predict_expectations(contexts[:rows])), axis=1).max() == 0
    assert not np.any(mab.predict(contexts[:rows]))


def test_arms_of_mixed_and_numpy_types_come_back_plain():
    mab = MAB([np.int64(1), np.str_("b"), 2.5], LinUCB(0))
    mab.fit([1, "b", 2.5], [1, 1, 1], np.eye(3))
    assert repr(mab.predict(np.eye(3))) == "[1, 'b', 2.5]"


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_is_read_by_position_and_its_text_as_arms(library):
    log = library.DataFrame(
        {"arm": ["p", "q"], "paid": [True, False], "x": [1, 1], "y": [0.0, 0.0]}
    )
    mab = MAB(["p", "q", "s"], LinUCB())
    mab.fit(log["arm"], log["paid"], log[["x", "y"]])
    assert mab.predict_expectations(log[["y", "x"]]) == fitted().predict_expectations([[0, 1]] * 2)


def test_empty_tables_are_fine_and_no_arms_are_not():
    mab = MAB([0], LinUCB())
    mab.fit([], [], np.empty((0, 2)))
    assert mab.predict(np.empty((0, 2))) == mab.predict_expectations(np.empty((0, 2))) == []
    mab.remove_arm(0)
    with pytest.raises(ValueError, match="no arms"):
        mab.predict([[1, 1]])


def test_more_arms_than_a_block_keep_their_own_models():
    mab = MAB(list(range(1000)), LinUCB(0))
    mab.fit(mab.arms, mab.arms, np.ones((1000, 1)))
    for arm in range(1000, 1100):
        if arm % 3 == 0:
            mab.remove_arm(arm - 1000)
        mab.add_arm(arm)
        mab.partial_fit([arm], [arm], [[1]])
    for rows in 1, 2:
        assert_allclose(2 * as_table(mab.predict_expectations([[1]] * rows))[0], mab.arms)


def test_a_list_in_place_of_an_arm_is_named():
    with pytest.raises(ValueError, match=r"decisions\[0\] is \['p', 'q'\]"):
        fitted().partial_fit([["p", "q"]], [1], [[1, 0]])


def test_a_binarizer_is_refused():
    with pytest.raises(ValueError, match="binarizer"):
        fitted().add_arm("t", lambda arm, reward: 1)


def test_the_callers_list_of_arms_is_left_alone():
    arms = ["p", "q"]
    mab = MAB(arms, LinUCB(), n_jobs=-1, backend="threading")
    mab.add_arm("s")
    assert (arms, mab.arms, mab.n_jobs, mab.backend) == (
        ["p", "q"],
        ["p", "q", "s"],
        -1,
        "threading",
    )


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_goes_on_alike_and_apart(duplicate):
    mab = fitted(LearningPolicy.LinTS(scale=True))
    mab.note = "mine"
    twin, untouched = duplicate(mab), fitted(LearningPolicy.LinTS(scale=True))
    assert twin.note == "mine"
    assert twin.predict_expectations([[1, 2]]) == untouched.predict_expectations([[1, 2]])
    twin.partial_fit(["p"], [9], [[3, 1]])
    twin.add_arm("t")
    assert mab.predict_expectations([[1, 2]]) == fitted(mab.learning_policy).predict_expectations(
        [[1, 2]]
    )


def test_threads_lose_no_row_and_see_only_their_own_scores():
    mab = MAB([0, 1], LinUCB(0))
    mab.fit([1], [2], [[1]])

    def work(x):
        for i in range(500):
            mab.partial_fit([0], [1], [[1]])
            assert as_table(mab.predict_expectations([[x]] * (1 + i % 2)))[0, 1] == x

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert mab.predict_expectations([[1]])[0] == pytest.approx(2000 / 2001, rel=1e-12)
