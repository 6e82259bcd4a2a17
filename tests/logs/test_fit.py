"""What `fit` learns, and how it encodes the columns."""

import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import dynucb
from dynucb.logs._batches import Dialect
from dynucb.logs._fit import fit_log
from dynucb.logs._log import Log
from dynucb.logs._recipes import RECIPES
from dynucb.logs._roles import Roles
from tests.logs.samples import FEATURES, ROLES, as_columns, sample, saved

ITEMS = {"arm": ["new", "NA", "01", "café"], "price": [9, 1, 2, 3], "kind": ["x", "y", "y", "x"]}


def fit(columns, policy="linucb", **options):
    """A log with one arm that always pays, and these features."""
    size = len(next(iter(columns.values())))
    log = {"arm": ["a"] * size, "reward": np.ones(size)} | columns
    return dynucb.fit(log, policy, arm="arm", reward="reward", features=list(columns), **options)


def test_it_equals_a_policy_that_learns_from_scikit_learns_encoding():
    frame = pd.DataFrame(as_columns(sample())).astype({"income": float, "click": int})
    numbers = StandardScaler().fit_transform(np.c_[frame["income"], frame["member"] == "true"])
    cities = OneHotEncoder(sparse_output=False).fit_transform(frame[["city"]])
    features = np.c_[np.ones(len(frame)), np.c_[cities, numbers] / np.sqrt(3)]
    twin = dynucb.LinUCB(6, per="arm").learn(features, frame["click"], arms=frame["arm"])
    fitted = dynucb.fit(saved(sample()), **ROLES)
    for i in range(5):
        expected = twin.predict(features[i], arms=fitted.arms)
        np.testing.assert_allclose(fitted.predict(frame.iloc[i]), expected, rtol=1e-9)


@pytest.mark.parametrize("name", RECIPES)
def test_at_its_defaults_each_policy_learns_from_raw_columns(name):
    random = np.random.default_rng(0)
    income, arms = random.uniform(1e4, 9e4, 3000), random.choice(["cheap", "dear"], 3000)
    clicks = random.random(3000) < np.where((income > 5e4) == (arms == "dear"), 0.6, 0.1)
    log = {"income": income, "arm": arms, "click": clicks, "user": random.integers(10, size=3000)}
    fitted = dynucb.fit(log, name, arm="arm", reward="click", user="user", features="income")
    best = [fitted.predict({"income": x}, user=3).score.argmax() for x in (2e4, 8e4)]
    assert (fitted.arms, best) == (["cheap", "dear"], [0, 1])


def test_ids_stay_as_typed():
    fitted = dynucb.fit(saved(sample()), "hierarchical", **ROLES)
    assert fitted.arms == ["01", "NA", "café"]
    assert sorted(fitted.policy._engine.index.entries()[0]) == ["007", "7", "NA", "ann"]
    assert fitted.policy.n_updates == 120


@pytest.mark.parametrize("fraction", ["0.4", "0,4"])
def test_a_fraction_after_many_whole_numbers_is_kept(fraction):
    path = saved("arm;reward\n" + "a;0\n" * 30_000 + f"b;{fraction}\n")
    assert dynucb.fit(path, arm="arm", reward="reward").predict().mean == pytest.approx([0, 0.2])


@pytest.mark.parametrize(
    ("values", "options", "names"),
    [
        ([1, 2, 2], {}, ["x"]),
        ([1, 2, 2], {"categorical": "X"}, ["x=1", "x=2"]),
        (pd.Series([1, 2, 2], dtype="category"), {}, ["x=1", "x=2"]),
        (["02134", "10001", "10001"], {}, ["x=02134", "x=10001"]),
        (["NA", "DE", ""], {}, ["x=", "x=DE", "x=NA"]),
        (["1_2", "1_3", "1_3"], {}, ["x=1_2", "x=1_3"]),
        ([0.1] * 7, {}, []),
        (["same"] * 3, {}, []),
    ],
)
def test_what_a_column_becomes(values, options, names):
    assert fit({"x": values}, **options).feature_names == ["intercept", *names]


