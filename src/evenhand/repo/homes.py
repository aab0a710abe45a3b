"""Finds a study's folder: its `home`, or else the root of the repo."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from evenhand.config.yaml import Tree, read_yaml
from evenhand.core.errors import InputError
from evenhand.core.files import write_text
from evenhand.core.workspace import Workspace
from evenhand.repo.git import files_named

_TAKEN = ("conf", "data", "src", "out", "ledger", "reports", "reproductions", "multirun")


def at_home(workspace: Workspace, params: Tree) -> Workspace:
    """Return the workspace of the study that these params describe."""
    if (home := params.get("home")) is None:
        return replace(workspace, home=None)
    folder = Path(str(home))
    is_plain = all(re.fullmatch(r"\w[\w.-]*", part) for part in folder.parts)
    if not (isinstance(home, str) and folder.parts and is_plain):
        raise InputError(
            "home must be a folder inside the repo, such as studies/${name}. Use letters, digits, "
            "., - and _ in its path."
        )
    if folder.parts[0].casefold() in _TAKEN or "out" in folder.parts:
        raise InputError(
            f"home cannot be {home}, since evenhand has another use for that folder. "
            "Use studies/${name}."
        )
    if any((workspace.root / one).is_file() for one in (folder, *folder.parents)):
        raise InputError(f"home cannot be {home}, since a file has that name. Choose another.")
    return replace(workspace, home=folder)


def check_is_free(workspace: Workspace, study: str | None) -> None:
    """Refuse a home that holds the user's own params.yaml, or another study than this one."""
    if not workspace.params.exists():
        return
    try:
        old = read_yaml(workspace.params)
    except InputError:
        if "effective:" in workspace.params.read_text(encoding="utf-8", errors="replace"):
            return  # Ours, and spoilt by a merge.
        old = {}
    if not isinstance(effective := old.get("effective"), dict):
        raise InputError(
            f"{workspace.params} is not evenhand's, and the study would overwrite it. Give the "
            "study another `home`, or move your keys into its config and list them in `own_keys`."
        )
    other = effective.get("study")
    is_another = other not in (None, study)
    if is_another and (workspace.conf / "study" / f"{other}.yaml").exists():
        raise InputError(
            f"{workspace.own} is the home of conf/study/{other}.yaml, and this study would "
            "overwrite it. Give this one its own `name` and `home`."
        )


def homes_in(root: Path) -> Iterator[tuple[Workspace, Tree]]:
    """Yield each study that has been composed into a home, with its params."""
    for path in files_named(root, "*/params.yaml"):
        with suppress(InputError):  # Running that study says what is wrong with it.
            params = read_yaml(path)
            if (workspace := at_home(Workspace(root), params)).params == path:
                yield workspace, params


def workspace_around(folder: Path) -> Workspace:
    """Return the workspace of the dvc.yaml in this folder, with an absolute root."""
    root = next((one for one in (folder, *folder.parents) if (one / ".dvc").is_dir()), folder)
    return Workspace(root, home=None if root == folder else folder.relative_to(root))


def note_last_run(workspace: Workspace) -> None:
    """Record that this study was the last to run on this machine."""
    write_text(_last_run(workspace.root), (workspace.home or Path()).as_posix())


def last_run(root: Path) -> Workspace:
    """Return the study that ran last on this machine or, in a new clone, the only finished one."""
    if (note := _last_run(root)).exists():
        folder = Path(note.read_text(encoding="utf-8"))
        if (last := Workspace(root, home=folder if folder.parts else None)).params.exists():
            return last
    studies = [Workspace(root), *(workspace for workspace, _ in homes_in(root))]
    finished = [one for one in studies if one.report.exists()]
    if len(finished) > 1:
        places = ", ".join(str(one.out) for one in finished[:10])
        raise InputError(f"There are finished studies in {places}. Name one with +study=NAME.")
    return (finished or studies)[0]


def _last_run(root: Path) -> Path:
    return Workspace(root).state / "last-run"
