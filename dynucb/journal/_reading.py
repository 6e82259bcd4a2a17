"""Read a ledger's decisions, while it may be serving."""

import contextlib
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dynucb.journal._database import DATABASE, Database, State
from dynucb.journal._entries import Entry, unpack
from dynucb.journal._migration import OLD_DATABASE, import_old_files

_ROWS = 2048  # at a time, since no erasure can finish during a read
_PENDING_SHARE = 0.01


def is_ledger(source: object) -> bool:
    if not isinstance(source, str | os.PathLike):
        return False
    return any(os.path.isfile(Path(source, name).expanduser()) for name in (DATABASE, OLD_DATABASE))  # noqa: PTH113


@contextlib.contextmanager
def reading(source: str | os.PathLike[str]) -> Iterator[Database]:
    """Its database. That of an old service is a temporary one, and its folder stays as it is."""
    folder = Path(source).expanduser().absolute()
    if not is_ledger(folder):
        fault = f"has no {DATABASE}" if folder.is_dir() else "is no folder"
        raise FileNotFoundError(f"{source} is not the folder of a Ledger: it {fault}")
    with contextlib.closing(Database(folder, "ro")) as database:
        if (folder / DATABASE).exists() and database.has_tables():
            yield database
            return
    with contextlib.closing(Database(folder, "temporary")) as database:
        with database:
            database.make_tables()
            if (folder / OLD_DATABASE).exists():
                import_old_files(database, sys.maxsize)
        yield database


def entries(database: Database, now: float) -> Iterator[tuple[int, Entry]]:
    """Each decision that is not erased, as it stands at `now`, with its number, oldest first."""
    query = f"SELECT {Entry.COLUMNS} FROM decisions WHERE number > ? AND number <= ? LIMIT {_ROWS}"
    after, (_, last) = 0, database.span()
    while rows := database.run(query, after, last):
        after = rows[-1][0]
        yield from ((row[0], Entry(row, now)) for row in rows if row[3] != State.ERASED)


def slots(entry: Entry) -> Iterator[dict[str, Any]]:
    """The rows of `Ledger.decisions`."""
    unrewarded = "pending" if entry.is_pending else "timed out"
    for slot, (arm, reward) in enumerate(zip(entry.arms, entry.rewards, strict=True)):
        status, chance = unrewarded if math.isnan(reward) else "rewarded", entry.propensity(slot)
        yield {
            "id": entry.id,
            "time": entry.time,
            "user": entry.user,
            "context": entry.context,
            "offer": entry.offer,
            "features": None if (table := entry.features) is None else table.tolist(),
            "position": slot,
            "arm": arm,
            "propensity": None if math.isnan(chance) else chance,
            "reward": None if status == "pending" else entry.earned(slot),
            "status": status,
        }


def count_usable(database: Database, now: float) -> tuple[int, str | None]:
    """The number of the last decision to judge a policy by, and a warning if that is not fair.

    A click comes sooner than its absence is known. So the finished ones among recent decisions
    look better than they are, and are left out, unless at most 1% of all so far are pending.
    """
    query = f"SELECT number, rewards FROM decisions WHERE state < {State.CLOSED} AND deadline > ?"
    rows = database.run(query, now)
    pending = np.sort([n for n, rewards in rows if any(map(math.isnan, unpack(rewards)))])
    first, last = database.span()
    ends, counts = np.append(pending - 1, last), np.arange(len(pending) + 1)
    best = np.flatnonzero(counts <= _PENDING_SHARE * (ends - first + 1))[-1]
    if 2 * (ends[best] - first + 1 - best) >= last - first + 1 - len(pending):
        return int(ends[best]), None
    return last, (
        f"{len(pending):,} decision(s) still wait for a reward, and are left out. If only clicks "
        "are sent, the others look better than they are. Try again once the time-out has passed."
    )
