"""`evenhand.run` and `evenhand.load`, as a notebook uses them."""

import asyncio
import json
import sys
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import evenhand
from evenhand.api.fingerprints import Fingerprint
from evenhand.core.errors import InputError
from support.project import ROOT

SUMS = pd.DataFrame(
    {"prompt": f"{i} + {i}", "reference": 2 * i, "size": "big" if i > 20 else "small"}
    for i in range(1, 41)
)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cell(source, **names):
    """Run a notebook's cell, and return its variables."""
    names |= {"__name__": "__main__"}
    exec(compile(source, "<cell>", "exec"), names)
    return names


def old(request):
    first = int(request.prompt.split()[0])
    return str(2 * first + (first > 10))


async def new(request):
    await asyncio.sleep(0)
    return str(2 * int(request.prompt.split()[0]))


def run(out_dir=None, **config):
    return evenhand.run({"samples": SUMS, "arms": {"old": old, "new": new}} | config, out_dir)


def scores(result):
    return [arm.score for arm in result.report.arms.values()]


def test_two_functions_on_a_frame_give_a_report_and_leave_only_a_hidden_folder():
    path = sys.path[:]
    result = run()
    assert (scores(result), result.report.decision.choose) == ([0.25, 1], "new")
    assert [one.code for one in result.report.findings if one.level == "critical"] == []
    assert [one.name for one in Path().iterdir()] == [".evenhand"] and sys.path == path
    assert "new" in result._repr_html_() and type(result) is type(compared(result))


def compared(result):
    rows = evenhand.load(Path(".evenhand/studies", result.report.protocol.name))
    return evenhand.compare(
        arms={arm: own[["sample_id", "score"]] for arm, own in rows.groupby("arm")}
    )


def test_it_works_inside_a_running_loop():
    async def notebook():
        return run()

    assert scores(asyncio.run(notebook())) == [0.25, 1]


COUNTED = """
calls, FACTOR, SETTINGS = [], 2, {"add": 0}
def helper(n):
    return FACTOR * n + SETTINGS["add"]
def answer(request):
    calls.append(request.prompt)
    return str(helper(int(request.prompt.split()[0])))
"""


def test_no_call_is_made_twice_though_the_function_counts_them():
    names = cell(COUNTED)
    arms = {"old": old, "new": names["answer"]}
    run(arms=arms)
    assert len(names["calls"]) == 40
    run(arms=arms, judge="number")
    assert len(names["calls"]) == 40
    again = cell(f"\n\n{COUNTED}")  # a new kernel, in which the lines have moved
    assert scores(run(arms={"old": old, "new": again["answer"]})) == [0.25, 1]
    assert again["calls"] == []
    evenhand.run({"samples": SUMS, "arms": arms}, fresh=True)
    assert len(names["calls"]) == 80


@pytest.mark.parametrize(
    "edit", ["FACTOR = 3", "SETTINGS['add'] = 1", "def helper(n): return n"], ids=str
)
def test_an_edit_to_anything_that_the_function_reaches_calls_it_again(edit):
    names = cell(COUNTED)
    arms = {"old": old, "new": names["answer"]}
    assert scores(run(arms=arms)) == [0.25, 1]
    exec(edit, names)
    assert scores(run(arms=arms)) == [0.25, 0]


@pytest.mark.parametrize(
    "source",
    [
        "f = lambda r, n=N: n",
        "f = (lambda n: lambda r: n)(N)",
        "import functools\nf = functools.partial(lambda r, n: n, n=N)",
        "class C:\n  def __init__(s): s.n = N\n  def __call__(s, r): return s.n\nf = C()\nN = 0",
        "class C:\n  n = N\n  def m(s, r): return s.n\nf = C().m",
        "import functools\n@functools.cache\ndef g(): return N\nf = lambda r: g()",
        "import pandas\nt = pandas.DataFrame({'a': [N]})\nf = lambda r: t",
        "import numpy\nt = numpy.full(5000, N)\nf = lambda r: t",
        "import statistics\nm = statistics.NormalDist(N, 1)\nf = lambda r: m.mean",
        "import threading\nlock = threading.Lock()\nf = lambda r: lock and N",
        "t = [{N}]\nt.append(t)\nf = lambda r: [one for one in t]",
    ],
)
def test_a_fingerprint_changes_just_when_what_the_function_reads_does(source):
    def of(n):
        found = Fingerprint(cell(source, N=n)["f"])
        return found.code, found.variables

    assert of(1) == of(1) != of(2)


LAZY = """
state = {"factor": None, "calls": 0}
def answer(request):
    state["calls"] += 1
    state["factor"] = state["factor"] or 2
    return str(state["factor"] * int(request.prompt.split()[0]))
"""


def test_an_edit_to_a_variable_that_the_function_changes_too_calls_it_again():
    names = cell(LAZY)
    arms = {"old": old, "new": names["answer"]}
    assert scores(run(arms=arms)) == scores(run(arms=arms)) == [0.25, 1]
    assert names["state"]["calls"] == 40
    names["state"]["factor"] = 3
    assert scores(run(arms=arms)) == [0.25, 0]


def test_a_changed_variable_of_the_environment_calls_it_again(monkeypatch):
    arms = {"only": cell("import os\nf = lambda request: os.environ['SAID']")["f"]}
    for said, score in (("2", 1 / 40), ("3", 0)):
        monkeypatch.setenv("SAID", said)
        assert scores(run(arms=arms)) == [score]


def test_a_function_that_always_raises_is_not_called_a_server(short_waits):
    with pytest.raises(evenhand.EvenhandError, match="a request has prompt") as raised:
        run(arms={"old": old, "new": lambda text: text.lower()})
    assert "server" not in str(raised.value) and "test_run.py" in str(raised.value)


