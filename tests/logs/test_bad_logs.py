"""A fault in a log is named, with its column and its row."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest

from tests.logs.samples import as_columns, as_text, changed, outcome, sample, saved, with_cell

ROWS = sample()
TEXT = as_text(ROWS)


@pytest.mark.parametrize(
    ("column", "text", "fault"),
    [
        ("click", "", "is empty, but every row needs a finite reward"),
        ("click", "NaN", "needs a finite reward"),
        ("click", "1e99", "needs a finite reward"),
        ("click", "maybe", "not a number"),
        ("click", "1_0", "not a number"),
        ("p", "0", "above 0 and at most 1"),
        ("p", "1.5", "above 0 and at most 1"),
        ("p", "-0.1", "above 0 and at most 1"),
        ("p", "", "is empty"),
        ("p", "0,5", "not written like those above it"),
        ("arm", " ", "needs an arm"),
        ("user", "", "needs a user"),
        ("time", "yesterday", "not a time"),
        ("time", "", "is empty"),
        ("income", "#DIV/0!", "--categorical"),
        ("income", "inf", "within ±1e+30"),
    ],
)
def test_a_bad_cell(column, text, fault):
    place = f"column '{column}' in row 60 of log.csv .*{re.escape(fault)}"
    with pytest.raises(ValueError, match=place):
        outcome(saved(with_cell(ROWS, 60, column, text)))


def test_rows_are_numbered_as_in_a_spreadsheet(monkeypatch):
    monkeypatch.setattr("dynucb.logs._delimited.BLOCK", 200)
    head, *body = with_cell(with_cell(ROWS, 3, "city", "two\nlines"), 60, "click", "")
    with pytest.raises(ValueError, match="row 63 of"):
        outcome(saved([["title"], [], head, [], *body]))


def test_rows_of_a_frame_are_numbered_by_position():
    frame = pd.DataFrame(as_columns(ROWS)).astype({"click": float})
    frame.loc[17, "click"] = np.nan
    with pytest.raises(ValueError, match="column 'click' in row 17 of the log is empty"):
        outcome(frame)


@pytest.mark.parametrize(
    ("content", "name", "fault"),
    [
        ("", "log.csv", "is empty"),
        (ROWS[:1], "log.csv", "no rows"),
        (TEXT.replace("click", "clicks"), "log.csv", "no column 'click'.*'clicks'.*--delimiter"),
        (as_text(ROWS, delimiter="~"), "log.csv", "no column 'arm'.*--delimiter"),
        ([[*row, row[2]] for row in ROWS], "log.csv", "2 columns named 'arm'"),
        ([*ROWS[:9], ROWS[9][:-1], *ROWS[10:]], "log.csv", "row 10 of log.csv has 7 field"),
        ([*ROWS[:9], [*ROWS[9], "x"], *ROWS[10:]], "log.csv", "row 10 of log.csv has 9 field"),
        (TEXT + '"2024', "log.csv", "row 122 of log.csv cannot be read"),
        ([*ROWS, [*ROWS[-1][:2], "Total", *ROWS[-1][3:]]], "log.csv", "row of totals"),
        (TEXT.encode() + b"\x81\xe9", "log.csv", "not utf-8 text.*--encoding"),
        (TEXT.encode("utf-16-le"), "log.csv", "--encoding"),
        (gzip.compress(TEXT.encode())[:-99], "log.csv.gz", "not a whole gzip file"),
        (TEXT, "log.parquet", "cannot be read as Parquet"),
        (TEXT, "log.xlsx", "cannot be read as a spreadsheet"),
        ('[{"arm": 1},', "log.json", "neither JSON nor JSON Lines.*line 1"),
        ('{"arm": 1}\n[1]', "log.jsonl", "row 2 of log.jsonl is not a JSON object"),
        ('{"arm": 1}', "log.jsonl", "no column 'click'"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_a_bad_file(content, name, fault):
    with pytest.raises(ValueError, match=fault):
        outcome(saved(content, name))


def test_a_comma_that_could_mean_either_needs_another_column_or_the_option():
    rows = changed(ROWS, income=lambda text: f"{text[0]},{text[-2:]}0")
    as_thousands = changed(rows, income=lambda text: text.replace(",", ""))
    assert outcome(saved(rows)) == outcome(
        as_columns(as_thousands)
    )  # The propensities have points.
    with pytest.raises(ValueError, match=r"'income' in row 2 .*--decimal"):
        outcome(saved(changed(rows, p=lambda text: "1")))
    assert outcome("log.csv", decimal=".") == outcome(saved(changed(as_thousands, p=lambda _: "1")))


def test_dates_that_could_mean_either_are_refused_only_if_they_must_be_sorted():
    head, *body = changed(ROWS[:30], time=lambda text: f"{text[8:10]}/01/2024 {text[11:]}")
    assert outcome(saved([head, *body])) == outcome(as_columns(ROWS[:30]))
    with pytest.raises(ValueError, match="whether the day or the month comes first"):
        outcome(saved([head, *body[::-1]]))


@pytest.mark.parametrize(
    ("options", "error", "fault"),
    [
        ({"features": ["CLICK"]}, ValueError, "is the reward, so it cannot be a feature"),
        ({"features": ["p"]}, ValueError, "is the propensity"),
        ({"user": "arm"}, ValueError, "both the arm and the user"),
        ({"features": ["city", "city"]}, ValueError, "more than once"),
        ({"categorical": "time"}, ValueError, "not among the features"),
        ({"position": "p"}, ValueError, "'p' in row 2 .* whole number"),
        ({"item_features": "price"}, ValueError, "need an item table"),
        ({"encoding": "klingon"}, ValueError, "no encoding"),
        ({"delimiter": ";;"}, ValueError, "one character"),
        ({"arm": 3}, TypeError, "name of a column"),
        ({"user": None}, ValueError, "learns by user.*--user"),
    ],
)
def test_a_bad_option(options, error, fault):
    with pytest.raises(error, match=fault):
        outcome(saved(TEXT), **options)


@pytest.mark.parametrize(
    ("log", "error", "fault"),
    [
        ("nowhere.csv", FileNotFoundError, "does not exist"),
        (".", ValueError, "there are no files"),
        ("*.csv", FileNotFoundError, "does not exist"),
        (ROWS, TypeError, "must be a data frame"),
        (as_columns(ROWS) | {"p": [0.5]}, ValueError, "differ in length"),
        (as_columns(ROWS) | {"p": 0.5}, TypeError, "a value for each row"),
        (as_columns(ROWS) | {"arm": [[1, 2]] * 120}, ValueError, "row 0 .* not a single value"),
    ],
)
def test_a_bad_source(log, error, fault):
    with pytest.raises(error, match=fault):
        outcome(log)


def test_too_many_arms_are_refused():
    log = {"arm": np.arange(100_001), "click": np.zeros(100_001), "p": np.ones(100_001)}
    with pytest.raises(ValueError, match="more than 100,000 arms"):
        outcome(log, user=None, time=None, features=[])


def test_a_column_that_is_a_dict_is_refused():
    with pytest.raises(TypeError, match="column 'time' of the log must hold a value for each row"):
        outcome(pd.DataFrame(as_columns(ROWS)).to_dict())
