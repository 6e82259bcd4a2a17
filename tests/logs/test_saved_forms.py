"""A log gives the same result however it was saved."""

import csv
import gzip
import json
import unicodedata
from datetime import datetime, timedelta, timezone
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pytest

from tests.logs.samples import as_columns, as_text, changed, outcome, sample, saved

ROWS = sample()
HEAD, BODY, TEXT = ROWS[0], ROWS[1:], as_text(ROWS)


def comma(text):
    return text.replace(".", ",")


def grouped(thousands, mark):
    return lambda text: f"{float(text):,.2f}".translate({ord(","): thousands, ord("."): mark})


def dated(pattern):
    """Newest first, so that the dates must really be read."""
    spelled = changed(ROWS, time=lambda text: datetime.fromisoformat(text).strftime(pattern))
    return [HEAD, *spelled[:0:-1]]


def zoned(text):
    zone = timezone(timedelta(hours=int(text[-5:-3]) % 23 - 11))
    return datetime.fromisoformat(f"{text}Z").astimezone(zone).isoformat()


FORMS = {
    "clean": TEXT,
    "semicolons and decimal commas": as_text(changed(ROWS, p=comma, income=comma), delimiter=";"),
    "quoted decimal commas": changed(ROWS, p=comma, income=comma),
    "thousands commas": changed(ROWS, income=grouped(",", ".")),
    "thousands points": as_text(changed(ROWS, p=comma, income=grouped(".", ",")), delimiter=";"),
    "thousands spaces": changed(ROWS, income=grouped("\u202f", ",")),
    "prices": changed(ROWS, income=lambda text: f"${text}"),
    "percentages": changed(ROWS, click=lambda text: f"{100 * int(text)}%"),
    "exponents": changed(ROWS, income=lambda text: f"{float(text):.9E}"),
    "tabs": as_text(ROWS, delimiter="\t"),
    "bars": as_text(ROWS, delimiter="|"),
    "byte-order mark": "\ufeff" + as_text(ROWS, quoting=csv.QUOTE_ALL),
    "CRLF": as_text(ROWS, lineterminator="\r\n"),
    "CR": as_text(ROWS, lineterminator="\r"),
    "mixed line ends": TEXT.replace("\n", "\r\n", 9).rstrip(),
    "title": 'Clicks by arm, "final"\nExported;2024\n\n' + TEXT,
    "title that is a column's name": "click,,,,,,,\n" + TEXT,
    "sep line": "sep=;\n" + as_text(ROWS, delimiter=";"),
    "empty rows": [HEAD, [], *BODY[:9], ["  "], [""] * 8, *BODY[9:], [""] * 8, []],
    "TRUE and FALSE": changed(ROWS, click={"0": "FALSE", "1": "TRUE"}.get, member=str.upper),
    "t and f": changed(ROWS, click={"0": "f", "1": "t"}.get),
    "letter case in the header": [[f"{name.upper()} " for name in HEAD], *BODY],
    "spaces": changed(ROWS, arm=lambda text: f" {text} ", p=lambda text: f" {text} "),
    "decomposed accents": unicodedata.normalize("NFD", TEXT),
    "trailing delimiter": [[*row, ""] for row in ROWS],
    "trailing delimiter in the header": [[*HEAD, ""], *BODY],
    "trailing delimiter below it": [HEAD, *([*row, ""] for row in BODY)],
    "quoted line ends": [["a\nnote", *HEAD], *(['two\r\n"lines"', *row] for row in BODY)],
    "a space after each comma": "".join(", ".join(f'"{c}"' for c in row) + "\n" for row in ROWS),
    "doubled line ends": TEXT.replace("\n", "\r\r\n"),
    "files end to end": as_text(ROWS[:50]) + "\ufeff" + as_text([HEAD, *ROWS[50:]]),
    "German flags": changed(ROWS, click={"0": "FALSCH", "1": "WAHR"}.get),
    "currency codes": changed(ROWS, income=lambda text: f"{text} EUR"),
    "columns reversed": [row[::-1] for row in ROWS],
    "newest first": dated("%Y-%m-%dT%H:%M:%SZ"),
    "day first": dated("%d/%m/%Y %H:%M"),
    "month first": dated("%m/%d/%y %I:%M:%S %p"),
    "dotted dates": dated("%d.%m.%Y %H:%M:%S"),
    "slashed dates": dated("%Y/%m/%d %H:%M:%S UTC"),
    "month names": dated("%a, %d %b %Y %H:%M:%S +0000"),
    "month names first": dated("%B %d, %Y %I:%M %p"),
    "times as numbers": dated("%j.%H%M"),
    "time zones": [HEAD, *changed(ROWS, time=zoned)[:0:-1]],
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form(form, clean):
    assert outcome(saved(FORMS[form])) == clean


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_an_encoding_needs_no_name(encoding, clean):
    assert outcome(saved(TEXT.encode(encoding))) == outcome("log.csv", encoding=encoding) == clean


def test_a_rare_encoding_that_is_named(clean):
    assert outcome(saved(TEXT.encode("mac-roman")), encoding="mac-roman") == clean


def test_a_rare_delimiter_that_is_named(clean):
    assert outcome(saved(as_text(ROWS, delimiter="~")), delimiter="~") == clean


def test_gzip(clean):
    assert outcome(saved(gzip.compress(TEXT.encode()), "LOG.CSV.GZ")) == clean


def typed():
    frame = pd.DataFrame(as_columns(ROWS)).astype({"income": float, "p": float, "click": int})
    return frame.assign(member=frame["member"] == "true", time=pd.to_datetime(frame["time"]))


def test_json_lines(clean):
    records = typed().astype({"time": str}).to_dict("records")
    lines = [json.dumps({key.title(): record[key] for key in record}) for record in records]
    assert outcome(saved("\ufeff" + "\r\n\n".join(lines), "log.jsonl")) == clean


@pytest.mark.parametrize("name", ["log.parquet", "it's [a] lo?*.parquet"])
def test_parquet_under_any_name_and_beside_its_look_alikes(name, clean):
    frame = typed().rename(columns={"arm": 'the "arm"; --'})
    frame["time"] = frame["time"].dt.tz_localize("UTC")
    duckdb.from_df(frame[::-1]).write_parquet("written")
    Path("written").rename(name)
    saved("not Parquet", "it's a log.parquet")
    assert outcome(name, arm='the "arm"; --') == clean


def test_data_frames(clean):
    frame = typed()
    assert outcome(frame.convert_dtypes()) == clean
    assert outcome(frame.astype({"arm": "category"}).sample(frac=1, random_state=0)) == clean
    assert outcome(pl.DataFrame(frame.to_dict("list"))) == clean


def test_the_size_of_a_chunk_does_not_show(clean, monkeypatch):
    monkeypatch.setattr("dynucb.logs._delimited.BLOCK", 200)
    assert outcome(saved(FORMS["day first"])) == outcome(saved(FORMS["empty rows"])) == clean


def test_chunks_with_quotes_and_without_may_alternate(monkeypatch):
    monkeypatch.setattr("dynucb.logs._delimited.BLOCK", 200)
    plain = changed(ROWS, city=lambda text: text.replace(",", ""))
    noted = [["a\nb" if i % 20 == 7 else "note", *row] for i, row in enumerate(plain)]
    noted.insert(40, [""] * 9)
    text = as_text(noted, lineterminator="\r\n")
    assert outcome(saved(text)) == outcome(as_columns(plain))
    with pytest.raises(ValueError, match="'p' in row 122 "):
        outcome(saved(text.rstrip() + "x"))
