"""The GitHub workflows are linted, and their scripts are run here."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from evenhand.config.yaml import read_yaml
from support.data import ROOT
from support.servers import free_port, program
from support.studies import new_calls, on_server, reader

WORKFLOWS = ROOT / ".github/workflows"


def run_step(study, workflow, name, **variables):
    tree = read_yaml(WORKFLOWS / workflow)
    (job,) = tree["jobs"].values()
    (script,) = (step["run"] for step in job["steps"] if step.get("name") == name)
    study.env |= tree.get("env", {}) | {"BASE": "HEAD"} | variables
    return study.call(
        shutil.which("bash"), "-ec", script.replace(".venv/bin", str(Path(sys.executable).parent))
    )


def test_the_workflows_pass_actionlint():
    subprocess.run([program("actionlint"), *WORKFLOWS.glob("*.yml")], check=True)


@pytest.mark.slow
def test_the_prompt_gate_fails_a_worse_prompt_alone(project, server):
    study = on_server(project, server, samples=60)
    study.commit()
    run_step(study, "prompt.yml", "Answer with main's prompt, once for all pull requests").exits(0)
    new_calls(server)
    study.edit("conf/prompts/few-shot.j2", "shed", "porch")
    run_step(study, "prompt.yml", "Compare the two prompts").exits(0)
    assert len(new_calls(server)) == 60
    study.write("conf/prompts/few-shot.j2", "{{ prompt }}")
    run_step(study, "prompt.yml", "Compare the two prompts").exits(2)


@pytest.mark.slow
def test_the_scheduled_run_fails_when_the_scores_drift_or_a_claim_cannot_run(here, study, server):
    here("run").exits(0)
    here("claim", "new", "mine").exits(0)
    run_step(study, "claims.yml", "Run each claim again").exits(0)
    server.script = lambda call: reader(call) + "!"
    assert (
        "scores of mine have drifted"
        in run_step(study, "claims.yml", "Run each claim again").exits(1).text
    )
    study.edit("reproductions/mine/params.yaml", server.url, f"http://127.0.0.1:{free_port()}")
    assert (
        "mine could not run" in run_step(study, "claims.yml", "Run each claim again").exits(1).text
    )
    study.edit("reproductions/mine/claim.yaml", "rule:", "weekly: false\nrule:")
    assert "mine is left out" in run_step(study, "claims.yml", "Run each claim again").exits(0).text


def test_every_pull_request_gets_the_check_and_private_answers_are_not_shared(project, tmp_path):
    assert not read_yaml(WORKFLOWS / "prompt.yml")["on"]["pull_request"]

    def task(**variables):
        (said := tmp_path / "output").write_text("")
        step = ("prompt.yml", "See what there is to do")
        run_step(project, *step, GITHUB_OUTPUT=str(said), **variables).exits(0)
        return said.read_text().strip().removeprefix("task=")

    project.commit()
    project.write("README.md", "No prompt")
    project.commit()
    assert (task(BASE="HEAD~"), task(BASE="")) == ("nothing", "share")
    project.write("conf/prompts/few-shot.j2", "{{ prompt }}")
    project.edit(".dvc/config", "[core]\n", "[core]\nremote = r\n")
    project.commit()
    assert (task(BASE="HEAD~"), task(BASE="no-such-branch")) == ("gate", "gate")
    assert (task(BASE=""), task(BASE="", SHARE_PRIVATE_ANSWERS="true")) == ("nothing", "share")
