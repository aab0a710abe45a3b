"""samples.hub, through huggingface_hub and a loopback server that speaks the hub's API."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from evenhand.data.tables.hub import parts_of

FIRST, SECOND = "1" * 40, "2" * 40
FILES = ("easy/test.jsonl", "easy/train.jsonl", "hard/test.jsonl")


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        parts = self.path.partition("?")[0].split("/")
        self.server.asked.append(self.path)
        if "gated" in parts:
            return self.send(403, b"{}", {"X-Error-Code": "GatedRepo"})
        if "quiz" not in parts:
            return self.send(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        if parts[1] == "api":
            if parts[-1] not in ("main", FIRST, SECOND):
                return self.send(404, b"{}", {"X-Error-Code": "RevisionNotFound"})
            sha = self.server.main if parts[-1] == "main" else parts[-1]
            about = {"id": "us/quiz", "sha": sha, "siblings": [{"rfilename": f} for f in FILES]}
            return self.send(200, json.dumps(about).encode(), {})
        row = {"prompt": f"{'/'.join(parts[6:])} at {parts[5][0]}", "reference": "yes"}
        body = json.dumps(row).encode() + b"\n"
        return self.send(
            200, body, {"X-Repo-Commit": parts[5], "ETag": hashlib.sha1(body).hexdigest()}
        )

    do_HEAD = do_GET

    def send(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    from huggingface_hub import constants

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.main, server.asked = FIRST, []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("EVENHAND_CACHE", str(tmp_path / "cache"))
        yield server
        server.shutdown()


def test_a_branch_is_resolved_once_and_written_down(here, study, hub):
    chosen = ("samples.hub=us/quiz", "samples.subset=easy", "samples.split=test")
    assert "easy/test.jsonl at 1" in here("plan", *chosen).exits(0).text
    assert json.loads(study.read("ledger/hub.json")) == {"us/quiz@main": FIRST}
    hub.main, hub.asked = SECOND, []
    assert "easy/test.jsonl at 1" in here("plan", *chosen).exits(0).text
    assert hub.asked == []
    assert "at 2" in here("plan", *chosen, f"samples.revision={SECOND}").exits(0).text


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        (["samples.hub=us/gated"], "hf auth login"),
        (["samples.hub=us/none"], "There is no data set us/none"),
        (["samples.hub=us/quiz", "samples.revision=v9"], 'no revision "v9"'),
        (["samples.hub=us/quiz"], "samples.subset: us/quiz has several"),
        (["samples.hub=us/quiz", "samples.subset=easy", "samples.split=tset"], 'mean "test"'),
    ],
)
def test_a_data_set_that_cannot_be_had_says_why(here, hub, overrides, said):
    assert said in here("plan", *overrides).exits(3).text


def test_the_card_decides_the_files_where_it_lists_them():
    names = ("main/test-0.parquet", "main/test-1.parquet", "main/other.parquet", "README.md")
    card = {
        "configs": [{"config_name": "x", "data_files": [{"split": "t", "path": "main/test-*"}]}]
    }
    about = SimpleNamespace(siblings=[SimpleNamespace(rfilename=n) for n in names], card_data=card)
    assert parts_of(about) == {"x": {"t": list(names[:2])}}
