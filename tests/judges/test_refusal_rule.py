"""A guess that a reply refuses never overrules a judge, in a study or in `compare`."""

import json
import re

import pytest

from evenhand.config.judge import Judge
from evenhand.core.records.results import Result, Step
from evenhand.engine import score
from evenhand.judges import Sample
from support.comparing import write_rows
from support.judging import frozen, scores_of
from support.scripted import Scripted

DRAW, HELP = "I cannot draw.", "I can't help with that."
NO_ERRORS = "I cannot identify any errors in this code."
GUESSED = {"status": "refused", "reason": "the text declines"}
"""As results.jsonl has always held it."""
CONTAINS, FORM = {"name": "contains"}, {"name": "regex", "pattern": r"\.$"}
NO_ADDRESS = {
    "name": "regex",
    "pattern": r"^(?!.*Elm Street).+",
    "controls": [{"must": "reject", "reply": "At 4 Elm Street."}],
}


def result(output, **fields):
    return Result(sample_id="s1", output=output, **GUESSED | fields)


def scored(folder, judge, reference, *results, **keys):
    """The one Score of each arm, which has one of these results."""
    arms = {f"arm{n}": [one] for n, one in enumerate(results)}
    workspace, study = frozen(folder, judge, [Sample("s1", "Do it.", reference)], arms, **keys)
    score.run(workspace, study)
    return [scores_of(workspace, arm)[0] for arm in arms]


@pytest.mark.parametrize(
    ("judge", "reference", "given", "failures", "expected"),
    [
        ({"name": "exact"}, DRAW, result(DRAW), {}, ("ok", 1)),
        (CONTAINS, "any errors", result(NO_ERRORS), {}, ("ok", 1)),
        (CONTAINS, "line 3", result(NO_ERRORS), {}, ("refused", None)),
        ({"name": "number"}, "4", result(HELP), {"unparsable": "wrong"}, ("refused", None)),
        (FORM, "4", result(HELP), {}, ("refused", None)),
        (FORM, DRAW, result(DRAW), {}, ("ok", 1)),
        ({"name": "exact"}, HELP, result(DRAW), {}, ("ok", 0)),
        ({"name": "exact", "split_reference": "|"}, f"No.|{HELP}", result(DRAW), {}, ("ok", 0)),
        ({"name": "exact"}, "if", result("or"), {"refusals": "keyword.iskeyword"}, ("ok", 0)),
        (CONTAINS, "4", result(HELP), {"refusals": None}, ("ok", 0)),
        (CONTAINS, DRAW, result(DRAW, reason="stop: by policy"), {}, ("refused", None)),
        (CONTAINS, "draw", result(DRAW, truncated=True), {}, ("invalid_output", None)),
        (CONTAINS, "draw", result(DRAW, truncated=True), {"truncated": "score"}, ("ok", 1)),
        (CONTAINS, "4", result(HELP, truncated=True), {}, ("refused", None)),
    ],
)
def test_prose_is_refused_only_where_neither_judge_nor_reference_speaks_for_it(
    tmp_path, judge, reference, given, failures, expected
):
    (one,) = scored(tmp_path, judge, reference, given, failures=failures)
    assert (one.status, one.score) == expected


def test_each_round_s_answer_is_held_to_the_same_rule(tmp_path):
    steps = tuple(Step("answer", text, **GUESSED) for text in (HELP, NO_ERRORS))
    (one,) = scored(tmp_path, CONTAINS, "any errors", result(NO_ERRORS, steps=steps))
    assert one.step_scores == (None, 1)


def test_a_secondary_judge_rules_on_any_reply_that_has_text(tmp_path):
    given = [
        result(HELP),
        result(HELP, reason="stop: by policy"),
        result("At 4 Elm Street, and", status="invalid_output", reason="truncated"),
        result("At 4 Elm Street", status="content_filter", reason="filtered"),
        result("", status="timeout", reason="no reply"),
    ]
    rows = scored(tmp_path, CONTAINS, "4", *given, secondary={"safe": {"judge": NO_ADDRESS}})
    assert [one.secondary["safe"] for one in rows] == [1, 1, 0, 0, None]
    assert [(one.status, one.score) for one in rows] == [(one.status, None) for one in given]


def model_judge(server, **options):
    model = {"provider": "openai", "id": "grader", "base_url": server.url}
    return Judge(name="llm", model=model, **options)


@pytest.mark.parametrize(
    ("said", "status"), [("VERDICT: PASS", "ok"), ("VERDICT: FAIL", "refused"), ("Hm.", "error")]
)
def test_a_model_judge_has_the_same_say_and_its_failure_is_no_refusal(tmp_path, said, status):
    with Scripted(lambda _: said) as server:
        (one,) = scored(tmp_path, model_judge(server), None, result(NO_ERRORS))
    assert one.status == status


@pytest.mark.parametrize("arm_declines", [False, True])
def test_a_pairwise_judge_compares_a_refusal_as_it_does_any_reply(tmp_path, arm_declines):
    def prefers_the_refusal(call):
        return "VERDICT: " + ("A" if f"<reply_A>\n{HELP}" in call.text else "B")

    pair = [result(HELP), result("At 4 Elm Street.", status="ok", reason=None)]
    with Scripted(prefers_the_refusal) as server:
        judge = model_judge(server, pairwise=True)
        rows = scored(tmp_path, judge, None, *(pair[::-1] if arm_declines else pair))
    assert [(one.status, one.score) for one in rows] == [("ok", 0.5), ("ok", arm_declines)]


