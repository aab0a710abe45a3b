"""`compare --secondary`: measures beside the judge that decides, and guardrails."""

import json

import pandas as pd
import pytest

import evenhand
from evenhand.judges import Ruling
from support.comparing import FIXTURES, answers, scores, sums

N = 400


def replies(cost, broken_every=N + 1):
    def output(i):
        answer = 11 * i + (i % 10 == 3)
        return json.dumps({"sum": answer}) if i % broken_every else f"sum: {answer}"

    return [
        {"sample_id": f"q{i}", "output": output(i), "cost_usd": cost * (1 + i % 3)}
        for i in range(1, N + 1)
    ]


def test_a_migration_names_the_arm_to_choose_and_the_guardrail_that_fails_the_gate(compare):
    flags = (
        *("--judge=number", "--margin=0.03", "--require=not-worse"),
        r"--secondary=format={judge: {name: regex, pattern: '\{.*\}'}, margin: 0.02}",
        "--secondary=price={measure: cost, max_ratio: 0.8}",
    )
    arms = {"large": replies(0.01), "small": replies(0.002)}
    assert compare(*flags, samples=sums(N), **arms).exit == 0
    ran = compare(*flags, samples=sums(N), **arms, tiny=replies(0.001, broken_every=10))
    secondary, decision = ran.report["secondary"], ran.report["decision"]
    assert [each["guardrail"] for each in secondary["format"]["comparisons"]] == ["met", "breached"]
    assert [each["ratio"] for each in secondary["price"]["comparisons"]] == pytest.approx(
        [0.2, 0.1]
    )
    assert (ran.exit, decision["choose"]) == (2, "small") and "format" in decision["why"]
    assert [each["secondary"] for each in ran.report["other_controls"]] == ["format"]


def shown(ran, name):
    return [arm["score"] for arm in ran.report["secondary"][name]["arms"].values()]


def test_a_secondary_judge_reads_what_the_first_could_not_and_has_its_own_extract(compare):
    wordy = [row | {"output": f"A: 0 B: {row['output']}"} for row in answers(30)]
    flags = (
        "--secondary=loose={judge: contains, extract: null}",
        r"--secondary=b={judge: exact, extract: 'B: (.*)'}",
    )
    ran = compare(r"--extract=^\d+$", *flags, samples=sums(), a=answers(20), b=wordy)
    assert ran.counts("b") == {"invalid_output": 40}
    assert (shown(ran, "loose"), shown(ran, "b")) == ([0.5, 0.75], [0, 0.75])


def test_a_secondary_judge_with_no_extract_of_its_own_has_the_arms(compare):
    wordy = [row | {"output": f"A: {row['output']}"} for row in answers(30)]
    flags = ("--extract=A: (.*)", "--secondary=same={judge: exact}")
    assert shown(compare(*flags, samples=sums(), a=wordy, b=wordy), "same") == [0.75, 0.75]


def test_scores_that_the_results_hold_stand_beside_a_judge_or_a_score(compare):
    def rated(right, stars):
        return [row | {"stars": stars, "score": 1} for row in answers(right)]

    arms = {"samples": sums(), "a": rated(10, "4,5"), "b": rated(20, 2)}
    flag = "--secondary=liked={score: stars, range: [1, 5], margin: 1}"
    ran = compare(flag, "--judge=exact", **arms)
    assert (ran.scores, shown(ran, "liked")) == ([0.25, 0.5], [4.5, 2])
    assert ran.report["secondary"]["liked"]["comparisons"][0]["guardrail"] == "breached"
    ran = compare("--secondary=right={judge: exact}", **arms)
    assert (ran.scores, shown(ran, "right")) == ([1, 1], [0.25, 0.5])
    assert compare("--secondary=s={score: stars, range: [0, 1]}", **arms).refused("2 to 4.5")


def test_a_logs_other_metric_can_be_a_secondary_score(compare):
    steady, shaky = (FIXTURES / "lm-eval" / f"choose-{run}" for run in ("steady", "shaky"))
    ran = compare("--secondary=norm={score: acc_norm}", steady=steady, shaky=shaky)
    assert shown(ran, "norm") == pytest.approx([11 / 12, 8 / 12])


@evenhand.judge(controls=[evenhand.reject("x")], form_only=True, needs_reference=False)
def cites(sample, reply):
    return reply.text in (reply.extras.get("source"), reply.extras.get("page"))


def test_a_function_reads_a_rows_extras_and_its_other_columns():
    outputs = {"sample_id": [1, 2, 3, 4], "output": list("abcd"), "score": 1}
    nested = pd.DataFrame(outputs | {"extras": [{"source": "a"}, '{"source": "b"}', None, {}]})
    flat = pd.DataFrame(outputs | {"extras.source": list("ab--"), "page": list("--c-")})
    result = evenhand.compare(arms={"a": nested, "b": flat}, secondary={"cited": {"judge": cites}})
    assert [arm.score for arm in result.report.secondary["cited"].arms.values()] == [0.5, 0.75]


def test_a_secondary_judge_that_fails_its_controls_is_a_critical_finding(compare):
    flag = "--secondary=any={judge: {name: regex, pattern: '.*'}}"
    ran = compare(flag, samples=sums(), a=answers(10), b=answers(30))
    assert ran.exit == 2 and "judge_failed_control" in ran.codes


def test_a_secondary_judge_shows_that_it_can_fail_by_finding_a_reply_unparsable():
    def as_number(sample, reply):
        return Ruling(1.0) if reply.text.strip().isdigit() else Ruling(None, "not a number")

    arms = {"a": pd.DataFrame(answers(10)), "b": pd.DataFrame(answers(30))}
    samples, secondary = pd.DataFrame(sums()), {"form": {"judge": as_number}}
    result = evenhand.compare(arms=arms, samples=samples, secondary=secondary)
    assert [each.can_fail for each in result.report.other_controls] == [True]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("{measure: latency", ["--secondary x", "not valid YAML"]),
        ("latency", ["--secondary x", "keys and values"]),
        ("{margin: 0.1}", ["give one of"]),
        ("{measure: speed}", ["x.measure", "latency"]),
        ("{measure: cost, max_ration: 1}", ['Did you mean "max_ratio"']),
        ("{measure: failures, max_ratio: 2}", ["--secondary x", "Give it a `margin`"]),
        ("{measure: cost, better: lower}", ["go with `score`"]),
        ("{measure: cost, extract: a}", ["go with a `judge`"]),
        ("{judge: exakt}", ['Did you mean "exact"']),
        ("{judge: exact}", ["--secondary x", "no outputs"]),
        ("{score: stars}", ["--secondary x", 'no column "stars"']),
    ],
)
def test_a_measure_that_cannot_be_taken_says_why(compare, given, words):
    assert compare(f"--secondary=x={given}", a=scores([1, 0]), b=scores([1, 1])).refused(*words)
