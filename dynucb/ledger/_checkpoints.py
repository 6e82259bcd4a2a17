"""Write the checkpoint, and then drop what it makes needless. The caller holds `exclusive`."""

import contextlib
import threading
import time
from pathlib import Path

from dynucb.journal import (
    CHECKPOINT,
    PATIENCE,
    PERSONAL,
    Change,
    Database,
    Replica,
    State,
    learner_of,
)
from dynucb.logs import wrap_encoded
from dynucb.policies import take_snapshot
from dynucb.storage import write

_BATCH = 5000  # decisions that are searched or deleted at a time
_MOST_NOTES = 1000
_BLANK = ", ".join(
    f"{column} = CASE WHEN {column} NOTNULL THEN zeroblob(length({column})) END"
    for column in PERSONAL.split(", ")
)


def delete_leftovers(folder: Path) -> None:
    """A process that is killed while it saves leaves part of a file."""
    for path in folder.glob(f".{CHECKPOINT}.*.tmp"):
        path.unlink(missing_ok=True)


def save(database: Database, replica: Replica, lock: threading.RLock) -> None:
    """Other threads wait while the policy is copied, but not while it is written."""
    with lock:
        replica.catch_up()
        policy, applied, settings = replica.policy, replica.applied, database.settings()
        finish, replica.has_erased = take_snapshot(learner_of(policy)), False
        with database.synced():  # After a power cut, the checkpoint must not be ahead.
            database.set(saved_at=time.time())
    snapshot = wrap_encoded(policy, finish())
    snapshot.header["ledger"] = settings["id"], applied
    delete_leftovers(database.folder)
    write(database.folder / CHECKPOINT, snapshot)
    with lock:
        _drop_events(database, applied)


def _drop_events(database: Database, saved: int) -> None:
    """A worker that has yet to learn some of them will load the checkpoint."""
    query = "SELECT change FROM events WHERE number <= ? AND change LIKE '[\"forget\"%'"
    with database.synced():
        erasures = [Change(text).erased or [] for (text,) in database.run(query, saved)]
        for numbers in erasures:
            for number in numbers:
                database.run(f"UPDATE decisions SET {_BLANK} WHERE number = ?", number)
        # Deleting some rows moves others, and can leave copies of them. Deleting all cannot.
        later = database.run("SELECT * FROM events WHERE number > ?", saved)
        database.run("DELETE FROM events")
        for row in [(saved, None, None, None), *later]:
            database.run("INSERT INTO events VALUES (?, ?, ?, ?)", *row)
        database.set(saved=saved)
    if erasures and not database.empty_log(PATIENCE):
        raise TimeoutError(
            f"another program keeps reading {database.folder}, so the erasure is not complete. "
            "Call forget again."
        )


def decisions_of(database: Database, user: str) -> tuple[list[int], int]:
    """The numbers of her decisions, and the last number that was searched. It locks nothing."""
    query, found = "SELECT number FROM decisions WHERE number BETWEEN ? AND ? AND user = ?", []
    with contextlib.closing(Database(database.folder, "ro")) as reader:
        first, last = reader.span()
        for start in range(first, last + 1, _BATCH):  # One long read would swell SQLite's log.
            found += reader.run(query, start, min(start + _BATCH - 1, last), user)
    return [number for (number,) in found], last


def apply_retention(database: Database, lock: threading.RLock) -> None:
    """Delete the oldest decisions, up to the first that is pending, needed or young enough."""
    with lock:
        settings, (_, last) = database.settings(), database.span()
    oldest, surplus = time.time() - settings["retention"], last - settings["max_decisions"]
    while True:
        with lock, database:
            ((needed,),) = database.run("SELECT min(decision) FROM events")
            query = "SELECT number, state, deadline FROM decisions WHERE number < ? LIMIT ?"
            count = end = 0
            for number, state, deadline in database.run(query, needed or 2**62, _BATCH):
                if state < State.CLOSED or (deadline > oldest and number > surplus):
                    break
                count, end = count + 1, number
            if count:
                database.run("DELETE FROM decisions WHERE number <= ?", end)
                database.set(has_expired=True)
            if count < _BATCH:
                cut = f"SELECT event FROM notes ORDER BY event DESC LIMIT 1 OFFSET {_MOST_NOTES}"
                database.run(f"DELETE FROM notes WHERE event <= ({cut})")
                return
        time.sleep(0.005)  # Other writers get their turn.
