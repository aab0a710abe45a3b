"""The commands `init`, `compose` and `upgrade`, and what `make clear-examples` calls."""

import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenhand.cli.options import Overrides
from evenhand.cli.terminal import complain, say
from evenhand.core.errors import InputError

if TYPE_CHECKING:
    from evenhand.repo.template.upgrading import Upgrade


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
    from evenhand.repo.template.creating import create_study
    from evenhand.repo.template.pinning import own_requirement

    pinned = requirement or own_requirement()
    create_study(folder, pinned)
    say(f"Started a study in {folder}, on {pinned}")
    if "file://" in pinned:
        say("That path is on this machine. Before you share, put a git URL in requirements.txt.")
    say("Go there and run `evenhand run`, or `make run` for an environment of its own.")
    return 0


def compose(overrides: Overrides = None) -> int:
    """Compose conf/ into params.yaml and run nothing, for a plain `dvc repro` to follow.

    With no overrides, it also composes each study with a home whose config has changed.
    """
    from evenhand.core.workspace import Workspace
    from evenhand.engine.lock import only_run_in
    from evenhand.repo.git import ensure_git
    from evenhand.repo.params import compose_study
    from evenhand.repo.studies import compose_stale_homes, write_study

    repo = Workspace()
    with only_run_in(repo):
        ensure_git(repo.root)
        say(f"Wrote {write_study(repo, compose_study(repo, overrides or [])[0]).params}.")
        for workspace in () if overrides else compose_stale_homes(repo.root):
            say(f"Wrote {workspace.params}.")
    return 0


def upgrade(
    url: Annotated[str, typer.Option("--from", metavar="GIT_URL", help="The template's repo.")],
    ref: Annotated[str, typer.Option(help="Its branch, tag or commit.")] = "HEAD",
) -> int:
    """Take a newer template, and keep what is yours. Exits 1 where a merge needs your eye."""
    from evenhand.core.workspace import Workspace
    from evenhand.engine.lock import only_run_in
    from evenhand.repo.template.template import fetched
    from evenhand.repo.template.upgrading import plan_upgrade

    workspace = Workspace()
    with only_run_in(workspace), fetched(url, ref, workspace.root) as template:
        if not (plan := plan_upgrade(workspace.root, template)):
            say(f"This repo has {template.commit[:7]} already.")
            return 0
        keep = ["--keep"] if plan.has_own_study and _params_are_current() else []
        with plan.applied(workspace.root):
            return _finish_upgrade(plan, keep)


def _finish_upgrade(plan: "Upgrade", keep: list[str]) -> int:
    from evenhand.analysis.phrases import count

    taken = count(len(plan.taken), "file")
    say(f"Upgraded from {plan.base[:7]} to {plan.commit[:7]}: {taken} added, replaced or removed.")
    if plan.base == plan.commit:
        say(
            "No earlier commit of the template fits this repo better, so every difference is "
            "treated as your own edit."
        )
    _say_all("Merged with your edits:", plan.merged)
    _say_all("Kept as your study reads them. `git apply` one, or delete it:", plan.offers)
    _say_all("Gone from the template, and kept since you edited or use them:", plan.dropped)
    _say_all("Both changed the same lines, and yours stand. The template's are in:", plan.clashes)
    # In a new process, since this one's own code may just have been replaced.
    command = [sys.executable, "-m", "evenhand", "settle", *keep]
    settled = subprocess.run(command, capture_output=True, text=True, check=False)
    if settled.returncode:
        why = settled.stderr.strip().rpartition("\n")[2]
        complain(f"After `make setup`, run `evenhand compose`. It failed for now: {why}")
    say("Run `make setup`, read `git status` and `git diff`, and commit.")
    return int(bool(plan.clashes or settled.returncode))


def clear_examples(
    url: Annotated[
        str | None,
        typer.Option("--from", metavar="GIT_URL", help="Ask the template which files are its own."),
    ] = None,
    stamp: Annotated[
        bool, typer.Option("--stamp", help="Remove nothing, and write .examples.lock.")
    ] = False,
) -> int:
    """Remove the template's claims, examples and tests, where they are unedited and unused."""
    from evenhand.analysis.phrases import count
    from evenhand.core.workspace import Workspace
    from evenhand.engine.lock import only_run_in
    from evenhand.repo.template import examples
    from evenhand.repo.template.template import fetched

    root = Path()
    if stamp:
        examples.write_stamp(root)
        return 0
    with only_run_in(Workspace()):
        if url:
            with fetched(url, "HEAD", root) as template:
                ours = template.every_version()
        else:
            ours = examples.known_here(root)
        keep = _params_are_current()
        removed, kept = examples.clear_examples(root, ours)
    say(f"Removed {count(len(removed), 'file')}.")
    _say_all("Kept, since you edited them, use them or ran their claim again:", kept)
    if not url:
        say("If any example is left, name the template: `make clear-examples FROM=GIT_URL`.")
    return settle(keep)


def settle(keep: Annotated[bool, typer.Option("--keep")] = False) -> int:
    """Write the generated files anew. An earlier engine's `upgrade` calls this, so it must stay.

    `keep` holds on to the last run's overrides, where they are still valid.
    """
    from evenhand.claims.page import page_path, write_page
    from evenhand.core.workspace import Workspace
    from evenhand.repo.params import compose_study, refresh_params
    from evenhand.repo.studies import write_study

    workspace = Workspace()
    try:
        if keep:
            refresh_params(workspace)
    except InputError:
        keep = False
    if not keep:
        write_study(workspace, compose_study(workspace, [])[0])
    if page_path(workspace.root).exists():
        write_page(workspace.root)
    return 0


def _params_are_current() -> bool:
    """If not, to keep their values would pass an edit of conf/ off as composed."""
    from evenhand.core.workspace import Workspace
    from evenhand.repo.params import load_study

    try:
        load_study(Workspace())
    except InputError:
        return False
    return True


def _say_all(heading: str, paths: list[str]) -> None:
    if paths:
        say("\n  ".join([heading, *paths]))
