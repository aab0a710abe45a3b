"""Gives a claim the history of the run that it was filed from, so that every re-run keeps it."""

from pathlib import Path

import msgspec

from evenhand.core.files import read_json, write_json
from evenhand.core.records.report import Holdout, Report
from evenhand.core.workspace import Workspace
from evenhand.engine.history.inputs import Part, frozen_inputs
from evenhand.engine.history.log import is_claim

FILE = "tries.json"


class Filed(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """tries.json, in a claim's folder."""

    tries: int = 1
    holdout: Holdout | None = None
    part: Part | None = None
    barred: bytes = b""


def file_history(workspace: Workspace, report: Report, folder: Path) -> None:
    """Write a run's count of tries, its look and its split into a claim's folder, if it has any."""
    frozen = frozen_inputs(workspace)
    part, barred = (frozen.part, frozen.barred) if frozen else (None, b"")
    if report.earlier_tries or part or barred:
        filed = Filed(tries=report.tries, holdout=report.holdout, part=part, barred=barred)
        write_json(folder / FILE, filed)


def as_filed(workspace: Workspace) -> Filed | None:
    """Return the history that a claim keeps. It is None for a study."""
    if not is_claim(workspace):
        return None
    path = workspace.root / FILE
    return read_json(path, Filed, "Restore it with git.") if path.exists() else Filed()
