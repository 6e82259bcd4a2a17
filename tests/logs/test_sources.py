"""A log gives the same result wherever it is kept."""

import bz2
import io
import json
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as pads
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

import dynucb
from dynucb.cli import main
from tests.logs.samples import FEATURES, as_text, outcome, read, sample, saved
from tests.logs.test_saved_forms import typed

ROWS, FRAME = sample(), typed()
RECORDS = FRAME.astype({"time": str}).to_dict("records")


def days(folder="days"):
    """Twelve files, whose order as text is not their order in time."""
    Path(folder).mkdir()
    parts = [[ROWS[0], *ROWS[1 + 10 * i : 11 + 10 * i]] for i in range(12)]
    return [saved(part, f"{folder}/day{i}.csv") for i, part in enumerate(parts)]


def test_a_folder_a_pattern_and_a_list():
    files, whole = days(), outcome(saved(ROWS), time=None)
    for litter in "_SUCCESS", ".DS_Store", "~$day1.csv":
        saved("not a log", f"days/{litter}")
    saved("", "days/empty.csv")
    for source in "days", Path("days/"), "days/*.csv", "**/day*.csv", files, map(Path, files):
        assert outcome(source, time=None) == whole
    assert outcome(files[::-1], time=None) != whole


def test_the_command_takes_several_files_and_overwrites_none(capsys):
    files, columns = days(), ["--arm", "arm", "--reward", "click"]
    assert main(["fit", *files[:2], "days/day1?.csv", *columns, "--out", "p.npz"]) == 0
    assert "to 40 rows" in capsys.readouterr().out
    assert main(["fit", "days", *columns, "--out", files[3]]) == 1
    assert "would overwrite" in capsys.readouterr().err


def test_files_may_differ_in_format_and_in_their_order_of_columns(clean):
    FRAME[:40].to_parquet("a.parquet")
    saved("\n".join(map(json.dumps, RECORDS[40:80])), "b.jsonl")
    saved(bz2.compress(as_text(row[::-1] for row in [ROWS[0], *ROWS[81:]]).encode()), "c.csv.bz2")
    assert outcome(".") == clean


def test_a_fault_names_its_file():
    files = days()
    saved([ROWS[0], ROWS[1], [*ROWS[2][:-1], "2"]], files[7])
    with pytest.raises(ValueError, match=r"'p' in row 3 of days/day7\.csv"):
        outcome("days")
    saved([row[:-1] for row in ROWS], files[7])
    with pytest.raises(ValueError, match=r"days/day7\.csv has no column 'p'"):
        outcome("days")
    with pytest.raises(ValueError, match="more than once"):
        outcome(["days", files[0]])


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_partitions_are_columns_and_are_sorted_by_time(kind, clean):
    table = pa.Table.from_pandas(FRAME)
    pads.write_dataset(
        table, "log", format=kind, partitioning=["user", "city"], partitioning_flavor="hive"
    )
    assert outcome("log") == clean


def test_a_long_log_that_is_out_of_order_is_learned_in_order(monkeypatch):
    monkeypatch.setattr("dynucb.logs._rows.PART_ROWS", 40)
    roles = {"arm": "arm", "reward": "click", "user": "user", "features": FEATURES, "time": "time"}
    twins = [
        dynucb.fit(log, "club", **roles) for log in (FRAME, FRAME.sample(frac=1, random_state=0))
    ]
    np.testing.assert_array_equal(*(twin._fingerprint.export() for twin in twins))
    np.testing.assert_array_equal(*(twin.weights(user=7) for twin in twins))


def workbook(rows, name="log.xlsx", sheets=("Log",)):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for title in sheets:
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)
    return name


def test_a_workbook(clean):
    rows = [["Clicks"], [], list(FRAME), *FRAME.astype(object).to_numpy().tolist(), [], [" "]]
    assert outcome(workbook(rows)) == outcome(workbook(ROWS)) == clean


def test_a_cell_that_is_merged_over_rows_holds_for_each():
    log = pd.DataFrame({"w": list("xxy"), "ad": list("aba"), "click": [1, 0, 0]})
    log.set_index(["w", "ad"]).to_excel("log.xlsx", startrow=2, startcol=1)
    assert read("log.xlsx", features="w") == read(log, features="w")


def test_a_workbook_names_the_row_at_fault_and_the_sheets_that_it_leaves():
    with pytest.raises(ValueError, match=r"'click' in row 5 of log\.xlsx"):
        read(workbook([[], [], ["ad", "click"], [7, 1], ["b", None]]))
    with pytest.warns(UserWarning, match=r"sheet 'May' is read, and not \['June'\]"):
        policy = dynucb.fit(
            workbook([["ad", "r"], [7, 1], ["b", 0]], sheets=["May", "June"]), arm="ad", reward="r"
        )
    assert policy.arms == ["7", "b"]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        json.dumps({"count": 120, "events": RECORDS}),
        "\n".join(map(json.dumps, RECORDS)),
        "\r".join(map(json.dumps, RECORDS)),
    ],
    ids=["array", "indented", "wrapped", "lines", "CR"],
)
@pytest.mark.parametrize("name", ["log.json", "log.txt"])
def test_json(text, name, clean):
    assert outcome(saved(text, name), format="json" if "\n " in text else None) == clean


