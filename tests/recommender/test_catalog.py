"""Adding, describing anew, removing and filtering, and what outlasts those."""

import copy
import datetime as dt
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

import dynucb
from tests.naive.refitting import square
from tests.recommender.worlds import beliefs, descriptions, features_of, log, make, trained
from tests.serving.policies import restarted, through_pickle

ROWS = [
    {"genre": "Drama", "year": 1994, "price": 9.99, "tags": ["old", "long"], "new": False},
    {"genre": "Comedy", "year": 2005, "price": 4.5, "tags": ["short"], "new": False},
    {"genre": "drama ", "year": 2021, "price": None, "tags": [], "new": True},
    {"genre": None, "year": 2005, "price": 20.0, "tags": ["short", "1980"], "new": True},
]
COLUMNS = {name: [row[name] for row in ROWS] for name in ROWS[0]}


def with_items(features, ids="abcd"):
    rec = dynucb.Recommender(seed=0)
    rec.add_items(list(ids), features)
    return rec


def passing(rec, **where):
    return "".join(sorted(rec.recommend(k=99, where=where).arms))


@pytest.mark.parametrize("form", [COLUMNS, pd.DataFrame(ROWS), pl.DataFrame(ROWS), tuple(ROWS)])
def test_every_form_of_rows_gives_the_same_features(form):
    np.testing.assert_array_equal(*(features_of(with_items(f), "abcd") for f in (ROWS, form)))


@pytest.mark.parametrize("width", [3, 20, 48])
def test_every_form_of_embeddings_gives_the_same_geometry(width):
    table = descriptions("embeddings", 40)[:, :width].astype(np.float32)
    forms = [table.astype(float), np.asfortranarray(table), table.tolist(), list(table)]
    forms += [{"vector": table}, pd.DataFrame({"vector": list(table)})]
    forms += [[{"vector": row} for row in table.tolist()]]
    first, *others = (features_of(with_items(f, range(40)), range(40)) for f in [table, *forms])
    for features in others:
        np.testing.assert_allclose(features @ features.T, first @ first.T, atol=1e-3)


@pytest.mark.parametrize("width", [40, 50_000])
def test_a_sparse_matrix_describes_items_however_wide(width):
    """Each item has three of its topic's ten words."""
    random, topics = np.random.default_rng(0), np.arange(5000) % 4
    words = width - 1 - 10 * topics.repeat(3) - random.integers(10, size=15_000)
    entries = random.uniform(0.2, 1, 15_000), (np.arange(5000).repeat(3), words)
    rec = with_items(scipy.sparse.coo_array(entries, shape=(5000, width)), range(5000))
    rec = through_pickle(rec.learn(["ann"] * 400, range(400), topics[:400] == 2))
    assert set(topics[rec.recommend("ann", 50, exclude=range(400)).arms]) == {2}


def test_units_do_not_matter():
    table = descriptions("vectors", 40)
    forms = [
        dict(zip("vwxyz", t.T, strict=True)) for t in (table, 1e9 + table * 10.0 ** np.arange(5))
    ]
    np.testing.assert_allclose(
        *(features_of(with_items(f, range(40)), range(40)) for f in forms), atol=1e-4
    )


def test_wide_features_keep_their_leading_components():
    random = np.random.default_rng(0)
    hidden = random.normal(size=(500, 6))
    table = hidden @ random.normal(size=(6, 384)) + random.normal(0, 0.5, (500, 384))
    features = features_of(with_items(table, range(500)), range(500))
    assert features.shape == (500, 33)
    assert (np.linalg.lstsq(features, hidden)[1] < 0.05 * 500).all()


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({}, "abcd"),
        ({"genre": "DRAMA"}, "ac"),
        ({"genre": ["comedy", "opera"]}, "b"),
        ({"genre": {"comedy", "drama"}, "year": 2005}, "b"),
        ({"genre": []}, ""),
        ({"year": np.array([1994, 2021])}, "ac"),
        ({"year": "2005"}, "bd"),
        ({"year": slice(1994, 2021)}, "abd"),
        ({"year": slice(2005, None), "new": True}, "cd"),
        ({"new": False}, "ab"),
        ({"price": 9.99}, "a"),
        ({"price": slice(None, 10)}, "ab"),
        ({"price": slice(-np.inf, np.inf)}, "abd"),
        ({"tags": "short"}, "bd"),
        ({"tags": ["old", 1980]}, "ad"),
    ],
)
def test_where(where, expected):
    assert passing(with_items(ROWS), **where) == expected


