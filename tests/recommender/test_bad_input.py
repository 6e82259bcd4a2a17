"""A bad call names its fault, and changes nothing."""

import numpy as np
import pandas as pd
import pytest

import dynucb
from tests.recommender.worlds import make, trained
from tests.serving.policies import state

MASKED = np.ma.array([1, 2], mask=[0, 1])
LATE = [{"colour": "red"}] * 5000 + [{"year": np.inf}]

CALLS = {
    "more than once": lambda r: r.add_items(["x", "x"]),
    "ids": lambda r: r.add_items("xy"),
    r"ids\[1\]": lambda r: r.add_items(["x", None]),
    "masked": lambda r: r.add_items(MASKED),
    "2 ids, but features has 1 rows": lambda r: r.add_items(["x", 0], [{"colour": "red"}]),
    r"features\[5000\].*year": lambda r: r.add_items(range(5001), LATE),
    r"features\[1, 0\] is inf": lambda r: r.add_items(["x", 0], np.array([[1], [np.inf]])),
    r"shape \(2,\)": lambda r: r.add_items(["x", "y"], np.ones(2)),
    r"features\[0\].*colour": lambda r: r.add_items(["x"], [{"colour": object()}]),
    r"lacks: \[99\]": lambda r: r.remove_items([1, 99]),
    "k must": lambda r: r.recommend(k=0),
    "k must be": lambda r: r.recommend(k=2.5),
    "user": lambda r: r.recommend(["ann", "bo"]),
    "among has 1 id.*add_items": lambda r: r.recommend(among=[1, 99]),
    "It has 1: use one type": lambda r: r.recommend(among=["1"]),
    "among": lambda r: r.recommend(among="abc"),
    "exclude": lambda r: r.recommend(exclude="abc"),
    r"exclude\[1\]": lambda r: r.recommend(exclude=[1, 2.5]),
    "column 'genre'.*'genres', 'year'": lambda r: r.recommend(where={"genre": "drama"}),
    "where must be a dict": lambda r: r.recommend(where="year > 3"),
    "cannot have a step": lambda r: r.recommend(where={"year": slice(1, 9, 2)}),
    "takes numbers or dates": lambda r: r.recommend(where={"genres": slice("a", "f")}),
    "holds None": lambda r: r.recommend(where={"year": None}),
    "context.*age": lambda r: r.recommend(context={"age": np.inf}),
    "contexts has 1 rows": lambda r: r.recommend_many(["a", "b"], contexts=[{}]),
    "exclude has 1 lists": lambda r: r.recommend_many(["a", "b"], exclude=[[1]]),
    r"exclude\[0\]": lambda r: r.recommend_many(["a", "b"], exclude=[[1], [2.5]]),
    r"among has.*\[77\]": lambda r: r.predict(among=[77]),
    r"item has.*\[77\]": lambda r: r.explain("ann", 77),
    "there are 3 slots": lambda r: r.update(r.pending, [1, 0]),
    "3 slots": lambda r: r.update(r.pending, 1.0),
    r"rewards\[2\] is nan": lambda r: r.update(r.pending, [1.0, 0.0, np.nan]),
    "weight": lambda r: r.update(r.pending, [1, 0, 0], weight=-1),
    "is inf": lambda r: r.update(r.pending[0], np.inf),
    "what recommend returned": lambda r: r.update(r.pending.arms, [1, 0, 0]),
    "not come from a Recommender": lambda r: r.update(dynucb.LinUCB(9).rank(np.eye(9), 1), [1]),
    r"items has.*\[99\]": lambda r: r.learn(["new", "new"], [1, 99], [1, 1]),
    r"rewards\[1\] is nan": lambda r: r.learn(["new", "new"], [1, 2], [1, np.nan]),
    "users has 1 ids": lambda r: r.learn(["new"], [1, 2], [1, 1]),
    "users.*masked": lambda r: r.learn(MASKED, [1, 2], [1, 1]),
    r"contexts\[1\]": lambda r: r.learn(None, [1, 2], [1, 1], contexts=[{}, {"a": np.inf}]),
    r"positions\[1\] is -1": lambda r: r.learn(None, [1, 2], [1, 1], positions=[0, -1]),
    r"positions\[1\] is 0.5": lambda r: r.learn(None, [1, 2], [1, 1], positions=[0, 0.5]),
    "positions has shape": lambda r: r.learn(None, [1, 2], [1, 1], positions=[0]),
    "with itself": lambda r: r.merge(r),
    "must be a Recommender": lambda r: r.merge(dynucb.AutoUCB(2)),
    "did not start from base": lambda r: r.merge(make(count=40), base=r),
    "pairs": lambda r: r.add_friends([("ann", "bo"), ("cy",)]),
}


