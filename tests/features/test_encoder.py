import datetime as dt
import enum
import uuid
from collections import OrderedDict, namedtuple
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from dynucb import features
from dynucb.engine import _raw_rows, read_raw_row, read_raw_rows


def read(context):
    return read_raw_row("context", context)


def pairs(context):
    return np.frombuffer(read(context)).reshape(-1, 2)


def in_python(context):
    return features.encode_row("context", context, lambda row: None)


NUMBERS = st.floats(-1e30, 1e30) | st.integers(-(2**70), 2**70) | st.booleans() | st.just(np.nan)
TEXTS = (
    st.text(max_size=12)
    | st.text("0123456789+-.eE :TZ", max_size=8)
    | st.from_regex(r" ?-?[0-9]{0,17}\.?[0-9]{0,9}", fullmatch=True)
    | st.text("aAbB \t", max_size=3)
    | st.sampled_from(["True", " false", "2024-02-29", "2023-02-29", "2024-01-31T10:30Z", "\ud800"])
)
VALUES = st.one_of(
    st.none(),
    NUMBERS,
    TEXTS,
    st.lists(TEXTS | st.none(), max_size=4),
    st.lists(NUMBERS | st.none(), max_size=4).map(tuple),
    st.lists(st.floats(-9, 9) | st.just(np.nan), max_size=4).map(np.array),
)


@settings(max_examples=600, deadline=None, derandomize=True)
@given(st.dictionaries(TEXTS, VALUES, max_size=3))
def test_the_kernel_reads_as_python_does(row):
    assert read(row) == in_python(row)


def test_the_kernel_reads_ordinary_rows_by_itself():
    row = {"größe": 1.5, "n": 3, "ok": True, "none": None, "nan": np.nan, "country": " DE"}
    row |= {"age": "31", "id": str(uuid.UUID(int=0xABC << 100)), "tags": ["a", "B", "b"]}
    row |= {"vector": [0.5, 2], "array": np.arange(3.0), "empty": ""}
    assert _raw_rows._quick()(row) == in_python(row)
    assert len(pairs(row)) == 13


class Plan(enum.Enum):
    FREE = 7


@pytest.mark.parametrize(
    "same",
    [
        [31, 31.0, "31", " 31 ", "31.0", "+31", "3.1e1", np.int8(31), np.float32(31), Decimal(31)],
        ["DE", "de", " DE", "De\t", "\uff24\uff25", np.str_("DE"), ["de", "DE"], {"DE"}],
        ["Straße", "STRASSE"],
        ["caf\u00e9", "CAFE\u0301"],
        [True, 1, "true", "TRUE", np.True_],
        ["free", Plan.FREE, pl.Series(["free", None])],
        ["(18, 30]", pd.cut([25], [18, 30])[0]],
        [0.5, np.float16(0.5)],
        [2**60, str(2**60)],
        [None, np.nan, "", "  ", [], pd.NA, pd.NaT, np.datetime64("NaT"), np.float32("nan")],
        [
            [1, 2],
            (1.0, 2.0),
            np.array([1, 2]),
            np.array([[1, 2]], "f4"),
            sparse.csr_array([[1, 2]]),
            pd.Series([1, 2]),
            pl.Series([1, 2]),
            pa.array([1, 2]),
        ],
        [90.0, dt.timedelta(seconds=90), np.timedelta64(90, "s")],
        [
            dt.datetime(2024, 1, 31, 10, 30),
            dt.datetime(2024, 1, 31, 10, 30, tzinfo=dt.timezone(dt.timedelta(hours=5))),
            pd.Timestamp("2024-01-31 10:30"),
            np.datetime64("2024-01-31T10:30", "ns"),
            "2024-01-31T10:30:00Z",
            "2024-01-31 10:30",
        ],
        [dt.date(2024, 1, 31), "2024-01-31", np.datetime64("2024-01-31"), pd.Period("2024-01-31")],
    ],
    ids=lambda same: ascii(same[0]),
)
def test_spellings_of_one_value_agree(same):
    assert len({read({"x": value}) for value in same}) == 1


def test_different_things_differ():
    values = [None, 1, 2, "a", "b", "01", "001", [1], [None, 1], ["1"], {"y": 1}, dt.time(9)]
    rows = [{name: value} for name in "xX" for value in values if value or name == "x"]
    assert len(set(map(read, rows))) == len(rows)
    keys = read_raw_rows("rows", [{"id": f"visit-{i:012}"} for i in range(100_000)]).pairs[:, 0]
    assert len(np.unique(keys)) == len(keys)


