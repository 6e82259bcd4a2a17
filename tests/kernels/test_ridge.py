"""The routines on one model, against a fresh solve in NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.kernels.workbench import Workbench

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def solve(features, rewards, ridge):
    inverse = np.linalg.inv(ridge * np.eye(features.shape[1]) + features.T @ features)
    return inverse, inverse @ features.T @ rewards


def trained(dim, ridge=0.7, rows=40, seed=0):
    random = np.random.default_rng([dim, seed])
    features, rewards = random.normal(size=(rows, dim)), random.normal(size=rows)
    return Workbench(dim, ridge).learn(features, rewards), features, rewards


@pytest.mark.parametrize("dim", range(1, 131))
def test_updating_refactoring_and_scoring_equal_a_fresh_solve(dim):
    bench, features, rewards = trained(dim)
    inverse, weights = solve(features, rewards, 0.7)
    rows = np.column_stack([features, rewards])
    np.testing.assert_allclose(
        bench.part("sums"), (rows.T @ rows)[np.tril_indices(dim + 1)], atol=1e-12
    )
    for _ in "as updated", "as rebuilt":
        np.testing.assert_allclose(bench.inverse, inverse, atol=1e-12)
        np.testing.assert_allclose(bench.part("weights"), weights, atol=1e-11)
        bench.refactor()

    offered = np.random.default_rng(dim).normal(size=(1 + 7 * dim % 75, dim))
    mean, width = offered @ weights, np.sqrt(np.sum(offered @ inverse * offered, axis=1))
    np.testing.assert_allclose(
        bench.score(offered, 0.3), [mean, width, mean + 0.3 * width], atol=1e-10
    )


@pytest.mark.parametrize("dim", [1, 3, 8, 25, 33])
def test_a_score_does_not_depend_on_its_place_or_company(dim):
    bench, features, _ = trained(dim)
    for x in features[:5]:
        scores = [bench.score(np.tile(x, (count, 1)), 0.3)[2] for count in range(1, 81)]
        assert len(set(np.concatenate(scores))) == 1


@pytest.mark.parametrize("scale", [1e8, 1e15, 1e30])
def test_refactoring_duplicated_huge_columns_keeps_variances_positive(scale):
    random = np.random.default_rng(0)
    features = scale * np.tile(random.uniform(0.5, 1, (200, 2)), 6)
    bench = Workbench(12, ridge=1e-9).learn(features, random.normal(size=200))
    bench.refactor()
    assert ((bench.part("diagonal") > 0) & (bench.part("diagonal") <= 1e9)).all()
    assert np.isfinite(bench.score(features, 1.0)).all()


def test_the_screen_settles_nearly_all_ordinary_rounds():
    bench, random = trained(25, rows=200)[0], np.random.default_rng(1)
    offers = random.normal(size=(300, 25, 25))
    leaders = np.array([bench.bound_in_float32(candidates, 1.0) for candidates in offers])
    exact = np.array([bench.score(candidates, 1.0)[2].argmax() for candidates in offers])
    assert (leaders >= 0).mean() > 0.95
    assert (leaders == exact)[leaders >= 0].all()


@seeded
@given(
    dim=st.integers(1, 70),
    count=st.integers(9, 80),
    exponents=st.tuples(*[st.one_of(st.just(0), st.integers(-30, 29))] * 5),
    gap=st.integers(-12, 0),
    seed=st.integers(0, 2**32),
)
def test_the_screen_never_names_a_wrong_or_tied_leader(dim, count, exponents, gap, seed):
    past, paid, present, ridge, alpha = 10.0 ** np.array(exponents)
    random = np.random.default_rng(seed)
    bench = Workbench(dim, ridge).learn(
        past * random.normal(size=(30, dim)), paid * random.normal(size=30)
    )
    for _ in range(20):
        candidates = present * (
            random.normal(size=dim) + 10.0**gap * random.normal(size=(count, dim))
        )
        leader, scores = (
            bench.bound_in_float32(candidates, alpha),
            bench.score(candidates, alpha)[2],
        )
        assert leader == -1 or list(np.flatnonzero(scores == scores.max())) == [leader]


def test_sampled_scores_have_the_posterior_mean_and_covariance():
    bench, features, rewards = trained(11, rows=15)
    inverse, weights = solve(features, rewards, 0.7)
    draws = np.array([bench.sample(np.eye(11), 0.5) for _ in range(8000)])
    whitened = (draws - weights) @ np.linalg.cholesky(np.linalg.inv(0.25 * inverse))
    np.testing.assert_allclose(whitened.mean(axis=0), 0, atol=0.05)
    np.testing.assert_allclose(np.cov(whitened.T), np.eye(11), atol=0.07)
