import numpy as np
import pytest

from dynucb.datasets import delicious, lastfm, shuttle, top_clicks
from tests.shared_data import data_or_skip


@pytest.fixture(scope="module")
def music():
    return lastfm(data_or_skip("hetrec2011-lastfm-2k"))


def repeated_share(rounds):
    pairs = np.c_[rounds.users, rounds.candidates[rounds.rewards == 1]]
    return 1 - len(np.unique(pairs, axis=0)) / len(rounds)


def test_lastfm_has_the_counts_of_the_protocol(music):
    assert (len(music.users), music.features.shape, len(music.pairs)) == (1892, (12523, 25), 71064)
    assert len(music.friends) == 12717
    assert repeated_share(music.rounds(seed=0)) == pytest.approx(0.61, abs=0.01)


def test_rebuilt_delicious_has_the_counts_of_the_protocol():
    data = delicious(data_or_skip("hetrec2011-delicious-2k"))
    if "rebuilt" not in data.name:
        pytest.skip("the counts are those of the copy without tag weights")
    assert (len(data.users), data.features.shape, len(data.pairs)) == (1843, (68495, 25), 96772)
    assert repeated_share(data.rounds(seed=0)) == pytest.approx(0.29, abs=0.01)


def test_linucb_reaches_the_reference_click_rate_on_top_clicks(music):
    rounds = top_clicks(music).rounds(seed=0)
    inverse, b, clicks = np.tile(np.eye(10), (100, 1, 1)), np.zeros((100, 10)), 0.0
    for x, rewards in zip(rounds.features, rounds.rewards, strict=True):
        y = inverse @ x
        top = np.argsort(-(y * b).sum(axis=1) - np.sqrt(y @ x), kind="stable")[:10]
        inverse[top] -= y[top, :, None] * y[top, None] / (1 + y[top] @ x)[:, None, None]
        b[top] += rewards[top, None] * x
        clicks += rewards[top].mean()
    assert clicks / len(rounds) == pytest.approx(0.437, abs=0.015)


def test_shuttle_has_all_its_examples():
    data = shuttle(data_or_skip("uci-shuttle"))
    assert (data.features.shape, len(data.arms)) == ((58000, 10), 7)
