"""Any two features give the same result by every way in, or `plan` refuses them before any call.

A new feature is one function in support/features.py.
"""

import json
import random
import re
import shutil
from contextlib import chdir
from dataclasses import replace
from itertools import combinations

import msgspec
import pandas as pd
import pytest

import evenhand
from evenhand.analysis.conclude import conclude
from evenhand.claims.analysing import judged_data
from evenhand.claims.evidence import Evidence
from evenhand.claims.folder import claim_named
from evenhand.core.files import read_json
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.report import Report
from evenhand.core.tool_calls import with_calls
from evenhand.core.workspace import Workspace
from evenhand.engine.ledger.labels import add_labels, current_labels, open_questions
from evenhand.report.formats.numbers import numbers_tex
from support.features import ARMS, FEATURES, Case, is_right, served

NO_PAIR = {
    *("likelihood-conversation", "likelihood-vote", "conversation-vote"),  # Two strategies.
    *("likelihood-python_tests", "likelihood-tool_calls"),  # Two references, as in the next line.
    *("corpus-tool_calls", "tool_calls-python_tests"),
}
REFUSED = {
    "likelihood-repeats": "decoding.repeats would change nothing",
    "likelihood-applications": "python gives no likelihood",
    "tool_calls-shots": "cannot be sent as turns with no results",
    "corpus-labels": "cannot correct a study with metric.aggregate=chrf",
    "replicates-labels": "cannot correct a study with replicates",
    "replicates-votes": "cannot correct a study with replicates",
}
"""The pairs that `plan` refuses, and some words of its reason."""
QUICK = {
    *("likelihood-shots", "corpus-replicates", "tool_calls-conversation", "pairwise-votes"),
    *("rubric-grid", "checks-applications", "vote-held_out", "tries-suite", "groups-labels"),
}
"""The pairs that `make test` runs."""


def pairs():
    for pair in combinations(FEATURES, 2):
        if (name := "-".join(one.__name__ for one in pair)) not in NO_PAIR:
            marks = [pytest.mark.slow] * (name not in QUICK)
            yield pytest.param(pair, REFUSED.get(name), marks=marks, id=name)


def numbers_in(tex):
    """The macros of numbers.tex, by arm and key."""
    found = re.findall(r"^\\evenhandset\{.*?\}\{(.*?)\}\{(.*?)\}\{(.*)\}%$", tex, re.MULTILINE)
    return {f"{arm} {key}": value for arm, key, value in found}


def outcome(report):
    """The numbers that a reader would quote, less the last digits, which a sum's order changes."""

    def of_view(view):
        scores = {name: (arm.n, arm.score, arm.interval) for name, arm in view.arms.items()}
        differences = [(one.difference, one.interval, one.verdict) for one in view.comparisons]
        return scores, differences

    views = {"": report, "full": report.full_set, "corrected": report.corrected}
    views |= {"votes": report.votes} | report.secondary | report.tasks
    quoted = {f"view {name}": of_view(view) for name, view in views.items() if view} | {
        "statuses": {name: arm.status_counts for name, arm in report.arms.items()},
        "replicates": [arm.replicates and arm.replicates.sd for arm in report.arms.values()],
        "raters": (report.raters, report.votes and report.votes.raters),
        "history": (report.tries, report.holdout, report.stopped),
        "effects": report.effects,
        "parts": report.parts,
        "length": report.length_control,
        "choose": report.decision.choose,
        "numbers": numbers_in(numbers_tex(report)),
    }
    return json.loads(msgspec.json.encode(quoted), parse_float=lambda text: round(float(text), 9))


def findings(report):
    return {(one.code, one.level) for one in report.findings if one.level != "note"}


def label(case):
    """Label the last run as people who are mostly right, and return their answers as a table."""
    workspace, draw = Workspace(), random.Random(0)
    protocol = read_json(workspace.protocol, Protocol)

    def answer(question):
        a, *b = (
            is_right(str(question.sample.reference), with_calls(one.output, one.tool_calls or ()))
            for one in question.replies.values()
        )
        score = 0.5 + (a - b[0]) / 2 if b else float(a)
        return question.label(1 - score if draw.random() < 0.1 else score)

    for rater, is_vote in case.asks:
        asked = open_questions(workspace, protocol, 30, rater=rater, pairwise=is_vote)
        add_labels(workspace, protocol, map(answer, asked), rater)
    kept = current_labels(workspace, protocol)
    return pd.DataFrame([*label_rows(kept, "score"), *label_rows(kept.votes, "vote")])


