"""The stand-in and the real contextualbandits, side by side. `make test-hosts` installs it."""

import inspect
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from dynucb.compat.contextualbandits import LinUCB
from tests.compat.logs import ARRAYS, COLUMNS, draw_log, seeded

real = pytest.importorskip("contextualbandits.online")

FORMS = ARRAYS | {"sparse": lambda table: sparse.csr_matrix(table * (table > -0.5))}
del FORMS["read-only"]  # The original cannot take it.
STEPS = st.tuples(
    st.sampled_from(["fit", "partial_fit", "partial_fit", "add", "drop", "pickle"]),
    st.integers(0, 2**16),
    st.sampled_from([1, 2, 9, 300]),
    st.sampled_from(list(FORMS)),
    st.sampled_from(["array", "series"]),
)
SETTINGS = st.fixed_dictionaries(
    {
        "alpha": st.sampled_from([0.3, 2]),
        "lambda_": st.sampled_from([1.0, 0.1, 7.5]),
        "fit_intercept": st.booleans(),
        "method": st.sampled_from(["sm", "chol"]),
        "ucb_from_empty": st.booleans(),
        "smoothing": st.sampled_from([None, None, (1, 2)]),
        "assume_unique_reward": st.sampled_from([False, False, True]),
        "use_float": st.just(False),
        "random_state": st.just(1),
    }
)


def arms_of(policy):
    return list(range(policy.nchoices)) if policy.choice_names is None else [*policy.choice_names]


def assert_alike(mine, theirs, probes):
    assert arms_of(mine) == arms_of(theirs)
    for exploit in False, True:
        got, wanted = (p.predict(probes, exploit, output_all_scores=True) for p in (mine, theirs))
        assert got.keys() == wanted.keys()
        for key in "score", "scores":
            assert_allclose(got[key], wanted[key], rtol=1e-9, atol=1e-9, strict=True)
        # Untried arms tie, and each library breaks that at random.
        gaps = np.diff(np.sort(wanted["scores"]), axis=1) > 1e-9
        assert_array_equal(got["choice"][gaps[:, -1]], wanted["choice"][gaps[:, -1]])
        for n in () if exploit else (2, theirs.nchoices):
            clear = gaps[:, -n:].all(axis=1)
            assert_array_equal(mine.topN(probes, n)[clear], theirs.topN(probes, n)[clear])
    assert_allclose(*(p.decision_function(probes) for p in (mine, theirs)), rtol=1e-9, atol=1e-9)


@seeded
@given(
    st.lists(STEPS, min_size=3, max_size=10), SETTINGS, st.booleans(), st.sampled_from([1, 3, 25])
)
def test_any_history_gives_the_same_scores_and_decisions(steps, settings, named, dim):
    choices = ["d", "b", "c", "a"] if named else 4
    mine, theirs = LinUCB(choices, **settings), real.LinUCB(choices, **settings)
    for count, (action, seed, rows, form, column) in enumerate(steps):
        arms = arms_of(theirs)
        if action == "pickle":
            mine = pickle.loads(pickle.dumps(mine))
        if action == "fit":  # The original's second fit does not forget the first.
            theirs = real.LinUCB(len(arms) if theirs.choice_names is None else arms, **settings)
        for policy in mine, theirs:
            if action in ("fit", "partial_fit"):
                a, r, table = draw_log(seed, arms[seed % 2 :], rows, dim)
                table = FORMS[form](table)
                if form == "sparse" and policy is theirs:  # See the test of its sparse updates.
                    table = table.toarray()
                log = table, COLUMNS[column](a), COLUMNS[column](r)
                assert getattr(policy, action)(*log) is policy
            elif action == "add" and policy.is_fitted:
                policy.add_arm(f"new {count}" if named else None)
            elif action == "drop" and policy.is_fitted and len(arms) > 2:
                policy.drop_arm(arms[seed % len(arms)] if named else seed % len(arms))
        if theirs.is_fitted:
            for rows in 1, 11:
                assert_alike(mine, theirs, np.random.default_rng(count).normal(size=(rows, dim)))


def test_the_beta_prior_draws_from_the_same_distribution():
    settings = {
        "ucb_from_empty": False,
        "beta_prior": "auto",
        "use_float": False,
        "random_state": 1,
    }
    a, r = np.array([0] * 6 + [1] * 5), np.array([0, 1] * 5 + [1.0])
    got, wanted = (
        kind(3, **settings).fit(np.ones((11, 2)), a, r).decision_function(np.ones((4000, 2)))
        for kind in (LinUCB, real.LinUCB)
    )
    assert_allclose(got[:, 0], wanted[:, 0], rtol=1e-9)
    assert stats.ks_2samp(got[:, 1:], wanted[:, 1:]).pvalue.min() > 0.001


def test_unfitted_policies_answer_in_the_same_shapes():
    got, wanted = (
        kind(["a", "b"]).predict(np.ones((50, 3)), output_all_scores=True)
        for kind in (LinUCB, real.LinUCB)
    )
    assert set(got["choice"]) == set(wanted["choice"]) == {"a", "b"}
    for key in "score", "scores":
        assert_array_equal(got[key], wanted[key], strict=True)


def test_the_originals_sparse_updates_disagree_with_its_dense_ones():
    a, r, table = map(np.array, draw_log(0, [0], 2, 3))
    mine, theirs, theirs_dense = (
        kind(2, use_float=False).fit(form(table), a, r).decision_function(table)
        for kind, form in [
            (LinUCB, sparse.csr_matrix),
            (real.LinUCB, sparse.csr_matrix),
            (real.LinUCB, np.array),
        ]
    )
    assert_allclose(mine, theirs_dense, rtol=1e-9)
    assert np.abs(theirs - theirs_dense).max() > 0.01


def test_the_originals_second_fit_adds_to_its_first():
    log = np.ones((1, 1)), np.array([0]), np.array([1.0])
    got, wanted = (
        kind(2, fit_intercept=False).fit(*log).fit(*log).predict(log[0], True, True)["score"].item()
        for kind in (LinUCB, real.LinUCB)
    )
    assert (got, wanted) == pytest.approx((1 / 2, 2 / 3))


@pytest.mark.parametrize(
    "name", ["__init__", "fit", "partial_fit", "predict", "decision_function", "topN", "drop_arm"]
)
def test_signatures_are_the_same(name):
    got, wanted = (
        [(p.name, p.default) for p in inspect.signature(getattr(kind, name)).parameters.values()]
        for kind in (LinUCB, real.LinUCB)
    )
    assert got == wanted
