"""`evenhand stage NAME [ARM]`, which is what dvc.yaml runs. A stage imports only its needs."""

import shutil

from evenhand.config.study import Study
from evenhand.errors import InputError, suggest
from evenhand.records.workspace import Workspace

STAGES = ("freeze", "controls", "smoke", "generate", "score", "report")


def run_stage(workspace: Workspace, study: Study, name: str, arm: str | None = None) -> None:
    from importlib import import_module

    if name not in STAGES:
        raise InputError(f'There is no stage "{name}". {suggest(name, STAGES)}')
    stage = import_module(f"evenhand.stages.{name}")
    if name == "report":
        stage.run(workspace)
    elif name == "generate":
        from evenhand.jobs.frozen import frozen_arm

        arms = {one.name: one for one in study.arms}
        if arm not in arms:
            raise InputError(f'There is no arm "{arm}". {suggest(arm or "", arms)}')
        stage.run(workspace, study, frozen_arm(workspace, study, arms[arm]))
    else:
        stage.run(workspace, study)


def remove_report(workspace: Workspace) -> None:
    """So that a run which fails leaves no earlier report looking current. DVC's cache keeps it."""
    shutil.rmtree(workspace.report, ignore_errors=True)
