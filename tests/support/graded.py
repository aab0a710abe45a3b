"""A small study of sums, whose arms and model judge are both on the scripted server."""

import re

from support.released import answer

SUMS = [{"sample_id": f"q{n}", "prompt": f"{n} + 100?", "reference": n + 100} for n in range(12)]
A_CENT = {"output_per_million": 10_000 / 3}
"""For a verdict, of three tokens. An arm's answer has two."""


def graded_study(project, server, judge_price=None, arm_price=None):
    server.script = answer
    project.write_rows("data/samples.jsonl", SUMS)
    project.add_model("scripted", server, price=arm_price)
    project.add_model("grader", server, id="grader", price=judge_price)
    project.write(
        "conf/judge/grader.yaml", "{name: llm, model: grader, criteria: It adds up., max_tokens: 3}"
    )
    project.edit("conf/config.yaml", "judge: one-word ", "judge: grader ")
    project.edit("conf/decoding/greedy.yaml", "max_tokens: 256", "max_tokens: 3")
    return project


def is_judges(call):
    return call.body["model"] == "grader"


def by_whom(calls):
    """How many of these calls were the arms', and how many the judge's."""
    judged = sum(map(is_judges, calls))
    return len(calls) - judged, judged


def sum_in(call):
    return int(re.findall(r"(\d+) \+ 100", call.text)[-1]) if "+ 100" in call.text else None
