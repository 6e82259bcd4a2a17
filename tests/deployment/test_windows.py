"""Windows is not run. These tests plant what it is known to do."""

import errno
import os
import sys
import tempfile
import time
from pathlib import Path

import pytest

import dynucb
from dynucb.cli import _reproduce, main
from dynucb.datasets import DownloadError, _download, lastfm
from dynucb.engine import write_fault
from dynucb.journal import reading
from tests.deployment.installs import PROGRAM, answer, python
from tests.serving.processes import ROOT

# Other packages are imported first, since they would look for the real thing.
WITHOUT_POSIX = f"""
import concurrent.futures.thread, os, runpy, signal, sys, sysconfig, numba, pyarrow.fs
numba.core.registry.cpu_target.target_context.refresh(), sysconfig.get_config_vars()
sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd", "grp", "termios", "posix"]))
for name in "fork register_at_fork sched_getaffinity getuid fchmod O_DIRECTORY fdatasync".split():
    vars(os).pop(name, None)
for name in "SIGKILL SIGHUP SIGALRM SIGUSR1 pthread_sigmask setitimer siginterrupt".split():
    vars(signal).pop(name, None)
sys.platform = "win32"
runpy.run_path({str(PROGRAM)!r}, run_name="__main__")
"""


@pytest.fixture
def locked(tmp_path, monkeypatch):
    """A folder whose access list forbids writing. `os.access` does not read that list.

    So `tempfile` takes each refusal for a name in use, and tries `TMP_MAX` of them: 2**31 - 1.
    """
    folder, attempts = tmp_path / "locked", []
    folder.mkdir()

    def guarded(call, is_write):
        def attempt(path, *arguments, **options):
            if is_write(*arguments) and Path(path).is_relative_to(folder) and path != folder:
                attempts.append(path)
                assert len(attempts) < 10, "it goes on trying"
                raise PermissionError(errno.EACCES, "Permission denied", path)
            return call(path, *arguments, **options)

        return attempt

    windows = type(os)("os")
    monkeypatch.setattr(os, "open", guarded(os.open, lambda flags, *_: flags & os.O_CREAT))
    monkeypatch.setattr(os, "mkdir", guarded(os.mkdir, lambda *_: True))
    vars(windows).update(vars(os), name="nt")
    monkeypatch.setattr(tempfile, "_os", windows)
    monkeypatch.setattr(tempfile, "TemporaryFile", tempfile.NamedTemporaryFile)
    return folder


def test_a_locked_cache_folder_is_passed_over_at_once(locked):
    assert write_fault(locked / "__pycache__") == "Permission denied"


def test_so_is_a_locked_folder_for_downloads(locked, monkeypatch):
    monkeypatch.setenv("DYNUCB_DATA", str(locked))
    monkeypatch.setattr(_download, "_transfer", pytest.fail)
    with pytest.raises(DownloadError, match="Permission denied"):
        lastfm()


@pytest.mark.parametrize("command", ["reproduce shuttle", "fit log.csv --arm arm --reward reward"])
def test_a_command_refuses_a_locked_folder_at_once(command, locked, monkeypatch, capsys):
    monkeypatch.chdir(locked.parent)
    monkeypatch.setitem(_reproduce.EXPERIMENTS, "shuttle", lambda data: None)
    Path("log.csv").write_text("arm,reward\na,1\n")
    out = locked / "policy.npz" if command.startswith("fit") else locked
    assert main([*command.split(), "--out", str(out)]) == 1
    assert f"cannot write to {out}: Permission denied" in capsys.readouterr().err


def test_reading_a_locked_ledger_makes_no_file_there(tmp_path, locked):
    with dynucb.Ledger(tmp_path / "ledger", lambda: dynucb.LinUCB(1)) as ledger:
        ledger.select([[1.0]])
    (tmp_path / "ledger" / "ledger.sqlite").rename(locked / "ledger.sqlite")
    with reading(locked) as database:
        assert database.span() == (1, 1)
        assert [path.name for path in locked.iterdir()] == ["ledger.sqlite"]


class Sharing:
    """Windows neither renames nor replaces a file that is open. Its reader lets go in time."""

    def __init__(self, monkeypatch, seconds, call):
        self.waited, real = 0.0, getattr(Path, call)

        def refuse(path, *arguments):
            if self.waited < seconds:
                raise PermissionError(errno.EACCES, "Access is denied")
            return real(path, *arguments)

        def sleep(pause):
            self.waited += pause

        monkeypatch.setattr(Path, call, refuse)
        monkeypatch.setattr(time, "sleep", sleep)


@pytest.fixture
def saved(tmp_path):
    dynucb.LinUCB(1, alpha=1.0).save(path := tmp_path / "policy.npz")
    return path


def test_save_waits_for_a_reader(saved, monkeypatch):
    policy = dynucb.LinUCB(1, alpha=2.0)
    monkeypatch.setattr(sys, "platform", "win32")
    Sharing(monkeypatch, 1.0, "replace")
    policy.save(saved)
    assert dynucb.load(saved).alpha == 2.0


def test_load_waits_for_a_writer(saved, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    Sharing(monkeypatch, 1.0, "open")
    assert dynucb.load(saved).alpha == 1.0


@pytest.mark.parametrize(("platform", "least", "most"), [("win32", 1, 3), ("linux", 0, 0)])
def test_save_gives_up_and_leaves_the_old_file(platform, least, most, saved, monkeypatch):
    policy = dynucb.LinUCB(1, alpha=2.0)
    monkeypatch.setattr(sys, "platform", platform)
    sharing = Sharing(monkeypatch, 60.0, "replace")
    with pytest.raises(PermissionError):
        policy.save(saved)
    assert least <= sharing.waited <= most
    assert (list(saved.parent.iterdir()), dynucb.load(saved).alpha) == ([saved], 1.0)


def test_import_save_and_a_ledger_need_nothing_that_only_posix_has(cache, tmp_path):
    process = python(
        "-c", WITHOUT_POSIX, "logs", cwd=tmp_path, PYTHONPATH=ROOT, NUMBA_CACHE_DIR=cache
    )
    assert answer(process)["learned"] == [1, 2, 21]
