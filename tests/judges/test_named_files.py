"""Checks that name a file of conf/judge/, by each way in."""

import json

import evenhand
from support.studies import new_calls

BRIEF = "def brief(sample, reply, most):\n    return 0 < len(reply.text) <= most\n"
CHECKS = ["brief", {"name": "contains", "reference": "refund"}]
ROWS = [{"sample_id": f"s{n}", "prompt": f"Order {n}?", "checks": CHECKS} for n in range(6)]


def set_up(study, server):
    server.script = lambda call: "A refund is due."
    study.write("src/study/brevity.py", BRIEF)
    study.write("conf/judge/brief.yaml", "{_target_: study.brevity.brief, most: 40}")
    study.write_rows("data/samples.jsonl", ROWS)


def test_a_change_to_a_file_that_rows_name_scores_again_and_calls_no_arm(here, study, server):
    set_up(study, server)
    run = ("run", "judge=checks", "judge.combine=mean", "~secondary", "metric.breakdown=[]")
    here(*run).exits(0, 1)
    assert study.report["arms"]["zero-shot"]["score"] == 1
    assert not any("refund" in json.dumps(call.body) for call in new_calls(server))
    study.edit("conf/judge/brief.yaml", "40", "5")
    here(*run).exits(0, 1)
    assert study.report["arms"]["zero-shot"]["score"] == 0.5 and not server.calls
    assert "protocol_amended" in study.findings


def test_compare_reads_the_files_that_rows_name(here, study, server):
    set_up(study, server)
    for arm, output in (("old", "A refund. " * 9), ("new", "A refund.")):
        study.write_rows(f"{arm}.jsonl", (row | {"output": output} for row in ROWS))
    evenhand.compare(
        arms={"old": "old.jsonl", "new": "new.jsonl"}, judge="checks", out_dir="compared"
    )
    assert dict(evenhand.load("compared").groupby("arm")["score"].mean()) == {"old": 0, "new": 1}
