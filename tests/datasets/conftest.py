import socket

import pytest

from dynucb.datasets import _download, lastfm
from tests.datasets.samples import lastfm_tables, write


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Give each test an empty cache, and a download address that refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(_download, "BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("DYNUCB_DATA", str(tmp_path / "cache"))
        yield tmp_path / "cache"


@pytest.fixture
def folder(tmp_path):
    """A small LastFM that the test may change."""
    return write(tmp_path / "hetrec2011-lastfm-2k", lastfm_tables())


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """The same, loaded."""
    return lastfm(write(tmp_path_factory.mktemp("lastfm"), lastfm_tables()))
