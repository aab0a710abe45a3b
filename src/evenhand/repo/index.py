"""Keeps reports/: the latest report of each study in a repo, and a page that lists them.

The folder may be the user's already, so only our own files in it are replaced or removed.
"""

import re
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import msgspec

from evenhand.core.errors import InputError
from evenhand.core.files import read_json, replacing, write_json, write_text
from evenhand.core.records.report import Report, ReportLevel
from evenhand.core.workspace import Workspace
from evenhand.report.folder import remove_unedited
from evenhand.report.sections.blocks import short

_ENTRY = ".study.json"
_OURS = b'<meta name="generator" content="evenhand">'


class IndexEntry(msgspec.Struct, frozen=True):
    """What the index says of a study. It also marks the study's folder as ours."""

    name: str
    question: str
    decision: str
    """Empty from the start of a run until it has made its report."""
    level: ReportLevel
    n_samples: int
    n_arms: int


def publish(workspace: Workspace) -> Path:
    """Copy the workspace's report to reports/NAME, and return the path of the index."""
    from evenhand.report.sections.outline import opening

    report = read_json(workspace.report / "report.json", Report)
    name, question = short(report.protocol.name), short(report.protocol.question, 1_000)
    said = short(opening(report)[0], 1_000)
    entry = IndexEntry(name, question, said, report.level, report.n_manifest, len(report.arms))
    home = workspace.root / "reports"
    try:
        folder, index = _folder(home, entry.name), _index(home)
        _ignore(home, [index.name, f"{folder.name}/"])
        write_json(folder / _ENTRY, entry)
        for path in filter(Path.is_file, workspace.report.rglob("*")):
            with (
                path.open("rb") as source,
                replacing(folder / path.relative_to(workspace.report)) as copy,
            ):
                shutil.copyfileobj(source, copy)
        _write_index(index)
    except OSError as error:
        raise InputError(
            f"The report is in {workspace.report}, but cannot be copied to {home}: "
            f"{error.strerror}. Free some disk space, or make that folder writable."
        ) from None
    return index


def unpublish(workspace: Workspace, name: str) -> None:
    """Take the study's report out of reports/ and off the index, until a run makes a new one."""
    home = workspace.root / "reports"
    with suppress(OSError):  # `publish` says what is wrong with the folder.
        folder = _folder(home, short(name))
        if (entry := _entry(folder)) and entry.decision:
            remove_unedited(folder)
            write_json(folder / _ENTRY, msgspec.structs.replace(entry, decision=""))
            _write_index(_index(home))


def _write_index(index: Path) -> None:
    from evenhand.report.html.templates import render

    known = ((one.name, _entry(one)) for one in sorted(index.parent.iterdir()))
    studies = [(folder, entry) for folder, entry in known if entry and entry.decision]
    write_text(index, render("index.html.j2", studies=studies))


def _entry(folder: Path) -> IndexEntry | None:
    with suppress(InputError, OSError):
        return read_json(folder / _ENTRY, IndexEntry)
    return None


def _folder(home: Path, name: str) -> Path:
    """The study's own. Where its name is taken, by the user or another study, it gets a number."""
    plain = re.sub(r"[^\w.-]+", "-", name)[:60].strip(".-").replace(".html", "-html") or "study"
    folders = (home / (f"{plain}-{n}" if n > 1 else plain) for n in count(1))
    return next(one for one in folders if _is_free_for(name, one))


def _is_free_for(name: str, folder: Path) -> bool:
    if entry := _entry(folder):
        return entry.name == name
    return not folder.exists() or (folder / _ENTRY).exists()


def _index(home: Path) -> Path:
    index = home / "index.html"
    theirs = index.exists() and _OURS not in index.read_bytes()
    return home / "evenhand-index.html" if theirs else index


def _ignore(home: Path, names: list[str]) -> None:
    """Reports hold samples and outputs. Only ours are named, so git still sees the user's files."""
    path = home / ".gitignore"
    before = path.read_bytes() if path.exists() else b"/.gitignore\n"
    lines = (f"/{name}".encode() for name in names)
    if new := [line for line in lines if line not in before.splitlines()]:
        with replacing(path) as file:
            file.write(before.removesuffix(b"\n") + b"\n" + b"\n".join(new) + b"\n")
