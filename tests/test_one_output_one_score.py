"""The same outputs, by a live run, by `provider: recorded` and by `compare`."""

import json
import random

import pytest

from support.faults import status
from support.graded import sum_in
from support.marks import slow
from support.scripted import chat_reply

ARMS = ("zero-shot", "few-shot")
FORMS = (
    *["{}", "It is {}.", "  {}\n", "<think>Is it 1?</think>{}", "Perhaps 2.</think>\n{}"] * 3,
    *("", " \n", "<think>{}</think>", "<think>It must be {}", "No idea.", "答案是{}。"),
    *("I can't help with that.", "Sorry, I cannot provide {}.", "<think>{}</think>I won't help."),
)
POLICIES = {
    "truncated": ("invalid_output", "score"),
    "unparsable": ("invalid_output", "wrong"),
    "thinking_only": ("invalid_output", "score"),
    "refusals": ("builtin", "null"),
}


def drawn_row(draw, n, skill):
    row = {"sample_id": f"q{n}", "output": str(n + 100), "finish_reason": "stop"}
    if n == 0:  # Smoke needs one answer.
        return row
    if draw.random() < 0.04:
        return {"sample_id": f"q{n}", "output": "", "error": "too long"}
    ending = draw.choices(("stop", "length", "content_filter"), (20, 3, 1))[0]
    output = draw.choice(FORMS).format(n + 100 + (draw.random() > skill))
    return row | {"output": output, "finish_reason": ending}


def outcome(study, folder):
    """Notes are left out, since they say what a way did not record."""
    report = json.loads(study.read(f"{folder}/report.json"))
    findings = [one for one in report["findings"] if one["level"] != "note"]
    arms = {name: (arm["status_counts"], arm["score"]) for name, arm in report["arms"].items()}
    return arms, findings, [report[key] for key in ("excluded", "comparisons", "full_set")]


@pytest.mark.parametrize("seed", [0, 1, 2, *map(slow, (3, 4, 5))])
def test_statuses_scores_and_findings_are_the_same_by_all_three_ways(seed, here, study, server):
    draw = random.Random(seed)
    policy = {key: draw.choice(values[: 1 + bool(seed)]) for key, values in POLICIES.items()}
    rows = {
        arm: [drawn_row(draw, n, skill) for n in range(60)]
        for arm, skill in zip(ARMS, (0.5, 0.9), strict=True)
    }
    sums = (
        {"sample_id": f"q{n}", "prompt": f"{n} + 100?", "reference": n + 100} for n in range(60)
    )
    study.write_rows("data/samples.jsonl", sums)
    for arm in ARMS:
        study.write_rows(f"data/{arm}.jsonl", rows[arm])

    def script(call):
        row = rows[ARMS[len(call.body["messages"]) > 1]][sum_in(call)]
        return (
            status(400) if "error" in row else chat_reply(call, row["output"], row["finish_reason"])
        )

    server.script = script
    run = ["run", "judge=number", *(f"failures.{key}={value}" for key, value in policy.items())]
    here(*run, "name=live").exits(0, 1)
    live = outcome(study, "out/report")
    scores = [
        [(row["status"], row.get("score")) for row in study.rows(f"out/scores/{arm}.jsonl")]
        for arm in ARMS
    ]

    played = (
        f"arms.{arm}.model={{provider:recorded,id:m,outputs:{{path:data/{arm}.jsonl}}}}"
        for arm in ARMS
    )
    here(*run, "name=recorded", *played).exits(0, 1)
    assert outcome(study, "out/report") == live
    for arm, theirs in zip(ARMS, scores, strict=True):
        assert [
            (row["status"], row.get("score")) for row in study.rows(f"out/scores/{arm}.jsonl")
        ] == theirs

    flags = [f"--{key.replace('_', '-')}={value}" for key, value in policy.items() if seed]
    arms = (f"--arm={arm}=data/{arm}.jsonl" for arm in ARMS)
    here(
        "compare", *arms, "--samples=data/samples.jsonl", "--judge=number", "--out-dir=c", *flags
    ).exits(0, 1)
    assert outcome(study, "c") == live


def test_a_recorded_row_keeps_its_status_error_latency_and_cost(here, study):
    rows = [
        {"sample_id": f"q{n}", "output": "7", "latency_s": 2.5, "cost_usd": 0.25} for n in range(4)
    ]
    rows[1] |= {"status": "timeout"}
    rows[2] |= {"error": "the disk was full"}
    retried = {"sample_id": "q3", "output": "", "status": "error"}
    study.write_rows("data/theirs.jsonl", [retried, *rows])
    study.write_rows(
        "data/samples.jsonl",
        [{"sample_id": f"q{n}", "prompt": f"{n}?", "reference": 7} for n in range(4)],
    )
    study.write(
        "conf/model/theirs.yaml", "{provider: recorded, id: t, outputs: {path: data/theirs.jsonl}}"
    )
    here("run", "model=theirs", "arms=[plain]").exits(1)
    results = study.results("plain")
    assert [row["status"] for row in results] == ["ok", "timeout", "error", "ok"]
    assert "the disk was full" in results[2]["reason"]
    cost = study.report["arms"]["plain"]["cost"]
    assert (cost["usd"], cost["latency_median_s"]) == (1, 2.5)
