"""A model of the user's own, as a function, an array or a column."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import dynucb
from dynucb.cli import main
from tests.evaluation.worlds import ARMS, MEANS, SEGMENTS, World, evaluate

LOG = World().log(1500, seed=0) | {"t": np.random.default_rng(0).permutation(1500)}
SEGMENT, SHOWN = np.searchsorted(SEGMENTS, LOG["segment"]), np.searchsorted(ARMS, LOG["arm"])
BEST = MEANS.argmax(axis=1)
SOFT = 0.05 + 0.8 * np.eye(4)[BEST]
OPTIONS = {"features": "segment", "time": "t"}


def row_of(row):
    return list(SEGMENTS).index(row["segment"])


def test_chosen_arms_in_any_form():
    chosen = ARMS[BEST][SEGMENT]
    policies = {
        "table": dict(zip(ARMS, np.eye(4)[BEST][SEGMENT].T, strict=True)),
        "function": lambda row: ARMS[BEST][row_of(row)],
        "predict": lambda row: ARMS[BEST][[row_of(row)]],
        "array": chosen,
        "list": chosen.tolist(),
        "series": pd.Series(chosen),
        "column": "chosen:Mine",
    }
    found = evaluate(LOG | {"mine": chosen}, policies, **OPTIONS).policies
    assert all(each == found["table"] for each in found.values())
    assert found["table"]["dr"].low < 0.5 < found["table"]["dr"].high


def test_chances_in_any_form():
    chances = SOFT[SEGMENT]
    columns = dict(zip(ARMS.tolist(), chances.T, strict=True))
    policies = {
        "table": columns,
        "polars": pl.DataFrame(columns),
        "array": chances,
        "dicts": lambda row: dict(zip(ARMS, SOFT[row_of(row)], strict=True)),
        "rows": lambda row: SOFT[[row_of(row)]],
        "vectors": "chances:all",
        "keys": "chances:mine",
    }
    log = LOG | {"all": chances} | {f"mine.{arm}": column for arm, column in columns.items()}
    found = evaluate(log, policies, **OPTIONS).policies
    assert all(each == found["table"] for each in found.values())


def test_the_chance_of_the_arm_that_was_shown_is_enough():
    own = SOFT[SEGMENT, SHOWN]
    policies = {"all": SOFT[SEGMENT], "array": own, "column": "chances:q"}
    found = evaluate(LOG | {"q": own}, policies, **OPTIONS).policies
    assert found["array"] == found["column"]
    assert found["array"]["snips"] == pytest.approx(found["all"]["snips"])
    assert found["array"]["dr"].low < World().value(SOFT) < found["array"]["dr"].high


def test_the_columns_of_an_array_are_the_arms_in_order_of_their_numbers():
    log = LOG | {"arm": np.array([1, 2, 10, 11])[SHOWN]}
    found = evaluate(log, {"array": np.array([0, 1, 0, 0]), "dict": {2: 1}}).policies
    assert found["array"] == found["dict"]


def test_a_function_is_named_and_gets_all_that_was_known():
    def rule(row):
        seen.append(row)
        return row["on"][-1]

    log, seen = {"arm": ["a"], "reward": [1], "p": [1], "x": ["1,5"], "u": [7], "on": ["b|a"]}, []
    found = evaluate(log, rule, features="x", user="u", available="on")
    assert (list(found.policies), seen) == (["rule"], [{"x": 1.5, "u": "7", "on": ["a", "b"]}])
    with pytest.raises(KeyError, match="Name more columns in --features"):
        evaluate(log, rule)


def test_columns_from_the_command_line(tmp_path, capsys):
    pd.DataFrame(LOG | {"mine": ARMS[BEST][SEGMENT], "q": SOFT[SEGMENT, SHOWN]}).to_csv(
        tmp_path / "log.csv"
    )
    policies = ["--policy", "chosen:mine", "--policy", "chances:q"]
    columns = ["--arm", "arm", "--reward", "reward", "--propensity", "p"]
    assert main(["evaluate", str(tmp_path / "log.csv"), *columns, *policies, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["policies"]
    for name, chances in ("chosen:mine", np.eye(4)[BEST]), ("chances:q", SOFT):
        ips = np.mean(chances[SEGMENT, SHOWN] / LOG["p"] * LOG["reward"])
        assert found[name]["ips"]["value"] == pytest.approx(ips)


@pytest.mark.parametrize(
    "form", [lambda c: c, lambda c: dict(c.items()), lambda c: c.idxmax(axis=1)]
)
def test_chances_beside_a_log_that_was_sorted_are_never_misaligned(form):
    log, chances = pd.DataFrame(LOG), pd.DataFrame(SOFT[SEGMENT], columns=ARMS)
    right = evaluate(log, {"mine": form(chances)}).policies["mine"]["ips"]
    log = log.sort_values("t")
    with pytest.raises(ValueError, match=r"index in another order.*\.loc\[log\.index\]"):
        evaluate(log, {"mine": form(chances)})
    aligned = evaluate(log, {"mine": form(chances.loc[log.index])})
    assert aligned.policies["mine"]["ips"] == pytest.approx(right)


def test_rounded_chances_and_an_unlogged_arm_without_any_are_accepted():
    log = {"arm": np.arange(800) % 80, "reward": np.ones(800), "p": np.full(800, 1 / 80)}
    chances = dict(enumerate([0.0125 - 0.00005] * 80)) | {"never shown": 0}
    found = evaluate(log, {"rounded": chances, "thirds": {0: 0.33, 1: 0.33, 2: 0.33}})
    assert [each["ips"].value for each in found.policies.values()] == pytest.approx([1, 1])


@pytest.mark.parametrize(
    ("policy", "fault"),
    [
        (np.ones((1500, 3)) / 3, r"shape \(1500, 3\).* the arms \['a', 'b', 'c', 'd'\]"),
        (np.full((1500, 4), 0.3), "add up to 1"),
        (np.full(1500, 1.5), "from 0 to 1"),
        (["z"] * 1500, "chooses the arm 'z', but the log never shows it"),
        (lambda row: "z", "never shows"),
        (lambda row: {"a": 0.5}, "add up to 1"),
        (lambda row: [0.5, 0.5], "must return an arm, or each arm's chance"),
        ("chosen:segment", "'segment' in row 0 .* never shows that arm"),
        ("chances:segment", "'segment' in row 0 .* not a number"),
        ("chances:nothing", "no column 'nothing'"),
        ("segment", "write chosen:COLUMN"),
    ],
)
def test_a_bad_model(policy, fault):
    with pytest.raises(ValueError, match=fault):
        evaluate(LOG, {"mine": policy})


def test_categories_that_a_saved_policy_lacks_are_counted():
    fitted = dynucb.fit(World().log(500, seed=1), arm="arm", reward="reward", features="segment")
    shouted = [segment.replace("old", "OLD") for segment in LOG["segment"]]
    assert not evaluate(LOG, fitted).warnings
    note = evaluate(LOG | {"segment": shouted}, fitted).warnings[0]
    assert note.startswith(
        f"In {np.mean(SEGMENT == 1):.0%} of the rows, column 'segment' has a category"
    )