def test_where_takes_dates():
    rec = with_items({"out": [dt.date(2020, month, 1) for month in range(1, 5)]})
    assert passing(rec, out=slice(dt.date(2020, 2, 1), "2020-04-01")) == "bc"
    assert passing(rec, out=np.datetime64("2020-03-01")) == "c"


def test_where_is_exact_on_a_wide_frame():
    table = pd.DataFrame(descriptions("embeddings", 4)).add_prefix("x")
    rec = with_items(table.assign(price=[0.1, 0.2, 0.3, 0.4], sku=10**9 + np.arange(4)))
    assert passing(rec, price=0.3) == "c"
    assert passing(rec, price=slice(0.2, 0.4)) == "bc"
    assert passing(rec, sku=10**9 + 1) == "b"


def test_a_filter_follows_the_catalogue_and_its_own_list():
    rec, wanted = with_items(ROWS), ["drama"]
    assert passing(rec, genre=wanted) == "ac"
    rec.add_items(["a", "e"], [{"genre": "news"}, {"genre": "drama"}])
    assert passing(rec, genre=wanted) == "ce"
    rec.remove_items(["c"])
    rec.add_items(["f"])
    assert passing(rec, genre=wanted) == "e"
    wanted.append("news")
    assert passing(rec, genre=wanted) == passing(through_pickle(rec), genre=wanted) == "ae"


@pytest.mark.parametrize("form", [list, tuple, set, np.array, pd.Series, pl.Series, dict.fromkeys])
def test_ids_may_come_in_any_collection(form):
    rec = trained()
    ids = form([3, 4, 5]).keys() if form == dict.fromkeys else form([3, 4, 5])
    assert sorted(rec.recommend(np.int64(5), among=ids).arms) == [3, 4, 5]
    assert sorted(rec.recommend(k=30, exclude=ids).arms) == [0, 1, 2, *range(6, 30)]
    assert {type(arm) for arm in rec.recommend(among=ids).arms} == {int}


def test_a_new_item_inherits_nothing_from_the_one_whose_place_it_takes():
    rec = make("ids", 3).learn(["ann"] * 300, [0, 1, 2] * 100, [9, 1, 1] * 100)
    other = copy.deepcopy(rec)
    rec.remove_items([0])
    for each in rec, other:
        each.add_items(["new"])
    other.remove_items([0])
    assert (rec.items, other.items) == (["new", 1, 2], [1, 2, "new"])
    np.testing.assert_array_equal(beliefs(rec, ["new", 1]), beliefs(other, ["new", 1]))


def test_an_item_that_is_described_anew_keeps_its_effect():
    rec = with_items({"shelf": ["top"] * 4}).learn(None, [*"abcd"] * 99, [3, 1, 1, 1] * 99)
    rec.add_items(["a"], {"shelf": ["low"]})
    assert rec.predict(among=["a", "b"]).mean == pytest.approx([3, 1], abs=0.15)


def two_tastes(rec, table, items, seed=0):
    """Even users like the first number of an item, and odd ones dislike it."""
    random = np.random.default_rng(seed)
    users, shown = random.integers(20, size=3000), random.choice(items, 3000)
    return rec.learn(users, shown, table[shown, 0] * (-1.0) ** users + random.normal(0, 0.3, 3000))