@pytest.mark.parametrize(
    ("values", "note", "width"),
    [
        (["1", "", "3", "n/a"], "lacks a number in 2 row", 3),
        ([None, np.nan], "has no values", 1),
        (["Oslo", "oslo", "Rome"], "both 'Oslo' and 'oslo'", 4),
        (["1", "2", "3+"], "mixes numbers with words", 4),
        ([f"page {i % 200}" for i in range(400)], "more than 64 categories", 65),
        ([f"visit {i}" for i in range(400)], "The 0 most common", 1),
    ],
)
def test_what_is_lost_of_a_column_is_said(values, note, width):
    with pytest.warns(UserWarning, match=note):
        fitted = fit({"x": values})
    assert (fitted.policy.n_features, fitted.policy.n_updates) == (width, len(values))


def test_arms_that_look_alike_stay_apart_with_a_warning():
    with pytest.warns(UserWarning, match="both 'News' and 'news'"):
        fitted = dynucb.fit({"arm": ["news", "News"], "r": [0, 1]}, arm="arm", reward="r")
    assert fitted.arms == ["News", "news"]


def test_too_many_features_are_refused():
    with pytest.raises(ValueError, match="limit is 1,024"):
        fit({f"x{j}": [f"v{i}" for i in range(64)] for j in range(16)})


def test_columns_that_would_make_too_many_products_are_named():
    log = {"arm": np.arange(100) % 40, "wide": list("abcde") * 20, "user": [1] * 100}
    log |= {"narrow": np.arange(100), "click": np.ones(100)}
    roles = {"arm": "arm", "reward": "click", "user": "user", "features": ["wide", "narrow"]}
    with pytest.warns(UserWarning, match=r"does not use the columns \['wide'\]"):
        fitted = dynucb.fit(log, "hierarchical", **roles)
    assert (fitted.columns, fitted.policy.n_features) == (["narrow"], 82)


def test_an_item_table_is_joined_by_arm_and_serves_arms_that_were_never_shown():
    log = {"arm": ["01", "NA", "café"] * 50, "reward": [2, 1, 3] * 50}
    fitted = dynucb.fit(log, "linucb:alpha=0", arm="arm", reward="reward", items=ITEMS)
    assert fitted.feature_names == ["intercept", "price", "kind=x", "kind=y"]
    assert fitted.rank(None, 4).arms == ["new", "café", "01", "NA"]
    path = saved([["Prices"], ["", *ITEMS], *zip(range(4), *ITEMS.values(), strict=True)])
    again = dynucb.fit(log, "linucb:alpha=0", arm="arm", reward="reward", items=path)
    np.testing.assert_array_equal(again.predict(), fitted.predict())


@pytest.mark.parametrize(
    ("items", "fault"),
    [
        (
            ITEMS | {"arm": ["new", "NA", "1", "café"]},
            "no row for 1 of the log's arms, such as '01'",
        ),
        (ITEMS | {"arm": ["NA", "NA", "01", "café"]}, "row 1 of the item table is 'NA'"),
        (ITEMS | {"arm": ["NA", "01", "café", "Total"]}, "row of totals"),
        ({"id": [1], "price": [1]}, "the item table has no column 'arm'"),
        ({"arm": ITEMS["arm"]}, "describes nothing"),
    ],
)
def test_a_bad_item_table(items, fault):
    with pytest.raises(ValueError, match=fault):
        dynucb.fit(as_columns(sample()), items=items, **ROLES)


