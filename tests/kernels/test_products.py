"""One vector against a model's inverse, and against its sums, as NumPy has them."""

import numpy as np
import pytest

from tests.kernels.test_ridge import solve, trained

pytestmark = pytest.mark.parametrize("dim", [*range(1, 19), 23, 24, 25, 31, 32, 33, 64, 65, 130])


def test_products_with_the_inverse_ignore_the_padding_and_may_overwrite_their_input(dim):
    bench, features, rewards = trained(dim)
    inverse, x = solve(features, rewards, 0.7)[0], np.random.default_rng(0).normal(size=dim)
    assert bench.trace(of_inverse=True) == pytest.approx(np.trace(inverse), rel=1e-11)
    row = bench.padded(x, rest=5.0)
    for out in bench.padded(np.nan), row:
        assert bench.variance(row) == pytest.approx(x @ inverse @ x, rel=1e-11)
        assert bench.solve(row, out) == pytest.approx(x @ inverse @ x, rel=1e-11)
        np.testing.assert_allclose(out[:dim], inverse @ x, atol=1e-11)
        assert not out[dim : -(-dim // 8) * 8].any()


def test_products_with_the_gram_matrix_leave_the_rewards_out(dim):
    bench, features, _ = trained(dim)
    gram, x = features.T @ features, np.random.default_rng(0).normal(size=dim)
    bench.multiply(bench.padded(x), out := bench.padded(np.nan))
    np.testing.assert_allclose(out, bench.padded(gram @ x), atol=1e-11)
    assert bench.trace(of_inverse=False) == pytest.approx(np.trace(gram), rel=1e-12)


def test_each_sum_is_found_by_its_row_and_column(dim):
    bench, features, rewards = trained(dim)
    rows, places = np.column_stack([features, rewards]), np.tril_indices(dim + 1)
    np.testing.assert_allclose(
        list(map(bench.sum_at, *places)), (rows.T @ rows)[places], atol=1e-12
    )


def test_adding_and_clearing_change_the_sums_and_nothing_else(dim):
    bench, other = trained(dim)[0], trained(dim, seed=1)[0]
    sums, inverse, weights = bench.part("sums"), bench.inverse, bench.part("weights")
    bench.add(other, -0.25)
    np.testing.assert_array_equal(bench.part("sums"), sums - 0.25 * other.part("sums"))
    bench.add(other, 2.0, clears=True)
    np.testing.assert_array_equal(bench.part("sums"), 2 * other.part("sums"))
    np.testing.assert_equal((bench.inverse, bench.part("weights")), (inverse, weights))