def test_keys_never_change():
    assert pairs({"age": 31, "country": "DE"}).tolist() == [
        [4340737994579803, 31],
        [4992435260581800, 1],
    ]


def test_a_dict_in_a_dict_has_dotted_names():
    assert read({"user": {"age": 3, "home": {"city": "Oslo"}}}) == read(
        {"user.age": 3, "user.home.city": "Oslo"}
    )


def test_a_row_may_come_in_other_forms():
    row = {"age": 31, "country": "DE"}
    forms = OrderedDict(row), namedtuple("Row", row)(**row), pd.Series(row), pd.DataFrame([row])
    assert {*map(read, [*forms, pl.DataFrame([row])])} == {read(row)}
    assert {*map(read, [[4, 5], np.array([4.0, 5.0]), {0: 4, 1: 5}])} == {read({"0": 4, "1": 5})}


ROWS = [
    {"age": 31.0, "city": "Oslo", "tags": ["a", "b"], "at": dt.datetime(2024, 5, 1, 9)},
    {"age": None, "city": None, "tags": [], "at": None},
]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(ROWS),
        pd.DataFrame(ROWS).convert_dtypes(),
        pd.DataFrame(ROWS).astype({"city": "category"}),
        pl.DataFrame(ROWS),
        pa.Table.from_pylist(ROWS),
        {name: column.to_numpy() for name, column in pd.DataFrame(ROWS).items()},
        dict(zip(ROWS[0], pa.Table.from_pylist(ROWS).columns, strict=True)),
        pl.DataFrame(ROWS).to_dict(),
    ],
)
def test_tables_read_as_their_rows_do(table):
    rows = read_raw_rows("contexts", table)
    assert [rows.row(i) for i in range(rows.size)] == [read(ROWS[0]), b""]


def looped():
    row = {}
    row["again"] = row
    return row


@pytest.mark.parametrize(
    ("context", "error", "words"),
    [
        ({"x": np.inf}, ValueError, r"context\['x'\] holds inf"),
        ({"x": [1.0, 1e31]}, ValueError, "must be finite"),
        ({"x": np.array([-np.inf])}, ValueError, "must be finite"),
        ({"x": 10**5000}, ValueError, "bits"),
        ({"x": b"raw"}, TypeError, "must be a number"),
        ({"x": 1j}, TypeError, "must be a number"),
        ({"x": ["a", 1.5]}, TypeError, "all text or all numbers"),
        ({"x": [[1, 2]]}, TypeError, "all text or all numbers"),
        ({"x": np.eye(2)}, ValueError, "one axis"),
        ({"x": np.ma.array([1.0, 2.0], mask=[0, 1])}, ValueError, "masked"),
        ({"x": np.array(["2024-01-31"], "M8[ns]")}, TypeError, "all text or all numbers"),
        (pl.DataFrame({"x": [1]}).lazy(), TypeError, "collect"),
        ({None: 1}, TypeError, "key"),
        ({"x": "a" * 65_537}, ValueError, "limit is 65,536"),
        ({"a" * 65_537: 1}, ValueError, "limit is 65,536"),
        ({"x": [0.5] * 4097}, ValueError, "limit is 4,096"),
        ({"x": np.zeros(4097)}, ValueError, "limit is 4,096"),
        (dict.fromkeys(map(str, range(2049)), 1), ValueError, "limit is 2,048"),
        (dict.fromkeys("abc", np.zeros(4096)), ValueError, "8,192"),
        (looped(), ValueError, "levels"),
        ("DE", TypeError, "must be a dict"),
        (pd.DataFrame({"x": [1, 2]}), ValueError, "2 rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_row_is_refused_by_name(context, error, words):
    with pytest.raises(error, match=words):
        read(context)


def test_a_bad_table_is_refused_by_row():
    with pytest.raises(ValueError, match=r"contexts\[1\]\['x'\] holds inf"):
        read_raw_rows("contexts", [{"x": 1}, {"x": np.inf}])
    with pytest.raises(TypeError, match="list of one dict"):
        read_raw_rows("contexts", {"x": 1})
    with pytest.raises(TypeError, match=r"contexts\.collect"):
        read_raw_rows("contexts", pl.DataFrame({"x": [1]}).lazy())
    with pytest.raises(ValueError, match="different lengths"):
        read_raw_rows("contexts", {"x": [1], "y": [1, 2]})
