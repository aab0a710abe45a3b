"""Where a study's samples are kept."""

from evenhand.config.study import Study
from evenhand.errors import InputError
from evenhand.records.workspace import Workspace


def check_samples_are_here(workspace: Workspace, study: Study) -> None:
    root, samples = workspace.root, study.samples
    if samples.path and not (root / samples.path).exists():
        raise InputError(
            f"samples.path: there is no {samples.path}. Give it from the study's folder."
        )
