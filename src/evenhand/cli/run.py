"""The command `evenhand run`, which composes a study and runs it through DVC."""

import shutil
import time
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from evenhand.cli.options import Overrides, Yes
from evenhand.cli.terminal import Terminal, say
from evenhand.core.context import using
from evenhand.core.errors import InputError
from evenhand.core.records.report import Requirement

if TYPE_CHECKING:
    from evenhand.core.workspace import Workspace


def run(
    overrides: Overrides = None,
    smoke_only: Annotated[bool, typer.Option("--smoke-only", help="Stop after smoke.")] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Make every call again.")] = False,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Make the calls that ended in an error again.")
    ] = False,
    yes: Yes = False,
    require: Annotated[
        Requirement | None, typer.Option(help="Exit 0 only if every arm is shown to be so, else 2.")
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(metavar="REF", help="Take the baseline from a checkout of this git branch."),
    ] = None,
    confirm: Annotated[
        bool,
        typer.Option("--confirm", help="Run on the held-out part, and decide. It uses a look."),
    ] = False,
    show: Annotated[
        bool, typer.Option("--show", help="With --confirm: show the rows, which uses the part up.")
    ] = False,
    multirun: Annotated[
        bool,
        typer.Option(
            "--multirun", "-m", help="Sweep KEY=a,b: as arms, or else as one run after another."
        ),
    ] = False,
    cfg: Annotated[
        Literal["job"] | None, typer.Option("--cfg", "-c", help="Print the config, and stop.")
    ] = None,
) -> int:
    """Compose conf/ with the overrides, and run the pipeline."""
    from evenhand.config.yaml import yaml_text
    from evenhand.core.workspace import Workspace
    from evenhand.engine.guards import check_can_require
    from evenhand.engine.lock import only_run_in
    from evenhand.repo.dvc.runner import build_checkpoints, running
    from evenhand.repo.homes import at_home
    from evenhand.repo.params import compose_study

    repo, runs = Workspace(), _runs(overrides or [], multirun, confirm, show)
    compose = compose_study
    if against:
        from evenhand.repo.against import compose_against

        compose = partial(compose_against, ref=against)
    if cfg:
        for params, _ in (compose(repo, one) for one in runs):
            say(yaml_text({key: one for key, one in params.items() if key != "effective"}))
        return 0
    codes, kept = [0], repo.root / "multirun" / time.strftime("%Y-%m-%d/%H-%M-%S")
    with using(Terminal(yes)), only_run_in(repo):
        build_checkpoints(repo, runs[0])
        # A typo in the last of a sweep is found before the first is paid for.
        for one in runs[1:]:
            compose(repo, one)
        for number, one in enumerate(runs):
            if number:
                build_checkpoints(repo, one)
            params, study = compose(repo, one)
            workspace = at_home(repo, params)
            check_can_require(study, require)
            if len(runs) > 1:
                say(f"\nRun {number}, into {kept / str(number)}: {' '.join(one)}")

            with running(workspace, params, study, bool(one)) as runner:
                if smoke_only:
                    runner.smoke_only(fresh)
                    continue
                runner.run(fresh, retry_failed, gate=bool(require or against))
            if len(runs) > 1:
                shutil.copytree(workspace.report, kept / str(number), dirs_exist_ok=True)
                (kept / ".gitignore").write_text("*\n")
            codes.append(conclude(workspace, require, runner.made_the_report, "the same command"))
    return max(codes)


def _runs(overrides: list[str], multirun: bool, confirm: bool, show: bool) -> list[list[str]]:
    """The overrides of each run that the command asks for."""
    if show and not confirm:
        raise InputError("--show is for --confirm. Add that, or leave it out.")
    if confirm:
        overrides = [*overrides, f"++samples.confirm={'show' if show else 'true'}"]
    if not multirun:
        return [overrides]
    from evenhand.config.sweeps import runs_of

    if len(runs := runs_of(overrides)) > 1 and confirm:
        raise InputError(
            "--confirm takes one run, since each run of a sweep would use up a look. Sweep without "
            "it, and then confirm the best."
        )
    return runs


def conclude(
    workspace: "Workspace",
    require: Requirement | None = None,
    is_new: bool = True,
    command: str = "this study's `evenhand run` command",
) -> int:
    """Print the report, and return the exit code. Unless it `is_new`, an earlier run made it."""
    from evenhand.core.files import read_json
    from evenhand.core.records.report import Report
    from evenhand.engine.history.holdout import how_to_decide
    from evenhand.engine.history.runs import last_run_of
    from evenhand.repo.index import publish
    from evenhand.report.formats.summary import exit_code, summary
    from evenhand.report.gate import gate

    report = read_json(workspace.report / "report.json", Report)
    publish(workspace)
    say(f"\n{summary(report, is_new)}")
    for line in how_to_decide(workspace, command) if report.exploring else ():
        say(line)
    if is_new and (kept := last_run_of(workspace, report.protocol.name)):
        say(f"This is run {kept.listed.number} in `evenhand runs`.")
    say(f"Report: {workspace.report / 'report.html'}")
    if require is None:
        return exit_code(report.level)
    decided = gate(report, require)
    say(decided.text)
    return 0 if decided.passed else 2
