"""Records the run that is under way. It lasts, through any kill or outage, until its report."""

from datetime import UTC, datetime
from pathlib import Path

import msgspec

from evenhand.core.files import read_json, write_json
from evenhand.core.workspace import Workspace


class _Run(msgspec.Struct, frozen=True):
    began: str
    work: str


def begin_run(workspace: Workspace, study: str, work: str) -> None:
    """Resume the study's unfinished run if it has the same `work`, or else begin a new one."""
    if (run := _unfinished(workspace, study)) is None or run.work != work:
        write_json(_path(workspace, study), _Run(_now(), work))


def begin_run_again(workspace: Workspace, study: str) -> None:
    """Put a new run with the same work in the place of the unfinished one."""
    if run := _unfinished(workspace, study):
        write_json(_path(workspace, study), _Run(_now(), run.work))


def current_run(workspace: Workspace, study: str) -> str | None:
    """Return the time at which the unfinished run began, which is also its name."""
    run = _unfinished(workspace, study)
    return run.began if run else None


def end_run(workspace: Workspace, study: str) -> None:
    """Make the next run a new one, for which the answers so far are kept answers."""
    _path(workspace, study).unlink(missing_ok=True)


def _unfinished(workspace: Workspace, study: str) -> _Run | None:
    path = _path(workspace, study)
    return read_json(path, _Run, "Delete it, and run again.") if path.exists() else None


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def _path(workspace: Workspace, study: str) -> Path:
    return workspace.state / "unfinished" / f"{study}.json"
