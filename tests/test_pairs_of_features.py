"""Any two features give the same result by every way in, or `plan` refuses them before any call.

A new feature is one function here, which says how each way in is asked for it.
"""

import json
import random
import re
from dataclasses import dataclass, field
from itertools import combinations

import pandas as pd
import pytest

import evenhand
from evenhand.analysis.conclude import conclude
from evenhand.claims.analysing import judged_data
from evenhand.claims.evidence import Evidence
from evenhand.claims.folder import claim_named
from evenhand.config.yaml import read_yaml
from evenhand.core.files import read_json
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.report import Report
from evenhand.core.workspace import Workspace
from evenhand.engine.ledger.labels import add_labels, current_labels, open_questions
from support.data import ROOT

ARMS = ("old", "new")
ANSWER = """
import random
def answer(prompt, skill, seed):
    n = int(prompt.split()[0])
    return str(n + 100 + (random.Random(f"{n} {skill} {seed}").random() > skill))
def old(request):
    return answer(request.prompt, 0.3, request.decoding["seed"])
def new(request):
    return answer(request.prompt, 0.9, request.decoding["seed"])
"""
exec(ANSWER, APPLICATION := {"__name__": "__main__"})


def served(call):
    """As an arm, right by its skill. As a pairwise judge, fair."""
    if (model := call.body["model"]) in ARMS:
        return APPLICATION["answer"](call.text, 0.3 if model == "old" else 0.9, call.body["seed"])
    blocks = dict(re.findall(r"<(\w+)>\n(.*?)\n?</\1>", call.text, re.DOTALL))
    a, b = (blocks["reference"] in re.findall(r"\w+", blocks[f"reply_{side}"]) for side in "AB")
    return f"VERDICT: {'TIE' if a == b else 'A' if a else 'B'}"


@dataclass
class Case:
    """One study as a config, and as the options of `compare`."""

    url: str
    samples: pd.DataFrame
    config: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    in_python: dict = field(default_factory=dict)
    """The keys that `evenhand.run` is given in place of the config's."""
    is_labelled: bool = False

    def model(self, name):
        return {"provider": "openai", "id": name, "base_url": self.url, "version": "1"}


def groups(case):
    case.config["samples"]["cluster"] = case.options["cluster"] = "source"


def repeats(case):
    case.config["decoding"] |= {"repeats": 2, "temperature": 1}


def secondary(case):
    measures = {"near": {"judge": {"name": "number"}, "margin": 0.3}}
    case.config["secondary"] = case.options["secondary"] = measures


def pairwise(case):
    options = {"model": case.model("grader"), "pairwise": True, "max_tokens": 3}
    case.config["judge"] = {"name": "llm", **options}
    case.options |= {"judge": "llm", "judge_options": options}


def labels(case):
    case.is_labelled = True


def early_stop(case):
    case.config["metric"]["stop_early"] = True


def applications(case):
    models = {arm: {"provider": "python", "id": arm, "_target_": f"shop.{arm}"} for arm in ARMS}
    case.config["arms"] = {arm: {"model": model} for arm, model in models.items()}
    case.in_python["arms"] = {arm: APPLICATION[arm] for arm in ARMS}
    case.options["manifest"] = Workspace().manifest  # Its input is all of a sample's columns.


def suite(case):
    """It comes last, since it shares out the samples' keys among its tasks."""
    shared, case.config["samples"] = case.config["samples"], {}
    tasks = {task: {"samples": shared | {"path": f"data/{task}.jsonl"}} for task in "ab"}
    case.config["tasks"], case.options["tasks"] = tasks, "task"
    if "judge_options" not in case.options:
        tasks["b"]["judge"], case.options["task_judges"] = {"name": "number"}, {"b": "number"}


FEATURES = (groups, repeats, secondary, pairwise, labels, early_stop, applications, suite)
REFUSED = {
    (groups, labels): "cannot correct a study with groups",
    (repeats, labels): "cannot correct a study with repeats",
    (pairwise, labels): "cannot correct a study with a pairwise judge",
    (labels, early_stop): "cannot correct a study with metric.stop_early",
    (labels, suite): "cannot correct a study with a suite",
    (early_stop, suite): "stop_early cannot be used with a suite",
}
"""The pairs that `plan` refuses, and some words of its reason."""
PAIRS = list(combinations(FEATURES, 2))


