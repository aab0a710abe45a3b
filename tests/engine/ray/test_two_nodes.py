"""On a real Ray cluster. Each driver is a process of its own, so Ray stays out of this one."""

import json
import socket
import sqlite3
import sys
from contextlib import closing
from importlib.util import find_spec

import psutil
import pytest

from support.agents import agent
from support.cluster import Cluster, family, kill_family, until
from support.project import Project
from support.scripted import Scripted
from support.studies import reader

pytestmark = pytest.mark.skipif(not find_spec("ray"), reason="needs the extra evenhand[ray]")

DRAW = "samples.limit=36"
KEY = "only-the-driver-has-this"

OWN_CODE = '''
import os
import time
from pathlib import Path

from evenhand import accept, judge, reject


def node():
    """`head` or `node` on a worker."""
    return Path(os.environ.get("EVENHAND_CACHE", "")).name


def shout(path: Path) -> str:
    """Write the file's text in capitals to loud.txt."""
    (path.parent / "loud.txt").write_text(path.read_text().upper())
    path.unlink()
    return f"{node()} {os.environ.get('MODEL_KEY')}"


def hang() -> str:
    """Never return."""
    time.sleep(600)


@judge(controls=[accept(prompt="a", files={"loud.txt": "A"}), reject(prompt="a")])
def loud(sample, reply, hang=None, die=False, crash=False):
    if node() == "node" and hang:
        Path(hang).touch()
        time.sleep(600)
    if die:
        os._exit(1)
    if crash:
        raise KeyError("boom")
    return reply.file("loud.txt") == sample.prompt.upper().encode(), node()


@judge(form_only=True, controls=[accept("a"), reject("b")])
def found(sample, reply):
    return reply.text == "a", f"{node()} {reply.extras.get('found')}"
'''

CONNECT = """
from evenhand.engine.ray import connection
from evenhand.cli.terminal import Terminal
from evenhand.config.calls import Executor
from evenhand.core.context import using

connection.HEAD_PATIENCE_S = 0
with using(Terminal()):
    connection.connect(Executor(name="ray"))
print("started", flush=True)
input()
"""

# Or the head could be given all the work before the other node is up.
WAIT_FOR_ALL = """
import asyncio
from evenhand.engine.ray import pool

least_busy = pool.Pool._least_busy

async def once_all_have_been_up(self):
    if not hasattr(self, "all_up"):
        self.all_up = asyncio.gather(*self._joining.values())
    await self.all_up
    return await least_busy(self)
"""

# The command line, which makes only as many calls as the file `allowed` has bytes.
RATIONED = f"""{WAIT_FOR_ALL}
import itertools, os, runpy

run, numbers = pool.Pool.run, itertools.count()

async def when_allowed(self, work):
    number = next(numbers)
    while number >= os.path.getsize("allowed"):
        await asyncio.sleep(0.05)
    return await run(self, work)

pool.Pool.run, pool.Pool._least_busy = when_allowed, once_all_have_been_up
runpy.run_module("evenhand", run_name="__main__")
"""

# One stage, with the judge's options and the executor's keys given as JSON.
SCORE = (
    WAIT_FOR_ALL
    + """
import json, sys
from evenhand.cli.terminal import Terminal
from evenhand.core.context import using
from evenhand.core.errors import EvenhandError
from evenhand.core.workspace import Workspace
from evenhand.repo import params
from evenhand.engine import score

study = params.load_study(Workspace())
for case in json.loads(sys.argv[1]):
    keys = ("judge", "executor")
    changed = {key: getattr(study, key).model_copy(update=case.get(key)) for key in keys}
    if "hang" in case.get("judge", {}):
        pool.Pool._least_busy = once_all_have_been_up
    if "version" in case:
        pool.version = lambda _: case["version"]
    try:
        with using(Terminal()):
            score.run(Workspace(), study.model_copy(update=changed))
    except EvenhandError as error:
        print(f"{type(error).__name__}: {error}")
"""
)


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as started:
        yield started


def project_on(cluster, root):
    project = Project.copy(root)
    project.env |= cluster.env
    return project


def rows_of(project):
    return project.results("zero-shot") + project.results("few-shot")


def journalled(project):
    path = project.root / ".evenhand/journal/calls.sqlite"
    if not (project.root / "out/smoke/passed").exists():
        return []
    with closing(sqlite3.connect(path)) as journal:
        return [json.loads(row[0]) for row in journal.execute("SELECT completion FROM calls")]