@pytest.mark.parametrize("padding", [1, 150], ids=["in the first lines", "below them"])
@pytest.mark.parametrize(
    ("first", "last", "arms"),
    [
        (7, "007", ["7", "007"]),
        (7, 2**70 + 1, ["7", str(2**70 + 1)]),
        ("2024-01-01", "2024-01-01 00:00", ["2024-01-01", "2024-01-01 00:00"]),
    ],
)
def test_json_values_are_never_guessed_at(first, last, arms, padding):
    records = [{"ad": first, "click": 0}] * padding + [{"ad": last, "click": 0.4, "w": 2}]
    found = read(saved("\n".join(map(json.dumps, records)), "log.jsonl"), features="w")
    assert (found["ad"][-2:], found["click"][-1], found["w"][-1]) == (arms, 0.4, 2)


NESTED = [
    {"shown": {"arm": r["arm"], "p": r["p"]}, "visit": {"who": {k: r[k] for k in FEATURES}}}
    | {k: r[k] for k in ("time", "user", "click")}
    for r in RECORDS
]


@pytest.mark.parametrize(
    "make",
    [
        lambda: NESTED,
        lambda: pd.DataFrame(NESTED),
        lambda: pl.DataFrame(NESTED).lazy(),
        lambda: saved(json.dumps(NESTED), "log.json"),
        lambda: saved("\n".join(map(json.dumps, NESTED)), "log.jsonl"),
        lambda: pq.write_table(pa.Table.from_pylist(NESTED), "log.parquet") or "log.parquet",
    ],
    ids=["dicts", "pandas", "polars", "array", "lines", "parquet"],
)
@pytest.mark.parametrize("features", ["visit", [f"visit.who.{name}" for name in FEATURES]])
def test_nested_keys(make, features, clean):
    assert outcome(make(), arm="shown.arm", propensity="shown.p", features=features) == clean


def test_a_nested_row_is_served_as_it_was_logged():
    policy = dynucb.fit(NESTED, arm="shown.arm", reward="click", features="visit")
    flat = {f"visit.who.{name}": RECORDS[0][name] for name in FEATURES}
    assert policy.columns == list(flat)
    np.testing.assert_array_equal(policy.predict(NESTED[0]), policy.predict(flat))
    with pytest.raises(ValueError, match=r"'shown\.arm' is the arm, so it cannot be a feature"):
        dynucb.fit(NESTED, arm="shown.arm", reward="click", features="shown")


@pytest.mark.parametrize(
    "make",
    [
        pa.table,
        lambda frame: pa.table(frame).to_reader(max_chunksize=7),
        lambda frame: pads.dataset(pa.table(frame)),
        lambda frame: pl.from_pandas(frame).lazy().filter(pl.col("p") > 0),
        lambda frame: pl.from_pandas(frame).cast({"arm": pl.Categorical}),
        lambda frame: duckdb.from_df(frame).order("random()"),
        lambda frame: frame.to_dict("records"),
        lambda frame: iter(frame.to_dict("records")),
        lambda frame: {name: column.to_numpy() for name, column in frame.items()},
        lambda frame: {column.name: column for column in pl.from_pandas(frame)},
        lambda frame: frame.assign(unused=[object()] * 120),
        lambda frame: feather.write_feather(frame, "log.feather") or "log.feather",
    ],
)
def test_tables_and_queries(make, clean):
    assert outcome(make(FRAME)) == clean


def tagged(size=300):
    random = np.random.default_rng(0)
    tags = [
        list(map(str, random.choice(["new", "sale", "big one"], n, False)))
        for n in random.integers(3, size=size)
    ]
    vectors = random.normal([0, 50], [1, 10], (size, 2)).round(3)
    pay = np.array(["sale" in each for each in tags]) + (vectors[:, 1] - 50) / 10
    return {"ad": ["a"] * size, "click": pay, "tags": tags, "v": vectors}


@pytest.mark.parametrize(
    "make",
    [
        lambda log: log,
        pl.DataFrame,
        lambda log: pd.DataFrame(log | {"v": list(log["v"])}),
        lambda log: pd.DataFrame(log | {"v": list(log["v"])}).to_csv("log.csv") or "log.csv",
        lambda log: pd.DataFrame(log | {"v": log["v"].tolist()}).to_csv("log.csv") or "log.csv",
        lambda log: (
            duckdb.from_arrow(pl.DataFrame(log).to_arrow()).write_csv("log.csv") or "log.csv"
        ),
        lambda log: pl.DataFrame(log).write_ndjson("log.jsonl") or "log.jsonl",
        lambda log: pl.DataFrame(log).write_parquet("log.parquet") or "log.parquet",
    ],
)
def test_lists_and_vectors(make):
    log, source = tagged(), make(tagged())
    found = read(source, features=["tags", "v"])
    assert (found["tags"], found["v"]) == (log["tags"], log["v"].tolist())
    dynucb.fit(source, arm="ad", reward="click", features=["tags", "v"]).save("policy.npz")
    policy = dynucb.load("policy.npz")
    assert policy.feature_names[1:] == ["tags=big one", "tags=new", "tags=sale", "v[0]", "v[1]"]
    assert policy.predict({"tags": ["sale"], "v": [0, 60]}).mean == pytest.approx(2, abs=0.2)
    assert policy.predict({"tags": [], "v": None}).mean == pytest.approx(0, abs=0.2)
    with pytest.raises(ValueError, match=r"'v', .* is not 2 finite numbers"):
        policy.predict({"tags": [], "v": [1]})


