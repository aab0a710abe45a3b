"""The user's own application as an arm: a function, a web service and a command."""

import json
import os
import sys
from pathlib import Path

import psutil
import pytest
from aiohttp import web
from msgspec.structs import replace

from evenhand.config.secrets import check_holds_no_key
from evenhand.config.targets import use_code_in
from evenhand.config.yaml import read_yaml
from evenhand.core.errors import InputError, Outage
from evenhand.core.records.calls import Usage
from evenhand.core.records.samples import Inputs
from evenhand.core.workspace import Workspace
from evenhand.models.backends import backend_for
from evenhand.models.backends.applications import answers, command
from evenhand.models.backends.applications.answers import AnswerReader
from support.calling import question, real_run, study_of
from support.scripted import Scripted

KEY = "sk-app-0123456789abcdef"
AWKWARD = " \"a\" 'b' {c} {{ 7*7 }} {% d %} {api_key}\n\\n $(touch planted) `e` $HOME 你好\n"

APP = """
import json, os, sys

def answer(request, loud=False):
    with open("calls.log", "a") as log:
        log.write(json.dumps([loud, request["prompt"]]) + "\\n")
    text = request["prompt"].upper() if loud else request["prompt"]
    usage = {"input_tokens": 3, "output_tokens": len(text)}
    seen = {"request": request, "key": os.environ.get("APP_KEY")}
    return {"output": text, "usage": usage, "cost_usd": 0.25, **seen}

if __name__ == "__main__":
    print(json.dumps(answer(json.load(sys.stdin))))
"""

FAULTY = """
import asyncio, inspect, sys, threading, time

tries = []

def plain(request, how):
    if request.prompt != "q1":
        return f"on the main thread: {threading.current_thread() is threading.main_thread()}"
    tries.append(how)
    return eval(how)

async def awaited(request, how):
    got = plain(request, how)
    return await got if inspect.isawaitable(got) else got
"""


@pytest.fixture(autouse=True)
def own_modules(tmp_path, monkeypatch, short_waits):
    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.setattr("os.environ", dict(os.environ))
    yield
    use_code_in(tmp_path)


def arm(provider, **keys):
    return {"model": {"provider": provider, "id": "app", "base_url": None, **keys}}


def function(root, name, **options):
    (root / "faulty.py").write_text(FAULTY)
    return arm("python", _target_=f"faulty.{name}", options=options)


def shell(script, **keys):
    """Does `script` for the sample q1, and answers the others."""
    whole = f'case "$(cat)" in *q1*) {script};; *) echo fine;; esac'
    return arm("command", command=["sh", "-c", whole], **keys)


def second_of_three(root, one, timeout_s=20):
    limits = {"calls": {"timeout_s": timeout_s}, "failures": {"max_retries": 1}}
    first, second, third = real_run(root, 3, one, **limits)
    assert first.status == third.status == "ok"
    return second


def backend(root, one):
    return backend_for(study_of(one).arms[0], Workspace(root))


def use_arms(study, varies="model", **models):
    arms = {name: {"model": {"id": "app", **model}} for name, model in models.items()}
    tree = {"defaults": [{"override /arms": []}], "varies": [varies], "arms": arms}
    study.write("conf/study/own.yaml", f"# @package _global_\n{json.dumps(tree)}")
    rows = [{"prompt": text, "reference": "SECRET", "user": "007"} for text in (AWKWARD, "b", "c")]
    study.write_rows("data/samples.jsonl", rows)


