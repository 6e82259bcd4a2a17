"""Reading pairs of friends."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

from dynucb.validation._pairs import read_pairs

PAIRS = [(7, 3), (3, 7), (5, 5), (3, 9), (7, 3)]


@pytest.mark.parametrize(
    "form",
    [
        list,
        iter,
        np.array,
        lambda pairs: np.array(pairs, float),
        lambda pairs: np.array(pairs, object),
        lambda pairs: [np.array(pair, np.uint8) for pair in pairs],
        pd.DataFrame,
        pd.Series,
        lambda pairs: pl.DataFrame(pairs, schema=["a", "b"], orient="row"),
    ],
)
def test_direction_repeats_and_loops_are_ignored(form):
    pairs = read_pairs("friends", form(PAIRS))
    assert pairs.users == [7, 3, 9]
    assert pairs.edges.tolist() == [[0, 1], [1, 2]]
    assert pairs.as_ids().tolist() == [[7, 3], [3, 9]]


@pytest.mark.parametrize("empty", [[], np.zeros(0), np.zeros((0, 2), int), [("ann", "ann")]])
def test_there_may_be_no_pairs(empty):
    pairs = read_pairs("friends", empty)
    assert (pairs.users, pairs.edges.shape, pairs.as_ids().shape) == ([], (0, 2), (0, 2))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("other", ["1", 2.0])
def test_each_column_keeps_its_own_type(frame, other):
    pairs = read_pairs("friends", frame({"a": [2**60 + 1], "b": [other]}))
    assert pairs.users == [2**60 + 1, other]


@pytest.mark.parametrize(
    ("pairs", "error", "message"),
    [
        (5, TypeError, "friends must be pairs of user ids"),
        ("ab", TypeError, "friends must be pairs of user ids"),
        ({"ab": ["cd"]}, TypeError, "friends must be pairs of user ids"),
        (scipy.sparse.csr_array(np.eye(2)), TypeError, "friends must be pairs of user ids"),
        (["ab", "cd"], ValueError, r"friends\[0\] is 'ab', but it must be a pair"),
        ([(1, 2), (1, 2, 3)], ValueError, r"friends\[1\] is \(1, 2, 3\)"),
        ([(1, 2), (3, None)], TypeError, r"friends\[1\]\[1\] is None"),
        (np.array([[1, 2], [np.nan, 3]]), ValueError, r"friends\[1\]\[0\] is .*nan"),
        (np.ma.masked_equal([[1, 2], [3, 0]], 0), ValueError, "masked"),
        (np.zeros((2, 3), int), ValueError, r"friends has shape \(2, 3\)"),
        (pd.DataFrame(np.ones((1, 3))), ValueError, "but it needs two"),
    ],
)
def test_an_error_names_what_is_at_fault(pairs, error, message):
    with pytest.raises(error, match=message):
        read_pairs("friends", pairs)
