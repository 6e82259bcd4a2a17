"""An `EncodedPolicy` takes raw columns, and lasts in a file."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import dynucb
from dynucb.logs._recipes import RECIPES
from dynucb.storage import _archive
from tests.logs.samples import ROLES, as_columns, as_text, changed, sample, saved

ROW = {"city": "Oslo", "income": 31_000.5, "member": True}
FORMAT1 = Path(__file__).parent / "format1"


def fit(policy="hierarchical"):
    return dynucb.fit(as_columns(sample()), policy, **ROLES)


@pytest.mark.parametrize(
    "row",
    [
        {"City ": " Oslo", "INCOME": "31,000.5", "member": "TRUE", "other": [1]},
        pd.Series(ROW),
        pd.DataFrame([ROW], index=[5]),
        pl.DataFrame([ROW]),
    ],
    ids=["text", "series", "pandas", "polars"],
)
def test_a_row_in_any_form(row):
    policy = fit("linucb")
    np.testing.assert_array_equal(policy.predict(row), policy.predict(ROW))


def test_text_is_read_with_the_decimal_mark_of_the_log():
    rows = changed(sample(), income=lambda text: text.replace(".", ","))
    policy = dynucb.fit(saved(as_text(rows, delimiter=";")), **ROLES)
    np.testing.assert_array_equal(policy.predict(ROW | {"income": "31.000,5"}), policy.predict(ROW))


def test_a_logged_7_is_the_served_user_7():
    policy = fit()
    logged = policy.predict(ROW, user="7").mean
    for mean in (policy.predict(ROW, user=user).mean for user in (7, 7.0, np.int32(7))):
        np.testing.assert_array_equal(mean, logged)
    np.testing.assert_array_equal(policy.predict(ROW | {"user": 7}).mean, logged)
    assert (policy.predict(ROW, user="007").mean != logged).all()
    policy.forget(7)
    np.testing.assert_array_equal(policy.predict(ROW, user=7), policy.predict(ROW, user="nobody"))


def test_new_categories_gaps_and_outliers_are_served():
    policy = fit("linucb")
    far, farther = (
        {"city": city, "income": x, "member": None} for city, x in [(1, 1e9), ("", 1e20)]
    )
    np.testing.assert_array_equal(policy.predict(far), policy.predict(farther))
    assert np.isfinite(policy.predict(far)).all()


@pytest.mark.parametrize("name", ["linucb", "hierarchical"])
def test_it_learns_on_from_late_rewards(name):
    policy = fit(name)
    before = policy.predict(ROW, user=8, arms=["NA"]).mean
    text = policy.select(ROW, user=8, arms=["NA"]).to_json()
    policy.update(dynucb.Decision.from_json(text), 10.0)
    assert policy.predict(ROW, user=8, arms=["NA"]).mean > before
    policy.update(policy.rank(ROW, 2, user=8), [1.0, 0.0])
    assert policy.policy.n_updates == 123
    assert policy.probabilities(ROW, user=8).tolist() == [0, 1, 0]


def test_it_gives_the_bounds_and_weights_of_the_policy_inside():
    policy = fit("hierarchical")
    narrow, wide = policy.interval(ROW, user=7, level=0.5), policy.interval(ROW, user=7)
    assert (narrow.low + narrow.high) / 2 == pytest.approx(policy.predict(ROW, user=7).mean)
    assert (wide.low < narrow.low).all()
    assert policy.weights(user=7).tolist() == policy.policy.weights(user="7").tolist()
    assert policy.weights(user=7).tolist() != policy.weights(user="stranger").tolist()


def test_friends_are_matched_with_the_logs_users_as_text():
    policy, alone = fit(dynucb.GOBLin(1, friends=[(7, "new")])), fit("goblin")
    assert policy.weights(user="new") == pytest.approx(policy.weights(user=7) / 2)
    assert policy.weights(user=7).any()
    assert not alone.weights(user="new").any()


def test_only_a_per_arm_policy_takes_a_new_arm():
    policy = fit("linucb")
    policy.update(policy.select(ROW, arms=[99]), 1.0)
    assert policy.arms[-1] == "99"
    with pytest.raises(ValueError, match="no features for the arm '99'"):
        fit().select(ROW, user=7, arms=[99])


@pytest.mark.parametrize(
    ("row", "error", "fault"),
    [
        ({"city": "Oslo"}, ValueError, "needs one column 'income'"),
        (ROW | {"income": "much"}, ValueError, "column 'income', 'much' is not a number"),
        (ROW | {"income": np.inf}, ValueError, "column 'income', inf is not finite"),
        ([1, 2, 3], TypeError, "must map the names"),
        (pd.DataFrame([ROW, ROW]), ValueError, "single row"),
    ],
)
def test_a_bad_row(row, error, fault):
    with pytest.raises(error, match=fault):
        fit().select(row, user=7)


@pytest.mark.parametrize("name", RECIPES)
def test_copies_decide_as_the_original(name):
    def play(policy):
        decisions = [policy.select(ROW, user=user % 9) for user in range(30)]
        policy.update(decisions[0], 1.0)
        return [decision.arm for decision in decisions], policy.predict(ROW, 0).score.tolist()

    policy = fit(f"{name}:epsilon=0.5")
    policy.save("policy.npz")
    twins = dynucb.load("policy.npz"), pickle.loads(pickle.dumps(policy)), copy.deepcopy(policy)
    expected = play(policy)
    assert [play(twin) for twin in twins] == [expected] * 3
    assert play(dynucb.load("policy.npz", seed=1)) != expected


@pytest.mark.parametrize("name", ["per-arm", "items"])
def test_files_of_format_1_still_load(name):
    """Never write these files again: they stand for those that users have."""
    policy, expected = dynucb.load(FORMAT1 / f"{name}.npz"), (FORMAT1 / f"{name}.json").read_text()
    found = policy.predict(ROW, user=7).score
    assert dict(zip(policy.arms, found, strict=True)) == pytest.approx(json.loads(expected))
    with pytest.warns(
        UserWarning, match=r"fitted to rows|Too few|rests on|weights of|knows 4"
    ) as notes:
        dynucb.evaluate(FORMAT1 / "log.csv", policy, propensity="p", **ROLES)
    assert "fitted to rows of this log" in str(notes[0].message)


def test_dates_lists_vectors_and_item_axes_need_format_2_and_keep_opening():
    path = FORMAT1.with_name("format2") / "columns.npz"
    policy, kept = dynucb.load(path), json.loads(path.with_suffix(".json").read_text())
    assert policy.predict(kept["row"], arms=[0, 1, 2]).mean == pytest.approx(kept["means"])
    for each, version in (policy, 2), (fit(), 1):
        each.save("again.npz")
        assert _archive.read("again.npz").header["version"] == version


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"context": []}, "inconsistent: the encoding does not match"),
        ({"context": [{"name": "x"}]}, "inconsistent: 'mean' is missing"),
        ({"context": 5}, "inconsistent"),
        ({"arms": ["a"]}, "inconsistent: items is float64 of shape"),
        ({"user": 5}, "inconsistent"),
        ({"inner": None}, "which this release lacks"),
        ({"version": 99}, "Upgrade dynucb"),
    ],
)
def test_an_inconsistent_file_is_refused(change, fault):
    snapshot = _archive.read(FORMAT1 / "items.npz")
    _archive.write("edited.npz", _archive.Snapshot(snapshot.header | change, snapshot.arrays))
    with pytest.raises(ValueError, match=fault):
        dynucb.load("edited.npz")


@pytest.mark.parametrize("values", [[1.0, 2.0, None], [True, False, None]], ids=["floats", "flags"])
def test_a_category_that_pandas_saved_is_found_from_the_frames_own_values(values):
    log = pd.DataFrame({"arm": "a", "click": [1, 0, 0] * 9, "p": 1, "kind": values * 9})
    log.to_csv("log.csv")
    roles = {"arm": "arm", "reward": "click"}
    policy = dynucb.fit("log.csv", features="kind", categorical="kind", **roles)
    assert policy.predict({"kind": values[0]}).mean > 0.8
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        dynucb.evaluate(log, policy, propensity="p", **roles)
    assert "was fitted to rows of this log" in str(caught[0].message)


@pytest.mark.parametrize("gap", ["", float("nan"), pd.NA])
def test_an_empty_cell_is_no_user(gap):
    assert fit("linucb").select(ROW | {"user": gap}).user is None
    with pytest.raises((TypeError, ValueError), match="user="):
        fit().select(ROW | {"user": gap})
