"""Files as databases, Spark and spreadsheets export them: the right rows, or the reason why not."""

from datetime import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dynucb
from dynucb.cli import main
from tests.logs.samples import as_text, read, saved

ROLES = {"arm": "ad", "reward": "click"}


def parquet(name="log.parquet", **columns):
    pq.write_table(pa.table({"ad": ["skis", "wine"], "click": [1, 0]} | columns), name)
    return name


@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary(), pa.binary(4)])
def test_strings_that_were_stored_as_bytes(kind):
    words = pa.array([b"skis", "thé".encode()], kind)
    found = read(parquet(ad=words, u=words, w=words), user="u", features="w")
    assert found["ad"] == found["u"] == found["w"] == ["skis", "thé"]


@pytest.mark.parametrize("places", [0, 1, 10])
def test_ids_that_were_stored_as_decimals(places):
    ids = pa.array([Decimal(7), Decimal(10**18)], pa.decimal128(38, places))
    assert read(parquet(ad=ids))["ad"] == ["7", str(10**18)]
    policy = dynucb.fit(parquet(u=ids), "linucb:per=user", user="u", **ROLES)
    assert policy.weights(user=7).any()
    policy.forget(7)
    assert not policy.weights(user=7).any()


@pytest.mark.parametrize("name", ["x.parquet.gzip", "part-00000", "x.csv", "x.snappy.parquet"])
def test_parquet_under_any_name(name):
    assert read(parquet(name)) == {"ad": ["skis", "wine"], "click": [1, 0]}


@pytest.mark.parametrize(
    ("text", "clash"),
    [
        ("ad,u,click\n7,a,1\n8,a,0\n7.0,a,1\n8.0,a,0", "'ad' has both '7' and '7.0'"),
        ("ad,u,click\na,-12.00,1\na,-12,0", "'u' has both '-12' and '-12.00'"),
    ],
)
def test_an_id_with_and_without_a_point_is_a_clash(text, clash):
    with pytest.raises(ValueError, match=clash):
        read(saved(text), user="u")


def test_ids_that_only_look_like_numbers_stay_apart():
    ids = ["1.10", "1.1", "007", "7", "1e5", "12e345", "#1"]
    assert read(saved([["ad", "click"], *([each, 0] for each in ids)]))["ad"] == ids


@pytest.mark.parametrize("rounded", ["1.23457E+15", "1E+11", "9,87654e+17", "1.2345678E15"])
@pytest.mark.parametrize("column", ["ad", "u"])
def test_ids_that_a_spreadsheet_has_rounded(rounded, column):
    header = ["ad", "u"] if column == "ad" else ["u", "ad"]
    with pytest.raises(ValueError, match=f"'{column}' in row 3 .* has rounded the ids"):
        read(saved([[*header, "click"], [12, 1, 0], [rounded, 1, 0]]), user="u")


def test_ids_that_a_float_has_rounded():
    with pytest.raises(ValueError, match=r"row 2 .* has rounded the ids"):
        read(parquet(ad=[1.0, 2.0**53]))


@pytest.mark.parametrize(
    "words",
    [
        ['"big', "b", "c", 'disk 5"'],
        ['"', "b", '"', "d"],
        ['"Best" skis', "b"],
        ['"never closed', "b"],
        ['a 5" disk', 'a "b" c'],
    ],
)
@pytest.mark.parametrize("order", [1, -1], ids=["last", "first"])
@pytest.mark.parametrize("above", [0, 150])
def test_quotes_in_a_tsv_that_does_not_quote_are_text(words, order, above):
    words = ["plain"] * above + words
    rows = [["ad", "click", "w"], *(["a", "1", word] for word in words)]
    text = "".join("\t".join(row[::order]) + "\n" for row in rows)
    assert read(saved(text, "log.tsv"), features="w")["w"] == words


