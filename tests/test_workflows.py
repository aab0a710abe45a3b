"""The GitHub workflows are linted, and their scripts are run here."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from evenhand.config.yaml import read_yaml
from support.data import ROOT
from support.servers import program
from support.studies import on_server, reader

WORKFLOWS = ROOT / ".github/workflows"


def run_step(study, workflow, name):
    tree = read_yaml(WORKFLOWS / workflow)
    (job,) = tree["jobs"].values()
    (script,) = (step["run"] for step in job["steps"] if step.get("name") == name)
    study.env |= tree.get("env", {}) | {"BASE": "HEAD"}
    return study.call(
        shutil.which("bash"), "-ec", script.replace(".venv/bin", str(Path(sys.executable).parent))
    )


def test_the_workflows_pass_actionlint():
    subprocess.run([program("actionlint"), *WORKFLOWS.glob("*.yml")], check=True)


@pytest.mark.slow
def test_the_prompt_gate_fails_a_worse_prompt_alone(project, server):
    study = on_server(project, server, samples=60)
    study.commit()
    study.edit("conf/prompts/few-shot.j2", "shed", "porch")
    run_step(study, "prompt.yml", "Compare the two prompts").exits(0)
    study.write("conf/prompts/few-shot.j2", "{{ prompt }}")
    run_step(study, "prompt.yml", "Compare the two prompts").exits(2)


@pytest.mark.slow
def test_the_scheduled_run_fails_when_the_scores_drift(here, study, server):
    here("run").exits(0)
    here("claim", "new", "mine").exits(0)
    run_step(study, "claims.yml", "Run each claim again").exits(0)
    server.script = lambda call: reader(call) + "!"
    assert (
        "scores of mine have drifted"
        in run_step(study, "claims.yml", "Run each claim again").exits(1).text
    )
