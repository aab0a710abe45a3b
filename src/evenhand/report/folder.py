"""Puts a report into a folder that may hold the user's files. Only ours are replaced."""

import shutil
from contextlib import suppress
from pathlib import Path

from evenhand.analysis.phrases import listed
from evenhand.core.errors import InputError
from evenhand.core.files import read_json, replacing, write_json
from evenhand.core.hashing import sha256_file
from evenhand.core.ignoring import keep_out_of_git
from evenhand.core.records.report import Report
from evenhand.core.workspace import Workspace

_WITH_TEXT = ("report.json", "report.md", "report.html", "common_ids.txt")
"""These may quote samples or outputs."""
_NAMES = (*_WITH_TEXT, "metrics.json", "table.csv", "table.tex", "numbers.tex", "plots/scores.csv")
_HASHES = ".evenhand-report.json"
"""The hash of each file as it was written, by which it is known to be ours and unedited."""
_WRITING_S = 60


def put_report(made: Path, folder: Path) -> None:
    """Copy the report in `made` to `folder`, in place of any earlier one."""
    if not _belongs_to_a_run(folder):
        withdraw_report(folder)
        keep_out_of_git(*(folder / name for name in _WITH_TEXT))
        write_json(folder / _HASHES, {name: sha256_file(made / name) for name in _NAMES})
    for name in _NAMES:
        with (made / name).open("rb") as source, replacing(folder / name) as copy:
            shutil.copyfileobj(source, copy)


def withdraw_report(folder: Path) -> None:
    """Remove an earlier report, so that it cannot pass for the result of a run that fails.

    If a file of the user's has the name of one of ours, it stops and removes nothing.
    """
    ours = _ours(folder)
    if theirs := [name for name in _NAMES if (folder / name).exists() and name not in ours]:
        raise InputError(
            f"The report would overwrite {listed(theirs)} in {folder}, which evenhand did not "
            "write or which you have edited. Choose another folder, or move that away."
        )
    remove_unedited(folder)


def remove_unedited(folder: Path) -> None:
    """Remove the files of a report that are still as they were written."""
    # report.json goes last, since it may be what shows the others to be ours.
    for name in reversed(_ours(folder)):
        with suppress(OSError):  # Writing the new one will say what is wrong with the folder.
            (folder / name).unlink()


def _belongs_to_a_run(folder: Path) -> bool:
    """Return whether a folder is a run's out/report, which holds none of the user's files."""
    run = Workspace(scratch=folder.parent)
    return folder == run.report and run.protocol.is_file()


def _ours(folder: Path) -> list[str]:
    here = {name: folder / name for name in _NAMES if (folder / name).is_file()}
    with suppress(InputError, OSError):
        hashes = read_json(folder / _HASHES, dict[str, str])
        return [name for name, path in here.items() if hashes.get(name) == sha256_file(path)]
    with suppress(InputError, OSError):
        # With no hashes, as in reports/ or from an earlier release: ours were written together.
        read_json(folder / "report.json", Report)
        written = here["report.json"].stat().st_mtime
        return [
            name for name, path in here.items() if abs(path.stat().st_mtime - written) < _WRITING_S
        ]
    return []