def test_one_application_gives_the_same_rows_by_each_way_and_no_key_reaches_a_file(here, study):
    study.write("myapp.py", APP)
    study.write(".env", f"APP_KEY={KEY}\n")
    exec(APP, served := {"__name__": "served"})
    with Scripted(lambda call: served["answer"](call.body)) as service:
        keyed = {"api_key_env": "APP_KEY"}
        use_arms(
            study,
            "route",
            function={"provider": "python", "_target_": "myapp.answer", **keyed},
            service={"provider": "http", "base_url": f"{service.url}/ask/", **keyed},
            program={"provider": "command", "command": [sys.executable, "myapp.py"], **keyed},
        )
        os.environ["APP_KEY"] = KEY
        here("run", "+study=own", "--yes").exits(0, 1)
    assert {(one.path, one.headers["authorization"]) for one in service.calls} == {
        ("/ask/", f"Bearer {KEY}")
    }
    own = ("request_sha256", "called_at", "latency_s")
    first, *others = (
        [{key: one for key, one in row.items() if key not in own} for row in study.results(name)]
        for name in ("function", "service", "program")
    )
    assert others == [first, first]
    row = next(row for row in first if row["output"] == AWKWARD)
    assert (row["status"], row["cost_usd"], row["usage"]["input_tokens"]) == ("ok", 0.25, 3)
    assert row["extras"] == {
        "key": "[key]",
        "request": {
            "prompt": AWKWARD,
            "messages": [{"role": "user", "content": AWKWARD}],
            "files": [],
            "decoding": {"temperature": 0, "max_tokens": 256, "seed": 0},
            "columns": {"user": "007"},
        },
    }
    assert json.loads(study.read("out/protocol.json"))["mode"] == "end_to_end"
    assert str(study.root) not in study.read("out/protocol.json")
    assert not (study.root / "planted").exists()
    files = (path for path in study.root.rglob("*") if path.is_file())
    assert [path.name for path in files if KEY.encode() in path.read_bytes()] == [".env"]


@pytest.mark.slow
def test_an_edit_runs_the_arms_that_watch_it_again_and_no_other(here, study):
    def called():
        arms = [loud for loud, _ in study.rows("calls.log")]
        study.write("calls.log", "")
        return arms.count(False), arms.count(True)

    study.write("myapp.py", APP)
    study.write("index/a.txt", "one")
    plain = {"provider": "python", "_target_": "myapp.answer"}
    use_arms(study, quiet=plain, loud=plain | {"options": {"loud": True}, "watch": ["index"]})
    assert "options" in here("run", "+study=own", "varies=[prompt]").exits(2).text
    here("run", "+study=own").exits(0, 1)
    assert called() == (3, 3)
    assert not study.findings & {"identical_arms", "undeclared_difference", "route_differs"}
    study.write("index/a.txt", "two")
    here("run", "+study=own").exits(0, 1)
    assert called() == (3, 3)  # The other arm's are its probe.
    assert study.report["answers"]["quiet"]["n_kept"] == 3
    # Which is how plain `dvc repro` hears of them.
    watched = read_yaml(study.root / "params.yaml")["effective"]["watched"]
    assert [one["path"] for one in watched] == ["index", "myapp.py"]
    study.edit("myapp.py", ".upper()", ".upper() + '!'")
    here("run", "+study=own").exits(0, 1)
    assert called() == (3, 3)
    assert "B!" in {row["output"] for row in study.results("loud")}


def test_what_is_watched_has_the_same_hashes_in_any_folder(tmp_path):
    def hashes(root, litter):
        for name in ("src/pack/core.py", "index/deep/a.txt", "bin/run", "tool.js", *litter):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text("same")
        (root / "index/deep/up").symlink_to("..")
        one = arm("command", command=["bin/run", "tool.js", "run.log"], watch=["pack", "index"])
        found = backend(root, one)
        watched = {path.relative_to(root).as_posix() for path in found.paths()}
        assert watched == {"src/pack", "index", "bin/run", "tool.js"}
        file = found.workspace.frozen_store().put(b"%PDF", "a.pdf", "application/pdf")
        call = found.call(replace(question(0), inputs=Inputs(files=(file,))))
        assert Path(json.loads(call.body)["files"][0]["path"]).read_bytes() == b"%PDF"
        digests = found.digests()
        sys.path[:] = [path for path in sys.path if not path.startswith(str(root))]
        return digests, call.key, found.route

    litter = ("src/pack/__pycache__/core.pyc", "index/.a.swp", "run.log")
    assert hashes(tmp_path / "one", ()) == hashes(tmp_path / "two", litter)


