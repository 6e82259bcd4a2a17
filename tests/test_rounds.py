"""A table of rounds is checked once, and cannot change afterwards."""

import copy
import pickle

import numpy as np
import pytest

from dynucb import LinUCB, Rounds, simulate

ITEMS = [[1.0, 0.0], [0.0, 1.0], [0.6, 0.8]]
GOOD = {
    "features": ITEMS,
    "rewards": [[1, 0], [0, 1]],
    "candidates": [[0, 1], [2, 0]],
    "users": ["ann", 7],
}


def test_the_attributes_are_what_was_given():
    rounds = Rounds(**GOOD)
    assert {name: getattr(rounds, name).tolist() for name in GOOD} == GOOD
    assert (len(rounds), rounds.n_features) == (2, 2)
    assert repr(rounds) == "Rounds(2 rounds, 2 candidates, 2 features, 2 users)"


@pytest.mark.parametrize("shape", [(4, 3, 5), (4, 5)])
def test_features_may_be_by_candidate_or_by_round(shape):
    rounds = Rounds(np.ones(shape), np.ones((4, 3)))
    assert (len(rounds), rounds.n_features, rounds.candidates, rounds.users) == (4, 5, None, None)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rewards": [1, 0]}, r"rewards has shape \(2,\)"),
        ({"rewards": np.ones((2, 0))}, r"rewards has shape \(2, 0\)"),
        ({"rewards": [[1, 0], [np.nan, 1]]}, r"rewards\[1, 0\] is nan"),
        ({"rewards": [[1, np.inf], [0, 1]]}, r"rewards\[0, 1\] is inf"),
        ({"rewards": [[1, 0], [0]]}, "different lengths"),
        ({"features": [[1, 0], [0, 1], [np.nan, 0]]}, r"features\[2, 0\] is nan"),
        ({"features": [[1, 0], [0, 1e200], [0, 0]]}, r"features\[1, 1\] is 1e\+200"),
        ({"features": np.ones((2, 2, 2))}, "item table"),
        ({"features": np.ones((0, 2))}, r"candidates\[0, 0\]"),
        ({"features": [["a", "b"]] * 3}, "real numbers"),
        ({"candidates": None}, "pass candidates="),
        ({"candidates": None, "features": np.ones((2, 3, 2))}, r"\(2, 3, 2\).*\(2, 2\)"),
        ({"candidates": None, "features": np.ones(2)}, r"shape \(2,\)"),
        ({"candidates": [[0, 1]]}, r"\(1, 2\).*\(2, 2\)"),
        ({"candidates": [[0, 1], [3, 0]]}, r"candidates\[1, 0\] is 3.*0 to 2"),
        ({"candidates": [[0, -1], [2, 0]]}, r"candidates\[0, 1\] is -1"),
        ({"candidates": [[0, 1], [2, 0.5]]}, r"candidates\[1, 1\] is 0.5"),
        ({"candidates": [[0, 1], [2, np.nan]]}, r"candidates\[1, 1\] is nan"),
        ({"candidates": np.array([[0, 1], [2, 2**63]], np.uint64)}, r"candidates\[1, 1\]"),
        ({"users": ["ann"]}, "1 ids.*2 rounds"),
        ({"users": ["ann", None]}, r"users\[1\].*an int or a string"),
        ({"users": "ab"}, "list of ids"),
    ],
)
def test_a_bad_table_is_refused(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Rounds(**GOOD | changes)


def test_the_callers_arrays_stay_hers():
    given = {name: np.array(GOOD[name], float) for name in ("features", "rewards")}
    given |= {"candidates": np.array(GOOD["candidates"]), "users": np.array([3, 4])}
    rounds = Rounds(**given)
    for name, array in given.items():
        before = array.tolist()
        array[:] = 99
        assert getattr(rounds, name).tolist() == before


def test_an_array_lent_by_another_object_stays_its_own():
    class Holder:
        values = np.array(ITEMS)

        def __array__(self, dtype=None, copy=None):
            return self.values

    rounds = Rounds(**GOOD | {"features": Holder()})
    Holder.values[:] = np.nan
    assert rounds.features.tolist() == ITEMS


@pytest.mark.parametrize("name", GOOD)
def test_the_table_cannot_be_changed(name):
    rounds = Rounds(**GOOD)
    with pytest.raises(ValueError, match="read-only"):
        getattr(rounds, name)[0] = 0
    with pytest.raises(AttributeError):
        setattr(rounds, name, None)


def test_a_memory_map_is_shared(tmp_path):
    np.save(tmp_path / "items.npy", ITEMS)
    mapped = np.load(tmp_path / "items.npy", mmap_mode="r")
    assert np.shares_memory(Rounds(**GOOD | {"features": mapped}).features, mapped)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_plays_the_same(duplicate):
    rounds = Rounds(**GOOD)
    ours, theirs = (simulate(LinUCB(2, per="user", seed=0), r) for r in (rounds, duplicate(rounds)))
    assert ours.arms.tolist() == theirs.arms.tolist()