@pytest.mark.parametrize("step", [1, 50, 3000])
def test_tastes_outlast_a_catalogue_that_starts_small_and_grows(step):
    random = np.random.default_rng(0)
    hidden = random.normal(size=(600, 8))
    table = hidden @ random.normal(size=(8, 100)) + random.normal(0, 0.3, (600, 100))
    rec = two_tastes(with_items(table[:25], range(25)), hidden, 25)
    basis, before = rec._engine_model.catalog.projection.basis, beliefs(rec, range(25), [0, 1])
    for first in range(25, 600, step):
        rec.add_items(range(600)[first : first + step], table[first : first + step])
    assert rec._engine_model.catalog.projection.basis != basis
    assert np.abs(beliefs(rec, range(25), [0, 1]) - before)[:, 0].mean() < 0.1
    for user, sign in (0, 1), (1, -1):
        means = rec.predict(user, among=range(25, 600)).mean
        assert np.corrcoef(sign * means, hidden[25:, 0])[0, 1] > 0.9


def test_a_new_column_keeps_what_was_learned_and_can_be_learned():
    table = descriptions("vectors", 200)
    rec = two_tastes(with_items({"size": table[:, 0]}, range(200)), table, 200)
    before = beliefs(rec, users=[0, 1])[:, 0]
    rec.add_items(range(200), {"size": table[:, 0], "weight": table[:, 1]})
    np.testing.assert_allclose(beliefs(rec, users=[0, 1])[:, 0], before, atol=0.1)
    rec.learn(["cy"] * 100, range(100), table[:100, 1])
    assert np.corrcoef(rec.predict("cy", among=range(100, 200)).mean, table[100:, 1])[0, 1] > 0.9


def test_ids_alone_can_be_described_later():
    table = descriptions("vectors", 20)
    rec = two_tastes(make("ids", 20), table, 20)
    rec.add_items(range(20), table)
    assert np.corrcoef(rec.predict(0, among=range(20)).mean, table[:, 0])[0, 1] > 0.95


@pytest.mark.usefixtures("either_call")
class TestPendingSlates:
    def test_it_teaches_the_features_that_were_shown(self):
        rec = make("vectors", 200).learn(**log(range(100), 200))
        slate = rec.recommend("cy", among=[150, 151, 152], context={"country": "NO"})
        other = copy.deepcopy(rec)
        twin, rest = dynucb.Slate.from_json(slate.to_json()), list({*range(200)} - {*slate.arms})
        rec.add_items(slate.arms[:1], descriptions("vectors", 1, seed=5))
        rec.remove_items(slate.arms[1:2])
        rec.add_items(["in its place"])
        rec.update(slate, [2.0, 1.5, 0.0])
        other.update(twin, [2.0, 1.5, 0.0])
        ours, theirs = (each.predict("cy", among=rest).mean for each in (rec, other))
        np.testing.assert_allclose(ours, theirs, atol=1e-12)
        assert rec.explain("cy", "in its place")["(item)"] == pytest.approx(0, abs=1e-4)

    def test_it_outlasts_new_projections_and_a_restart(self, tmp_path):
        rec = trained("rows", 30)
        early, slate = copy.deepcopy(rec), rec.recommend("new", 5, context={"country": "NO"})
        rewards, late = [2.0, 0.0, 2.0, 0.0, 2.0], slate.to_json()
        before = rec.predict("new", among=slate.arms).mean
        early.update(slate, rewards)
        for each in rec, early:
            each.add_items(range(30, 70), [{"colour": f"c{i % 3}"} for i in range(40)])
            each.add_items(range(70, 270), descriptions("tags", 200))
        assert len(rec._engine_model.catalog.history) > 2
        rec = restarted(rec, tmp_path)
        rec.update(dynucb.Slate.from_json(late), rewards)
        ours, theirs = (each.predict("new", among=slate.arms).mean for each in (rec, early))
        assert np.abs(ours - theirs).max() < 0.3 * np.abs(theirs - before).max()

    def test_from_a_worker_with_another_projection_it_goes_by_the_ids(self):
        rec, worker = trained("vectors"), make("tags", 40)
        other, slate = copy.deepcopy(rec), worker.recommend("cy", among=[2, 35])
        with pytest.warns(UserWarning, match=r"dropped 1 reward.*\[35\]"):
            rec.update(slate, [1.0, 1.0])
        np.testing.assert_array_equal(beliefs(rec), beliefs(other.learn(["cy"], [2], [1.0])))

    def test_each_slot_counts_once(self):
        rec = make()
        slate = rec.recommend("ann", 4)
        rec.update(slate[-1], 1.0)
        rec.update(through_pickle(slate[0]), 1.0, weight=0)
        with pytest.raises(ValueError, match="already been rewarded"):
            rec.update(slate[3], 1.0)
        rec.update(slate, np.zeros(4, bool))
        for again, reward in (slate, [0] * 4), (slate[1], 1), (slate[0], 1):
            with pytest.raises(ValueError, match="already been rewarded"):
                rec.update(again, reward)
        assert rec.n_updates == 4
        assert len({slate.id, *(slot.id for slot in slate)}) == 5

    def test_a_slot_travels_with_its_position_and_context(self):
        rec = trained(position_bias=[1, 0.5, 0.2])
        other, slate = copy.deepcopy(rec), rec.recommend(None, 3, context={"country": "NO"})
        rec.update(dynucb.Decision.from_json(slate[2].to_json()), 1.0)
        other.learn(None, slate.arms[2:], [1.0], contexts=[{"country": "NO"}], positions=[2])
        np.testing.assert_array_equal(beliefs(rec), beliefs(other))