@pytest.mark.parametrize("mark", ",;|")
def test_stray_quotes_swallow_no_rows_under_any_delimiter(mark):
    text = 'w,ad,click\n"Heroes,a,1\nplain,b,0\nvinyl 12",a,0\nx,b,1\n'.replace(",", mark)
    assert read(saved(text), features="w")["w"] == ['"Heroes', "plain", 'vinyl 12"', "x"]


def test_an_address_over_two_lines_is_one_field():
    text = 'ad,click,w\na,1,"Flat 2\nHigh St, Leeds, UK"\nb,0,x\n'
    assert read(saved(text), features="w")["w"] == ["Flat 2\nHigh St, Leeds, UK", "x"]


def test_a_tsv_may_still_quote():
    text = 'ad\tw\tclick\na\t"two\nlines"\t1\nb\t"a\ttab and ""this"""\t0\n'
    assert read(saved(text, "log.tsv"), features="w")["w"] == ["two\nlines", 'a\ttab and "this"']


@pytest.mark.parametrize(
    ("field", "word"),
    [
        (r'"say \"hi\", then go"', 'say "hi", then go'),
        (r'"5\""', '5"'),
        (r'"{\"k\":\"v\"}"', '{"k":"v"}'),
        (r'"C:\dir\"', "C:\\dir\\"),
        (r"C:\new", r"C:\new"),
    ],
)
def test_quotes_that_spark_has_escaped(field, word):
    text = f'ad,w,click\na,{field},1\nb,"x, y",0\n'
    assert read(saved(text), features="w") == {
        "ad": ["a", "b"],
        "click": [1, 0],
        "w": [word, "x, y"],
    }


@pytest.mark.parametrize(
    "prices",
    [
        ["EUR 5.50", "EUR 1,200.00"],
        ["5,50 EUR", "1.200,00 EUR"],
        ["USD5.5", "USD1200"],
        ["R$ 5,50", "R$ 1.200,00"],
        ["US$5.50", "$1200"],
        ["5,50 kr", "1 200 kr"],
        ["5,5 zł", "1200 zł"],
        ["5.5 TRY", "1200 TRY"],
    ],
)
def test_prices_with_a_currency_code_are_numbers(prices):
    path = saved([["ad", "click", "w"], *(["a", price, price] for price in prices)])
    assert read(path, features="w") == {"ad": ["a", "a"], "click": [5.5, 1200], "w": [5.5, 1200]}


def test_two_currencies_are_not_added_up():
    with pytest.raises(ValueError, match=r"row 3 .* 'USD 5', but other rows have another currency"):
        read(saved("ad,click\na,JPY 500\nb,USD 5"))
    with pytest.raises(ValueError, match=r"row 3 .* '€5', but other rows have another currency"):
        read(saved("ad,click\na,$500\nb,€5"))


def test_a_minus_at_the_end():
    assert read(saved("ad;click\na;1,250,000.50\nb;2.50-"))["click"] == [1_250_000.5, -2.5]


@pytest.mark.parametrize("word", ["<NA>", "NaT"])
def test_what_pandas_writes_for_a_gap(word):
    found = read(saved(f"ad,click,w\na,1,{word}\nb,0,3"), features="w")
    np.testing.assert_array_equal(found["w"], [np.nan, 3])


@pytest.mark.parametrize("word", ["NULL", r"\N", "None"])
def test_a_word_for_a_missing_user_is_pointed_out(word):
    with pytest.warns(UserWarning, match="row 3 .* counts as one user's id"):
        dynucb.fit(saved(f"u,ad,click\n7,a,1\n{word},b,0"), user="u", **ROLES)


def test_a_spreadsheets_numbers_for_days_are_pointed_out():
    path = saved("day,income,ad,click\n45296,45296,a,1\n45301,45301,b,0")
    dynucb.fit(path, features="income", **ROLES)
    with pytest.warns(UserWarning, match="'day' counts as plain numbers"):
        dynucb.fit(path, features="day", **ROLES)


