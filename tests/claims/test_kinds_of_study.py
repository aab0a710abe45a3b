"""Guardrails, suites, early stops, labels and applications are filed, audited and run again."""

import json
import shutil

from evenhand.config.yaml import read_yaml
from evenhand.core.files import read_json
from evenhand.core.records.protocol import Protocol
from evenhand.core.workspace import Workspace
from evenhand.engine.ledger.labels import add_labels, open_questions
from support.graded import graded_study
from support.servers import free_port
from support.studies import SAMPLES, reader


def filed(here, study):
    """Its rules, once it has been audited and has run again just as it was filed."""
    here("claim", "new", "mine").exits(0)
    here("claim", "rerun", "mine", "--require-no-drift").exits(0)
    here("claim", "audit").exits(0)
    first, second = study.rows("reproductions/mine/history.jsonl")
    assert (second["kind"], second["changed"]) == ("reproduction", [])
    assert first["measures"] == second["measures"]
    return read_yaml(study.root / "reproductions/mine/claim.yaml")["rule"], second


def test_a_suite_with_guardrails(here, study, server):
    study.write_rows("data/a.jsonl", SAMPLES[:30])
    study.write_rows("data/b.jsonl", SAMPLES[30:39])
    here(
        "run",
        "++tasks={a:{samples:{path:data/a.jsonl}},b:{samples:{path:data/b.jsonl},judge:same-words}}",
        "++secondary.short={measure:output_tokens,max_ratio:1.2}",
        "++secondary.there={judge:contains,margin:0.3}",
    ).exits(0, 1)
    rules, line = filed(here, study)
    assert [rule["guardrail"]["name"] for rule in rules[1:]] == ["short", "there"]
    assert line["outcome"] == "holds"
    assert line["measures"][0]["difference"] == round(
        study.report["comparisons"][0]["difference"], 6
    )
    server.script = lambda call: (
        reader(call)
        + " " * (len(call.body["messages"]) > 2)
        + "x " * 9 * (len(call.body["messages"]) > 2)
    )
    assert "breached the short guardrail" in here("claim", "rerun", "mine").exits(2).text


def test_an_early_stop(here, study):
    study.write_rows("data/samples.jsonl", SAMPLES)
    here("run", "++metric.stop_early=true").exits(0, 1)
    measure, report = filed(here, study)[1]["measures"][0], study.report
    assert measure["n"] == report["stopped"]["n"] < len(SAMPLES)
    assert measure["interval"] == [round(end, 6) for end in report["comparisons"][0]["interval"]]


def test_pass_at_k(here, study):
    study.write_rows("data/samples.jsonl", SAMPLES[:15])
    here("run", "decoding.repeats=2", "metric.aggregate=pass_at_k", "++metric.k=2").exits(0, 1)
    assert filed(here, study)[1]["outcome"] == "holds"


def test_labels_decide_while_they_fit_the_outputs(here, study, server):
    study.write_rows("data/samples.jsonl", SAMPLES[:45])
    here("run").exits(0)
    protocol = read_json(Workspace().protocol, Protocol)
    # These labels take the judge's view and turn it round.
    asked = open_questions(Workspace(), protocol, 40)
    add_labels(Workspace(), protocol, (one.label(float("It is" in repr(one))) for one in asked))
    here("run").exits(0, 1)
    rules, line = filed(here, study)
    assert rules == [{"verdict": {"arm": "few-shot", "view": "corrected", "is": "worse"}}]
    assert line["outcome"] == "holds"
    server.script = lambda call: reader(call) + "."
    assert "labels do not fit" in here("claim", "rerun", "mine").exits(1).text


def test_an_application_is_asked_as_it_is_today(here, study):
    study.write("index/answers.json", json.dumps({s["prompt"]: s["reference"] for s in SAMPLES}))
    study.write(
        "src/shop.py",
        "import json, pathlib\n"
        "def answer(request):\n"
        "    known = json.loads(pathlib.Path('index/answers.json').read_text())\n"
        "    return known.get(request.prompt, 'no')\n",
    )
    model = {"provider": "python", "id": "index", "_target_": "shop.answer", "watch": ["index"]}
    study.write("conf/model/shop.yaml", json.dumps(model))
    here("run", "model=shop", "arms=[plain]").exits(0, 1)
    assert set(filed(here, study)[1]["watched"]["plain"]) == {"code", "index"}
    study.write("index/answers.json", "{}")
    said = here("claim", "rerun", "mine", "calls.concurrency=2").exits(2).text
    assert "what the application watches (index)" in said and "This is a replication" in said


def test_a_file_that_the_judge_opens_goes_along(here, study):
    study.write("data/worth.txt", "1")
    study.write(
        "src/study/paying.py",
        "def judge(sample, reply):\n"
        "    return float(open('data/worth.txt').read()) * (reply.text == sample.reference)\n",
    )
    study.write("conf/judge/paying.yaml", "_target_: study.paying.judge")
    here("run", "judge=paying").exits(0, 1)
    here("claim", "new", "mine").exits(0)
    (study.root / "data/worth.txt").unlink()
    here("claim", "rerun", "mine", "--require-same").exits(0)
    assert study.rows("reproductions/mine/history.jsonl")[-1]["changed"] == []


def with_a_function(study):
    """Gives the overrides for arms that a function in src/study/shop.py answers."""
    known = {sample["prompt"]: sample["reference"] for sample in SAMPLES}
    study.write(
        "src/study/shop.py",
        f"KNOWN = {known!r}\n"
        "def answer(request):\n"
        "    right = len(request.messages) > 2\n"
        "    return next(a for q, a in KNOWN.items() if q in request.prompt) if right else 'no'\n",
    )
    model = {"provider": "python", "id": "shop", "_target_": "study.shop.answer"}
    study.write("conf/model/shop.yaml", json.dumps(model))
    return "run", "model=shop"


def test_a_study_of_functions_that_may_stop_early_is_filed_while_it_is_unchanged(here, study):
    here(*with_a_function(study), "++metric.stop_early=true").exits(0, 1)
    here("claim", "new", "mine").exits(0)
    study.write_rows("data/samples.jsonl", SAMPLES[:29])
    assert "have changed" in here("claim", "new", "later").exits(3).text


def test_a_function_in_the_judges_package_is_asked_as_it_is_today(here, study):
    here(*with_a_function(study), "judge=same-words").exits(0, 1)
    here("claim", "new", "mine").exits(0)
    assert "This is a reproduction" in here("claim", "rerun", "mine").exits(0).text
    study.write("src/study/judges.py", study.read("src/study/judges.py") + "\nEDITED = True\n")
    assert "This is a replication" in here("claim", "rerun", "mine").exits(0).text
    # Earlier releases filed the package with the claim.
    copy = study.root / "reproductions/mine/src/study"
    shutil.copytree(study.root / "src/study", copy, dirs_exist_ok=True)
    study.edit("src/study/shop.py", "> 2", "<= 2")
    assert "Delete reproductions/mine/src/study" in here("claim", "rerun", "mine").exits(3).text
    shutil.rmtree(copy)
    assert "contradicted" in here("claim", "rerun", "mine").exits(2).text


def test_a_judge_whose_server_has_moved_is_given_its_new_address(here, study, server):
    graded_study(study, server)
    here("run").exits(0, 1)
    here("claim", "new", "mine").exits(0)
    gone = f"http://127.0.0.1:{free_port()}/v1"
    said = here("claim", "rerun", "mine", f"judge.model.base_url={gone}").exits(3).text
    assert (gone in said, "judge.model.base_url=URL" in said) == (True, True)
