"""Secondary measures and guardrails, through the pipeline."""

import json

import pytest

from support.graded import by_whom, graded_study
from support.studies import new_calls


def test_the_shipped_study_shows_both_readings(here, study):
    here("run").exits(0)
    lenient = study.report["secondary"]["lenient"]
    assert study.report["arms"]["zero-shot"]["score"] == pytest.approx(1 / 3)
    assert lenient["arms"]["zero-shot"]["score"] == 1
    assert "format_decides_verdict" in study.findings
    assert "lenient" in study.call("dvc", "metrics", "show").exits(0).text


def test_a_guardrail_added_later_makes_no_call_and_is_an_amendment(here, study, server):
    here("run", "secondary=null").exits(1)
    new_calls(server)
    wordy = ("secondary.wordy.measure=output_tokens", "secondary.wordy.max_ratio=0.9")
    assert "Guardrail wordy: output_tokens, under 0.9" in here("plan", *wordy).exits(0).text
    here("run", *wordy).exits(0, 1)
    assert study.report["secondary"]["wordy"]["comparisons"][0]["guardrail"] == "met"
    here("run", wordy[0], "secondary.wordy.max_ratio=2").exits(0, 1)
    assert server.calls == []
    assert json.dumps(study.report["amendments"]).count("secondary.wordy") == 2


def test_a_migration_names_the_cheap_arm_that_keeps_the_format(here, study, server):
    def script(call):
        n = int(call.text)
        answer = n + (n % 7 == 0)
        broken = call.body["model"] == "tiny" and n % 10 == 3
        return f"{answer}" if broken else json.dumps({"answer": answer})

    server.script = script
    study.write_rows("data/samples.jsonl", ({"prompt": f"{n}", "reference": n} for n in range(400)))
    for name, price in (("large", 10), ("small", 2), ("tiny", 1)):
        study.add_model(name, server, id=name, price={"output_per_million": price})
    ran = here(
        *("run", "--yes", "--require", "not-worse", "-m", "model=large,small,tiny", "judge=number"),
        *("metric.margin=0.03", "secondary.format.margin=0.02"),
        "secondary.format.judge={name:regex,pattern:'^[{].*[}]$'}",
    ).exits(2)
    assert study.report["decision"]["choose"] == "small"
    assert "Choose small" in ran.text
    assert "tiny breaks the format guardrail" in ran.text


def test_a_secondary_judge_must_pass_its_own_controls(here, study, server):
    study.write("src/study/kind.py", "def kind(sample, reply):\n    return True\n")
    said = here("run", "secondary.kind.judge=study.kind.kind").exits(2).text
    assert "judge_failed_control" in said
    assert "of secondary.kind" in said
    assert server.calls == []


def test_a_model_may_be_a_secondary_judge(here, study, server):
    graded_study(study, server)
    overrides = ("judge=number", "secondary.graded.judge=grader")
    assert "secondary.graded.judge: " in here("plan", *overrides).exits(0).text
    here("run", *overrides).exits(0, 1)
    assert by_whom(server.calls)[1] == study.report["judge_cost"]["calls"] > 12
    assert study.report["secondary"]["graded"]["arms"]["few-shot"]["n"] == 12


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("secondary=one-wrod", 'Did you mean "one-word"'),
        ("secondary.x.margin=0.1", "give one of `judge` and `measure`"),
        ("secondary.x={measure:latency,margin:1,max_ratio:2}", "give `margin` or `max_ratio`"),
        ("secondary.x={measure:failures,quantile:0.9}", "are for latency, cost"),
        ("secondary.x={measure:cost,extract:a}", "go with a `judge`"),
        ("secondary.x={measure:cost,better:lower}", "go with `score`"),
        ("secondary.x={score:a}", "is for `compare`"),
        ("secondary.x={measure:cost,max_ration:2}", 'Did you mean "max_ratio"'),
    ],
)
def test_a_measure_that_cannot_be_taken_is_refused_before_any_call(here, server, override, said):
    assert said in here("plan", override).exits(3).text
    assert server.calls == []
