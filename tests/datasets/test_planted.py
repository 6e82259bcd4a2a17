import numpy as np
import pytest

from dynucb.datasets import planted


def means(world, rounds):
    by_item = world.tastes @ world.features.T
    return by_item[world.communities[rounds.users][:, None], rounds.candidates]


def test_items_and_tastes_lie_on_the_unit_sphere():
    world = planted(seed=0)
    assert (world.features.shape, world.tastes.shape) == ((2000, 25), (8, 25))
    np.testing.assert_allclose(np.linalg.norm(np.r_[world.features, world.tastes], axis=1), 1)
    assert np.bincount(world.communities) == pytest.approx([125] * 8, abs=45)


@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_reward_is_the_dot_product_plus_noise(noise):
    world = planted(noise=noise, seed=0)
    rounds = world.rounds(2000, seed=0)
    errors = rounds.rewards - means(world, rounds)
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(noise, rel=0.02)
    assert (np.diff(np.sort(rounds.candidates)) > 0).all()


def test_tastes_change_at_the_given_round_and_communities_stay():
    world = planted(n_communities=1, n_features=3, noise=0, seed=0)
    steady, changing = world.rounds(100, seed=0), world.rounds(100, seed=0, change_at=60)
    assert (changing.rewards == steady.rewards).all(axis=1).tolist() == [True] * 60 + [False] * 40
    shown, paid = world.features[changing.candidates[60:].ravel()], changing.rewards[60:].ravel()
    taste = np.linalg.lstsq(shown, paid)[0]
    np.testing.assert_allclose(shown @ taste, paid, atol=1e-12)
    assert np.linalg.norm(taste) == pytest.approx(1)
    with pytest.raises(ValueError, match="change_at"):
        world.rounds(100, change_at=101)


def test_the_best_choices_earn_the_reference_figure():
    world = planted(seed=0)
    assert means(world, world.rounds(seed=0)).max(axis=1).sum() == pytest.approx(19_129, rel=0.02)


def test_one_seed_for_world_and_rounds_does_not_tie_them(monkeypatch):
    states, make = [], np.random.default_rng

    def recorded(seed):
        states.append(make(seed).random())
        return make(seed)

    monkeypatch.setattr(np.random, "default_rng", recorded)
    planted(seed=3).rounds(10, seed=3)
    assert len({*states, make(3).random()}) == 3


def test_the_seed_fixes_world_and_rounds():
    one, same, other = (planted(seed=seed).rounds(20, seed=0).rewards for seed in (1, 1, 2))
    assert (one == same).all()
    assert (one != other).all()


@pytest.mark.parametrize("name", ["n_users", "n_items", "n_communities", "n_features", "noise"])
def test_a_negative_setting_is_named(name):
    with pytest.raises(ValueError, match=name):
        planted(**{name: -1})


def test_more_candidates_than_items_are_refused():
    with pytest.raises(ValueError, match="only 10 items"):
        planted(n_items=10, seed=0).rounds()
