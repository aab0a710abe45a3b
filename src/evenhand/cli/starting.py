"""`evenhand init` and `evenhand compose`."""

from pathlib import Path
from typing import Annotated

import typer

from evenhand.cli.options import Overrides
from evenhand.terminal import say


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    requirement: Annotated[
        str | None,
        typer.Option(
            help="How the study installs evenhand, such as 'evenhand @ git+URL@COMMIT'. "
            "By default, as this one was installed."
        ),
    ] = None,
) -> int:
    """Start a study repo that depends on the package."""
    from evenhand.starter.creating import create_study
    from evenhand.starter.pinning import own_requirement

    pinned = requirement or own_requirement()
    create_study(folder, pinned)
    say(f"Started a study in {folder}, on {pinned}")
    if "file://" in pinned:
        say("That path is on this machine. Before you share, put a git URL in requirements.txt.")
    say("Go there and run `evenhand run`, or `make run` for an environment of its own.")
    return 0


def compose(overrides: Overrides = None) -> int:
    """Compose conf/ into params.yaml and run nothing, for a plain `dvc repro` to follow."""
    from evenhand.records.workspace import Workspace
    from evenhand.run.lock import only_run_in
    from evenhand.run.params import compose_study, write_params

    workspace = Workspace()
    with only_run_in(workspace):
        write_params(workspace, compose_study(workspace, overrides or [])[0])
    say(f"Wrote {workspace.params}.")
    return 0
