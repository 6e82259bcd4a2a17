"""Where kernels and downloads go when the usual places are missing."""

import sys

import numba
import pytest

from dynucb.datasets import DownloadError, _download, lastfm
from dynucb.engine import _cache_folders, folders
from dynucb.engine._cache_folders import folder_for
from dynucb.kernels.drivers import learning
from dynucb.kernels.jit.compiling import entry

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sets the folders of Linux")


@pytest.fixture(autouse=True)
def _no_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)


@pytest.mark.usefixtures("homeless")
def test_a_user_without_a_home_gets_no_folder_named_tilde(tmp_path, monkeypatch):
    def double(x: int) -> int:
        return 2 * x

    double.__module__ = "dynucb.kernels.drivers.new"
    package = tmp_path / "package"
    package.touch()  # A file in the way stops even root.
    monkeypatch.setattr(_cache_folders, "_OWN", package / "__pycache__")
    monkeypatch.setattr(numba.core.caching.InTreeCacheLocator, "get_cache_path", lambda _: package)
    assert entry(double)(2) == 4
    assert list(tmp_path.iterdir()) == [package]


@pytest.mark.parametrize("setting", ["", "cache"])
def test_a_users_cache_is_never_in_the_current_folder(setting, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", setting)
    assert folders()[-1] == tmp_path / "home" / ".cache" / "numba" / "dynucb"


def test_a_frozen_program_does_not_write_into_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    assert folder_for(learning.learn.function, "another_name").is_relative_to(tmp_path)


@pytest.mark.usefixtures("homeless")
def test_a_download_without_a_home_names_the_setting(tmp_path, monkeypatch):
    monkeypatch.delenv("DYNUCB_DATA", raising=False)
    monkeypatch.setattr(_download, "_transfer", pytest.fail)
    with pytest.raises(DownloadError, match=r"no such home folder\. Set DYNUCB_DATA"):
        lastfm()
    assert list(tmp_path.iterdir()) == []