def test_new_settings_keep_the_items_until_it_has_learned():
    rec = make("embeddings", 60)
    rec.add_friends([("ann", "bo")])
    rec.set_params(n_directions=8, position_bias=[1, 0.5])
    assert (rec.items, features_of(rec, [0]).shape) == (list(range(60)), (1, 9))
    assert rec.attention.tolist() == [1, 0.5]
    assert rec.__getstate__()[0]["friend_ids"] == ["ann", "bo"]
    with pytest.raises(ValueError, match="n_directions"):
        rec.learn(**log(range(60), 5)).set_params(n_directions=4)


@pytest.mark.parametrize(("offset", "dtype"), [(0, np.float16), (1000, np.float32)])
def test_many_embeddings_take_half_the_room_if_that_blurs_nothing(offset, dtype):
    table = descriptions("embeddings", 8300)[:, :20] + offset
    rec, exact = with_items(table, range(8300)), with_items(table.tolist(), range(8300))
    loaded = through_pickle(rec)
    for each in rec, loaded:
        chunks = each._engine_model.catalog.descriptions._chunks
        assert [chunk.dtype for chunk in chunks] == [dtype, dtype, np.float32]
    np.testing.assert_allclose(*(features_of(r, range(8300)) for r in (rec, exact)), atol=2e-3)
    rec.add_items([5], table[6:7])
    stored = rec.__getstate__()[1]["item_table"]
    np.testing.assert_array_equal(stored[5], table[6].astype(np.float32))
    np.testing.assert_array_equal(stored[6:8192], table[6:8192].astype(dtype))


def test_a_refit_maps_the_users_without_a_copy_of_their_evidence():
    rec, rows = make("embeddings", 20), np.arange(15_000)
    rec.learn(rows % 3100, rows % 19, rows % 7 == 0)  # Some hold their rows, and some have sums.
    old, (_, before, _) = rec._engine_model.catalog.projection.basis, rec.__getstate__()
    tracemalloc.start()
    rec.add_items(range(20, 60), descriptions("embeddings", 40, 1))
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak - kept < before["owner_sums"].nbytes

    matrix, after = np.pad(rec._engine_model.catalog.history[old], (0, 1)), rec.__getstate__()[1]
    matrix[-1, -1] = 1
    np.testing.assert_allclose(after["owner_rows"], before["owner_rows"] @ matrix.T, atol=1e-9)
    expected = matrix @ square(before["owner_sums"][::50]) @ matrix.T
    np.testing.assert_allclose(square(after["owner_sums"][::50]), expected, atol=1e-9)