def label_rows(kept, column):
    """What nobody was asked about, a copy or a tie of equal replies, has one row."""
    for sample_id in kept.drawn if kept else ():
        for arm, scores in kept.scores.items():
            given = {
                rater: own[arm][sample_id]
                for rater, own in kept.raters.items()
                if sample_id in own.get(arm, ()) and (arm, sample_id) not in kept.copies
            }
            repeat = kept.repeats.get(arm, {}).get(sample_id, "")
            row = {"sample_id": sample_id, "arm": arm, "repeat": repeat}
            for rater, score in (given or {"first": scores.get(sample_id)}).items():
                yield row | {"rater": rater, column: score}


def try_a_draft(config):
    """Where a part is held out, a draft explores the rest."""
    evenhand.run(config | {"samples": config["samples"] | {"confirm": False}})


def compared(case, project, report, labels):
    """Give `compare` the run's results, with each arm's replicates in one table."""
    results = {}
    for arm in report.protocol.arms:
        rows = [
            row | ({"wording": run.replicate.index} if run.replicate else {})
            for run in arm.runs
            for row in project.results(run.name)
        ]
        project.write_rows(path := f"elsewhere/{arm.name}.jsonl", rows)
        results[arm.name] = path
    frozen = {row["sample_id"].rpartition("/")[2] for row in project.rows(Workspace().samples)}
    samples = pd.DataFrame(row for row in case.samples if row["sample_id"] in frozen)
    history = {"looks": report.protocol.metric.looks or None, "tries": report.tries}
    return evenhand.compare(samples, results, labels=labels, **history, **case.options).report


@pytest.mark.parametrize(("pair", "reason"), list(pairs()))
def test_two_features_give_one_result_by_every_way_in(pair, reason, project, enter, server):
    server.script, here, url, table = served, enter(project), f"{server.url}/v1", None
    case = Case(pair, url)
    if reason:
        if case.asks:  # Labels are no key: they stand in the ledger from a run before.
            (before := Case(pair[1:], url)).write(project)
            case.samples = before.samples
            here("run").exits(0, 1)
            table, server.calls = label(case), []
        case.write(project)
        assert reason in here("plan").exits(3).text
        with pytest.raises(evenhand.EvenhandError, match=reason):
            evenhand.run(case.with_models(*ARMS), labels=table)
        assert not server.calls
        return
    case.write(project)
    # Python gets a folder of its own, so that it takes no answer and no history from the command.
    apart = shutil.copytree(project.root, project.root.with_name("apart"))
    if has_draft := "tries" in case.took_effect:
        try_a_draft(case.with_models("old", "draft"))
    here("run").exits(0, 1)
    if case.asks:
        table = label(case)
        here("run").exits(0, 1)
    report = read_json(Workspace().report / "report.json", Report)
    assert [name for name, test in case.took_effect.items() if not test(report)] == []
    numbers = numbers_in(project.read("out/report/numbers.tex"))
    assert numbers == outcome(report)["numbers"]
    for name, arm in report.arms.items():
        score = arm.score * (1 if report.aggregate == "chrf" else 100)
        assert float(numbers[f"{name} intersection/score"]) == pytest.approx(score, abs=0.51)

    with chdir(apart):
        if has_draft:
            try_a_draft(case.with_models("old", "draft", in_python=True))
        in_python = evenhand.run(case.with_models(*ARMS, in_python=True), labels=table).report
    assert outcome(in_python) == outcome(report)
    assert findings(in_python) == findings(report)

    here("claim", "new", "pair").exits(0)
    here("claim", "audit").exits(0)
    (line,) = (folder := claim_named(project.root, "pair")).history()
    evidence = Evidence.of(folder, line)
    (judged,) = evidence.run.judged
    filed = judged_data(judged, evidence.rows(judged), line.method)
    assert outcome(conclude(filed)) == outcome(report)
    assert set(line.findings) == {one.code for one in report.findings}

    # `compare` knows of no held-out part and no grid, so it has the usual level and no effects.
    plain = conclude(replace(filed, holdout=None)) if report.holdout else report
    plain = msgspec.structs.replace(plain, effects=())
    elsewhere = compared(case, project, report, table)
    assert outcome(elsewhere) == outcome(plain)
    assert findings(elsewhere) == findings(report)
