import numpy as np
import pytest
from scipy.stats import chisquare

from dynucb.datasets._draws import distinct_items, pairs_with_repeats, pairs_without_repeats


@pytest.mark.parametrize("n_items", [3, 5, 12])
def test_every_ordered_choice_of_distinct_items_is_equally_likely(n_items):
    drawn = distinct_items(np.random.default_rng(0), n_items, 40_000, 3)
    choices, counts = np.unique(drawn, axis=0, return_counts=True)
    assert all(len(set(choice)) == 3 for choice in choices)
    assert len(choices) == n_items * (n_items - 1) * (n_items - 2)
    assert chisquare(counts).pvalue > 1e-3


def test_users_are_uniform_however_many_pairs_they_have():
    drawn = pairs_with_repeats(np.random.default_rng(0), np.array([1, 4]), 20_000)
    assert np.bincount(drawn) / 20_000 == pytest.approx([1 / 2] + [1 / 8] * 4, abs=0.015)


def test_without_repeats_users_are_uniform_among_those_with_pairs_left():
    rng = np.random.default_rng(0)
    orders = np.array([pairs_without_repeats(rng, np.array([1, 3]), 4) for _ in range(5000)])
    assert (orders == 0).mean(axis=0) == pytest.approx([1 / 2, 1 / 4, 1 / 8, 1 / 8], abs=0.025)
    assert np.bincount(orders[:, 0]) / 5000 == pytest.approx([1 / 2] + [1 / 6] * 3, abs=0.025)