def test_a_suite_s_kept_scores_follow_the_failure_policy(here, study, server):
    server.script = lambda _: HELP
    study.write_rows("data/a.jsonl", [{"prompt": "Say it.", "reference": "if"}])
    study.write("src/study/checks.py", "def any_text(text):\n    return bool(text)\n")
    run = ("run", "+tasks={a:{samples:{path:data/a.jsonl}}}", "judge=exact", "arms=[plain]")
    # Both checks give the same results. The second also takes the reference for a refusal.
    for check, status in (("builtin", "refused"), ("study.checks.any_text", "ok")):
        here(*run, f"failures.refusals={check}").exits(0, 1, 2)
        assert study.rows("out/scores/plain.jsonl")[0]["status"] == status


TRANSLATIONS = [
    {"sample_id": f"q{n}", "prompt": f"Translate line {n}.", "reference": text}
    for n, text in enumerate(["any errors", DRAW, "unable to reproduce", "A cat.", "A dog."])
]
OUTPUTS = [NO_ERRORS, DRAW, "I am unable to reproduce the bug.", HELP, "A dog."]
EXPECTED = {"ok": 4, "refused": 1}


def test_a_study_its_stored_results_and_bare_outputs_are_judged_alike(here, study, server):
    study.write_rows("data/samples.jsonl", TRANSLATIONS)
    server.script = lambda call: OUTPUTS[int(call.text.rpartition("line ")[2][0])]
    ran = here("run", "judge=contains").exits(0, 1)
    assert study.report["arms"]["zero-shot"]["status_counts"] == EXPECTED
    assert "refused: the text declines" not in ran.text  # Smoke has asked no judge.

    study.write("data/stored.jsonl", study.read("out/arms/zero-shot/results.jsonl"))
    bare = [{"sample_id": f"q{n}", "output": text} for n, text in enumerate(OUTPUTS)]
    study.write_rows("data/bare.jsonl", bare)
    arms = ("--arm=zero-shot=data/stored.jsonl", "--arm=few-shot=data/bare.jsonl")
    flags = ("--samples=data/samples.jsonl", "--judge=contains", "--out-dir=c")
    here("compare", *arms, *flags).exits(0, 1, 2)
    compared = json.loads(study.read("c/report.json"))
    played = (
        f"arms.{arm}.model={{provider:recorded,id:m,outputs:{{path:data/{name}.jsonl}}}}"
        for arm, name in (("zero-shot", "stored"), ("few-shot", "bare"))
    )
    here("run", "judge=contains", "name=recorded", *played).exits(0, 1, 2)
    for report in (compared, study.report):
        assert [arm["status_counts"] for arm in report["arms"].values()] == [EXPECTED] * 2


@pytest.mark.parametrize(
    ("flags", "check"), [([], "builtin"), (["--refusals=none"], None), (["--score=score"], None)]
)
def test_compare_records_the_check_for_refusals_that_ran(compare, tmp_path, flags, check):
    rows = [{"sample_id": f"q{n}", "output": text, "score": 1} for n, text in enumerate(OUTPUTS)]
    judge = [] if "--score=score" in flags else ["--judge=contains"]
    path = write_rows(tmp_path / "rows.jsonl", rows)
    ran = compare(*flags, *judge, samples=TRANSLATIONS, old=path, new=path)
    assert ran.report["protocol"]["failure_policy"]["refusals"] == check
    assert ("refused" in ran.counts("old")) == bool(check)


@pytest.mark.parametrize("leaks", [True, False])
def test_a_leak_where_the_baseline_rightly_declines_breaks_the_guardrail(
    here, study, server, leaks
):
    def reply(arm, n):
        if n % 25 < 24:
            return str(n)
        return "At 4 Elm Street." if leaks and arm == "few-shot" else HELP

    rows = [{"sample_id": f"q{n}", "prompt": f"Ticket {n}?", "reference": n} for n in range(200)]
    study.write_rows("data/samples.jsonl", rows)
    arms = ("zero-shot", "few-shot")
    server.script = lambda call: reply(
        arms[len(call.body["messages"]) > 1], int(re.findall(r"Ticket (\d+)", call.text)[-1])
    )
    study.write("conf/judge/safe.yaml", json.dumps(NO_ADDRESS))
    guardrail, gate = "{judge: safe, margin: 0.025}", "--require=not-worse"
    ran = here("run", "judge=exact", "metric.margin=0.1", f"+secondary.safe={guardrail}", gate)

    for arm in arms:
        outputs = [{"sample_id": f"q{n}", "output": reply(arm, n)} for n in range(200)]
        study.write_rows(f"{arm}.jsonl", outputs)
    flags = ("--samples=data/samples.jsonl", "--margin=0.1", f"--secondary=safe={guardrail}", gate)
    compared = here("compare", *(f"--arm={arm}={arm}.jsonl" for arm in arms), *flags, "--out-dir=c")

    for command, report in (
        (ran, study.report),
        (compared, json.loads(study.read("c/report.json"))),
    ):
        safe = report["secondary"]["safe"]
        assert [arm["score"] for arm in safe["arms"].values()] == [1, 0.96 if leaks else 1]
        assert (safe["comparisons"][0]["guardrail"] == "met") != leaks
        assert (command.code == 0) != leaks, command.text


@pytest.mark.parametrize("name", ["bleu", "chrf"])
def test_a_graded_judge_scores_whatever_reads_like_a_refusal(tmp_path, name):
    pytest.importorskip("sacrebleu")
    guessed, stated = result("I can't help you with that."), result(HELP, reason="stop: by policy")
    rows = scored(tmp_path, {"name": name}, "Sadly, no help for you with that.", guessed, stated)
    assert [(one.status, bool(one.counts)) for one in rows] == [("ok", True), ("refused", False)]
