import numpy as np
import pytest

from dynucb.datasets import delicious, lastfm, top_clicks
from tests.datasets.samples import assert_same_up_to_sign, delicious_tables, lastfm_tables, write


def test_the_task_matches_the_plain_twin(small):
    listens = {(user, artist) for user, artist, _ in lastfm_tables()["user_artists.dat"][1:]}
    users, artists = (sorted(set(column)) for column in zip(*listens, strict=True))
    arms = sorted(artists, key=lambda a: -sum((user, a) in listens for user in users))[:6]
    means = np.zeros((len(users), 25))
    for row, user in enumerate(users):
        if others := [
            i for i, a in enumerate(small.items) if (user, a) in listens and a not in arms
        ]:
            means[row] = small.features[others].mean(axis=0)
    left, values, _ = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)
    scores = (left * values)[:, :9]

    task = top_clicks(small, n_arms=6)
    assert task.arms.tolist() == arms
    assert_same_up_to_sign(task.features[:, :9], scores / np.linalg.norm(scores, axis=1)[:, None])
    assert (task.features[:, 9] == 1).all()
    rounds = task.rounds(100, seed=0)
    for context, rewards in zip(rounds.features, rounds.rewards, strict=True):
        user = users[(task.features == context).all(axis=1).argmax()]
        assert rewards.tolist() == [(user, arm) in listens for arm in arms]


def test_loaded_lastfm_serves_without_its_tags_being_read_again(folder):
    expected, data = top_clicks(folder, n_arms=6), lastfm(folder)
    (folder / "tags.dat").unlink()
    np.testing.assert_array_equal(top_clicks(data, n_arms=6).features, expected.features)


def test_too_many_arms_are_refused(small):
    with pytest.raises(ValueError, match=r"n_arms is 100, but .* has only 56 artists"):
        top_clicks(small)


def test_delicious_is_refused(tmp_path):
    with pytest.raises(ValueError, match="built from LastFM"):
        top_clicks(delicious(write(tmp_path, delicious_tables())))
