import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest

from dynucb.datasets import classification, digits

TABLE = [[0.0, 1.0], [2.0, 5.0], [7.0, 3.0]]


def test_features_are_standardised_then_of_unit_length_with_a_constant():
    table = np.random.default_rng(0).normal(5, [1, 10, 100], (30, 3))
    scores = (table - table.mean(axis=0)) / table.std(axis=0)
    expected = np.c_[scores / np.linalg.norm(scores, axis=1)[:, None], np.ones(30)]
    np.testing.assert_allclose(classification(table, np.arange(30) % 3).features, expected)


def test_constant_columns_and_rows_at_the_mean_become_zero():
    data = classification([[0.1, 0.1], [0.1, 0.2], [0.1, 0.3]], [0, 1, 0])
    np.testing.assert_allclose(data.features, [[0, -1, 1], [0, 0, 1], [0, 1, 1]])


def test_unstandardised_features_are_a_locked_copy():
    table = np.array(TABLE)
    data = classification(table, [0, 1, 0], standardize=False)
    table[:] = 0
    assert data.features.tolist() == TABLE
    assert not data.features.flags.writeable


@pytest.mark.parametrize(
    ("labels", "arms", "columns"),
    [
        (["b", "a", "b"], ["a", "b"], [1, 0, 1]),
        (np.array([7, -1, 3]), [-1, 3, 7], [2, 0, 1]),
        ([True, False, True], [False, True], [1, 0, 1]),
        ([1.5, 0.5, 0.5], [0.5, 1.5], [1, 0, 0]),
        (["1", 1, "1"], ["1", 1], [0, 1, 0]),
        ([(1, 2), (0, 5), (1, 2)], [(0, 5), (1, 2)], [1, 0, 1]),
        (pd.Series(["b", "a", "b"], dtype="category"), ["a", "b"], [1, 0, 1]),
        (pd.DataFrame({"label": [2, 1, 2]}), [1, 2], [1, 0, 1]),
        (pl.Series(["b", "a", "b"]), ["a", "b"], [1, 0, 1]),
    ],
)
def test_only_the_true_class_pays(labels, arms, columns):
    data = classification([[0], [1], [2]], labels, standardize=False)
    rounds = data.rounds(30, seed=0)
    assert data.arms.tolist() == arms
    expected = np.eye(len(arms))[columns][rounds.features[:, 0].astype(int)]
    np.testing.assert_array_equal(rounds.rewards, expected)


@pytest.mark.parametrize("frame", [pd.DataFrame(TABLE), pl.DataFrame(TABLE, orient="row")])
def test_data_frames_are_read_as_arrays(frame):
    expected = classification(TABLE, [0, 1, 0]).features
    np.testing.assert_array_equal(classification(frame, [0, 1, 0]).features, expected)


def test_examples_are_drawn_uniformly_from_the_seed():
    data = classification(TABLE, [0, 1, 2])
    rewards = data.rounds(seed=1).rewards
    assert rewards.mean(axis=0) == pytest.approx([1 / 3] * 3, abs=0.02)
    assert (rewards == data.rounds(seed=1).rewards).all()
    assert (rewards != data.rounds(seed=2).rewards).any()


def test_memory_does_not_grow_with_examples_times_classes():
    classification(TABLE, [0, 1, 0])  # imports are not what is measured
    tracemalloc.start()
    classification(np.ones((10_000, 1)), np.arange(10_000)).rounds(5, seed=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000


@pytest.mark.parametrize(
    ("features", "labels", "error", "message"),
    [
        ([1, 2, 3], [0, 1, 0], ValueError, r"features has shape \(3,\)"),
        (np.zeros((0, 2)), [], ValueError, "at least one of each"),
        ([[1], [np.nan]], [0, 1], ValueError, r"features\[1, 0\] is nan"),
        (TABLE, [0, 1], ValueError, "labels has 2 entries, but features has 3 rows"),
        (TABLE, np.eye(3), ValueError, "one-hot"),
        (TABLE, ["a", None, "b"], ValueError, r"labels\[1\] is None"),
        (TABLE, np.array([0, 1, np.nan]), ValueError, r"labels\[2\] is nan"),
        (TABLE, pd.array(["a", pd.NA, "b"], "string"), ValueError, r"labels\[1\] is <NA>"),
        (TABLE, [[0], [1], [0]], TypeError, "hashable"),
        (TABLE, "abc", TypeError, "labels must be a list"),
    ],
)
def test_bad_input_is_named(features, labels, error, message):
    with pytest.raises(error, match=message):
        classification(features, labels)


def test_digits_has_ten_arms():
    data = digits()
    assert (data.name, data.features.shape) == ("Digits", (1797, 65))
    assert data.arms.tolist() == list(range(10))