@pytest.mark.parametrize(("column", "text"), [("click", ""), ("p", "NA"), ("p", "0")])
def test_the_cell_at_fault_is_named_and_not_a_decimal_below_it(column, text):
    rows = [["ad", "click", "p"], ["a", 1, 1], ["b", 0.5, 0.5]]
    rows[1][rows[0].index(column)] = text
    with pytest.raises(ValueError, match=f"'{column}' in row 2 "):
        read(saved(rows), propensity="p")


@pytest.mark.parametrize("text", ["a|b", "a, b", "a;b", "{a,b}", "('a', 'b')", "{'b', 'a'}"])
def test_the_arms_on_offer_as_exports_list_them(text):
    path = saved([["ad", "click", "on"], ["a", 1, text], ["c", 0, "c"]])
    assert dynucb.fit(path, available="on", **ROLES).arms == ["a", "b", "c"]


def test_a_mark_in_an_arms_name_separates_nothing():
    path = saved(
        [["ad", "click", "on"], ["wine, red", 1, "wine, red"], ["(2 for 1)", 0, "(2 for 1)"]]
    )
    assert dynucb.fit(path, available="on", **ROLES).arms == ["(2 for 1)", "wine, red"]


@pytest.mark.parametrize("pattern", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y 00:00", None])
def test_a_feature_of_dates_is_a_date(pattern):
    days = np.arange("2024-01-01", "2024-03-01", dtype="datetime64[D]").astype("M8[us]").tolist()
    spelled = [day.strftime(pattern) if pattern else day for day in days]
    log = {"ad": ["a"] * 60, "click": [day.weekday() > 4 for day in days], "w": spelled}
    assert read(log, features="w")["w"] == days
    dynucb.fit(log, features="w", **ROLES).save("policy.npz")
    policy = dynucb.load("policy.npz")
    sunday, wednesday = (
        policy.predict({"w": datetime(2024, 3, 3)}),
        policy.predict({"w": "2024-03-06"}),
    )
    assert sunday.mean > wednesday.mean + 0.5
    assert policy.predict({"w": spelled[5]}).mean == policy.predict({"w": days[5]}).mean


def test_dates_that_could_mean_either_are_not_guessed():
    log = {"ad": ["a", "a"], "click": [0, 1], "w": ["01/02/2024", "03/02/2024"]}
    with pytest.warns(UserWarning, match="whether the day or the month comes first in column 'w'"):
        assert dynucb.fit(log, features="w", **ROLES).feature_names[1] == "w=01/02/2024"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("ad;click\r\nthé;1\r\nb;0\r\n", "cp1252"), ("ad\tclick\r\nthé\t1\r\nb\t0\r\n", "utf-16")],
)
def test_excels_encodings_need_no_flag_and_do_not_bind_the_item_table(text, encoding):
    items = saved("ad,price\nthé,1\nb,2\n", "items.csv")
    assert dynucb.fit(saved(text.encode(encoding)), items=items, **ROLES).arms == ["b", "thé"]


@pytest.mark.parametrize("word", ["AéA", "Ã", "播救", "👨\u200d🔬", "31 ℃"])
def test_utf_8_is_never_taken_for_another_encoding(word):
    assert read(saved(f"ad,click\n{word},1"))["ad"] == [word]


@pytest.mark.parametrize(
    ("cells", "rewards"),
    [
        (["WAHR", "FALSCH"], [1, 0]),
        (["VRAI", "FAUX"], [1, 0]),
        (["VERDADERO", "FALSO"], [1, 0]),
        ([" $5.00 ", " $(2.00)", " $-   "], [5, -2, 0]),
        (["$ 5.00", "($2.00)", "$ -"], [5, -2, 0]),
        ([" 5.00 ", "(2.00)", " - "], [5, -2, 0]),
        (["5,00 €", "-2,00 €", "-   €"], [5, -2, 0]),
    ],
)
def test_rewards_as_excel_formats_them(cells, rewards):
    assert read(saved("ad;click\n" + "".join(f"a;{cell}\n" for cell in cells)))["click"] == rewards


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_days_that_were_put_end_to_end(mark):
    text = f"{mark}ad,click\na,1\n{mark}ad,click\n{mark}ad,click\nb,0\n"
    assert read(saved(text)) == {"ad": ["a", "b"], "click": [1, 0]}


