import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from dynucb.datasets import DownloadError, _download, _files, delicious, lastfm, top_clicks
from tests.datasets.samples import assert_same, delicious_tables, lastfm_tables, zipped

ARCHIVE = "hetrec2011-lastfm-2k.zip"
WHOLE = zipped(lastfm_tables())


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(self.server.status)
        if self.server.length is not None:
            self.send_header("Content-Length", str(self.server.length))
        self.end_headers()
        self.wfile.write(self.server.body)
        self.server.may_close.wait(5)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(cache, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.body, server.length = [], 200, WHOLE, None
        server.may_close = threading.Event()
        server.may_close.set()
        monkeypatch.setattr(_download, "BASE_URL", f"http://127.0.0.1:{server.server_port}/")
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.may_close.set()
        server.shutdown()
        thread.join()


def test_data_is_downloaded_once_with_its_terms_on_stderr(server, cache, small, capsys):
    server.length = len(WHOLE)
    assert_same(lastfm(), small)
    out, err = capsys.readouterr()
    assert out == ""
    assert "non-commercial" in err
    assert "Cantador" in err
    top_clicks(n_arms=5)
    assert server.requests == [f"/{ARCHIVE}"]
    assert capsys.readouterr().err == ""
    assert list(cache.iterdir()) == [cache / ARCHIVE]


def test_delicious_has_its_own_archive(server):
    server.body = zipped(delicious_tables())
    assert delicious().name == "Delicious"
    assert server.requests == ["/hetrec2011-delicious-2k.zip"]


def test_a_cached_file_that_is_cut_short_is_replaced(server, cache):
    cache.mkdir()
    (cache / ARCHIVE).write_bytes(WHOLE[:500])
    lastfm()
    assert (cache / ARCHIVE).read_bytes() == WHOLE


def test_offline_the_error_says_what_to_fetch_and_where_to_pass_it(cache):
    with pytest.raises(DownloadError, match=f"{_download.BASE_URL}{ARCHIVE}.*--data") as caught:
        lastfm()
    assert isinstance(caught.value, OSError)
    assert not any(cache.iterdir())


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ({"status": 404}, "answered 404"),
        ({"body": b"<html>Please sign in</html>"}, "not a whole zip"),
        ({"body": WHOLE[:500]}, "not a whole zip"),
        ({"body": WHOLE[:500], "length": len(WHOLE)}, "closed after 500 of"),
        ({"body": WHOLE.replace(b"friendID", b"FRIENDID")}, "not a whole zip"),
        ({"body": zipped({"user_taggedartists.dat": [["userID"]]})}, "not a whole zip"),
        ({"length": 10**12}, "larger than the limit"),
    ],
)
def test_a_bad_download_leaves_nothing_in_the_cache(server, cache, reply, message):
    vars(server).update(reply)
    with pytest.raises(DownloadError, match=message):
        lastfm()
    assert not any(cache.iterdir())


def test_a_download_of_unknown_length_stops_at_the_limit(server, monkeypatch):
    monkeypatch.setattr(_files, "SIZE_LIMIT", len(WHOLE) - 1)
    with pytest.raises(DownloadError, match="larger than the limit"):
        lastfm()


def test_a_silent_server_times_out(server, monkeypatch):
    monkeypatch.setattr(_download, "TIMEOUT", 0.05)
    server.may_close.clear()
    with pytest.raises(DownloadError, match="timed out"):
        lastfm()


def test_a_cache_that_cannot_be_made_names_the_setting(cache):
    cache.write_text("a file")
    with pytest.raises(DownloadError, match="Set DYNUCB_DATA"):
        lastfm()


def test_the_cache_follows_the_environment(cache, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    assert _download.cache_folder() == cache
    monkeypatch.delenv("DYNUCB_DATA")
    assert _download.cache_folder() == tmp_path / "xdg" / "dynucb"
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert _download.cache_folder() == tmp_path / ".cache" / "dynucb"