def test_settings_come_from_a_name_or_from_a_new_policy():
    log, explore = as_columns(sample()), dynucb.EpsilonGreedy(0.1)
    named = dynucb.fit(log, "DynUCB: n_clusters=2, centroid=pooled, epsilon=0.1", **ROLES).policy
    template = dynucb.DynUCB(1, n_clusters=2, centroid="pooled", explore=explore)
    assert dynucb.fit(log, template, **ROLES).policy.get_params() == named.get_params()
    assert (named.n_clusters, named.explore, template.n_updates) == (2, explore, 0)
    assert named.n_features == (1 + 3) * (1 + 3 + len(FEATURES) - 1)


@pytest.mark.parametrize(
    ("policy", "fault"),
    [
        ("uniform", "no policy 'uniform'"),
        ("linucb:beta=1", "no setting 'beta'"),
        ("linucb:alpha=much", "alpha must be a single number"),
        ("logistic", "takes rewards from 0 to 1"),
    ],
)
def test_a_bad_policy(policy, fault):
    with pytest.raises(ValueError, match=fault):
        dynucb.fit({"arm": ["a"], "reward": [5]}, policy, arm="arm", reward="reward")


def test_rows_that_are_appended_meanwhile_are_left_for_next_time():
    log = Log(saved("arm,reward\na,1\n"), Roles("arm", "reward"), Dialect(), progress=False)
    saved("arm,reward\na,1\nb,1\n")
    assert fit_log(log, None, dynucb.LinUCB(1, per="arm"), 0).policy.n_updates == 1


@pytest.mark.parametrize(
    "options",
    [{}, {"time": "x"}, {"rewards": "log.csv", "id": "id"}],
    ids=["plain", "out of order", "joined"],
)
def test_a_file_is_never_held_in_memory(options, monkeypatch):
    monkeypatch.setattr("dynucb.logs._delimited.BLOCK", 2**17)
    monkeypatch.setattr("dynucb.logs._spool._IN_MEMORY", 1)
    monkeypatch.setattr("dynucb.logs._join.PART_ROWS", 2**15)
    monkeypatch.setattr("dynucb.logs._rows.PART_ROWS", 2**15)

    def peak(n_rows):
        lines = (f"{i},{i % 7},{i % 2},{i % 1009}\n" for i in range(n_rows))
        path, pool = saved("id,arm,reward,x\n" + "".join(lines)), pa.default_memory_pool()
        arrow, learn = [], dynucb.LinUCB.learn
        with monkeypatch.context() as patch:
            patch.setattr(
                dynucb.LinUCB,
                "learn",
                lambda *a, **k: arrow.append(pool.bytes_allocated()) or learn(*a, **k),
            )
            tracemalloc.start()
            dynucb.fit(path, arm="arm", reward="reward", features="x", encoding="utf-8", **options)
            most = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        return most + max(arrow)

    peak(100)
    assert peak(180_000) - peak(98_000) < 82_000 * 12  # Even as arrays, a row takes 48 bytes.


def test_users_that_were_saved_as_floats_are_warned_of():
    with pytest.warns(UserWarning, match="'7.0'.* the user 7 would be a stranger"):
        dynucb.fit(saved("u,arm,click\n7.0,a,1\n8.0,b,0"), arm="arm", reward="click", user="u")


def test_a_typed_number_is_never_read_by_a_decimal_mark():
    lines = '{"arm": "a", "pay": 1.234}\n{"arm": "b", "pay": 2}'
    policy = dynucb.fit(saved(lines, "log.jsonl"), arm="arm", reward="pay", decimal=",")
    np.testing.assert_allclose(policy.predict().mean, [0.617, 1])


def test_users_models_that_no_memory_would_hold_are_refused(monkeypatch):
    monkeypatch.setattr("dynucb.logs._fit.start", None)  # Fail, if it comes to that.
    rows = np.arange(15_000)
    log = {"arm": rows % 1000, "user": rows // 5, "click": rows % 2}
    with pytest.raises(ValueError, match=r"24 GB, for 3,000 users.*--items"):
        dynucb.fit(log, "dynucb", arm="arm", reward="click", user="user")
