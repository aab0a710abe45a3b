"""The llm judge in `compare`, on a scripted server that grades sums."""

import asyncio
import json
import re

import pandas as pd
import pytest
from aiohttp import web

import evenhand
from support.comparing import answers, sums
from support.scripted import Scripted

ARMS = {"samples": sums(8), "old": answers(2, n=8), "new": answers(6, n=8)}
DIFFERENT_REPLIES = 12
A_CENT = {"input_per_million": 0, "output_per_million": 10_000 / 3}


def grade(call):
    def right(tag):
        reference, reply = (re.search(rf"<{x}>(.*?)</{x}>", call.text, re.DOTALL) for x in tag)
        return reference[1].strip() in re.findall(r"\w+", reply[1])

    if "<reply_A>" in call.text:
        a, b = (right(("reference", f"reply_{side}")) for side in "AB")
        return f"VERDICT: {'TIE' if a == b else 'A' if a else 'B'}"
    words = ("1", "5") if "whole number" in json.dumps(call.body) else ("FAIL", "PASS")
    return f"VERDICT: {words[right(('reference', 'reply'))]}"


@pytest.fixture
def grader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Scripted(grade) as server:
        server.model = {"provider": "openai", "id": "grader", "base_url": server.url}
        yield server


def flags(server, **model):
    given = json.dumps(server.model | model)
    return ("--judge=llm", f"--judge-option=model={given}", "--judge-option=max_tokens=3")


def test_no_call_is_paid_before_a_yes_or_twice_unless_fresh(compare, grader, monkeypatch, tmp_path):
    priced = flags(grader, price=A_CENT)
    monkeypatch.setattr("builtins.input", lambda _: "n")
    declined = compare(*priced, **ARMS)
    assert declined.refused("--yes") and not grader.calls
    ran = compare(*priced, "--yes", **ARMS)
    paid, cost = len(grader.calls), ran.report["judge_cost"]
    assert ran.scores == [0.25, 0.75] and f"Still to pay: {paid} calls" in declined.out
    assert (cost["calls"], cost["usd"]) == (paid, pytest.approx(paid / 100))
    assert "(the judge)" in (ran.folder / "report.md").read_text(encoding="utf-8")
    assert (tmp_path / ".evenhand" / ".gitignore").read_text(encoding="utf-8") == "*\n"
    assert compare(*priced, **ARMS).report["judge_cost"] == cost and len(grader.calls) == paid
    monkeypatch.setattr("builtins.input", lambda _: "y")
    assert compare(*priced, "--fresh", **ARMS).scores == ran.scores
    assert len(grader.calls) == 2 * paid


def test_the_budget_holds_over_all_runs_and_a_higher_one_goes_on(compare, grader):
    priced = (*flags(grader, price=A_CENT), "--yes")
    for _ in range(2):
        assert compare(*priced, "--budget-usd=0.055", **ARMS).refused("Raise --budget-usd")
    assert len(grader.calls) == 5
    assert compare(*priced, "--budget-usd=1", **ARMS).report["judge_cost"]["calls"] == len(
        grader.calls
    )
    assert compare(*flags(grader, access="official_direct"), "--budget-usd=1", **ARMS).refused(
        "has no price"
    )


def test_an_outage_leaves_no_report_and_the_next_run_goes_on(compare, grader):
    lost = web.json_response
    grader.script = lambda call: lost({}, status=401) if "78" in call.text else grade(call)
    ran = compare(*flags(grader), "--concurrency=1", **ARMS)
    assert ran.exit == 3 and not (ran.folder / "report.json").exists()
    grader.script, before = grade, len(grader.calls)
    assert compare(*flags(grader), **ARMS).scores == [0.25, 0.75]
    assert len(grader.calls) - before < DIFFERENT_REPLIES


def test_a_judge_that_fails_its_controls_is_shown_no_output(compare, grader):
    grader.script = lambda _: "VERDICT: PASS"
    marked = [row | {"output": "planted"} for row in ARMS["new"]]
    ran = compare(*flags(grader), **ARMS | {"new": marked})
    assert ran.exit == 2 and "No output was judged" in ran.error
    assert not any("planted" in call.text for call in grader.calls)


def test_it_grades_on_a_scale_and_sees_a_column_and_each_arms_extras(compare, grader):
    arms = {
        "samples": [row | {"topic": "arithmetic"} for row in sums(8)],
        "old": answers(2, n=8, extras={"context": "old notes"}),
        "new": answers(6, n=8, context="new notes"),
    }
    options = ("--judge-option=scale=[1, 5]", "--judge-option=shows=[topic, extras.context]")
    assert compare(*flags(grader), *options, **arms).scores == [2, 4]
    for words in ("arithmetic", "old notes", "new notes"):
        assert sum(words in call.text for call in grader.calls) >= 8


def test_one_arms_column_is_not_shown_for_another(compare, grader):
    old, new = ([row | {"output": "1", "notes": arm} for row in sums(8)] for arm in "ab")
    ran = compare(*flags(grader), "--judge-option=shows=[notes]", old=old, new=new)
    assert ran.refused("extras.notes") and not grader.calls


def test_a_pairwise_judge_compares_with_the_baseline(compare, grader):
    assert compare(*flags(grader), "--judge-option=pairwise=true", **ARMS).scores == [0.5, 0.75]


def test_a_secondary_judge_may_be_pairwise(compare, grader):
    judge = {"name": "llm", "model": grader.model, "pairwise": True}
    ran = compare(f"--secondary=x={json.dumps({'judge': judge})}", **ARMS)
    beside = [arm["score"] for arm in ran.report["secondary"]["x"]["arms"].values()]
    alone = compare(
        "--judge=llm",
        *(f"--judge-option={k}={json.dumps(judge[k])}" for k in ("model", "pairwise")),
        **ARMS,
    )
    assert beside == alone.scores
    assert beside[0] == 0.5 != beside[1]


def test_the_model_may_be_a_file_or_a_name_and_the_judge_a_secondary_one(compare, grader, tmp_path):
    (folder := tmp_path / "conf" / "model").mkdir(parents=True)
    (folder / "grader.yaml").write_text(json.dumps(grader.model), encoding="utf-8")
    by_path = compare("--judge=llm", "--judge-option=model=conf/model/grader.yaml", **ARMS)
    paid = len(grader.calls)
    by_name = compare("--secondary=graded={judge: {name: llm, model: grader}}", **ARMS)
    beside = by_name.report["secondary"]["graded"]["arms"].values()
    assert [arm["score"] for arm in beside] == by_path.scores and len(grader.calls) == paid


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("criteria=Be right.", ["needs a model", "--judge-option model="]),
        ("model=openai", ["conf/model/"]),
        ("model=grader.yaml", ["grader.yaml does not exist"]),
        ("model={provider: openai, id: m, api_key_env: sk-planted}", ["no variable's name"]),
    ],
)
def test_a_model_that_cannot_be_had_says_why(compare, grader, option, words):
    ran = compare("--judge=llm", f"--judge-option={option}", **ARMS)
    assert ran.refused(*words) and "sk-planted" not in ran.error


def test_it_works_where_an_event_loop_is_running(grader):
    samples, old, new = map(pd.DataFrame, ARMS.values())

    async def cell():
        options = {"model": grader.model}
        return evenhand.compare(
            samples, {"old": old, "new": new}, judge="llm", judge_options=options
        )

    assert [arm.score for arm in asyncio.run(cell()).report.arms.values()] == [0.25, 0.75]
