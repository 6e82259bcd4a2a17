"""Whatever stops a `save`, the previous file stays whole."""

import errno
import os
import signal
import stat
import sys
from pathlib import Path

import pytest

import dynucb
from tests.serving.policies import make, play, seasoned, state
from tests.serving.processes import call

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


def die_while_saving(folder):
    """Kill a saving child at each of its writes in turn. Returns what each one left behind."""
    path, old, new = Path(folder) / "policy.npz", make("shared"), seasoned("shared")
    names, found = {repr(state(old)): "old", repr(state(new)): "new"}, []

    def countdown(frame, event, function):
        nonlocal calls
        if event == "c_call" and function.__name__ in ("write", "flush", "fsync", "replace"):
            calls -= 1
            if calls < 0:
                os.kill(os.getpid(), signal.SIGKILL)

    while True:
        old.save(path)
        calls = len(found)
        if (child := os.fork()) == 0:
            try:
                sys.setprofile(countdown)
                new.save(path)
            finally:
                os._exit(0)
        status = os.waitpid(child, 0)[1]
        found.append(names[repr(state(dynucb.load(path)))])
        if not os.WIFSIGNALED(status):
            return found


@posix
def test_a_process_killed_at_any_point_leaves_the_old_file_or_the_new(tmp_path):
    found = call(die_while_saving, tmp_path)
    assert found.count("old") > 20
    assert found == sorted(found, reverse=True)
    assert found[-1] == "new"


@posix
@pytest.mark.parametrize("share", [0, 0.5, 0.999])
def test_a_full_disk_leaves_the_previous_file_and_no_litter(kind, share, tmp_path):
    import resource

    policy, path = seasoned(kind), tmp_path / "policy.npz"
    policy.save(path)
    previous, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    policy.set_params(alpha=0.5)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * len(previous)), limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            policy.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == previous
    assert list(tmp_path.iterdir()) == [path]
    policy.save(path)
    assert dynucb.load(path).alpha == 0.5


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()], ids=repr)
def test_a_file_that_was_not_synced_never_replaces_the_previous(error, tmp_path, monkeypatch):
    def fail(descriptor):
        raise error

    policy, path = make("shared"), tmp_path / "policy.npz"
    policy.save(path)
    play(policy, 5, seed=0)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        policy.save(path)
    assert dynucb.load(path).n_updates == 0
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "name", ["policy", "policy.bin", "modèle 1.npz", "n" * 250, "名" * 83], ids=lambda n: n[:10]
)
def test_the_file_has_exactly_the_name_given(name, tmp_path):
    make("shared").save(str(tmp_path / name))
    assert [path.name for path in tmp_path.iterdir()] == [name]


@posix
def test_saving_again_keeps_permissions_and_links(tmp_path):
    path, link = tmp_path / "policy.npz", tmp_path / "latest.npz"
    make("shared").save(path)
    path.chmod(0o600)
    link.symlink_to(path)
    make("shared", alpha=0.5).save(link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert dynucb.load(path).alpha == 0.5


def test_a_path_that_cannot_be_a_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        make("shared").save(tmp_path / "nowhere" / "policy.npz")
    with pytest.raises(IsADirectoryError, match=tmp_path.name):
        make("shared").save(tmp_path)
