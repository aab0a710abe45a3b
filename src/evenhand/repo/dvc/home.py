"""Tells DVC what a study in a home depends on: the files that it reads, and no others."""

from collections.abc import Iterable
from pathlib import Path

from evenhand.config.yaml import Tree
from evenhand.core.ignoring import keep_out_of_git
from evenhand.core.workspace import Workspace
from evenhand.engine.guards import name_from_root
from evenhand.repo.dvc.writing import write_pipeline
from evenhand.repo.inputs import Inputs

_STARTER = Path(__file__).parents[2] / "starter" / "home.yaml"
_READERS = {"freeze": "study", "controls": "judges", "score": "judges", "report": "people"}
"""Each stage whose dependencies we write, and its list under `effective.reads`."""


def for_a_home(inputs: Inputs, conf: Iterable[str], last: Tree) -> tuple[Tree, str]:
    """Return the keys of `effective` that only a home has, and the judges' digest.

    `last` is its `effective` so far. In a new clone, only that knows what the judges opened.
    """
    workspace, name = inputs.workspace, inputs.study.name
    judged = list(inputs.of_judges)
    if inputs.study.judges_targets and not workspace.judge_files("score").exists():
        known = last.get("reads", {}).get("judges", ())
        judged += inputs.here_or_made(workspace.root / one for one in known)
    config = inputs.here_or_made(workspace.conf / one for one in conf)
    people = (workspace.labels(name), workspace.raters(name), workspace.reviews(name))
    reads = {
        "study": inputs.listed([*config, *inputs.templates, *inputs.of_arms(), *judged]),
        "judges": inputs.listed(judged),
        "people": [name_from_root(path, workspace.root) for path in people],
    }
    return {"reads": reads}, inputs.judge_digest()


def write_home(workspace: Workspace, params: Tree, before: Tree) -> None:
    """Write a home's dvc.yaml for these params, which take the place of those from `before`."""
    reads, root = params["effective"]["reads"], workspace.root
    if not (earlier := (before.get("effective") or {}).get("reads", {})):
        keep_out_of_git(workspace.out)
    # A dependency must exist, and git keeps no empty folder.
    for path in (root / name for name in reads["people"]):
        if not path.exists():
            path = path / ".gitkeep" if path == workspace.raters(params["name"]) else path
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
    write_pipeline(
        workspace.pipeline,
        _STARTER.read_text(encoding="utf-8"),
        {stage: [root / name for name in reads[kind]] for stage, kind in _READERS.items()},
        [root / name for names in earlier.values() for name in names],
        root,
    )