@pytest.mark.usefixtures("either_call")
@pytest.mark.parametrize("message", CALLS)
def test_a_bad_call(message):
    rec = trained(rows=20, explore=dynucb.EpsilonGreedy(0.5))
    rec.update(rec.recommend("ann", 1), 1.0)
    rec.pending = rec.recommend("new", 3)
    before = state(rec)
    with pytest.raises((ValueError, TypeError), match=message):
        CALLS[message](rec)
    assert state(rec) == before
    rec.update(rec.pending, [1, 0, 0])
    assert rec.n_updates == 24


@pytest.mark.parametrize(
    "settings",
    [
        *({"position_bias": bias} for bias in ("auto", [], [0], [1, 2], [1, np.nan], 0.5, [[1]])),
        *({"n_directions": count} for count in (0, 257, 2.5)),
        {"adapt": "yes"},
        {"explore": 0.1},
    ],
    ids=str,
)
def test_a_bad_setting(settings):
    with pytest.raises((ValueError, TypeError), match=next(iter(settings))):
        dynucb.Recommender(**settings)


def test_an_empty_catalogue_says_what_to_do():
    rec = make(count=2)
    rec.recommend()
    rec.remove_items([0, 1])
    for empty in rec, dynucb.Recommender():
        with pytest.raises(ValueError, match="Call add_items"):
            empty.recommend("ann")


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("exclude has '1', but the catalogue has 1", lambda r: r.recommend(exclude=["1"])),
        ("different ids", lambda r: r.add_items(["1"])),
        ("exclude has '5', but users has 5", lambda r: r.recommend_many([5], exclude={"5": [1]})),
        ("pass text.split", lambda r: r.add_items([1, 2], {"genres": ["drama|news", "news"]})),
        ("pass text.split", lambda r: r.add_items([1, 2], pd.DataFrame({"genres": ["a|b", "a"]}))),
        ("subtract 1", lambda r: r.learn(None, [1] * 100, [1] * 100, positions=[1, 2] * 50)),
    ],
)
def test_a_likely_slip_gives_a_warning(message, call):
    rec = make()
    rec.recommend()
    with pytest.warns(UserWarning, match=message):
        call(rec)


@pytest.mark.parametrize("other", [np.ones((1, 64)), np.ones((1, 20)), {"text": np.ones((1, 48))}])
def test_an_embedding_from_another_model_gives_a_warning_unless_it_replaces_all(other):
    rec = make("embeddings", 1)
    with pytest.warns(UserWarning, match="differ in length or in column from the 48 of the item 0"):
        rec.add_items([1], other)
    rec.remove_items([1])
    rec.add_items([0], other)
    rec.add_items([1], other)


def test_descriptions_are_not_dropped_or_matched_to_other_ids():
    rec, frame = dynucb.Recommender(), pd.DataFrame({"id": [2, 0, 1], "price": [20, 0, 10]})
    with pytest.raises(TypeError, match="values would be lost"):
        rec.add_items({"a": {"price": 1}})
    with pytest.raises(ValueError, match="in another order"):
        rec.add_items([0, 1, 2], frame.set_index("id"))
    assert rec.items == []
    for same in frame, frame.sort_values("price"):
        rec.add_items(same["id"], same[["price"]])
        assert rec.recommend(where={"price": 20}).arms == [2]
    with pytest.raises(ValueError, match="in another order"):
        rec.recommend_many([0, 1, 2], contexts=frame.set_index("id"))


def test_a_series_of_exclusions_goes_by_its_labels():
    rec, rows = make(count=2), pd.DataFrame({"user": [9, 5], "item": [0, 1], "seen": [[0], [1]]})
    grouped, turned = rows.groupby("user")["item"].agg(list), rows.sort_values("user")
    for users, seen in ([9, 5], grouped), ([9, 5], rows["seen"]), (turned["user"], turned["seen"]):
        slates = rec.recommend_many(users, exclude=seen)
        assert {slate.user: slate.arms for slate in slates} == {9: [1], 5: [0]}
    with pytest.raises(ValueError, match="may or may not be of users"):
        rec.recommend_many([5, 9], exclude=pd.Series([[0], [1]], index=[9, 5]))


@pytest.mark.parametrize("missing", [float("nan"), pd.NA])
def test_a_missing_user_is_a_visitor_without_an_id(missing):
    assert make().recommend(missing).user is None


def test_simulate_needs_items_that_last():
    with pytest.raises(ValueError, match="candidates="):
        dynucb.simulate(dynucb.Recommender(), dynucb.Rounds(np.ones((2, 3, 4)), np.ones((2, 3))))
    rec = dynucb.Recommender()
    rec.add_items(["a"])
    with pytest.raises(ValueError, match="by their rows"):
        dynucb.simulate(rec, dynucb.datasets.planted(seed=0).rounds(5, seed=0))
