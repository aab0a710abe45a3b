"""The journal answers only for a source that is shown to be the same."""

import io
import json
import re
import sys

import pytest

from evenhand.config.model import Model as ModelFile
from evenhand.models.wire.fixed_ids import never_moves
from support.changing import Model, on, scores, sums_study
from support.scripted import Scripted, chat_reply
from support.studies import new_calls

RUN = ("run", "+study=sums")
HARD = "+arms.hard.prompt=hard"
GATE = ("--require", "not-worse")
PRICE = {"price": {"output_per_million": 1}}


@pytest.fixture
def server():
    with Scripted(Model(20)) as scripted:
        yield scripted


@pytest.fixture
def run(project, enter, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    here = enter(project)
    return lambda *more: here(*RUN, *more)


def test_an_unchanged_model_costs_only_the_probe_when_an_arm_is_added(project, server, run):
    sums_study(project, on(server))
    assert "Kept from" not in run().exits(0, 1).text
    assert len(new_calls(server)) == 40
    assert "Kept from earlier runs: 40 of 80 answers" in run(HARD).exits(0, 1).text
    assert len(new_calls(server)) == 40 + 20
    assert "can miss a change to a few replies" in project.read("out/report/report.md")

    assert "Kept from earlier runs: 80 of 80 answers" in run(HARD).exits(0, 1).text
    run(HARD, "judge=contains").exits(0, 1)
    assert server.calls == []


def test_a_version_takes_the_place_of_the_probe(project, server, run):
    sums_study(project, on(server, version="a"))
    run().exits(0, 1)
    new_calls(server)
    run(HARD).exits(0, 1)
    assert len(new_calls(server)) == 40
    assert "The version that you gave it is unchanged" in project.read("out/report/report.md")
    server.script = Model(40)
    run(HARD, "model.version=b").exits(0, 1)
    assert scores(project) == {"plain": 40, "hard": 30}


def test_a_kept_baseline_never_meets_a_new_arm_on_other_weights(project, server, run):
    sums_study(project, on(server))
    run().exits(0, 1)
    server.script = Model(40)
    said = run(HARD).exits(0, 1).text
    assert scores(project) == {"plain": 40, "hard": 30}
    assert "got another reply" in said and "`version`" in said


@pytest.mark.slow
def test_answers_from_before_and_after_a_change_never_meet_though_all_are_kept(
    project, server, run
):
    sums_study(project, on(server))
    run().exits(0, 1)
    server.script = Model(40)
    sums_study(project, on(server), arms=["hard"])
    run().exits(0, 1)
    sums_study(project, on(server), arms=["plain", "hard"])
    run().exits(0, 1)
    assert scores(project) == {"plain": 40, "hard": 30}


def test_a_study_of_a_new_name_is_probed(project, server, run):
    sums_study(project, on(server))
    run().exits(0, 1)
    server.script = Model(40)
    run("name=again").exits(0, 1)
    assert scores(project) == {"plain": 40}


def test_a_model_that_was_mended_after_smoke_is_called_again(project, server, run):
    sums_study(project, on(server))
    server.script = Model(0)
    run("--smoke-only").exits(0)
    server.script = Model(40)
    run().exits(0, 1)
    assert scores(project) == {"plain": 40}


def test_a_resumed_run_probes_nothing(project, server, run):
    sums_study(project, on(server, **PRICE))
    run("--yes").exits(0, 1)
    assert "--yes" in run(HARD).exits(3).text
    new_calls(server)
    run(HARD, "--yes").exits(0, 1)
    assert len(server.calls) == 40 - 3


@pytest.mark.slow
def test_paying_again_for_a_changed_model_needs_consent_under_dvc_too(project, server, run, enter):
    sums_study(project, on(server, access="official_direct"))
    run().exits(0, 1)
    server.script = Model(40)
    enter(project)("compose", "+study=sums", HARD).exits(0)
    new_calls(server)
    said = project.call("dvc", "repro").exits(255).text
    assert "--yes" in said and "`version`" in said
    assert "--yes" in run(HARD).exits(3).text
    assert len(server.calls) == 20
    run(HARD, "--yes").exits(0, 1)
    assert scores(project) == {"plain": 40, "hard": 30}


@pytest.mark.slow
@pytest.mark.parametrize("keys", [{"watch": ["ckpt/b"]}, {"id": "ckpt/b"}])
def test_a_watched_checkpoint_is_called_again_when_trained_again(project, server, run, keys, enter):
    project.write("ckpt/b/weights.bin", "first")
    sums_study(project, on(server, **keys))
    run().exits(0, 1)
    new_calls(server)
    run(HARD).exits(0, 1)
    assert len(server.calls) == 40
    project.write("ckpt/b/weights.bin", "second")
    server.script = Model(10)
    run(HARD).exits(0, 1)
    assert scores(project) == {"plain": 10, "hard": 0}

    here = enter(project)
    here("claim", "new", "trained").exits(0)
    here("claim", "rerun", "trained").exits(0)
    assert server.calls[-1].body["model"] == keys.get("id", "m")


def test_a_watched_path_that_is_not_there_is_refused_before_any_call(project, server, run):
    sums_study(project, on(server, watch=["ckpt/none"]))
    assert "model.watch" in run().exits(3).text
    assert server.calls == []


@pytest.mark.slow
def test_a_dependency_of_generate_calls_the_model_again_under_dvc(project, server, run):
    project.write("ckpt/plain.bin", "first")
    project.edit("dvc.yaml", "out/smoke/passed]", 'out/smoke/passed, "ckpt/${item}.bin"]')
    sums_study(project, on(server))
    run().exits(0, 1)
    project.write("ckpt/plain.bin", "second")
    server.script = Model(10)
    project.call("dvc", "repro").exits(0)
    assert scores(project) == {"plain": 10}


@pytest.mark.slow
def test_a_new_ollama_digest_calls_the_model_again(project, server, run):
    def pull(digest, skill):
        server.pages["/api/tags"] = {"models": [{"name": "m:latest", "digest": digest * 64}]}
        model = Model(skill)
        server.script = lambda call: {} if call.path == "/api/show" else model(call)

    pull("a", 20)
    sums_study(project, {"provider": "ollama", "id": "m", "base_url": server.url})
    run().exits(0, 1)
    new_calls(server)
    run(HARD).exits(0, 1)
    assert sum(call.path == "/api/chat" for call in server.calls) == 40
    pull("b", 30)
    run(HARD).exits(0, 1)
    assert scores(project) == {"plain": 30, "hard": 20}
    pull("c", 40)
    project.call("dvc", "repro").exits(0)
    assert scores(project) == {"plain": 40, "hard": 30}


@pytest.mark.slow
def test_a_vendors_fixed_id_needs_no_probe_while_the_served_id_stays(project, server, run):
    sums_study(project, on(server, id="m-2026-03-17", access="official_direct"))
    run().exits(0, 1)
    new_calls(server)
    run(HARD).exits(0, 1)
    assert len(server.calls) == 40
    server.script = lambda call: chat_reply(call, Model(40)(call)) | {"model": "m-2026-09-01"}
    other = "+arms.other.prompt=other"
    run(other).exits(3)
    run(other, "--yes").exits(0, 1)
    assert scores(project) == {"plain": 40, "other": 40}


@pytest.mark.parametrize(
    ("keys", "fixed"),
    [
        ({"id": "gpt-5.4-mini-2026-03-17"}, True),
        ({"id": "claude-haiku-4-5-20251001"}, True),
        ({"id": "claude-opus-4-6"}, True),
        ({"id": "claude-sonnet-5"}, True),
        ({"id": "claude-haiku-4-5"}, False),
        ({"id": "gpt-5.4-mini"}, False),
        ({"id": "gpt-5.4-mini-2026-03-17", "access": "relay"}, False),
        ({"id": "mine-2026-03-17", "dialect": "azure"}, False),
    ],
)
def test_which_ids_never_move(keys, fixed):
    assert (
        never_moves(ModelFile(**{"provider": "openai", "access": "official_direct"} | keys))
        is fixed
    )


def test_a_model_judges_kept_rulings_never_stand_beside_another_judges(project, server, run):
    def grader(harsh):
        def rule(call):
            blocks = dict(re.findall(r"<(\w+)>\n(.*?)\n?</\1>", call.text, re.DOTALL))
            right = blocks["reference"] in re.findall(r"\w+", blocks["reply"])
            right &= blocks["reply"] != blocks["task"] and not (harsh and blocks["reply"] == "105")
            return f"{'Hm. ' * harsh}VERDICT: {'PASS' if right else 'FAIL'}"

        return rule

    sums_study(project, on(server, version="a"))
    with Scripted(grader(False)) as judge:
        project.write("conf/model/grader.yaml", json.dumps(on(judge)))
        project.write("conf/judge/grader.yaml", "name: llm\nmodel: grader\n")

        run("judge=grader").exits(0, 1)
        judge.script = grader(True)
        said = run("judge=grader", HARD)
    assert "The kept answers of judge are not used" in said.exits(0, 1).text
    assert "Controls: " in said.text
    assert scores(project) == {"plain": 19, "hard": 9}


def two_versions(project, model):
    arms = {"old": {}, "new": {"model": {"options": {"new": True}}}}
    sums_study(project, model, varies=["model"], arms=arms)


def test_a_gate_calls_a_service_afresh_though_dvc_has_nothing_to_do(project, server, run):
    def service(is_broken):
        def answer(call):
            n = int(call.body["prompt"].split()[0])
            return {"output": "0" if is_broken and "options" in call.body else str(n + 100)}

        return answer

    two_versions(project, {"provider": "http", "id": "s", "base_url": server.url, "version": "1"})
    server.script = service(False)
    said = run(*GATE).exits(0).text
    assert "every application afresh" in said and "give the model a `version`" not in said
    server.script = service(True)
    run(*GATE).exits(2)


def test_an_edit_to_the_module_of_a_command_calls_it_again(project, run):
    project.write("step.py", "STEP = 100\n")
    project.write(
        "app.py",
        "import sys\nfrom step import STEP\n"
        "print(int(sys.stdin.read().split('\"')[3].split()[0]) + STEP)\n",
    )
    command = [sys.executable, "-S", "-m", "app"]
    sums_study(project, {"provider": "command", "id": "app", "command": command})
    run("samples.limit=4").exits(0, 1)
    assert scores(project) == {"plain": 40}
    project.write("step.py", "STEP = 1\n")
    run("samples.limit=4").exits(0, 1)
    assert scores(project) == {"plain": 0}


APP = """\
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

def read():
    return int(Path("step.txt").read_text())

def answer(request):
    with open("calls.log", "a") as log:
        log.write("called\\n")
    with sqlite3.connect("calls.db", timeout=30) as db:
        db.execute("CREATE TABLE IF NOT EXISTS calls (n)")
        db.execute("INSERT INTO calls VALUES (1)")
    with ThreadPoolExecutor(1) as pool:
        return str(int(request.prompt.split()[0]) + READING)
"""


@pytest.mark.parametrize("reading", ["read()", "pool.submit(read).result()"])
def test_a_function_is_called_again_when_a_file_that_it_read_changes(project, run, reading):
    project.write("reads_a_file.py", APP.replace("READING", reading))
    project.write("step.txt", "100")
    sums_study(project, {"provider": "python", "id": "f", "_target_": "reads_a_file.answer"})
    run().exits(0, 1)
    run().exits(0, 1)
    assert project.read("calls.log").count("called") == 40
    project.write("step.txt", "1")
    assert "step.txt has changed" in run().exits(0, 1).text
    assert scores(project) == {"plain": 0}


TWO_MODELS = """\
from functools import cache
from pathlib import Path

def read(name):
    return int(Path(name).read_text())

kept = cache(read)

def answer(request, weights):
    return str(int(request.prompt.split()[0]) + kept(weights))

def one(request):
    return str(int(request.prompt.split()[0]) + READ("a.txt"))

def other(request):
    return str(int(request.prompt.split()[0]) + READ("b.txt") + SHARED)
"""


@pytest.mark.parametrize(
    ("by_option", "read", "shared", "called"),
    [
        (True, "kept", "0", 40),
        (False, "read", "0", 40),
        (False, "kept", 'kept("a.txt") - 100', 80),
    ],
    ids=["weights by an option", "read on every call", "kept for the other arm"],
)
def test_arms_of_one_module_are_called_again_for_their_own_files(
    project, run, by_option, read, shared, called
):
    project.write("two.py", TWO_MODELS.replace("READ", read).replace("SHARED", shared))
    arms = {}
    for name, function in (("a", "one"), ("b", "other")):
        project.write(f"{name}.txt", "100")
        own = {"_target_": "two.answer", "options": {"weights": f"{name}.txt"}}
        model = own if by_option else {"_target_": f"two.{function}"}
        arms[name] = {
            "model": {"provider": "python", "id": name, "watch": [f"{name}.txt"], **model}
        }
    sums_study(project, arms["a"]["model"], arms, varies=["model"])
    run().exits(0, 1)
    project.write("a.txt", "1")
    assert f"Generated {called} rows" in run().exits(0, 1).text
    assert scores(project) == {"a": 0, "b": 40 * (called == 40)}


def test_a_guardrail_on_latency_calls_the_arms_again_side_by_side(project, server, run):
    slow = {"slow": {"measure": "latency", "max_ratio": 1.2}}
    sums_study(project, on(server, version="a"), secondary=slow)
    run().exits(0, 1)
    new_calls(server)
    assert "latency compares only calls" in run(HARD).exits(0, 1).text
    assert len(new_calls(server)) == 80
    baseline, arm = (
        [row["called_at"] for row in project.results(one)] for one in ("plain", "hard")
    )
    assert min(arm) < max(baseline) and min(baseline) < max(arm)
    run(HARD, "judge=contains").exits(0, 1)
    assert server.calls == []


def test_the_markdown_report_leaves_out_what_an_exception_quotes(project, run, enter):
    project.write(
        "quoting.py",
        "def answer(request):\n"
        "    if request.prompt.startswith('39'):\n"
        "        raise ValueError('cannot read ' + request.prompt)\n"
        "    return '100'\n",
    )
    sums_study(project, {"provider": "python", "id": "f", "_target_": "quoting.answer"})
    run("failures.max_retries=0").exits(0, 1)
    assert "it raised ValueError" in project.read("out/report/report.md")
    assert "39 + 100" not in project.read("out/report/report.md")
    assert "cannot read 39 + 100" in project.read("out/report/report.html")
    assert "leaving out 1 row" in enter(project)("claim", "new", "quoting").exits(0).text
