import numpy as np
import pytest
from scipy.stats import chisquare


def liked_pairs(rounds):
    return np.column_stack([rounds.users, rounds.candidates[rounds.rewards == 1]]).tolist()


@pytest.mark.parametrize("n_candidates", [2, 10, 25, 80])
def test_a_round_hides_one_liked_item_among_distinct_others(small, n_candidates):
    rounds = small.rounds(300, seed=0, n_candidates=n_candidates)
    assert (np.sort(rounds.rewards) == [-1 / (n_candidates - 1)] * (n_candidates - 1) + [1]).all()
    assert (np.diff(np.sort(rounds.candidates)) > 0).all()
    assert set(map(tuple, liked_pairs(rounds))) <= set(map(tuple, small.pairs.tolist()))
    assert rounds.features is small.features


def test_users_places_and_other_items_are_uniform(small):
    rounds = small.rounds(20_000, seed=0, n_candidates=5)
    assert chisquare([(rounds.users == user).sum() for user in small.users]).pvalue > 1e-3
    assert chisquare((rounds.rewards == 1).sum(axis=0)).pvalue > 1e-3
    others = np.bincount(rounds.candidates[rounds.rewards < 0], minlength=len(small.items))
    assert chisquare(others).pvalue > 1e-3


def test_without_repeats_every_pair_comes_once(small):
    rounds = small.rounds(len(small.pairs), seed=0, repeats=False)
    assert sorted(liked_pairs(rounds)) == small.pairs.tolist()
    with pytest.raises(ValueError, match=f"only {len(small.pairs)} user-item pairs"):
        small.rounds(len(small.pairs) + 1, repeats=False)


def test_the_seed_fixes_the_rounds(small):
    one, same, other = (small.rounds(50, seed=seed).candidates for seed in (1, 1, 2))
    assert (one == same).all()
    assert (one != other).any()


def test_unit_rescales_the_items_and_nothing_else(small):
    raw, unit = small.rounds(50, seed=0), small.rounds(50, seed=0, unit=True)
    lengths = np.linalg.norm(raw.features, axis=1, keepdims=True)
    np.testing.assert_allclose(unit.features, raw.features / lengths)
    np.testing.assert_array_equal(unit.candidates, raw.candidates)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_rounds": 0}, "n_rounds must be at least 1"),
        ({"n_candidates": 1}, "n_candidates must be at least 2"),
        ({"n_candidates": 81}, "has only 80 items"),
        ({"seed": -1}, "seed must be at least 0"),
    ],
)
def test_bad_settings_are_named(small, settings, message):
    with pytest.raises(ValueError, match=message):
        small.rounds(**settings)
