"""The commands `runs` and `diff`, which list earlier runs and compare two of them."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from evenhand.cli.terminal import say
from evenhand.core.errors import InputError
from evenhand.core.workspace import Workspace

if TYPE_CHECKING:
    from evenhand.engine.history.runs import KeptRun


def runs(
    overrides: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[N | +study=NAME]",
            help="A run's number, to show its settings and templates. Or only this study's runs.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the list as JSON.")] = False,
    clear: Annotated[
        bool, typer.Option("--clear", help="Remove the kept runs. The count of tries stays.")
    ] = False,
) -> int:
    """List the runs that were made in this folder, with what changed and each arm's score."""
    from evenhand.analysis.phrases import count
    from evenhand.engine.history.runs import clear_runs, kept_run, kept_runs

    if clear and as_json:
        raise InputError("--clear lists nothing. Leave --json out.")
    if clear and overrides:
        raise InputError(f"--clear removes the runs of every study. Leave {overrides[0]} out.")
    if clear:
        say(f"Removed {count(clear_runs(Workspace()), 'run')}. The tries are still counted.")
        return 0
    if overrides and len(overrides) == 1 and overrides[0].isdecimal():
        run = kept_run(Workspace(), int(overrides[0]))
        whole = msgspec.to_builtins(run.listed) | {"arms": _arms(run)}
        say(_json(whole) if as_json else "\n".join([*_lines(run), *_details(run)]))
        return 0
    study = _name_of_study(overrides) if overrides else None
    kept = [run for run in kept_runs(Workspace()) if study in (None, run.listed.study)]
    if as_json:
        say(_json([run.listed for run in kept]))
    else:
        lines = [line for run in kept for line in _lines(run)]
        if any(run.listed.failed for run in kept):
            lines.append("The scores are the decision's, in which a failure gets the worst score.")
        whose = f" of {study}" if study else ""
        say("\n".join(lines) or f"No run{whose} is kept here. Each `evenhand run` adds one.")
    return 0


def diff(
    before: Annotated[int, typer.Argument(help="The run to compare with, by its number.")],
    after: Annotated[int, typer.Argument(help="The run to judge against it.")],
    out_dir: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the report.")],
    arm: Annotated[
        str | None, typer.Option(metavar="NAME", help="The arm, if not each run's last.")
    ] = None,
) -> int:
    """Report an arm in one run against itself in another. It calls no model."""
    from evenhand.engine.history.diff import diff_runs
    from evenhand.report.folder import withdraw_report
    from evenhand.report.formats.summary import exit_code

    withdraw_report(out_dir)
    compared = diff_runs(Workspace(), before, after, arm)
    compared.write(out_dir)
    say(f"{compared!r}\nReport: {out_dir / 'report.html'}")
    return exit_code(compared.report.level)


def _name_of_study(overrides: list[str]) -> str:
    from evenhand.config.compose import compose
    from evenhand.config.overrides import split

    given = {key: value for _, key, value in map(split, overrides)}
    if not given.keys() <= {"study", "name"}:
        raise InputError(
            "`runs` takes only +study=NAME or name=NAME, to list one study's runs, or the number "
            "of one run."
        )
    return str(given.get("name") or compose(Workspace().conf, overrides).get("name"))


def _json(value: object) -> str:
    import json

    return json.dumps(msgspec.to_builtins(value), indent=2)


def _arms(run: "KeptRun") -> dict[str, dict[str, dict[str, str]]]:
    """Return each arm's settings, in words, and the text of its templates."""
    arms = {}
    for arm, own in run.settings.items():
        settings = {item: shown for item, (_, shown) in own.items() if shown != "none"}
        if pattern := run.rules.extract.get(arm):
            settings["extract"] = pattern
        arms[arm] = {"settings": settings, "templates": run.templates.get(arm, {})}
    return arms


def _details(run: "KeptRun") -> Iterator[str]:
    """Yield each arm's settings, and then each template once, as it can be pasted into a file."""
    from evenhand.analysis.phrases import listed

    if judge := run.rules.settings.get("judge"):
        yield f"     judge:   {judge}"
    users: dict[tuple[str, str], dict[str, None]] = {}
    for arm, own in _arms(run).items():
        yield f"\n{arm}"
        yield from (f"  {item}: {shown}" for item, shown in own["settings"].items())
        for template in own["templates"].items():
            users.setdefault(template, {})[run.whole_name(arm)] = None
    for (name, text), arms in users.items():
        yield f"\n==> {name}, used by {listed(arms)} <==\n{text}"


def _lines(kept: "KeptRun") -> Iterator[str]:
    from evenhand.analysis.phrases import Units, count, listed, short
    from evenhand.report.formats.summary import one_line

    run, score = kept.listed, Units(kept.shares).score
    notes = [count(run.n, "sample")]
    if run.holdout:
        notes.append(f"look {run.holdout.look}")
    elif len(run.scores) > 1:
        notes.append(f"try {run.tries:,}")
    if not (run.has_rows or run.holdout):
        notes.append("rows removed")
    date = datetime.fromisoformat(run.date).astimezone()
    failed = {arm: f" ({n:,} failed)" for arm, n in run.failed.items()}
    scores = (f"{short(arm)} {score(one)}{failed.get(arm, '')}" for arm, one in run.scores.items())
    yield one_line(f"{run.number:>3}  {date:%Y-%m-%d %H:%M}  {run.study}  ({', '.join(notes)})")
    if run.changes:
        yield one_line(f"     changed: {'; '.join(run.changes)}")
    yield one_line(f"     scores:  {listed(scores, most=12)}")