@pytest.fixture(scope="module")
def survivor(cluster, tmp_path_factory):
    """The shipped study, whose run lost a node and then its driver, and was started again."""
    project = project_on(cluster, tmp_path_factory.mktemp("survivor"))
    command = ["run", DRAW, *cluster.overrides]

    def has_made(calls):
        assert driver.poll() is None, driver.stdout.read()
        return len(journalled(project)) >= calls

    project.write("allowed", "." * 14)
    with project.start(sys.executable, "-c", RATIONED, *command) as driver:
        try:
            until(lambda: has_made(14), 300)
            cluster.kill_node()
            # Some of these go to the dead node, so all are made only once its loss is noticed.
            project.write("allowed", "." * 24)
            until(lambda: has_made(24), 300)
        finally:
            driver.kill()
            cluster.start_node()
        project.interrupted = driver.stdout.read()
    project.finished = journalled(project)
    project.resumed = project.evenhand(*command).exits(0, 1)
    return project


@pytest.mark.slow
@pytest.mark.model
def test_a_killed_node_and_then_a_killed_driver_lose_no_finished_call(survivor):
    def calls(rows):
        return {(row["request_sha256"], row["called_at"], row["worker"]) for row in rows}

    left = 72 - len(survivor.finished)
    assert left >= 48
    assert "Lost the worker" in survivor.interrupted
    assert f"Generated 72 rows with {left} new calls." in survivor.resumed.text
    assert calls(survivor.finished) < calls(rows_of(survivor))


@pytest.mark.slow
@pytest.mark.model
def test_the_shipped_study_gives_the_same_rows_as_local(survivor, project):
    timing = ("called_at", "latency_s", "attempts", "worker")

    def compared(rows):
        # How much of a prompt was cached depends on the call before it on that engine.
        uncached = (row | {"usage": row["usage"] | {"cached_tokens": None}} for row in rows)
        return [row | dict.fromkeys(timing) for row in uncached]

    project.evenhand("run", DRAW).exits(0, 1)
    assert compared(rows_of(survivor)) == compared(rows_of(project))
    for name in ("out/scores/zero-shot.jsonl", "out/scores/few-shot.jsonl"):
        assert survivor.read(name) == project.read(name)


@pytest.mark.slow
@pytest.mark.model
def test_each_node_served_rows_from_its_own_copy_of_the_weights(survivor, cluster):
    rows = rows_of(survivor)
    assert len({row["worker"].split("/")[1] for row in rows}) > 1
    assert all(row["hardware"] and "xllamacpp" in row["identity"]["server"] for row in rows)
    for node in ("head", "node"):
        assert (cluster.folder / node / f"received/{rows[0]['identity']['digest']}.gguf").exists()


@pytest.mark.slow
@pytest.mark.model
def test_changing_the_executor_runs_nothing_again(survivor):
    before = survivor.read("dvc.lock")
    ran = survivor.evenhand("run", DRAW).exits(0, 1)
    assert survivor.read("dvc.lock") == before
    assert not any(word in ran.text for word in ("Froze", "Smoke", "Generated", "Scored"))


@pytest.mark.slow
@pytest.mark.model
def test_a_gpu_that_the_engine_cannot_use_stops_smoke(cluster, tmp_path):
    import xllamacpp

    if len(xllamacpp.get_device_info()) > 1:
        pytest.skip("this machine has a GPU")
    project = project_on(cluster, tmp_path)
    ran = project.evenhand("run", DRAW, *cluster.overrides, "executor.gpus=1").exits(3)
    assert "the embedded engine sees none" in ran.text