@pytest.mark.parametrize("name", ["plain", "awaited"])
@pytest.mark.parametrize(
    ("how", "status", "said"),
    [
        ("1 / 0", "error", "it raised ZeroDivisionError: division by zero"),
        ("sys.exit(4)", "error", "SystemExit: 4"),
        ("next(iter(()))", "error", "StopIteration"),
        ("request.reference", "error", "and no reference"),
        ("None", "invalid_output", "wrong_shape"),
        ("b'bytes'", "invalid_output", "of type bytes"),
        ("(word for word in 'ab')", "invalid_output", "of type generator"),
        ("{'text': 'a'}", "invalid_output", 'this came: {"text":"a"}'),
        ("''", "invalid_output", "empty"),
    ],
)
def test_a_function_s_fault_is_that_sample_s_status(tmp_path, name, how, status, said):
    got = second_of_three(tmp_path, function(tmp_path, name, how=how))
    assert got.status == status
    assert said in got.reason


def test_a_function_is_tried_again_off_the_main_thread_and_its_answers_are_kept(tmp_path):
    one = function(tmp_path, "plain", how="'at last' if len(tries) > 1 else 1 / 0")
    first, second = real_run(tmp_path, 2, one)
    assert first.output == "on the main thread: False"
    assert (second.output, second.attempts) == ("at last", 2)
    assert real_run(tmp_path, 2, one) == [first, second]


def test_an_application_that_fails_for_every_sample_is_an_outage(tmp_path):
    with pytest.raises(Outage, match="it exited with 1: no database"):
        real_run(tmp_path, 3, arm("command", command=["sh", "-c", "echo no database >&2; exit 1"]))


def test_a_function_that_hangs_holds_up_neither_the_run_nor_its_exit(project):
    project.write("faulty.py", FAULTY)
    program = """
from pathlib import Path
from evenhand.models.calls import endpoint
from support.calling import real_run

endpoint.FIRST_WAIT_S = 0.002
for name, how in [
    ("plain", "time.sleep(900)"),
    ("awaited", "asyncio.to_thread(time.sleep, 900)"),
    ("awaited", "time.sleep(900)"),
]:
    model = {"provider": "python", "_target_": f"faulty.{name}", "options": {"how": how}}
    calls = {"timeout_s": 0.5, "concurrency": 1}
    got = real_run(Path(), 3, {"model": model}, calls=calls, failures={"max_retries": 0})
    print(*(one.status for one in got))
"""
    tests = f"import sys; sys.path.append({str(Path(__file__).parents[2])!r})"
    assert project.call(sys.executable, "-c", tests + program).text == "ok timeout ok\n" * 3


@pytest.mark.parametrize(
    ("script", "status", "said"),
    [
        ("echo no index >&2; exit 3", "error", "it exited with 3: no index"),
        ("kill -9 $$", "error", "it was ended by signal 9"),
        ('echo "$APP_KEY" >&2; exit 1', "error", ": [key]"),
        ("printf '\\377'", "invalid_output", "not UTF-8"),
        ("""echo '{"output": "cut'""", "invalid_output", "not one whole JSON object"),
        ("yes", "error", "the limit"),
    ],
)
def test_a_command_s_fault_is_that_sample_s_status(tmp_path, monkeypatch, script, status, said):
    monkeypatch.setattr(command, "MOST_ANSWER_BYTES", 100_000)
    (tmp_path / ".env").write_text(f"APP_KEY={KEY}")
    got = second_of_three(tmp_path, shell(script, api_key_env="APP_KEY"))
    assert got.status == status
    assert said in got.reason


@pytest.mark.parametrize(("then", "status"), [("wait", "timeout"), ("echo done", "ok")])
def test_no_child_of_a_command_outlives_its_call(tmp_path, then, status):
    one = shell(f"sleep 900 & echo $! >> children; {then}")
    assert second_of_three(tmp_path, one, timeout_s=1).status == status
    for pid in map(int, (tmp_path / "children").read_text().split()):
        assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_command_need_not_read_a_long_request(tmp_path):
    long = replace(question(0), inputs=Inputs(columns={"text": "a" * 1_000_000}))
    assert real_run(tmp_path, [long], arm("command", command=["echo", "42"]))[0].output == "42"


