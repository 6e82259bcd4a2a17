"""Reading logs, which is what leans on the dependencies, and on their versions."""

import zipfile
from datetime import datetime, timedelta

import pyarrow.csv
import pyarrow.parquet
import pytest

import dynucb
from tests.logs.samples import as_text, saved
from tests.platforms.test_readme import _scratch_folder, rows  # noqa: F401


def as_parquet(table):
    pyarrow.parquet.write_table(as_frame(table), "log.parquet")
    return "log.parquet"


def as_frame(table):
    return pyarrow.csv.read_csv(saved(table))


def as_old_windows_text(table):
    return saved(as_text(table, delimiter=";").encode("cp1252"))


def as_workbook(table):
    def cell(value):
        is_text = isinstance(value, str)
        return f'<c t="str"><v>{value}</v></c>' if is_text else f"<c><v>{value}</v></c>"

    cells = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in table)
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    sheet = '<sheet name="log" sheetId="1" r:id="s"/>'
    link = f'<Relationship Id="s" Type="{kinds}/worksheet" Target="worksheets/sheet1.xml"/>'
    book = f'<Relationship Id="b" Type="{kinds}/officeDocument" Target="xl/workbook.xml"/>'
    parts = {
        "_rels/.rels": f"<Relationships>{book}</Relationships>",
        "xl/workbook.xml": f'<workbook xmlns:r="{kinds}"><sheets>{sheet}</sheets></workbook>',
        "xl/_rels/workbook.xml.rels": f"<Relationships>{link}</Relationships>",
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{cells}</sheetData></worksheet>",
    }
    with zipfile.ZipFile("log.xlsx", "w") as file:
        for name, xml in parts.items():
            file.writestr(name, xml)
    return "log.xlsx"


@pytest.mark.parametrize("form", [saved, as_parquet, as_frame, as_old_windows_text, as_workbook])
def test_a_log_is_learned_in_every_form(form):
    bandit = dynucb.fit(form(rows()), "bandit", arm="ad", reward="click", features=["age", "city"])
    visits = pyarrow.table({"city": ["Zürich", "Oslo"], "age": [30, 30]})
    assert bandit.probabilities_many(visits, ["wine", "skis"]).argmax(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize("zone", ["+09:00", "-03:30", "Asia/Tokyo"])
def test_a_time_in_any_zone_is_read_off_the_wall_clock(zone):
    offset = {"Asia/Tokyo": "+09:00"}.get(zone, zone)
    times = [datetime.fromisoformat(f"2024-01-31T{hour:02}:00{offset}") for hour in range(24)]
    log = {"ad": ["wine"] * 24, "click": [hour > 17 for hour in range(24)]}

    def mean_after(at):
        table = pyarrow.table(log | {"at": at})
        bandit = dynucb.fit(table, "bandit", arm="ad", reward="click", features="at")
        return bandit.predict({"at": times[20]}).mean

    zoned = pyarrow.array(times, pyarrow.timestamp("s", zone))
    assert mean_after(zoned) == mean_after([time.replace(tzinfo=None) for time in times])


def test_a_duration_is_its_seconds():
    log = {"ad": ["wine"] * 20, "click": [0, 1] * 10, "wait": [10, 90] * 10}
    policy = dynucb.fit(log, arm="ad", reward="click", features="wait")
    assert policy.predict({"wait": timedelta(seconds=90)}).mean == policy.predict({"wait": 90}).mean
