import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from evenhand.config.samples import Source
from evenhand.core.errors import InputError, Outage
from evenhand.core.hashing import sha256
from evenhand.data.tables import fetch, read_table

BODY = b"prompt,reference\na,b\n"
HASH = sha256(BODY)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if self.path == "/hang-up":
            return
        self.send_response({"/qa.csv": 200, "/moved.csv": 302}.get(self.path, 404))
        self.send_header("Location", "/qa.csv")
        self.end_headers()
        self.wfile.write(BODY)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("EVENHAND_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv(fetch.MIRROR, raising=False)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_url_is_fetched_once_and_again_only_if_the_copy_is_damaged(server, tmp_path):
    source = Source(url=f"{server.url}/moved.csv", sha256=HASH)
    assert [row.values for row in read_table(source, tmp_path)] == [
        {"prompt": "a", "reference": "b"}
    ]
    fetch.local_path(source, tmp_path).write_bytes(b"damaged")
    assert server.asked.count("/qa.csv") == 1
    assert fetch.local_path(source, tmp_path).read_bytes() == BODY


def test_the_mirror_is_searched_by_hash_first(server, tmp_path, monkeypatch):
    source = Source(url=f"{server.url}/qa.csv", sha256=HASH)
    monkeypatch.setenv(fetch.MIRROR, str(tmp_path / "mirror"))
    with pytest.raises(InputError, match="is no folder"):
        fetch.local_path(source, tmp_path)
    (tmp_path / "mirror/deep").mkdir(parents=True)
    (tmp_path / "mirror/qa.csv").write_bytes(b"another file of that name")
    (tmp_path / "mirror/deep/renamed").write_bytes(BODY)
    assert fetch.local_path(source, tmp_path).name == "renamed"
    assert server.asked == []


def test_other_content_or_too_much_is_refused_and_not_kept(server, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=f"has the SHA-256 {HASH}"):
        fetch.local_path(Source(url=f"{server.url}/qa.csv", sha256="0" * 64), tmp_path)
    monkeypatch.setattr(fetch, "MAX_DOWNLOAD_BYTES", 5)
    with pytest.raises(InputError, match="limit"):
        fetch.local_path(Source(url=f"{server.url}/qa.csv", sha256=HASH), tmp_path)
    assert list((tmp_path / "cache/data").iterdir()) == []


@pytest.mark.parametrize("path", ["/gone?token=secret", "/hang-up"])
def test_a_failed_fetch_is_an_outage_that_shows_no_secret(server, tmp_path, path):
    url = server.url.replace("//", "//me:secret@") + path
    with pytest.raises(Outage, match=fetch.MIRROR) as caught:
        fetch.local_path(Source(url=url, sha256=HASH), tmp_path)
    assert "secret" not in str(caught.value)


def test_a_source_that_is_not_one_pinned_thing_is_refused(server, tmp_path):
    (tmp_path / "qa.csv").write_bytes(BODY)
    for source, message in [
        (Source(), "names no data"),
        (Source(url=server.url), "needs samples.sha256"),
        (Source(url=server.url, path="qa.csv"), "both a path and a url"),
        (Source(path=server.url), "takes a local path"),
        (Source(url="qa.csv", sha256=HASH), "is no address"),
        (Source(path="qa.csv", sha256="0" * 64), "is not the file that"),
    ]:
        with pytest.raises(InputError, match=message):
            fetch.local_path(source, tmp_path)
