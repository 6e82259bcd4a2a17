"""The stand-in for contextualbandits against fresh solves, and inside scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from dynucb.compat import _cb_input
from dynucb.compat.contextualbandits import LinUCB
from tests.compat.logs import TABLES, draw_log, ridge_scores

A, R, X = map(np.array, draw_log(0, [0, 1], 300, 4))


def padded(table):
    return np.column_stack([table, np.ones(len(table))])


@pytest.mark.parametrize(
    ("method", "first", "is_free"), [("sm", 3, False), ("sm", 4, True), ("chol", 1, True)]
)
def test_the_intercept_is_free_if_the_first_rows_are_solved_whole(method, first, is_free):
    policy, arms = LinUCB(2, alpha=0.5, lambda_=3, method=method), np.zeros(300, int)
    for rows in slice(first), slice(first, 20), slice(20, 21), slice(21, None):
        policy.partial_fit(X[rows], arms[rows], R[rows])
    tried = ridge_scores(padded(X), R, padded(X), 0.5, [3, 3, 3, 3, 0 if is_free else 3])
    untried = 0.5 * np.linalg.norm(X, axis=1) / np.sqrt(3)
    assert_allclose(policy.decision_function(X).T, [tried, untried], rtol=1e-9)
    assert_allclose(policy.decision_function(X[0]), [[tried[0], untried[0]]], rtol=1e-9)


@pytest.mark.parametrize("form", [*TABLES.values(), sparse.csr_matrix, sparse.coo_array])
def test_any_form_gives_the_same_scores_in_pieces_of_any_size(form, monkeypatch):
    table = np.ceil(3 * X)
    wanted = LinUCB(2).fit(table, A, R).decision_function(table)
    given = form(X if form is TABLES["ints"] else table)
    monkeypatch.setattr(_cb_input, "_BLOCK", 400)
    assert_allclose(LinUCB(2).fit(given, A[:, None], R).decision_function(given), wanted, rtol=1e-9)


def test_fit_forgets_unless_it_continues():
    wanted = LinUCB(2).fit(X, A, R).decision_function(X)
    refitted = LinUCB(2).fit(X[:, :2], A, -R).fit(X, A, R)
    continued = LinUCB(2).fit(X[:100], A[:100], R[:100]).fit(X, A, R, continue_from_last=True)
    for policy in refitted, continued:
        assert_allclose(policy.decision_function(X), wanted, rtol=1e-9)
    with pytest.raises(ValueError, match="more than the 300 rows"):
        continued.fit(X, A, R, continue_from_last=True)


def test_choices_follow_the_scores():
    policy = LinUCB(["p", "q", "s"], fit_intercept=False).fit([[1, 0]] * 2, ["p", "q"], [1, 0])
    assert policy.topN([[1, 0]], 3).tolist() == [["p", "s", "q"]]
    result = policy.predict([[-1, 0]], output_score=True)
    assert (result["choice"].tolist(), result["score"].round(9).tolist()) == (["s"], [[1.0]])
    result = policy.predict([[1, 0]], exploit=True, output_all_scores=True)
    assert_allclose(result["scores"], [[0.5, 0, 0]])
    policy.drop_arm("p").add_arm("t").reset_alpha(2)
    assert policy.choice_names.tolist() == ["q", "s", "t"]
    assert_allclose(policy.decision_function([[1, 0]]), [[2 * 0.5**0.5, 2, 2]])


@pytest.mark.parametrize("seed", [int, np.random.default_rng, np.random.RandomState])
def test_untried_arms_share_the_traffic_as_the_seed_says(seed):
    one, two = (LinUCB(3, random_state=seed(0)).fit([[1]], [0], [-9]) for _ in range(2))
    choices = one.predict(np.ones((2000, 1)))
    assert np.bincount(choices) == pytest.approx([0, 1000, 1000], abs=80)
    assert_array_equal(choices, two.predict(np.ones((2000, 1))))


def test_the_settings_for_young_arms():
    def scores(**settings):
        policy = LinUCB(2, 0, fit_intercept=False, ucb_from_empty=False, random_state=0, **settings)
        return policy.fit([[1]] * 3, [0] * 3, [1, 1, 0]).decision_function(np.ones((4000, 1)))

    assert_allclose(scores()[0], [0.5, 0])
    assert_allclose(scores(smoothing=(1, 4))[0], [2.5 / 7, 1 / 4])
    assert_allclose(scores(beta_prior=((1, 3), 1)).mean(axis=0), [3 / 7, 1 / 4], atol=0.01)


def test_a_unique_reward_is_a_zero_for_the_other_arms():
    policy = LinUCB(2, fit_intercept=False, assume_unique_reward=True)
    policy.fit([[1], [1]], [0, 0], [1, 0])
    assert_allclose(policy.decision_function([[1]]), [[1 / 3 + 3**-0.5, 2**-0.5]])


@pytest.mark.parametrize("step", [StandardScaler(), OneHotEncoder()])
def test_it_is_the_last_step_of_a_pipeline(step):
    table, names = np.ceil(X), np.array(["tea", "cola"])
    pipeline = clone(make_pipeline(step, LinUCB(["tea", "cola"]))).set_params(linucb__alpha=0.2)
    pipeline.fit(table, names[A], linucb__r=R).set_params(linucb__lambda_=5)
    pipeline.fit(table, names[A], linucb__r=R)
    encoded = clone(step).fit_transform(table)
    alone = LinUCB(2, alpha=0.2, lambda_=5).fit(encoded, A, R)
    assert_array_equal(pipeline.predict(table), names[alone.predict(encoded)])
    assert_allclose(pipeline.decision_function(table), alone.decision_function(encoded))
    assert "LinUCB(alpha=0.2, lambda_=5, nchoices=['tea', 'cola'])" in repr(pipeline)
    assert not clone(pipeline)[-1].is_fitted


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda p: p.fit(X[:2], [0, 2], R[:2]), ValueError, r"a\[1\] is 2; no rows"),
        (lambda p: p.partial_fit(X[:2], [0, "x"], R[:2]), ValueError, r"a\[1\] is 'x'; no rows"),
        (lambda p: p.partial_fit(X[:2], A[:2], [1, np.nan]), ValueError, r"r\[1\] is nan"),
        (lambda p: p.fit(X * [1, 1, np.nan, 1], A, R), ValueError, r"X\[0, 2\] is nan"),
        (lambda p: p.fit(sparse.csr_matrix([[np.inf]]), [0], [1]), ValueError, "is inf"),
        (lambda p: p.partial_fit(X, A[1:], R), ValueError, r"\(299,\), but X has shape \(300, 4\)"),
        (lambda p: p.partial_fit(X[:, :3], A, R), ValueError, "learned 4 features"),
        (lambda p: p.predict(X[None]), ValueError, r"must be \(rows, features\)"),
        (lambda p: p.topN(X, 3), ValueError, "at most 2"),
        (lambda p: p.add_arm("x"), ValueError, "no names"),
        (lambda p: p.drop_arm(2), ValueError, "neither a name nor a position"),
        (lambda p: p.set_params(alpha=2, nchoices=3), ValueError, "add_arm"),
        (lambda p: p.set_params(alpha=2, lambda_=0), ValueError, "lambda_"),
        (lambda p: p.set_params(ridge=2), ValueError, "no setting 'ridge'"),
        (lambda p: LinUCB(["a", "a"]), ValueError, "more than once"),
        (lambda p: LinUCB(["a", "b"]).add_arm(), ValueError, "arm_name"),
        (lambda p: LinUCB(2.5), ValueError, "nchoices"),
        (lambda p: LinUCB(2, method="qr"), ValueError, "method"),
        (lambda p: LinUCB(2, beta_prior="flat"), ValueError, "beta_prior"),
        (lambda p: LinUCB(2, beta_prior=[((1, 1), 2)] * 2), NotImplementedError, "beta_prior"),
        (lambda p: LinUCB(2, smoothing=[(1, 2)] * 2), NotImplementedError, "smoothing"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(mistake, error, words):
    policy = LinUCB(2).fit(X, A, R)
    before = policy.decision_function(X)
    with pytest.raises(error, match=words):
        mistake(policy)
    assert_array_equal(policy.decision_function(X), before)