def test_what_a_list_holds():
    log = {"ad": ["a"] * 3, "click": [0] * 3}
    assert read(log | {"w": [[7, 8], [], [9]]}, features="w")["w"] == [["7", "8"], [], ["9"]]
    assert read(log | {"w": [["ab"], "cd", None]}, features="w")["w"] == [["ab"], ["cd"], []]
    assert read(log | {"w": [[1, 2]] * 3}, features="w", categorical="w")["w"] == [["1", "2"]] * 3
    with pytest.raises(ValueError, match=r"'w' in row 1 .* a vector has 2 numbers"):
        read(log | {"w": [[0.5, 1], [0.5], [0.5, 2]]}, features="w")


SMALL = pd.DataFrame({"ad": ["a", "b", "a"], "click": [1, 0, 0]})


@pytest.mark.parametrize(
    "make",
    [
        lambda: [SMALL[:1], pl.from_pandas(SMALL[1:])],
        lambda: pd.read_csv(saved(SMALL.to_csv()), chunksize=2),
        lambda: SMALL.set_index("ad"),
        lambda: SMALL.to_records(),
        lambda: saved(SMALL.to_json(), "log.json"),
        lambda: saved(json.dumps(SMALL.to_dict("list")), "log.json"),
        lambda: saved(bz2.compress(SMALL.to_csv().encode(), 1), "log.csv.bz2"),
    ],
    ids=["frames", "chunks", "index", "structured", "to_json", "JSON of lists", "bzip2 -1"],
)
def test_what_pandas_holds_and_writes(make):
    assert read(make()) == SMALL.to_dict("list")


def test_bins_and_periods_are_categories():
    log = SMALL.assign(
        w=pd.cut([1, 9, 2], [0, 5, 10]), m=pd.period_range("2024-01", periods=3, freq="M")
    )
    found = read(log, features=["w", "m"])
    assert (found["w"], found["m"][0]) == (["(0, 5]", "(5, 10]", "(0, 5]"], "2024-01")


def test_an_open_file_and_xz_are_refused_by_name():
    with pytest.raises(TypeError, match="is an open file"):
        read(io.StringIO(SMALL.to_csv()))
    with pytest.raises(ValueError, match="compressed with xz"):
        read(saved(b"\xfd7zXZ\x00\x00\x04", "log.csv.xz"))


def test_a_numbered_partition_of_csv_files_as_a_feature_and_as_the_time():
    for day in 10, 9:
        Path(f"log/day={day}").mkdir(parents=True)
        saved("ad,click\na,1\n", f"log/day={day}/part.csv")
    assert read("log", features="day", time="day")["day"] == [9, 10]


def test_a_pattern_passes_over_hidden_folders_unless_it_names_them():
    for folder, arm in ("done", "a"), ("_temporary", "b"):
        Path("log", folder).mkdir(parents=True)
        saved(f"ad,click\n{arm},1\n", f"log/{folder}/part.csv")
    assert read("log/**/*.csv")["ad"] == ["a"]
    assert read("log/_temporary/*.csv")["ad"] == ["b"]


def test_an_arrow_stream(clean):
    with pa.ipc.new_stream("log.arrow", (table := pa.table(FRAME)).schema) as stream:
        stream.write(table)
    assert outcome("log.arrow") == clean


@pytest.mark.parametrize("form", ["split", "index", "indented"])
def test_other_forms_of_json(form):
    log = pd.DataFrame({"ad": ["a", "b"], "click": [1, 0]})
    indented = "\n".join(json.dumps(row, indent=2) for row in log.to_dict("records"))
    text = indented if form == "indented" else log.to_json(orient=form)
    assert read(saved(text, "log.json")) == log.to_dict("list")


def test_a_duration_is_its_seconds():
    log = pd.DataFrame({"ad": "a", "click": [1, 0], "w": pd.to_timedelta([90, 0], "s")})
    assert read(log, features="w")["w"] == [90, 0]
    policy = dynucb.fit(log, arm="ad", reward="click", features="w")
    means = [policy.predict({"w": w}).mean[0] for w in (log["w"][0].to_pytimedelta(), 90, 0)]
    assert means[0] == means[1] > means[2]
