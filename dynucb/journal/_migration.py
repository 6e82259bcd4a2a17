"""The folder of the first example service, which is version 1 of the format."""

import contextlib
import json
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dynucb.decisions import Decision
from dynucb.journal._database import Database, State
from dynucb.journal._entries import Visit, pack
from dynucb.journal._json import to_json

OLD_DATABASE, _OLD_LOG = "decisions.sqlite", "log.jsonl"
_START = '{"time": '  # of each line of the log. One that was cut short runs into the next.


def import_old_files(database: Database, n_updates: int) -> None:
    """Copy all into new tables, with an event for each reward that the checkpoint lacks.

    Decisions count as closed today, so that retention gives them its whole term.
    """
    folder, now = database.folder, time.time()
    pending, settled = _read_old_database(folder / OLD_DATABASE)
    exact = {d.id: d for d in [*(d for d, _ in pending), *(d for d, *_ in settled)]}
    deadlines = {decision.id: deadline for decision, deadline in pending}

    def number_of(old_id: str) -> int | None:
        found = database.run("SELECT number FROM decisions WHERE old_id = ?", old_id)
        return found[0][0] if found else None

    def record(visit: Visit, decision: Decision, old_id: str, moment: float) -> int:
        state = State.WAITING if old_id in deadlines else State.CLOSED
        return visit.record(
            database, decision, 0, moment, deadlines.get(old_id, now), state, old_id
        )

    def set_reward(number: int | None, reward: float) -> None:
        database.run("UPDATE decisions SET rewards = ? WHERE number = ?", pack([reward]), number)

    # Those without an outcome that are not pending were erased with their user.
    known = {line["id"] for line in _lines(folder) if line["event"] != "decision"} | exact.keys()
    timed_out = set()
    for line in _lines(folder):
        if line["event"] == "decision" and line["id"] in known:
            arms, table = list(line["candidates"]), np.array(list(line["candidates"].values()))
            visit = Visit(line["user"], None, to_json(arms), table.astype(float))
            decision = exact.get(line["id"]) or Decision.of(
                arms.index(line["arm"]), features=table, arms=arms, propensity=line["propensity"]
            )
            record(visit, decision, line["id"], line["time"])
        elif line["event"] == "reward":
            set_reward(number_of(line["id"]), line["reward"])
        elif line["id"] in exact:
            timed_out.add(line["id"])
    for old_id, decision in exact.items():
        if number_of(old_id) is None:  # The log was rotated, so the offer is unknown.
            record(Visit(decision.user, None, "0"), decision, old_id, now)
    for decision, reward, count in settled:
        if decision.id not in timed_out:
            set_reward(number_of(decision.id), reward)
        if count > n_updates:
            values = number_of(decision.id), pack([reward])
            database.run("INSERT INTO events VALUES (NULL, ?, NULL, ?)", *values)


def _read_old_database(path: Path) -> tuple[list[Any], list[Any]]:
    queries = (
        "SELECT decision, deadline FROM pending ORDER BY deadline",
        "SELECT decision, reward, number FROM settled ORDER BY number",
    )
    try:
        with contextlib.closing(sqlite3.connect(path)) as old:
            pending, settled = (
                [(Decision.from_json(text), *rest) for text, *rest in old.execute(query)]
                for query in queries
            )
    except sqlite3.Error as error:
        raise ValueError(f"{path} is not the database of the example service: {error}") from None
    return pending, settled


def _lines(folder: Path) -> Iterator[dict[str, Any]]:
    with contextlib.suppress(FileNotFoundError), (folder / _OLD_LOG).open(errors="replace") as file:
        for line in file:
            with contextlib.suppress(ValueError):
                yield json.loads(_START + line.rpartition(_START)[2])


def delete_old_files(folder: Path) -> None:
    """An erasure could not reach a user in them."""
    for name in _OLD_LOG, f"{OLD_DATABASE}-journal", OLD_DATABASE:
        (folder / name).unlink(missing_ok=True)
