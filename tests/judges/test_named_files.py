"""Checks that name a file of conf/judge/, by each way in."""

import json

import pytest

import evenhand
from support.studies import new_calls

BRIEF = "def brief(sample, reply, most):\n    return 0 < len(reply.text) <= most\n"
RUN = ("run", "judge=checks", "judge.combine=mean", "~secondary", "metric.breakdown=[]")
CHECKS = ["brief", {"name": "contains", "reference": "refund"}]
ROWS = [{"sample_id": f"s{n}", "prompt": f"Order {n}?", "checks": CHECKS} for n in range(6)]


def set_up(study, server):
    server.script = lambda call: "A refund is due."
    study.write("src/study/brevity.py", BRIEF)
    study.write("conf/judge/brief.yaml", "{_target_: study.brevity.brief, most: 40}")
    study.write_rows("data/samples.jsonl", ROWS)


def test_a_change_to_a_file_that_rows_name_scores_again_and_calls_no_arm(here, study, server):
    set_up(study, server)
    here(*RUN).exits(0, 1)
    assert study.report["arms"]["zero-shot"]["score"] == 1
    assert not any("refund" in json.dumps(call.body) for call in new_calls(server))
    study.edit("conf/judge/brief.yaml", "40", "5")
    here(*RUN).exits(0, 1)
    assert study.report["arms"]["zero-shot"]["score"] == 0.5 and not server.calls
    assert "protocol_amended" in study.findings


def test_compare_reads_the_files_that_rows_name(here, study, server):
    set_up(study, server)
    for arm, output in (("old", "A refund. " * 9), ("new", "A refund.")):
        study.write_rows(f"{arm}.jsonl", (row | {"output": output} for row in ROWS))
    evenhand.compare(
        arms={"old": "old.jsonl", "new": "new.jsonl"}, judge="checks", out_dir="compared"
    )
    arms = json.loads(study.read("compared/report.json"))["arms"]
    assert (arms["old"]["score"], arms["new"]["score"]) == (0, 1)


@pytest.mark.slow
def test_a_claim_keeps_the_files_that_rows_name_and_dvc_sees_their_code(here, study, server):
    set_up(study, server)
    here(*RUN).exits(0, 1)
    here("claim", "new", "mine").exits(0)
    study.edit("src/study/brevity.py", "<= most", "<= most - 30")
    study.call("dvc", "repro").exits(0)
    assert study.report["arms"]["zero-shot"]["score"] == 0.5
    for name in ("conf/judge/brief.yaml", "src/study/brevity.py"):
        (study.root / name).unlink()
    assert "reproduction" in study.evenhand("claim", "rerun", "mine").exits(0, 1).text