def test_a_row_without_a_user_is_a_stranger():
    path = saved("ad,u,click\na,ann,1\nb,,0\n")
    assert read(path, user="u")["u"] == ["ann", None]
    assert dynucb.fit(path, user="u", **ROLES).policy.n_updates == 2
    with pytest.raises(ValueError, match=r"'u' in row 3 .* needs a user .* take strangers"):
        dynucb.fit(path, "dynucb", user="u", **ROLES)


def test_an_empty_reward_names_the_flag_that_then_works(capsys):
    command = [
        "fit",
        saved("ad,click\na,1\nb,\nb,NULL"),
        "--arm",
        "ad",
        "--reward",
        "click",
        "--out",
        "p.npz",
    ]
    assert main(command) == 1
    assert "--missing-reward 0" in capsys.readouterr().err
    assert main([*command, "--missing-reward", "0"]) == 0
    assert read("log.csv", missing_reward=-1)["click"] == [1, -1, -1]


def many_decimals(last, mark=","):
    """A column with enough different numbers to be converted as it is read, and then one cell."""
    cells = [f"{100 + i / 50:.2f}" for i in range(3000)]
    rows = [["w", "ad", "click"], *([w, "a", "1"] for w in [*cells, last])]
    return cells, saved(as_text(rows, delimiter=mark))


@pytest.mark.parametrize("block", [30_000, 2**22])
def test_decimals_that_are_converted_early_follow_the_same_rules(block, monkeypatch):
    monkeypatch.setattr("dynucb.logs._delimited.BLOCK", block)
    cells, path = many_decimals("1.234", ";")
    assert read(path, features="w")["w"] == [*map(float, cells), 1.234]
    assert read(path, features="w", categorical="w")["w"] == [*cells, "1.234"]
    assert read(path, features="w", user="w")["u"] == [*cells, "1.234"]
    with pytest.raises(ValueError, match=r"row 3002 .* '1,5', which is not a number"):
        read(many_decimals("1,5", ";")[1], features="w")


def test_a_leading_zero_among_many_decimals_makes_them_codes():
    cells, path = many_decimals("038")
    assert read(path, features="w")["w"] == [*cells, "038"]


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("first_gap", [0, 500])
def test_many_decimals_with_gaps(mark, first_gap):
    numbers = np.random.default_rng(0).normal(size=3000).round(4)
    texts = [str(number).replace(".", mark) for number in numbers]
    for i, word in zip(range(first_gap, 3000, 100), ["", "NA", "null"] * 10, strict=False):
        numbers[i], texts[i] = np.nan, word
    found = read(saved("ad;click;w\n" + "".join(f"a;1;{t}\n" for t in texts)), features="w")
    np.testing.assert_array_equal(found["w"], numbers)


def test_many_decimal_commas_settle_another_column_and_clash_with_a_point(monkeypatch):
    text = "ad;click;w\n" + "".join(f"a;1,250;{i},5\n" for i in range(3000))
    assert read(saved(text), features="w")["click"][0] == 1.25
    monkeypatch.setattr("dynucb.logs._delimited.BLOCK", 20_000)
    with pytest.raises(ValueError, match=r"row 3002 .* '7\.5'"):
        read(saved(text.replace("1,250", "1") + "a;1;7.5\n"), features="w")


def test_a_no_break_space_makes_no_new_category():
    log = {"ad": ["a"] * 3, "click": [1, 1, 0], "w": ["New York", "New\xa0York", "Rome"]}
    policy = dynucb.fit(log, features="w", **ROLES)
    assert policy.feature_names == ["intercept", "w=New York", "w=Rome"]
    assert policy.predict({"w": "New\xa0York"}).mean == policy.predict({"w": "New York"}).mean