@pytest.mark.parametrize(
    ("reply", "status", "said"),
    [
        ({"status": 500, "text": f"Traceback, {KEY}"}, "error", "HTTP 500: Traceback, [key]"),
        ({"status": 404, "text": "no such customer"}, "error", "HTTP 404: no such customer"),
        ({"status": 504}, "timeout", "HTTP 504"),
        ({"text": "<html>Sign in</html>", "content_type": "text/html"}, "invalid_output", "page"),
        ({"text": "data: a", "content_type": "text/event-stream"}, "invalid_output", "a stream"),
        (
            {"text": '{"answer": 4}', "content_type": "application/json"},
            "invalid_output",
            "text at",
        ),
    ],
)
def test_a_service_s_fault_is_that_sample_s_status(tmp_path, reply, status, said):
    os.environ["APP_KEY"] = KEY

    def script(call):
        return web.Response(**reply) if call.body["prompt"] == "q1" else {"answer": {"text": "a"}}

    with Scripted(script) as service:
        one = arm("http", base_url=service.url, output="answer.text", api_key_env="APP_KEY")
        got = second_of_three(tmp_path, one)
    assert got.status == status
    assert said in got.reason


def test_a_service_that_is_down_or_turns_the_key_away_is_an_outage(tmp_path):
    service = Scripted(lambda call: web.Response(status=401, text="who?"))
    with service, pytest.raises(Outage, match="HTTP 401: who"):
        real_run(tmp_path, 3, arm("http", base_url=service.url))
    with pytest.raises(Outage, match="no connection"):
        real_run(tmp_path, 3, arm("http", base_url=service.url))


def test_each_value_of_a_body_is_rendered_by_itself(tmp_path):
    os.environ["APP_KEY"] = KEY
    body = {
        "text": "{{ text }}",
        "inner": [{"both": "{{ user }}: {{ text }}", "user": "{{ user }}"}, 5, None],
        "chat": "{{ messages }}",
        "most": "{{ decoding.max_tokens }}",
        "token": "{api_key}",
    }
    request = replace(question(0), inputs=Inputs(columns={"text": AWKWARD, "user": "007"}))
    with Scripted(lambda call: {"output": "a"}) as service:
        keys = {"body": body, "headers": {"X-Key": "k {api_key}"}, "api_key_env": "APP_KEY"}
        one = arm("http", base_url=service.url, **keys) | {"decoding": {"max_tokens": 9}}
        real_run(tmp_path, [request], one)
    (call,) = service.calls
    assert call.body == {
        "text": AWKWARD,
        "inner": [{"both": f"007: {AWKWARD}", "user": "007"}, 5, None],
        "chat": [{"role": "user", "content": "q0"}],
        "most": 9,
        "token": KEY,
    }
    assert (call.headers["x-key"], call.headers.get("authorization")) == (f"k {KEY}", None)


def test_arms_and_repeats_share_no_answer_that_they_should_not(tmp_path):
    def key(request=None, **keys):
        one = arm("http", base_url="http://localhost/ask", **keys)
        return backend(tmp_path, one).call(request or question(0)).key

    keys = [key(), key(question(0, repeat=1)), key(question(0, draw=1)), key(options={"a": 1})]
    keys += [key(body={"a": 1}), key(body={"a": 2}), key(output="a"), key(headers={"a": "b"})]
    assert len(set(keys)) == len(keys)


@pytest.mark.parametrize(
    ("path", "printed", "output", "extras"),
    [
        (None, b"two\nlines\n", "two\nlines", None),
        (None, b"\xef\xbb\xbf1.50\r\n", "1.50", None),
        (None, b'"quoted\\n"\n', "quoted\n", None),
        (None, b"<think>hm</think>Paris", "Paris", None),
        ("a.text", b'{"a": {"text": "x", "from": [1]}, "b": 2}', "x", {"a": {"from": [1]}, "b": 2}),
        ("choices.0.text", b'{"choices": [{"text": "x"}]}', "x", None),
    ],
)
def test_an_answer_is_text_or_a_mapping_whose_other_keys_are_extras(path, printed, output, extras):
    got = AnswerReader(path, ()).of_bytes(printed)
    assert (got.status, got.output, got.extras) == ("ok", output, extras)


