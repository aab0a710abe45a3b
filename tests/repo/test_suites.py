"""A suite of tasks, through the pipeline."""

import json

import pytest

from support.data import DATA, needs_data
from support.studies import new_calls

TASKS = """
sums: {samples: {path: data/sums.jsonl}, judge: number}
exam: {samples: {path: data/exam.jsonl, choices: options}, judge: label, decoding: {max_tokens: 9}}
"""


def script(call):
    """With worked examples it is always right. Without, wrong on the exam's odd questions."""
    number = int("".join(filter(str.isdigit, call.text.partition("?")[0])))
    if "Question" not in call.text:
        return f"{number}"
    return "B" if len(call.body["messages"]) > 2 or number % 2 == 0 else "A"


@pytest.fixture
def suite(study, server):
    server.script = script
    study.write_rows("data/sums.jsonl", ({"prompt": f"{n}?", "reference": n} for n in range(30)))
    exam = {"options": ["red", "green", "blue"], "reference": "green"}
    study.write_rows("data/exam.jsonl", ({"prompt": f"Question {n}?", **exam} for n in range(10)))
    for line in TASKS.strip().splitlines():
        study.write(f"conf/tasks/{line.partition(':')[0]}.yaml", line)
    study.edit("conf/config.yaml", "  - optional secondary", "  # secondary")
    return study


def test_each_task_weighs_the_same_and_is_called_and_scored_alone(here, suite, server):
    here("run", "tasks=sums").exits(0, 1)
    new_calls(server)
    here("run", "tasks=[sums,exam]").exits(0, 1)
    assert len(server.calls) == 20
    assert {call.body["max_tokens"] for call in server.calls} == {9}
    assert all("A. red\nB. green\nC. blue" in call.text for call in new_calls(server))
    report = suite.report
    assert {name: task["n"] for name, task in report["tasks"].items()} == {"sums": 30, "exam": 10}
    assert report["arms"]["zero-shot"]["score"] == 0.75
    assert suite.results("few-shot")[-1]["sample_id"].startswith("exam/")
    assert report["level"] != "critical"

    said = here("run", "tasks=[sums,exam]", "tasks.sums.judge=exact").exits(0, 1).text
    assert server.calls == []
    assert "Kept the scores of 1 of 2 tasks" in said
    assert "tasks.sums.judge" in json.dumps(suite.report["amendments"])


def test_a_task_whose_judge_cannot_fail_is_named(here, suite, server):
    suite.write("src/study/kind.py", "def kind(sample, reply):\n    return True\n")
    said = here("run", "tasks=[sums,exam]", "tasks.exam.judge=study.kind.kind").exits(2).text
    assert "judge_failed_control" in said
    assert "exam" in said.partition("judge_failed_control")[2]
    assert server.calls == []


def test_plan_shows_a_prompt_of_each_task_with_its_reference(here, suite):
    said = here("plan", "tasks=[sums,exam]").exits(0).text
    assert "exam: 10 samples, judged by label" in said
    assert 'B. green\n  C. blue Answer with one word.\nIts reference: "B"' in said


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("tasks=sum", 'Did you mean "sums"'),
        ("tasks.sums.jugde=exact", 'Did you mean "judge"'),
        ("tasks.sums.decoding.temperature=1", "max_tokens alone"),
        ("tasks.sums.samples=data/sums.jsonl", "must hold keys"),
        ("tasks.sums.samples.path=data/none.csv", "tasks.sums.samples"),
        ("tasks.sums.prompt=few-shot", "has several turns"),
        ("tasks={a/b:{judge:exact}}", "with no /"),
    ],
)
def test_a_suite_that_cannot_run_is_refused(here, suite, override, said):
    chosen = [] if override.startswith("tasks=s") else ["tasks=[sums,exam]"]
    assert said in here("plan", *chosen, override).exits(3).text


@needs_data
def test_the_shipped_task_files_read_their_sources(here, study, monkeypatch):
    monkeypatch.setenv("EVENHAND_DATA_MIRROR", str(DATA))
    said = here("plan", "tasks=[gsm8k,bbh]", "arms=[plain,step-by-step]").exits(0).text
    assert "gsm8k: 1,319 samples, judged by number" in said
    assert "bbh-snarks: 178 samples, judged by label" in said


@needs_data
@pytest.mark.model
def test_a_suite_of_public_tasks_runs_on_the_embedded_model(project):
    project.write(
        "conf/study/public.yaml",
        f"""# @package _global_
defaults:
  - override /arms: [plain, step-by-step]
  - override /judge: exact
name: public
samples: {{limit: 3}}
tasks:
  gsm8k:
    samples: {{path: {DATA}/gsm8k/test.jsonl, columns: {{prompt: question, reference: answer}}, extract: '#### (.*)'}}
    judge: number
  mmlu-pro:
    samples: {{path: {DATA}/mmlu-pro/gemini-1.5-flash.jsonl, choices: options}}
    judge: label
decoding: {{max_tokens: 24}}
failures: {{truncated: score, unparsable: wrong}}
""",  # noqa: E501
    )
    project.evenhand("run", "study=public").exits(0, 1)
    assert {name: task["n"] for name, task in project.report["tasks"].items()} == {
        "gsm8k": 3,
        "mmlu-pro": 3,
    }


def test_a_task_with_no_groups_counts_alike_in_the_plan_the_report_and_a_claim(here, suite):
    sums = ({"prompt": f"{n}?", "reference": n, "page": n // 3} for n in range(30))
    suite.write_rows("data/sums.jsonl", sums)
    suite.edit("conf/tasks/sums.yaml", "data/sums.jsonl", "data/sums.jsonl, cluster: page")
    assert "20 groups" in here("plan", "tasks=[sums,exam]").exits(0).text
    here("run", "tasks=[sums,exam]").exits(0, 1)
    here("claim", "new", "mixed").exits(0)
    line = json.loads(suite.read("reproductions/mixed/history.jsonl"))
    assert line["interval"] == pytest.approx(suite.report["comparisons"][0]["interval"], abs=1e-5)
