import codecs
import csv
import io

import pytest

from dynucb.datasets import lastfm
from dynucb.datasets._files import Files
from dynucb.datasets._tables import Table
from tests.datasets.samples import as_text, assert_same, lastfm_tables


def exported(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


RESAVED = {
    "crlf": lambda rows: as_text(rows).replace("\n", "\r\n"),
    "cr": lambda rows: as_text(rows).replace("\n", "\r"),
    "no last line end": lambda rows: as_text(rows)[:-1],
    "commas": exported,
    "semicolons": lambda rows: exported(rows, delimiter=";"),
    "quoted tabs": lambda rows: exported(rows, delimiter="\t"),
    "all quoted": lambda rows: exported(rows, quoting=csv.QUOTE_ALL),
    "other header": lambda rows: as_text([[f" {n.upper()} " for n in rows[0]], *rows[1:]]),
    "empty rows": lambda rows: exported([[], *rows[:3], [], ["", ""], *rows[3:], [" "]]),
    "title": lambda rows: "Export of userID, 2011\n\n" + as_text(rows),
    "columns reversed": lambda rows: as_text([row[::-1] for row in rows]),
    "index column": lambda rows: exported([[i or "", *row] for i, row in enumerate(rows)]),
    "last column empty": lambda rows: as_text([[*row, ""] for row in rows]),
    "floats": lambda rows: as_text([[float(c) if type(c) is int else c for c in r] for r in rows]),
}


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
def test_files_saved_another_way_give_the_same_data(folder, small, resave):
    for name, rows in lastfm_tables().items():
        (folder / name).write_bytes(resave(rows).encode("latin-1"))
    assert_same(lastfm(folder), small)


def test_utf8_with_a_byte_order_mark_gives_the_same_data(folder, small):
    for name, rows in lastfm_tables().items():
        (folder / name).write_bytes(codecs.BOM_UTF8 + exported(rows).encode())
    assert_same(lastfm(folder), small)


def test_utf16_is_refused_with_the_encodings_that_work(folder):
    (folder / "tags.dat").write_text(as_text(lastfm_tables()["tags.dat"]), "utf-16")
    with pytest.raises(ValueError, match=r"tags\.dat, line 1: .* Latin-1 or UTF-8"):
        lastfm(folder)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: .* no header with the columns a, b"),
        ("1\t2\n3\t4\n", r"line 1: found '1\\t2', and no header"),
        ("a\tb\tA\n1\t2\t3\n", "line 1: two columns are named a"),
        ("title\na\tb\n1\t2\n\n3\tx\n", "line 5: b is 'x'"),
        ("a\tb\n1\t\n", "line 2: b is empty"),
        ("a\tb\n1\t-2\n", "line 2: b is '-2'"),
        ("a;b\n1;2.000\n", "line 2: b is '2.000'"),
        ("a,b\n1,2,345\n", "line 2: the header has 2 columns, but '1,2,345' has 3"),
        ("a\tb\tc\n1\t2\t3\n1\t2", "line 3: the header has 3 columns"),
        ("a\tb\n1\t" + "9" * 30, "line 2: b is '999"),
    ],
)
def test_a_doubtful_table_is_refused_with_file_line_and_cause(tmp_path, text, message):
    (tmp_path / "table.dat").write_text(text)
    with pytest.raises(ValueError, match=rf"table\.dat, {message}"):
        Table(Files(tmp_path), "table.dat", ["a", "b"]).numbers()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,rock\n1,pop\n", "line 3: a 1 is above too"),
        ("a,b\n1,rock, pop\n", "line 2: .* needs quotes"),
    ],
)
def test_doubtful_tags_are_refused(tmp_path, text, message):
    (tmp_path / "tags.dat").write_text(text)
    with pytest.raises(ValueError, match=message):
        Table(Files(tmp_path), "tags.dat", ["a", "b"]).texts()