def test_usage_and_cost_are_read_or_named_as_the_fault(monkeypatch):
    import numpy as np

    read = AnswerReader(None, ()).of_value
    usage = {"prompt_tokens": np.int64(2), "completion_tokens": 0, "total_tokens": 2}
    got = read({"output": np.str_("a"), "usage": usage, "scores": np.ones(1), "at": Path("p")})
    assert (got.output, got.usage, got.extras) == ("a", Usage(2, 0), {"scores": [1], "at": "p"})
    for wrong in ({"cost_usd": -1}, {"cost_usd": "cheap"}, {"usage": 7}):
        assert f"$.{next(iter(wrong))}" in read({"output": "a", **wrong}).reason
    assert "cannot be written as JSON" in read("\ud800").reason
    monkeypatch.setattr(answers, "MOST_ANSWER_BYTES", 5)
    assert "the limit" in read("a long one").reason


@pytest.mark.parametrize(
    ("provider", "keys", "said"),
    [
        ("python", {}, "_target_: name the function"),
        ("python", {"_target_": "nowhere.answer"}, "there is no module nowhere"),
        ("python", {"_target_": "faulty.plan"}, 'Did you mean "plain"'),
        ("python", {"_target_": "faulty.plain", "options": {"hwo": 1}}, "options: faulty.plain"),
        ("python", {"_target_": "broken.answer"}, "cannot be imported: SystemExit"),
        ("python", {"_target_": "json.answer"}, "the name json is taken"),
        ("python", {"_target_": "faulty.plain", "body": {"a": 1}}, "body is for provider http"),
        ("openai", {"output": "a"}, "output is for provider python, http, command"),
        ("command", {}, "give the program as a list"),
        ("command", {"command": ["sh faulty.py"]}, "give each word by itself"),
        ("command", {"command": ["./faulty.py"]}, "chmod"),
        ("command", {"command": ["./headless"]}, "does not start"),
        (
            "command",
            {"command": ["true"], "watch": ["index"]},
            'no file, folder or package "index"',
        ),
        ("command", {"command": ["true"], "watch": ["."]}, "holds the study's outputs"),
        ("command", {"command": ["true"], "folder": "app"}, 'no folder "app"'),
        ("command", {"command": ["true"], "extra_body": {"a": 1}}, "Use `options`"),
        ("http", {"base_url": None}, "give one address"),
        ("http", {"body": {"a": "{{ promt }}"}}, 'no column "promt". Did you mean "prompt"'),
        ("http", {"body": {"a": "is {{ reference }}"}}, "never sees the reference"),
        ("http", {"body": {"a": "{{ prompt"}}, "Correct the template"),
        ("http", {"headers": {"a": "{api_key}"}}, "api_key_env: name the variable"),
        ("http", {"headers": {"a": "b\nc: d"}}, "one line of ASCII"),
    ],
)
def test_a_wrong_set_up_is_named(tmp_path, server, provider, keys, said):
    for name, text in {"faulty.py": FAULTY, "broken.py": "exit(1)", "json.py": ""}.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "headless").write_text("echo a")
    (tmp_path / "headless").chmod(0o755)
    one = arm(provider, **{"base_url": server.url} | keys)
    with pytest.raises(InputError, match=said):
        backend(tmp_path, one).digests()
        real_run(tmp_path, 2, one)
    assert not server.calls


@pytest.mark.parametrize(
    "keys",
    [
        {"headers": {"Authorization": "Bearer swordfish"}},
        {"headers": {"X-Api-Key": KEY}},
        {"body": {"auth": {"token": KEY}}},
        {"options": {"openai_api_key": KEY}},
        {"command": ["app", f"--api-key={KEY}"]},
        {"command": ["app", "--token", KEY]},
    ],
)
def test_a_key_typed_into_an_application_s_file_is_refused_and_not_repeated(keys):
    with pytest.raises(InputError, match="holds a key") as raised:
        check_holds_no_key(study_of(arm("http", **keys)).arms[0].model, "model")
    assert KEY not in str(raised.value)


def test_settings_that_only_sound_like_keys_are_let_through():
    keys = {
        "headers": {"Authorization": "Bearer {api_key}", "X-Tenant": "acme-2024-eu"},
        "options": {"sort_key": "created_at_2", "stop_token": "END", "max_tokens": 5},
        "body": {"token": "{{ session_token_2 }}"},
    }
    check_holds_no_key(study_of(arm("http", **keys)).arms[0].model, "model")