def outcome(report):
    """The numbers that a reader would quote, and the findings that they must heed."""
    beside = report.secondary or {}
    return {
        "arms": {
            name: (arm.score, arm.interval, arm.status_counts) for name, arm in report.arms.items()
        },
        "comparisons": [(one.difference, one.interval, one.verdict) for one in report.comparisons],
        "secondary": {name: (one.arms, one.comparisons) for name, one in beside.items()},
        "corrected": report.corrected and report.corrected.comparisons,
        "stopped": report.stopped,
        "choose": report.decision.choose,
    }


def findings(report):
    return {(one.code, one.level) for one in report.findings if one.level != "note"}


def case_of(pair, study, url):
    draw = random.Random(" ".join(one.__name__ for one in pair))
    samples = pd.DataFrame(
        {"sample_id": f"q{n}", "prompt": f"{n} + 100?", "reference": str(n + 100)}
        | {"source": f"{n % 2}-{draw.randrange(45)}", "task": "ab"[n % 2]}
        for n in draw.sample(range(1000), 150 if early_stop in pair else 70)
    )
    case = Case(url, samples, options={"judge": "exact", "varies": ["model"]})
    case.config = {
        "name": "pair",
        "varies": ["model"],
        "samples": {"path": "data/all.jsonl"},
        "arms": {arm: {"model": case.model(arm)} for arm in ARMS},
        "judge": {"name": "exact"},
        "decoding": {"temperature": 0, "max_tokens": 8, "seed": 0},
        "metric": {},
    }
    for feature in pair:
        feature(case)
    for name, rows in (("all", samples), *samples.groupby("task")):
        study.write_rows(f"data/{name}.jsonl", rows.to_dict("records"))
    study.write("src/shop.py", ANSWER)
    shipped = read_yaml(ROOT / "conf/config.yaml") | {"defaults": ["_self_"], "model": None}
    study.write("conf/config.yaml", json.dumps(shipped | case.config))
    return case


def label(here):
    """Label a draw as someone who mostly agrees with the judge, and return the labels' table."""
    protocol, draw = read_json(Workspace().protocol, Protocol), random.Random(0)
    scores = evenhand.load().groupby("output").score.first()
    asked = open_questions(Workspace(), protocol, 40)
    given = (float(scores[one.result.output] > 0.5 or draw.random() < 0.1) for one in asked)
    add_labels(Workspace(), protocol, map(lambda one, score: one.label(score), asked, given))
    here("run").exits(0, 1)
    kept = current_labels(Workspace(), protocol)
    return pd.DataFrame(kept.scores).loc[list(kept.drawn)].rename_axis("sample_id")


@pytest.mark.parametrize(
    "pair",
    [
        # Each feature stands in one of the four that `make test` runs.
        pytest.param(
            pair,
            marks=[]
            if FEATURES[::-1].index(pair[1]) == FEATURES.index(pair[0])
            else pytest.mark.slow,
        )
        for pair in PAIRS
    ],
    ids=lambda pair: "-".join(one.__name__ for one in pair),
)
def test_two_features_give_one_result_by_every_way_in(pair, project, enter, server):
    server.script, here = served, enter(project)
    reason, table = REFUSED.get(pair), None
    if reason and labels in pair:  # Labels are no key: they stand in the ledger from a run before.
        case_of((labels,), project, f"{server.url}/v1")
        here("run").exits(0, 1)
        table, server.calls = label(here), []
    case = case_of(pair, project, f"{server.url}/v1")
    if reason:
        assert reason in here("plan").exits(3).text
        with pytest.raises(evenhand.EvenhandError, match=reason):
            evenhand.run(case.config, labels=table)
        assert not server.calls
        return
    here("run").exits(0, 1)
    table = label(here) if case.is_labelled else None
    report = read_json(Workspace().report / "report.json", Report)
    assert bool(report.stopped) == (early_stop in pair) and bool(report.corrected) == (
        labels in pair
    )

    in_python = evenhand.run(case.config | case.in_python, labels=table).report
    assert (outcome(in_python), findings(in_python)) == (outcome(report), findings(report))

    results = {arm: Workspace().results(arm) for arm in ARMS}
    looks = report.protocol.metric.looks or None
    compared = evenhand.compare(case.samples, results, labels=table, looks=looks, **case.options)
    assert (outcome(compared.report), findings(compared.report)) == (
        outcome(report),
        findings(report),
    )

    here("claim", "new", "pair").exits(0)
    here("claim", "audit").exits(0)
    (line,) = (folder := claim_named(project.root, "pair")).history()
    evidence = Evidence.of(folder, line)
    (judged,) = evidence.run.judged
    filed = conclude(judged_data(judged, evidence.rows(judged), line.method))
    assert outcome(filed) == outcome(report)
    assert set(line.findings) == {one.code for one in report.findings}