@pytest.mark.slow
@pytest.mark.model
def test_the_workers_engines_score_options_draw_votes_and_play_both_sides(cluster, tmp_path):
    project = project_on(cluster, tmp_path)
    rows = [
        {"prompt": "The capital of France is", "choices": ["Rome", "Paris"], "reference": "B"},
        {"prompt": "One, two, three, four,", "choices": ["five", "a red hat"], "reference": "A"},
    ]
    project.write_rows("data/samples.jsonl", rows)
    project.write("conf/prompts/brief.j2", "Say only: Thanks.")
    user = {"model": "smollm2", "prompt": "brief", "max_tokens": 200}
    strategies = {"likelihood": {}, "vote": {"n": 2}, "conversation": {"user": user, "n": 2}}
    for name, keys in strategies.items():
        project.write(
            f"conf/arms/{name}.yaml", json.dumps({name: {"strategy": {"name": name} | keys}})
        )
    study = [f"arms=[{','.join(strategies)}]", "varies=[strategy]", "+samples.choices=choices"]
    study += ["judge=label", "decoding.temperature=0.5", "decoding.max_tokens=6"]
    study += ["failures.truncated=score", "failures.unparsable=wrong"]
    project.evenhand("run", *study, *cluster.overrides).exits(0, 1)
    scored, voted, talked = map(project.results, strategies)
    assert all(row["worker"] for row in scored + voted + talked)
    assert [row["output"] for row in scored] == ["B", "A"]
    assert [row["calls"] for row in voted + talked] == [2] * 4
    assert all(len(row["transcript"]) == 4 and row["user_served"] for row in talked)


@pytest.fixture(scope="module")
def agents(cluster, tmp_path_factory):
    """A hosted model with a tool and a judge that no node has."""
    project = project_on(cluster, tmp_path_factory.mktemp("agents"))
    project.env["MODEL_KEY"] = KEY
    project.write("src/study/own.py", OWN_CODE)
    project.write("conf/judge/loud.yaml", "_target_: study.own.loud")
    for n in range(8):
        project.write(f"data/notes/{n}/note.txt", f"word {n}")
    rows = [{"sample_id": f"s{n}", "prompt": f"word {n}", "file": f"notes/{n}"} for n in range(8)]
    project.write_rows("data/samples.jsonl", rows)
    uses = [("shout", {"path": "note.txt"}), ("hang", {})]
    script = agent(lambda results: "Done." if results else uses)
    with Scripted(script) as server:
        project.add_model("hosted", server, api_key_env="MODEL_KEY")
        study = ["model=hosted", "judge=loud", "arms=[plain]", "strategy.name=agent"]
        study += ["+strategy.tool_timeout_s=1", "+strategy.tolerate=[tool_crash]"]
        tools = "+strategy.tools=[read_file,study.own.shout,study.own.hang]"
        project.evenhand("run", *study, tools, *cluster.overrides).exits(0, 1)
    return project


def test_the_users_tool_runs_on_workers_that_lack_the_key_and_its_files_come_back(agents):
    for row in agents.results("plain"):
        assert row["steps"][1]["output"] in ("head None", "node None")
        assert [file["name"] for file in row["files"]] == ["loud.txt"]


def test_a_tool_that_hangs_on_a_worker_is_given_up_on(agents):
    assert {row["steps"][2]["reason"] for row in agents.results("plain")} == {"timeout"}


def test_the_users_judge_runs_on_workers_and_reads_the_files(agents):
    scores = agents.rows("out/scores/plain.jsonl")
    assert [(row["sample_id"], row["score"]) for row in scores] == [(f"s{n}", 1) for n in range(8)]
    assert {row["reason"] for row in scores} <= {"head", "node"}


@pytest.mark.slow
def test_applications_answer_on_the_driver_and_a_worker_judges_their_extras(cluster, tmp_path):
    project = project_on(cluster, tmp_path)
    project.write("myapp.py", "def answer(request):\n    return {'output': 'a', 'found': 7}")
    project.write("src/study/own.py", OWN_CODE)
    project.write("conf/judge/found.yaml", "_target_: study.own.found")
    printing = ["echo", '{"output": "a", "found": 7}']
    with Scripted(lambda call: {"output": "a", "found": 7}) as service:
        models = {"python": {"_target_": "myapp.answer"}, "http": {"base_url": service.url}}
        for name, keys in (models | {"command": {"command": printing}}).items():
            model = {"provider": name, "id": name, **keys}
            project.write(f"conf/model/{name}.yaml", json.dumps(model))
        study = ["grid={model:[python,http,command]}", "varies=[model]", "judge=found"]
        project.evenhand("run", *study, "samples.limit=3", *cluster.overrides).exits(0, 1)
    for name in ("python", "http", "command"):
        reasons = [row["reason"] for row in project.rows(f"out/scores/{name}.jsonl")]
        assert len(reasons) == 3
        assert set(reasons) <= {"head 7", "node 7"}


