"""The tables of a ledger, and a connection to them. docs/reference/saving.md has the format."""

import contextlib
import errno
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dynucb.storage import probe

CHECKPOINT, DATABASE, _LOCK = "policy.npz", "ledger.sqlite", "ledger.lock"
VERSION = 2  # The folder of the first example service is version 1.
PATIENCE = 60.0  # seconds, for another process's transaction


class State:
    """Of a decision. SQLite stores 0 and 1 in fewer bytes, which would change a row's size."""

    WAITING, HOLDING, CLOSED, ERASED = 2, 3, 4, 5


# A decision's row never changes its size. So SQLite overwrites it where it stands, and leaves no
# copy behind that an erasure would miss.
_TABLES = f"""
CREATE TABLE settings (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE decisions (
    number INTEGER PRIMARY KEY, token INTEGER, old_id TEXT, state INTEGER, time REAL, deadline REAL,
    rewards BLOB, user TEXT, shown TEXT, columns TEXT, records BLOB,
    offer TEXT, context TEXT, features BLOB
);
CREATE INDEX pending ON decisions (deadline) WHERE state < {State.CLOSED};
CREATE INDEX old_ids ON decisions (old_id) WHERE old_id IS NOT NULL;
CREATE TABLE events (number INTEGER PRIMARY KEY, decision INTEGER, change TEXT, data BLOB);
CREATE TABLE notes (event INTEGER, text TEXT, time REAL, PRIMARY KEY (event, text)) WITHOUT ROWID;
PRAGMA user_version = {VERSION}
"""

# A transaction writes each page that it touches whole, so small pages are quicker.
# Without fullfsync, a sync on macOS does not outlast a power cut. Other systems ignore it.
_SETTINGS = f"""
PRAGMA fullfsync = ON;
PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 2000; PRAGMA journal_size_limit = {2**23}
"""


class Database:
    """It connects on demand. As a context it is a transaction that may write."""

    def __init__(self, folder: Path, mode: str = "rwc") -> None:
        self.folder, self._mode = folder, mode
        self._cursor: sqlite3.Cursor | None = None

    def run(self, statement: str, *values: Any) -> list[Any]:
        try:
            return (self._cursor or self._connect()).execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def insert(self, statement: str, *values: Any) -> int:
        """Return the new row's number."""
        try:
            cursor = (self._cursor or self._connect()).execute(statement, values)
        except sqlite3.Error as error:
            raise self._explained(error) from error
        return cursor.lastrowid or 0

    def __enter__(self) -> None:
        try:
            self.run("BEGIN IMMEDIATE")
        except BaseException:
            self.abandon()
            raise

    def __exit__(self, failure: object, *details: object) -> None:
        try:
            if failure is None:
                self.run("COMMIT")
        finally:
            self.abandon()

    def abandon(self) -> None:
        """Undo the transaction in progress, if there is one."""
        if self._cursor and self._cursor.connection.in_transaction:
            self._cursor.connection.rollback()

    @contextlib.contextmanager
    def synced(self) -> Iterator[None]:
        """A transaction that outlasts a power cut, and so do all before it."""
        self.run("PRAGMA synchronous = FULL")
        try:
            with self:
                yield
        finally:
            self.run("PRAGMA synchronous = NORMAL")

    def close(self) -> None:
        cursor, self._cursor = self._cursor, None
        if cursor:
            cursor.close()
            cursor.connection.close()

    def _connect(self) -> sqlite3.Cursor:
        path, mode = self.folder / DATABASE, self._mode
        if mode == "ro" and not self.log_size() and _is_read_only(self.folder):
            mode += "&immutable=1"  # Otherwise a reader needs to make a file beside it.
        uri = "" if mode == "temporary" else f"{path.as_uri()}?mode={mode}"
        connection = sqlite3.connect(
            uri, timeout=PATIENCE, isolation_level=None, check_same_thread=False, uri=True
        )
        if mode.startswith("rw"):
            connection.executescript(_SETTINGS)
            self._mode = "rw"  # If the file goes, an empty one must not take its place.
        self._cursor = connection.cursor()
        return self._cursor

    def _explained(self, error: sqlite3.Error) -> Exception:
        path, name = self.folder / DATABASE, getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return ValueError(f"{path} is damaged ({error}). Restore the folder from a backup.")
        if name.startswith("SQLITE_BUSY"):
            return TimeoutError(f"another process has kept {path} locked for {PATIENCE:g} seconds")
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            code = errno.ENOSPC if name == "SQLITE_FULL" else errno.EIO
            return OSError(code, f"cannot use {path}: {error}. Is the disk full?")
        if self._mode.startswith("rw") and _is_read_only(self.folder):
            return OSError(f"cannot use {path}: its folder is read-only, and a ledger must write")
        return OSError(f"cannot use {path}: {error}")

    def has_tables(self) -> bool:
        ((version,),) = self.run("PRAGMA user_version")
        if version > VERSION:
            raise ValueError(
                f"{self.folder} has format version {version}, newer than the {VERSION} of this "
                "release. Upgrade dynucb."
            )
        return bool(version)

    def make_tables(self) -> None:
        for statement in _TABLES.split(";"):
            self.run(statement)
        self.set(id=os.urandom(8).hex(), opened=0, saved=0, saved_at=time.time())

    def settings(self) -> dict[str, Any]:
        return dict(self.run("SELECT name, value FROM settings"))

    def set(self, **settings: Any) -> None:
        for pair in settings.items():
            self.run("REPLACE INTO settings VALUES (?, ?)", *pair)

    def span(self) -> tuple[int, int]:
        """The numbers of the first decision and the last, or zeros."""
        ends = (f"ifnull((SELECT {end}(number) FROM decisions), 0)" for end in ("min", "max"))
        ((first, last),) = self.run(f"SELECT {', '.join(ends)}")
        return first, last

    def log_size(self) -> int:
        """The bytes of SQLite's write-ahead log."""
        with contextlib.suppress(FileNotFoundError):
            return (self.folder / f"{DATABASE}-wal").stat().st_size
        return 0

    def empty_log(self, patience: float) -> bool:
        """Try to leave no old page in the write-ahead log. A long reader can prevent it."""
        end = time.monotonic() + patience
        self.run("PRAGMA busy_timeout = 100")  # Writers wait for as long as it waits.
        try:
            while self.run("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
                if time.monotonic() >= end:
                    return False
                time.sleep(0.01)
            return True
        finally:
            self.run(f"PRAGMA busy_timeout = {PATIENCE * 1000:.0f}")


def _is_read_only(folder: Path) -> bool:
    try:
        probe(folder)
    except OSError as error:
        return isinstance(error, PermissionError) or error.errno == errno.EROFS
    return False


@contextlib.contextmanager
def exclusive(folder: Path, waits: bool = True) -> Iterator[bool]:
    """The right to write the checkpoint. An empty database is a lock that dies with its holder."""
    try:
        connection = sqlite3.connect(folder / _LOCK, timeout=0.05 * waits, isolation_level=None)
    except sqlite3.Error as error:
        raise OSError(f"cannot write in {folder}: {error}") from None
    with contextlib.closing(connection):
        while not (is_held := _try_lock(connection, folder)) and waits:
            pass
        yield is_held


def _try_lock(connection: sqlite3.Connection, folder: Path) -> bool:
    try:
        connection.executescript("PRAGMA journal_mode = OFF; BEGIN IMMEDIATE")
    except sqlite3.Error as error:
        if error.sqlite_errorname != "SQLITE_BUSY":
            raise OSError(f"cannot lock {folder / _LOCK}: {error}") from None
        return False
    return True
