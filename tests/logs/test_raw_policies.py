"""`fit` for `Bandit` and `Recommender`: the same as `learn` on the columns as they were meant."""

import json
from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

import dynucb
from dynucb import Bandit, Recommender
from dynucb.cli import main
from tests.logs.samples import read, saved

ROLES = {"arm": "ad", "reward": "click"}
FEATURES = ["age", "city", "tags", "taste", "at"]
ITEMS = {"ad": [3, 1, 2], "price": [30.0, 10.0, 20.0], "genres": [["x"], ["x", "y"], []]}


def visits(n_rows=300):
    random, zone = np.random.default_rng(0), timezone(timedelta(hours=9))
    return [
        {
            "u": int(random.integers(30)),
            "ad": int(random.integers(1, 3)),
            "click": int(random.random() < 0.3),
            "age": None if i % 7 == 0 else int(random.integers(18, 80)),
            "city": f"city {random.integers(100)}",
            "tags": ["new", "mobile"][: i % 3],
            "taste": random.normal(size=3).round(3).tolist(),
            "at": datetime(2024, 1, 1, tzinfo=zone) + timedelta(minutes=97 * i),
        }
        for i in range(n_rows)
    ]


LOG = pd.DataFrame(ROWS := visits())
CONTEXTS = [{name: row[name] for name in FEATURES} for row in ROWS]
FORMS = {
    "dicts": lambda: ROWS,
    "frame": lambda: LOG,
    "csv": lambda: saved(LOG.to_csv(index=False)),
    "jsonl": lambda: saved("\n".join(json.dumps(row, default=str) for row in ROWS), "log.jsonl"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_bandit_learns_every_column_as_it_will_be_served(form):
    fitted = dynucb.fit(FORMS[form](), "bandit", features=FEATURES, **ROLES)
    direct = Bandit([1, 2], seed=0).learn(CONTEXTS, LOG["click"], arms=LOG["ad"])
    assert (type(fitted), fitted.arms) == (Bandit, [1, 2])
    for context in CONTEXTS[:20]:
        np.testing.assert_allclose(fitted.predict(context), direct.predict(context), rtol=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_a_recommender_learns_users_items_contexts_and_positions(form):
    roles = ROLES | {"user": "u", "features": FEATURES, "items": ITEMS, "position": "ad"}
    fitted, direct = dynucb.fit(FORMS[form](), "recommender", **roles), Recommender(seed=0)
    direct.add_items([1, 2, 3], pd.DataFrame(ITEMS).sort_values("ad").drop(columns="ad"))
    direct.learn(LOG["u"], LOG["ad"], LOG["click"], contexts=CONTEXTS, positions=LOG["ad"] - 1)
    assert (type(fitted), fitted.items) == (Recommender, [1, 2, 3])
    for user, context in enumerate(CONTEXTS[:20]):
        found, expected = (
            p.predict(user, among=[1, 2, 3], context=context) for p in (fitted, direct)
        )
        np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_durations_and_times_of_day_are_learned_as_they_will_be_served():
    contexts = [{"at": row["at"].time(), "wait": timedelta(seconds=row["u"])} for row in ROWS]
    log = [
        context | {"ad": row["ad"], "click": row["click"]}
        for context, row in zip(contexts, ROWS, strict=True)
    ]
    fitted = dynucb.fit(log, "bandit", features=["at", "wait"], **ROLES)
    direct = Bandit([1, 2], seed=0).learn(contexts, LOG["click"], arms=LOG["ad"])
    np.testing.assert_allclose(fitted.predict(contexts[0]), direct.predict(contexts[0]), rtol=1e-6)


@pytest.mark.parametrize(
    "text", ["2024-01-31T23:30:00+09:00", "2024-01-31 23:30Z", "31 Jan 2024 11:30 PM GMT-0500"]
)
def test_a_time_is_read_on_its_own_wall_clock(text):
    found = read({"ad": ["a"] * 2, "click": [1, 0], "at": [text, None]}, features="at")
    assert found["at"] == [datetime(2024, 1, 31, 23, 30), None]


@pytest.mark.parametrize(
    ("make", "ids"),
    [
        (lambda: saved("ad,click\n7,1\n8,0"), [7, 8]),
        (lambda: saved("ad,click\n7,1\n08,0"), ["08", "7"]),
        (lambda: {"ad": ["7", "8"], "click": [1, 0]}, ["7", "8"]),
        (lambda: {"ad": [7.0, 8.0], "click": [1, 0]}, [7, 8]),
        (lambda: pd.DataFrame({"ad": pd.Categorical([7, 8]), "click": [1, 0]}), [7, 8]),
    ],
)
def test_ids_are_ints_unless_they_are_text(make, ids):
    assert dynucb.fit(make(), "bandit", **ROLES).arms == ids
    assert dynucb.fit(make(), "recommender", **ROLES).items == ids


def test_a_logged_user_can_be_erased_and_a_stranger_is_no_fault():
    path = saved("u,ad,click\n" + "0,a,1\n,a,0\n8,a,0\n" * 30)
    fitted = dynucb.fit(path, "recommender", user="u", **ROLES)
    assert fitted.n_updates == 90
    assert fitted.predict(0, among=["a"]).mean > fitted.predict(99, among=["a"]).mean + 0.2
    fitted.forget(0)
    assert fitted.predict(0, among=["a"]).mean == fitted.predict(99, among=["a"]).mean


def test_a_new_policy_lends_its_settings_arms_and_items_and_is_left_alone():
    bandit, rec = Bandit(["2", "off"], floors={"2": 0.3}, seed=5), Recommender(alpha=0.1)
    rec.add_items(["new"], [{"price": 5}])
    fitted = dynucb.fit(LOG, bandit, **ROLES)
    assert fitted.get_params() == bandit.get_params() | {"arms": ["2", "off", 1]}
    fitted = dynucb.fit(LOG, rec, **ROLES)
    assert (fitted.items, fitted.get_params()["alpha"]) == (["new", 1, 2], 0.1)
    assert (bandit.n_updates, rec.n_updates, rec.items) == (0, 0, ["new"])
    with pytest.raises(ValueError, match="has learned already"):
        dynucb.fit(LOG, fitted, **ROLES)


def test_settings_follow_the_name():
    settings = dynucb.fit(LOG, "Bandit:epsilon=0.1,adapt=false", **ROLES).get_params()
    assert (settings["explore"], settings["adapt"]) == (dynucb.EpsilonGreedy(0.1), False)


@pytest.mark.parametrize("name", ["bandit", "recommender"])
def test_a_log_that_is_too_wide_to_encode_loses_no_column(name):
    random = np.random.default_rng(0)
    log = {f"c{j}": np.char.add("v", random.integers(60, size=1500).astype(str)) for j in range(20)}
    features = [*log, "plan"]
    log |= {"plan": random.choice(["free", "paid"], 1500), "ad": random.choice(["a", "b"], 1500)}
    log["click"] = (log["plan"] == "paid") == (log["ad"] == "b")
    with pytest.raises(ValueError, match="use bandit or recommender"):
        dynucb.fit(log, "linucb", features=features, **ROLES)
    fitted = dynucb.fit(log, name, features=features, **ROLES)
    for plan, arm in ("free", "a"), ("paid", "b"):
        row = {key: log[key][0] for key in features} | {"plan": plan}
        slate = fitted.rank(row, 1) if name == "bandit" else fitted.recommend(k=1, context=row)
        assert slate.arms == [arm]


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({"features": "u", "categorical": "u"}, "'u' holds categories, but Bandit"),
        ({"features": "seen"}, "'seen' has lists of ids"),
        ({"features": "price"}, "'12.50 EUR', and is learned as a number. Serve it as"),
        ({"items": ITEMS}, "no use of the item table"),
    ],
)
def test_what_a_bandit_cannot_honour_is_said(options, note):
    log = LOG.assign(seen=[[4, 5][: i % 3] for i in range(len(LOG))], price="12.50 EUR")
    with pytest.warns(UserWarning, match=note):
        dynucb.fit(log, "bandit", **ROLES, **options)


@pytest.mark.parametrize(
    ("name", "noun", "count"), [("bandit", "arm", 2), ("recommender", "user", 30)]
)
def test_fit_then_inspect_then_evaluate(name, noun, count, capsys):
    path = saved(LOG.assign(p=0.5).to_csv(index=False))
    flags = [path, "--arm", "ad", "--reward", "click", "--user", "u", "--features", *FEATURES]
    assert main(["fit", *flags, "--policy", name, "--out", "p.npz", "--plot"]) == 0
    printed = capsys.readouterr()
    assert f"Fitted {name.title()} to 300 rows, with 2 arms" in printed.out
    assert "nothing to draw" in printed.err
    assert main(["inspect", "p.npz"]) == 0
    assert f"{count} {noun}s" in capsys.readouterr().out
    assert main(["inspect", "p.npz", "--json"]) == 0
    largest = json.loads(capsys.readouterr().out)["groups"][0]
    assert largest["rows"] == LOG["ad" if noun == "arm" else "u"].value_counts().max()
    policies = ["--policy", name, "--policy", "p.npz"]
    assert main(["evaluate", *flags, "--propensity", "p", *policies, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert list(found["policies"]) == [name, "p.npz"]
    assert any("p.npz keeps no trace of the rows" in note for note in found["warnings"])