@pytest.mark.slow
def test_a_study_stops_early_on_a_cluster_with_a_second_judge(cluster, tmp_path):
    project = project_on(cluster, tmp_path)
    with Scripted(reader) as server:
        project.add_model("scripted", server)
        study = ("model=scripted", "metric.stop_early=true")
        project.evenhand("run", *study, *cluster.overrides).exits(0)
        assert (project.report["stopped"]["n"], len(server.calls)) == (30, 60)
    assert project.report["secondary"]["lenient"]["arms"]["zero-shot"]["score"] == 1


def scoring(*cases):
    return sys.executable, "-c", SCORE, json.dumps(cases)


@pytest.mark.slow
def test_what_goes_wrong_on_a_cluster_stops_with_its_remedy(agents):
    cases = {
        "InputError: The cluster has room for 0 of the 1 workers": {"executor": {"cpus": 2}},
        "Outage: The cluster gave no worker within": {"executor": {"wait_s": 1e-6}},
        "InputError: judge: study.own.loud crashed on sample": {"judge": {"crash": True}},
        "Outage: Workers died 2 times": {"judge": {"die": True}, "executor": {"workers": 1}},
        "and the driver 0.0. Install": {"version": "0.0"},
    }
    text = agents.call(*scoring(*cases.values())).exits(0).text
    assert [said for said in cases if said not in text] == [], text


@pytest.mark.slow
def test_the_batch_of_a_killed_node_is_scored_on_the_other(agents, cluster, tmp_path):
    hang = tmp_path / "hanging"
    with agents.start(*scoring({"judge": {"hang": str(hang)}})) as driver:
        try:
            until(hang.exists)
            cluster.kill_node()
            text, _ = driver.communicate(timeout=300)
        finally:
            driver.kill()
            cluster.start_node()
    assert "Lost the worker" in text
    scores = agents.rows("out/scores/plain.jsonl")
    assert [(row["score"], row["reason"]) for row in scores] == [(1, "head")] * 8


def test_a_wrong_address_stops_with_a_message(agents):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        wrong = [address, "127.0.0.1", f"ray://{address}"]
        text = agents.call(*scoring(*({"executor": {"address": one}} for one in wrong))).text
    assert f"nothing answers at {address}" in text
    assert text.count("is not HOST:PORT") == 2


def test_an_address_where_something_else_listens_stops_with_a_message(agents, monkeypatch):
    for wait in ("RAY_py_gcs_connect_timeout_s", "RAY_gcs_rpc_server_connect_timeout_s"):
        monkeypatch.setitem(agents.env, wait, "1")
    with socket.create_server(("127.0.0.1", 0)) as other:
        case = {"executor": {"address": f"127.0.0.1:{other.getsockname()[1]}"}}
        assert "cannot be joined" in agents.call(*scoring(case)).exits(0).text


def test_a_cluster_started_here_keeps_to_loopback_reports_nothing_and_ends_with_the_driver(agents):
    agents.env["RAY_USAGE_STATS_ENABLED"] = "1"
    with agents.start(sys.executable, "-c", CONNECT) as driver:
        try:
            assert "started\n" in driver.stdout
            started = family(driver.pid)[1:]
            sockets = [one for process in started for one in process.net_connections("inet")]
            commands = " ".join(word for process in started for word in process.cmdline())
            reporting = {one.environ().get("RAY_USAGE_STATS_ENABLED", "0") for one in started}
            driver.communicate("\n", timeout=120)
        finally:
            driver.kill()
    assert {one.laddr.ip.removeprefix("::ffff:") for one in sockets} <= {"127.0.0.1", "::1"}
    assert "gcs_server" in commands
    assert "UsageStatsHead" not in commands
    assert reporting == {"0"}
    until(lambda: not any(map(_runs, started)))


@pytest.mark.slow
def test_a_lost_head_stops_the_driver_as_an_outage(agents):
    started = []
    with agents.start(sys.executable, "-c", CONNECT) as driver:
        try:
            assert "started\n" in driver.stdout
            started = family(driver.pid)[1:]
            next(one for one in started if one.name() == "gcs_server").kill()
            assert driver.wait(50) == 3
        finally:
            for pid in (driver.pid, *(one.pid for one in started if _runs(one))):
                kill_family(pid)
        assert "is lost. Run again" in driver.stdout.read()


def _runs(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
