"""macOS is not run. Its `fsync` leaves data in the drive's cache, and only F_FULLFSYNC does not."""

import errno
import os
import stat
import sys

import pytest

import dynucb
from dynucb.journal import Database

fcntl = pytest.importorskip("fcntl")


@pytest.mark.parametrize(("is_supported", "call"), [(True, "F_FULLFSYNC"), (False, "fsync")])
def test_save_flushes_the_file_and_then_its_name(is_supported, call, tmp_path, monkeypatch):
    policy, path, calls = dynucb.LinUCB(1), tmp_path / "policy.npz", []

    def record(name, descriptor):
        is_folder = stat.S_ISDIR(os.fstat(descriptor).st_mode)
        calls.append((name, "folder" if is_folder else "file", path.exists()))

    def control(descriptor, command):
        if command != 51 or not is_supported:
            raise OSError(errno.ENOTSUP, "Operation not supported")
        record("F_FULLFSYNC", descriptor)

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda descriptor: record("fsync", descriptor))
    policy.save(path)
    assert calls == [(call, "file", False), (call, "folder", True)]


def test_a_ledger_has_sqlite_do_the_same(tmp_path):
    database = Database(tmp_path)
    assert database.run("PRAGMA fullfsync") == [(1,)]
    database.close()
