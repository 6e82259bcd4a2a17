"""Parquet as Spark, pandas and Polars write it gives the same rows, or a fault with its file."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dynucb.distributed import _parquet
from dynucb.distributed._layout import Layout
from dynucb.distributed._parquet import rows_of
from dynucb.logs import find_files

CLEAN = {"x": [0.5, 2.0, 4.0], "y": [1.0, 0.0, 3.0], "r": [1.0, 0.0, 1.0], "u": [7, 8, 7]}
LAYOUT = Layout(("x", "y"), "r", None, "u", 2)


def read(log, layout=LAYOUT):
    return sorted(
        (*x, r, rows.owners.distinct[code])
        for file in find_files(log)
        for rows in rows_of(file, layout)
        for x, r, code in zip(rows.features, rows.rewards, rows.owners.codes, strict=True)
    )


def saved(folder, **columns):
    kept = {name: values for name, values in (CLEAN | columns).items() if values is not None}
    pq.write_table(pa.table(kept), folder / "log.parquet")


def as_spark_does(folder):
    pq.write_to_dataset(pa.table(CLEAN), folder, partition_cols=["u"])
    (folder / "_SUCCESS").touch()
    (folder / "u=7" / ".part-0.parquet.crc").write_bytes(b"crc")


def with_a_schema_that_changed(folder):
    pq.write_table(pa.table(CLEAN | {"note": list("abc")})[:1], folder / "old.parquet")
    later = pa.table(CLEAN | {"x": [0, 2, 4], "r": [True, False, True]})[1:]
    pq.write_table(later.select(["u", "r", "y", "x"]), folder / "new.parquet")


FORMS = {
    "spark": as_spark_does,
    "changed": with_a_schema_that_changed,
    "pandas": lambda f: pd.DataFrame(CLEAN).set_index("u").to_parquet(f / "log.parquet"),
    "polars": lambda f: pl.DataFrame(CLEAN).write_parquet(f / "no suffix [1]"),
    "float ids": lambda f: saved(f, u=[7.0, 8.0, 7.0]),
    "narrow": lambda f: saved(f, x=np.float32(CLEAN["x"]), u=np.uint8(CLEAN["u"])),
    "decimals": lambda f: saved(f, x=[Decimal(x) for x in CLEAN["x"]]),
    "upper case": lambda f: saved(f, r=None, R=CLEAN["r"]),
    "lists": lambda f: saved(f, x=[[x] for x in CLEAN["x"]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_rows(tmp_path, form):
    FORMS[form](tmp_path)
    assert read(tmp_path) == sorted(zip(*CLEAN.values(), strict=True))


def test_one_column_can_hold_all_features_and_ids_can_be_categories(tmp_path):
    vectors = pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.float32(), 2))
    saved(tmp_path, v=vectors, u=pa.array(["007", "bo", "007"]).dictionary_encode())
    rows = read(tmp_path, LAYOUT._replace(features=("v",)))
    assert rows == [(1, 2, 1, "007"), (3, 4, 0, "bo"), (5, 6, 1, "007")]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"r": [1.0, 0.0, None]}, "'r' in row 3 .* is empty"),
        ({"u": [7, None, 7]}, "'u' in row 2 .* is empty"),
        ({"u": [7, 8, 7.5]}, "'u' in row 3 .* is '7.5'"),
        ({"u": [7, 8, 2.0**60]}, "'u' in row 3 .* has rounded the ids"),
        ({"y": [1.0, 0.0, np.inf]}, "'y' in row 3 .* is 'inf'"),
        ({"y": ["1", "0", "3"]}, "'y' in row 1 .* not stored as a number"),
        ({"y": pd.date_range("2020", periods=3)}, "'y' in row 1 .* not stored as a number"),
        ({"y": [[1.0], [None], [3.0]]}, "'y' in row 2 .* is empty"),
        ({"y": [[1.0], [2.0, 2.0], [3.0]]}, "'y' in row 2 .* other rows have 1 number"),
        ({"y": [[1.0], [2.0], [3.0, 3.0]]}, "row 3 .* the features come to 3 numbers"),
        ({"r": None}, "has no column 'r'"),
        ({"w": [1, 1, -1]}, "'w' in row 3 .* is '-1'"),
    ],
)
def test_a_fault_is_named_with_its_file_and_row(tmp_path, monkeypatch, columns, message):
    monkeypatch.setattr(_parquet, "_BATCH_NUMBERS", 4)
    saved(tmp_path, **columns)
    with pytest.raises(ValueError, match=rf"(?=.*log\.parquet).*{message}"):
        read(tmp_path, LAYOUT._replace(weight="w" if "w" in columns else None))


@pytest.mark.parametrize("name", ["a.parquet", "z.parquet"])
@pytest.mark.parametrize("kept", [0, 200])
def test_a_file_that_was_cut_short_is_named(tmp_path, name, kept):
    saved(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / "log.parquet").read_bytes()[:kept])
    with pytest.raises(ValueError, match=name):
        read(tmp_path)


def test_paths_that_are_wrong_are_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="no file or folder"):
        read(tmp_path / "nowhere")
    with pytest.raises(ValueError, match="there are no files"):
        read(tmp_path)
    saved(tmp_path)
    with pytest.raises(ValueError, match="more than once"):
        read([tmp_path, tmp_path / "log.parquet"])
    with pytest.raises(TypeError, match="log must be a folder"):
        read(7)


@pytest.mark.parametrize(
    ("ids", "read_as"),
    [
        (["007", "8", "007"], ["007", "8", "007"]),
        (["7", "3000000000", "7"], [7, 3_000_000_000, 7]),
        (["7", "8", "7"], [7, 8, 7]),
        (["a/b", "é", "a/b"], ["a/b", "é", "a/b"]),
    ],
)
def test_ids_in_folder_names_are_ints_only_if_all_are_written_as_ints(tmp_path, ids, read_as):
    pq.write_to_dataset(pa.table(CLEAN | {"u": ids}), tmp_path, partition_cols=["u"])
    assert (
        [row[-1] for row in read(tmp_path)]
        == [row[-1] for row in read(f"file://{tmp_path}")]
        == read_as
    )


def test_ids_follow_the_rules_of_all_logs(tmp_path):
    saved(tmp_path, u=[b"ann", b"bo ", b"ann"])
    assert [row[-1] for row in read(tmp_path / "*.parquet")] == ["ann", "bo", "ann"]
    saved(tmp_path, u=[Decimal("7.0"), Decimal("8.0"), Decimal("7.0")])
    assert [row[-1] for row in read(tmp_path)] == CLEAN["u"]
