import numpy as np
import pytest

from dynucb.datasets import delicious, lastfm
from tests.datasets.samples import (
    TAGS,
    assert_same,
    assert_same_up_to_sign,
    delicious_tables,
    lastfm_tables,
    write,
)


def naive_features(counted, fewest_items):
    """The feature protocol in plain NumPy, from rows of (item, tag, count)."""
    entries = []
    for item, tag, count in counted:
        text = TAGS[tag]
        for mark in "_^/":
            text = text.replace(mark, "-")
        entries += [(item, word, count) for word in text.split("-") if set(word) - {"?"}]
    items, words = sorted({e[0] for e in entries}), sorted({e[1] for e in entries})
    counts = np.zeros((len(items), len(words)))
    for item, word, count in entries:
        counts[items.index(item), words.index(word)] += count
    counts = counts[:, (counts > 0).sum(axis=0) >= fewest_items]
    kept = counts.any(axis=1)
    counts = counts[kept]
    weights = counts * np.log(len(counts) / (1 + (counts > 0).sum(axis=0)))
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    left, values, _ = np.linalg.svd(weights - weights.mean(axis=0), full_matrices=False)
    return np.array(items)[kept], (left * values)[:, :25]


def test_lastfm_features_match_the_plain_twin(small):
    tagged = lastfm_tables()["user_taggedartists.dat"][1:]
    items, features = naive_features([(artist, tag, 1) for _, artist, tag, _ in tagged], 1)
    np.testing.assert_array_equal(small.items, items)
    assert_same_up_to_sign(small.features, features)


def test_delicious_features_match_the_plain_twin(tmp_path):
    tables = delicious_tables()
    tables["bookmark_tags.dat"] = [row for row in tables["bookmark_tags.dat"] if row[1] != 1]
    tables["bookmark_tags.dat"] += [[95, 1, 7], [96, 1, 7]]  # a word of just two items
    data = delicious(write(tmp_path, tables))
    counted = tables["bookmark_tags.dat"][1:]
    items, features = naive_features(counted, 3)
    assert len(items) < len(naive_features(counted, 1)[0])
    np.testing.assert_array_equal(data.items, items)
    assert_same_up_to_sign(data.features, features)
    assert data.name == "Delicious"
    assert data.friends.tolist() == [[8, 9]]


def test_delicious_without_weights_says_so_in_its_name(tmp_path):
    tables = delicious_tables()
    for row in tables["bookmark_tags.dat"][1:]:
        row[2] = 1
    assert delicious(write(tmp_path, tables)).name == "Delicious (rebuilt, without tag weights)"


def test_pairs_are_the_distinct_taggings_of_items_with_words(small):
    tagged = lastfm_tables()["user_taggedartists.dat"][1:]
    expected = sorted({(user, artist) for user, artist, *_ in tagged if artist in small.items})
    assert [(user, small.items[row]) for user, row in small.pairs] == expected
    assert small.users.tolist() == list(range(2, 22))


def test_friends_are_undirected_distinct_and_among_the_users(small):
    assert small.friends.tolist() == [[2, 3], [4, 9]]


def test_a_missing_friends_file_matters_only_when_friends_are_used(folder):
    (folder / "user_friends.dat").unlink()
    data = lastfm(folder)
    assert len(data.rounds(5, seed=0)) == 5
    with pytest.raises(FileNotFoundError, match=r"user_friends\.dat is missing"):
        _ = data.friends


def test_the_order_of_rows_does_not_matter(tmp_path, small):
    tables = {name: [rows[0], *rows[:0:-1]] for name, rows in lastfm_tables().items()}
    assert_same(lastfm(write(tmp_path, tables)), small)


def test_the_data_cannot_be_changed(small):
    arrays = small.features, small.items, small.users, small.pairs, small.friends
    assert not any(array.flags.writeable for array in arrays)
    with pytest.raises(AttributeError):
        small.name = "other"


@pytest.mark.parametrize(("tags", "rank"), [([1, 2, 3], 2), ([1], 0), ([1] * 40, 0)])
def test_a_tiny_data_set_still_has_25_columns(tmp_path, tags, rank):
    tables = lastfm_tables()
    tables["user_taggedartists.dat"][1:] = [[2, item, tag, 0] for item, tag in enumerate(tags)]
    features = lastfm(write(tmp_path, tables)).features
    assert features.shape == (len(tags), 25)
    assert np.linalg.matrix_rank(features) == rank


@pytest.mark.parametrize(
    ("load", "tables", "name", "message"),
    [
        (lastfm, lastfm_tables, "tags.dat", r"tags\.dat has no tag 1,"),
        (lastfm, lastfm_tables, "user_taggedartists.dat", "No user in"),
        (delicious, delicious_tables, "bookmark_tags.dat", "No user in"),
        (delicious, delicious_tables, "user_taggedbookmarks.dat", "No user in"),
    ],
)
def test_a_file_without_rows_is_refused(tmp_path, load, tables, name, message):
    with pytest.raises(ValueError, match=message):
        load(write(tmp_path, tables() | {name: tables()[name][:1]}))
