"""Keeps DVC from bringing back results whose source has changed."""

import shutil
from collections.abc import Collection

from evenhand.config.study import Study
from evenhand.errors import InputError
from evenhand.records.workspace import Workspace
from evenhand.run.dvc import forget_earlier_runs
from evenhand.stages import probe


def check_arms(
    workspace: Workspace, study: Study, consent: probe.Consent, retry_failed: bool = False
) -> bool:
    """Check the arms' kept answers, and say whether any are outdated."""
    if is_outdated := probe.run(workspace, study, consent, retry_failed):
        forget_earlier_runs(workspace.root)
    return is_outdated


def before_scoring(
    workspace: Workspace,
    study: Study,
    consent: probe.Consent,
    expected: Collection[str] = (),
    retry_failed: bool = False,
) -> None:
    """Make sure that no source changed while the arms were called, and check the model judges."""
    shutil.rmtree(workspace.out / "scores", ignore_errors=True)
    if probe.run(workspace, study, consent) or probe.check_judges(
        workspace, study, consent, expected, retry_failed
    ):
        forget_earlier_runs(workspace.root)
        raise InputError(
            "These results would mix the answers of a model before and after a change. Run again, "
            "which makes just the calls that are needed."
        )
