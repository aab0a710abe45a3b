"""`run --against` holds the working tree against a whole checkout of another commit."""

import sys

import pytest

from support.changing import Model, on, scores, sums_study
from support.scripted import Scripted

GATE = ("run", "+study=sums", "--against", "main", "--require", "not-worse")
ANSWER = """\
from pathlib import Path
from {module} import STEP

def answer(request, more=0):
    print("It may print.")
    return str(int(request["prompt"].split()[0]) + STEP + int(Path("index.txt").read_text()) + more)
"""
COMMAND = """\
import json, sys
from shop.steps import STEP
print(int(json.load(sys.stdin)["prompt"].split()[0]) + STEP)
"""


def function(target="helpdesk.answer", **keys):
    return {"provider": "python", "id": "app", "_target_": target, **keys}


def on_main(project, model):
    project.write("helpdesk.py", ANSWER.format(module="steps"))
    project.write("steps.py", "STEP = 100\n")
    project.write("index.txt", "0")
    project.write("src/shop/__init__.py", "")
    project.write("src/shop/api.py", ANSWER.format(module="shop.steps"))
    project.write("src/shop/steps.py", "STEP = 100\n")
    project.write("src/shop/__main__.py", COMMAND)
    sums_study(project, model)
    project.commit()
    project.call("git", "branch", "-M", "main").exits(0)


@pytest.mark.parametrize(
    ("target", "changed"),
    [("helpdesk.answer", "steps.py"), ("shop.api.answer", "src/shop/steps.py")],
)
def test_a_change_to_an_imported_module_fails_the_gate(project, enter, target, changed):
    on_main(project, function(target))
    project.write(changed, "STEP = 1\n")
    enter(project)(*GATE).exits(2)
    assert scores(project) == {"main": 40, "plain": 0}


def test_a_harmless_change_passes_and_stages_no_checkout(project, enter):
    on_main(project, function())
    project.write("steps.py", "STEP = 50 + 50\n")
    enter(project)(*GATE).exits(0)
    assert "--against makes no claim" in enter(project)("claim", "new", "gate").exits(3).text
    assert "checkouts" not in project.call("git", "status", "--porcelain", "-uall").text


def test_a_command_from_an_editable_install_runs_mains_code(project, enter, monkeypatch):
    command = [sys.executable, "-S", "-m", "shop"]
    on_main(project, {"provider": "command", "id": "app", "command": command})
    project.write("src/shop/steps.py", "STEP = 1\n")
    monkeypatch.setenv("PYTHONPATH", str(project.root / "src"))
    enter(project)(*GATE, "samples.limit=8").exits(2)
    assert scores(project) == {"main": 40, "plain": 0}


def test_the_baseline_has_mains_config_and_mains_data_from_dvc(project, enter):
    on_main(project, function())
    project.call("git", "rm", "-q", "--cached", "index.txt").exits(0)
    enter(project)("compose", "+study=sums").exits(0)
    project.call("dvc", "add", "-q", "index.txt").exits(0)
    project.commit()
    project.write("index.txt", "7")
    sums_study(project, function(options={"more": 5}))
    enter(project)(*GATE).exits(2)
    assert scores(project) == {"main": 40, "plain": 0}


def test_the_baseline_has_mains_prompt_and_decoding(project, enter):
    with Scripted(Model(40)) as server:
        on_main(project, on(server))
        project.write("conf/prompts/plain.j2", "Hard: {{ prompt }}")
        sums_study(project, on(server), decoding={"top_p": 0.5})
        enter(project)(*GATE).exits(2)
    assert scores(project) == {"main": 40, "plain": 30}
    assert "top_p" not in project.results("main")[0]["params"]


def test_what_could_not_be_taken_from_main_is_refused(project, enter, tmp_path):
    on_main(project, {"provider": "http", "id": "s", "base_url": "http://127.0.0.1:1/ask"})
    here = enter(project)
    assert "fetch it first" in here("run", "+study=sums", "--against", "trunk").exits(3).text
    assert "Deploy both versions" in here(*GATE).exits(3).text

    (tmp_path / "outside.py").write_text(ANSWER.format(module="steps"))
    sums_study(project, function("outside.answer", folder=str(tmp_path)))
    project.commit()
    assert "outside this repository" in here(*GATE).exits(3).text

    sums_study(project, {"provider": "openai", "id": "m", "base_url": "http://127.0.0.1:1/v1"})
    project.commit()
    project.edit("src/study/tools.py", ".split()", ".split(',')")
    agent = ("strategy.name=agent", "strategy.tools=[study.tools.count_words]")
    assert "tools.py differs" in here(*GATE, *agent).exits(3).text
