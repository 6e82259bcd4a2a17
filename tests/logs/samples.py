"""A small log, as rows of text that tests can save in many ways."""

import csv
import io
import warnings

import numpy as np

import dynucb
from dynucb.logs import Dialect, Log, Roles

HEADER = ["time", "user", "arm", "city", "income", "member", "click", "p"]
FEATURES = ["city", "income", "member"]
ROLES = {"arm": "arm", "reward": "click", "user": "user", "time": "time", "features": FEATURES}


def sample(n_rows=120):
    """The header and the rows."""
    random, start = np.random.default_rng(0), np.datetime64("2024-01-05T08:00:00")
    return [list(HEADER)] + [
        [
            str(start + np.timedelta64(257 * i, "m")).replace("T", " "),
            str(random.choice(["007", "7", "NA", "ann"])),
            str(random.choice(["café", "01", "NA"])),
            str(random.choice(["Zürich", "Oslo", "New York, NY"])),
            f"{random.uniform(500, 90_000):.2f}",
            str(random.choice(["true", "false"])),
            str(int(random.random() < 0.4)),
            f"{random.uniform(0.2, 0.5):.3f}",
        ]
        for i in range(n_rows)
    ]


def changed(rows, **changes):
    """The rows, with a function applied to each named column."""
    return rows[:1] + [
        [changes.get(name, str)(cell) for name, cell in zip(rows[0], row, strict=True)]
        for row in rows[1:]
    ]


def with_cell(rows, number, name, text):
    """`number` counts as a spreadsheet does, with the header as 1."""
    rows = [list(row) for row in rows]
    rows[number - 1][rows[0].index(name)] = text
    return rows


def as_text(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return stream.getvalue()


def as_columns(rows):
    return {name: list(cells) for name, *cells in zip(*rows, strict=True)}


def saved(content, name="log.csv"):
    """Write rows, text or bytes into the working folder."""
    content = as_text(content) if isinstance(content, list) else content
    with open(name, "wb") as file:  # noqa: PTH123
        file.write(content.encode() if isinstance(content, str) else content)
    return name


def read(source, format=None, **roles):
    """The rows as they were understood: each one's arm, reward, user and raw features."""
    log = Log(
        source, Roles(**{"arm": "ad", "reward": "click"} | roles), Dialect(format=format), False
    )
    rows = log.load(log.values(None))
    columns = {"ad": np.array(log.arms)[rows.arms], "click": rows.rewards} | rows.values
    columns |= {"u": rows.users} if "user" in roles else {}
    return {name: column.tolist() for name, column in columns.items()}


def outcome(log, **options):
    """All that `evaluate` says, which depends on every cell and on the order of the rows."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        policies = ["uniform", "linucb", "linucb:per=user"]
        return dynucb.evaluate(log, policies, **ROLES | {"propensity": "p"} | options).to_json()