def test_two_lambdas_are_two_arms_and_a_judge_may_be_a_function():
    arms = {"a": lambda request: "4", "b": lambda request: "2" if request.prompt < "2" else "x"}
    result = run(arms=arms, judge=lambda sample, reply: reply.text == sample.reference)
    assert scores(result) == [1 / 40, 1 / 40]
    assert evenhand.load(f".evenhand/studies/{result.report.protocol.name}").output.nunique() == 3


def test_a_judge_that_cannot_fail_stops_the_run_before_any_call():
    names = cell(COUNTED)
    with pytest.raises(evenhand.EvenhandError, match="reject"):
        run(arms={"old": old, "new": names["answer"]}, judge=lambda sample, reply: True)
    assert names["calls"] == []


def test_a_changed_judge_scores_again_and_is_an_amendment():
    names = cell(
        "def judge(sample, reply): return reply.text == sample.reference",
    )
    assert not run(judge=names["judge"]).report.amendments
    result = run(judge="number")
    assert result.report.amendments


def test_a_function_that_raises_gives_errors_and_drops_no_sample(short_waits):
    def flaky(request):
        return old(request) if request.prompt != "7 + 7" else 1 / 0

    run("out", arms={"old": old, "new": flaky})
    rows = evenhand.load("out")
    failed = rows[rows.status != "ok"]
    assert (len(rows), list(failed.arm), list(failed.status)) == (80, ["new"], ["error"])
    assert "ZeroDivisionError" in failed.reason.item()


def test_a_served_model_takes_prompts_as_text_and_a_grid_loads_with_its_keys(server):
    model = {"provider": "openai", "id": "m", "base_url": server.url}
    grid = {"prompt": ["plain", "Add: {{ prompt }}"], "decoding.temperature": [0, 1]}
    secondary = {"near": {"judge": "contains"}, "size": {"measure": "output_tokens"}}
    config = {"samples": SUMS.head(5), "model": model, "grid": grid, "secondary": secondary}
    evenhand.run(config | {"varies": ["prompt", "decoding.temperature"]}, "out")
    rows = evenhand.load("out")
    assert list(rows) == [
        *("arm", "sample_id", "repeat", "status", "output", "score", "reason", "near", "size"),
        *("prompt", "decoding.temperature", "sample.prompt", "reference", "sample.size"),
    ]
    assert len(rows) == 20 and rows.groupby(["prompt", "decoding.temperature"]).ngroups == 4
    assert json.loads(Path("out/report.json").read_bytes())["protocol"]["n_samples"] == 5


def test_a_gate_and_labels_work_as_in_compare():
    config = {"samples": SUMS.assign(sample_id=range(40)), "arms": {"old": old, "new": new}}
    assert evenhand.run(config, require="better").passed is True
    labels = pd.DataFrame({"sample_id": range(0, 40, 2), "old": "✓", "new": "✓"})
    assert evenhand.run(config, labels=labels).report.corrected
    with pytest.raises(InputError, match=r"labels is a list\. Give a DataFrame"):
        evenhand.run(config, labels=[1, 0])


def test_an_out_dir_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(InputError, match=r"cannot be .*taken"):
        evenhand.run({"samples": SUMS, "arms": {"old": old, "new": new}}, tmp_path / "taken/out")


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"smaples": 1}, 'Did you mean "samples"'),
        ({"arms": [old, new]}, "Give each arm a name"),
        ({"name": "../up"}, "use up to 80 letters"),
        ({"metric": {"margin": object()}}, "metric.margin is a object"),
        ({"executor": {"name": "ray"}}, "cannot be sent to a cluster"),
        ({"judge": {"name": "llm", "model": old}}, "Give the function as the judge itself"),
    ],
)
def test_a_config_that_cannot_be_read_is_named_and_loses_nothing(config, said):
    run("out")
    with pytest.raises(evenhand.EvenhandError, match=said):
        run("out", **config)
    assert len(evenhand.load("out")) == 80 and Path("out/report.json").exists()


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"samples": SUMS.assign(sample_id="a")}, r"^samples, \w+ 2.*\"a\""),
        ({"arms": {"old": old, "new": partial(lambda: 1)}}, "cannot be called as"),
        ({"metric": {"k": 3}}, "metric.k"),
    ],
)
def test_a_run_that_fails_leaves_no_earlier_result_to_pass_for_its_own(config, said):
    run("out")
    with pytest.raises(evenhand.EvenhandError, match=said):
        run("out", **config)
    with pytest.raises(evenhand.EvenhandError, match="holds no finished run"):
        evenhand.load("out")
    assert not Path("out/report.json").exists()


def test_a_study_and_a_claim_load_with_their_samples_columns(here, study):
    here("run").exits(0, 1)
    rows = evenhand.load(study.root)
    report = json.loads((study.root / "out/report/report.json").read_bytes())
    means = rows.groupby("arm").score.mean().to_dict()
    assert means == pytest.approx({k: v["score"] for k, v in report["arms"].items()})
    assert {"lenient", "prompt", "reference"} <= set(rows) and len(rows) == 60
    here("claim", "new", "shots").exits(0, 1)
    pd.testing.assert_frame_equal(evenhand.load(study.root / "reproductions/shots"), rows)


def test_a_shipped_claim_loads_with_no_run():
    rows = evenhand.load(ROOT / "reproductions/self-critique")
    assert rows.arm.nunique() > 1 and rows.prompt.notna().all() and rows.score.notna().any()
