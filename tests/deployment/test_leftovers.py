"""A process is killed while it saves. A user who is erased later stays in no file."""

import errno
import os
import signal
from pathlib import Path

import pytest

import dynucb
from tests.ledger.kinds import files_with
from tests.serving.processes import call

fcntl = pytest.importorskip("fcntl")

HER = "her@example.org"


def policy_with_her():
    return dynucb.LinUCB(1, per="user").learn([[1.0]], [1.0], users=[HER])


def kill_before_the_rename(save):
    if (child := os.fork()) == 0:
        try:
            Path.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
            save()
        finally:
            os._exit(0)
    os.waitpid(child, 0)


def erase_after_kills(folder):
    """For a ledger and a bare policy: the files that name her after the kill, and after erasure."""
    policy, bare = policy_with_her(), Path(folder, "bare")
    bare.mkdir()
    kill_before_the_rename(lambda: policy.save(bare / "policy.npz"))
    found = [files_with(bare, HER)]
    policy.forget(HER)
    policy.save(bare / "policy.npz")
    found.append(files_with(bare, HER))
    with dynucb.Ledger(Path(folder, "ledger"), policy_with_her) as ledger:
        kill_before_the_rename(ledger.checkpoint)
        found.append(files_with(ledger, HER))
        ledger.forget(HER)
        found.append(files_with(ledger, HER))
    return [sorted(Path(name).suffix for name in names) for names in found]


def test_an_erasure_reaches_what_a_killed_save_left(tmp_path):
    assert call(erase_after_kills, tmp_path) == [[".tmp"], [], [".npz", ".tmp"], []]


def test_files_that_only_look_alike_are_kept(tmp_path):
    names = {".a[1].npz.mine.tmp", ".a1.npz.1234abcd.tmp", ".a[1].npz.1234abcd.tmp.old"}
    for name in [*names, ".a[1].npz.1234abcd.tmp"]:
        (tmp_path / name).touch()
    policy_with_her().save(tmp_path / "a[1].npz")
    assert {path.name for path in tmp_path.iterdir()} == names | {"a[1].npz"}


@pytest.mark.parametrize(("has_locks", "writes"), [(True, 1), (False, 2)])
def test_a_save_outlasts_another_that_overtakes_it(has_locks, writes, tmp_path, monkeypatch):
    path, replace, renames = tmp_path / "policy.npz", Path.replace, []

    def overtake(temporary, target):
        renames.append(temporary)
        if len(renames) == 1:
            dynucb.LinUCB(1, alpha=1.0).save(path)
        return replace(temporary, target)

    def refuse(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(Path, "replace", overtake)
    if not has_locks:
        monkeypatch.setattr(fcntl, "flock", refuse)
    dynucb.LinUCB(1, alpha=2.0).save(path)
    assert (dynucb.load(path).alpha, len(renames) - 1) == (2.0, writes)
    assert list(tmp_path.iterdir()) == [path]
