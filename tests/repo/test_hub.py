"""samples.hub, through `datasets` and a loopback server that speaks the hub's API."""

import hashlib
import io
import json
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote

import pytest

from evenhand.config.samples import Samples
from evenhand.core.errors import InputError, Outage
from evenhand.data.samples.reading import input_files, read_samples
from evenhand.data.tables.hub import hub_split
from evenhand.models.backends.weights import gguf_path

FIRST, SECOND = "1" * 40, "2" * 40
CARD = """---
configs:
- {config_name: easy, data_dir: easy}
- {config_name: hard, data_dir: hard}
---
"""


def layout(card, *names, commit=FIRST):
    files = {"README.md": card.encode()} if card else {}
    for name in names:
        row = {"prompt": f"{name} at {commit[0]}", "reference": "yes"}
        files[name] = json.dumps(row).encode() + b"\n"
    return files


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        parts = unquote(path).strip("/").split("/")
        self.server.asked.append(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        if self.server.status:
            return self.send(self.server.status, {})
        if "gated" in parts or (self.server.gated and "resolve" in parts):
            return self.send(403, {}, {"X-Error-Code": "GatedRepo"})
        if "quiz" not in parts:
            return self.send(404, {}, {"X-Error-Code": "RepoNotFound"})
        verb, revision, *rest = parts[parts.index("quiz") + 1 :] or ("revision", "main")
        commit, name = self.server.main if revision == "main" else revision, "/".join(rest)
        if commit not in (FIRST, SECOND):
            return self.send(404, {}, {"X-Error-Code": "RevisionNotFound"})
        names = ("easy/test.jsonl", "easy/train.jsonl", "hard/test.jsonl")
        files = self.server.files or layout(CARD, *names, commit=commit)
        entries = {
            str(one): {"type": "directory", "path": str(one), "oid": commit}
            for file in files
            for one in PurePosixPath(file).parents[:-1]
        } | {
            file: {"type": "file", "path": file, "oid": digest(data), "size": len(data)}
            for file, data in files.items()
        }
        if verb == "revision":
            return self.send(200, {"id": "us/quiz", "sha": commit})
        if verb == "paths-info":
            wanted = parse_qs(sent).get("paths", ())
            return self.send(200, [entries[one] for one in wanted if one in entries])
        if verb == "tree" and name not in files and (not name or name in entries):
            deep, start = "recursive=true" in query.lower(), name and f"{name}/"
            inside = [one for one in entries if one.startswith(start)]
            return self.send(
                200, [entries[o] for o in inside if deep or "/" not in o[len(start) :]]
            )
        if verb == "resolve" and name in files:
            return self.send(
                200, files[name], {"X-Repo-Commit": commit, "ETag": digest(files[name])}
            )
        return self.send(404, {}, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})

    do_HEAD = do_POST = do_GET

    def send(self, status, body, headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        if status == 200 and (asked := self.headers.get("Range")):
            first, last = asked.removeprefix("bytes=").split("-")
            status, body = 206, body[int(first) : int(last or len(body)) + 1]
        self.send_response(status)
        for name, value in ((headers or {}) | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass


def digest(data):
    return hashlib.sha1(data).hexdigest()


@pytest.fixture
def hub(monkeypatch, tmp_path):
    from datasets import config
    from huggingface_hub import HfFileSystem, constants, hf_api

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.main, server.asked, server.files, server.status = FIRST, [], None, None
        server.gated = False
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(hf_api.api, "endpoint", url)
        monkeypatch.setattr(config, "HF_ENDPOINT", url)
        monkeypatch.setattr(config, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(config, "HF_DATASETS_CACHE", tmp_path / "datasets")
        monkeypatch.setenv("EVENHAND_CACHE", str(tmp_path / "cache"))
        HfFileSystem.clear_instance_cache()
        yield server
        server.shutdown()


def samples(tmp_path, **keys):
    return list(read_samples(Samples(hub="us/quiz", revision=FIRST, **keys), tmp_path, None))


def png(width):
    import PIL.Image

    PIL.Image.new("RGB", (width, 2)).save(data := io.BytesIO(), "png")
    return data.getvalue()


def parquet(columns, **features):
    import datasets
    import pyarrow.parquet

    table = pyarrow.table(columns, schema=datasets.Features(features).arrow_schema)
    pyarrow.parquet.write_table(table, data := io.BytesIO())
    return {"test.parquet": data.getvalue()}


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


def card(*configs):
    return f"---\nconfigs: [{', '.join(configs)}]\n---\n"


@pytest.mark.parametrize(
    ("text", "split", "taken", "left"),
    [
        (card("{config_name: a, data_files: '*.jsonl'}"), "train", "x.jsonl", "old/x.jsonl"),
        (card("{config_name: a, data_dir: a}"), "test", "a/test.jsonl", "a/train.jsonl"),
        ("", "test", "data/test-00000-of-00001.jsonl", "data/test_hard-00000-of-00001.jsonl"),
        (
            card("{config_name: a, data_dir: a}", "{config_name: b, data_dir: b, default: true}"),
            None,
            "b/test.jsonl",
            "a/test.jsonl",
        ),
    ],
)
def test_a_split_holds_its_own_files_alone(hub, tmp_path, text, split, taken, left):
    hub.files = layout(text, taken, left)
    assert [one.prompt for one in samples(tmp_path, split=split)] == [f"{taken} at 1"]
    assert hub_split(Samples(hub="us/quiz", revision=FIRST, split=split)).files == (taken,)
    assert not [one for one in hub.asked if "/resolve/" in one and one.endswith(left)]


def test_a_table_and_its_copy_in_another_format_are_read_once(hub, tmp_path):
    from datasets import Value

    hub.files = parquet({"prompt": ["q"]}, prompt=Value("string")) | {"test.csv": b"prompt\nq\n"}
    assert len(samples(tmp_path)) == 1


def test_images_are_attached_and_labels_are_named(hub, tmp_path):
    from datasets import ClassLabel, Image, List, Value

    one, two, three = ({"bytes": png(width), "path": None} for width in (1, 2, 3))
    columns = {"image": [one], "more": [[two, three]], "label": [1], "options": [["x", "y"]]}
    hub.files = parquet(
        columns,
        image=Image(),
        more=List(Image()),
        label=ClassLabel(names=["cat", "dog"]),
        options=List(Value("string")),
    )

    def read(**columns):
        (sample,) = samples(tmp_path, columns=columns)
        return [file.width for file in sample.files], sample.reference

    assert read(reference="label") == ([1, 2, 3], "dog")
    assert read(file="image") == ([1], None)
    assert read(reference="image")[0] == [2, 3]
    keys = {"choices": "options", "reference_is": "index_from_0"}
    assert samples(tmp_path, columns={"reference": "label"}, **keys)[0].reference == "B"


def test_a_folder_of_images_is_labelled_by_its_subfolders(hub, tmp_path):
    hub.files = {"test/cat/a.png": png(1), "test/dog/b.png": png(2)}
    found = samples(tmp_path, columns={"reference": "label"})
    assert [(one.files[0].width, one.reference) for one in found] == [(1, "cat"), (2, "dog")]


def test_images_in_an_archive_are_read_and_are_no_local_inputs(hub, tmp_path):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("a.png", png(3))
        archive.writestr("metadata.csv", "file_name,prompt\na.png,What is it?\n")
    hub.files = {"test.zip": data.getvalue()}
    assert [(one.prompt, one.files[0].width) for one in samples(tmp_path)] == [("What is it?", 3)]
    assert not list(input_files(Samples(hub="us/quiz", revision=FIRST), tmp_path))


def test_a_gate_on_the_files_alone_is_explained(hub, tmp_path):
    hub.gated = True
    with pytest.raises(InputError, match="is gated"):
        samples(tmp_path)


def test_the_protocol_names_the_files_only_of_a_study_on_the_hub(here, study, hub):
    def protocol(*overrides):
        here("compose", *overrides).exits(0)
        here("stage", "freeze").exits(0)
        return json.loads(study.read("out/protocol.json"))

    assert "hub_files" not in protocol()
    assert protocol("samples.hub=us/quiz", "samples.subset=hard")["hub_files"] == [
        "hard/test.jsonl"
    ]


def test_a_row_cannot_name_a_file_outside_its_data_set(hub, tmp_path):
    from datasets import Image

    (mine := tmp_path / "mine.png").write_bytes(png(1))
    hub.files = parquet({"image": [{"bytes": None, "path": str(mine)}]}, image=Image())
    with pytest.raises(InputError, match="which it does not hold"):
        samples(tmp_path)


@pytest.mark.parametrize("labels", [[-1, -1], [0, -1]])
def test_a_hidden_label_is_no_reference(hub, tmp_path, labels):
    from datasets import ClassLabel, Value

    columns = {"prompt": ["a", "b"], "reference": labels}
    hub.files = parquet(columns, prompt=Value("string"), reference=ClassLabel(names=["no", "yes"]))
    if 0 in labels:
        with pytest.raises(InputError, match=r"us/quiz, row 2.*-1 counts as blank"):
            samples(tmp_path)
    else:
        assert [one.reference for one in samples(tmp_path)] == [None, None]


@pytest.mark.parametrize("choices", ["choices", "choices.text"])
def test_a_reference_is_read_by_the_labels_of_its_own_row(hub, tmp_path, choices):
    rows = [
        {"prompt": key, "choices": {"text": ["3", "1", "2"], "label": [*labels]}, "reference": key}
        for labels, key in (("ABC", "C"), ("123", "2"))
    ]
    hub.files = {"test.jsonl": "\n".join(map(json.dumps, rows)).encode()}
    assert [one.reference for one in samples(tmp_path, choices=choices)] == ["C", "B"]


def test_a_file_that_cannot_be_read_is_not_blamed_on_the_network(hub, tmp_path):
    hub.files = {"test.parquet": b"no table"}
    with pytest.raises(InputError, match="cannot be read by `datasets`"):
        samples(tmp_path)


@pytest.mark.parametrize(
    ("status", "said"), [(429, "Wait a few"), (503, "Try again later"), (None, "Check the network")]
)
def test_a_hub_that_cannot_be_reached_says_why(hub, tmp_path, monkeypatch, status, said):
    from huggingface_hub import constants

    hub.status = status
    model = SimpleNamespace(id="us/quiz", revision="main", file="a.gguf")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        if status is None:
            monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(Outage, match=said):
            samples(tmp_path)
        with pytest.raises(Outage, match=said):
            gguf_path(model, tmp_path)
