"""The commands under `evenhand claim`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenhand.cli.options import Overrides, Yes
from evenhand.cli.terminal import Terminal, complain, say
from evenhand.core.context import using

if TYPE_CHECKING:
    from evenhand.claims.folder import ClaimFolder
    from evenhand.claims.history import HistoryLine

app = typer.Typer(
    help="File, list, run again, compare, audit and share the claims in reproductions/."
)

Name = Annotated[str, typer.Argument(help="The claim's folder in reproductions/.")]
_EXIT_CODES = {"holds": 0, "inconclusive": 1, "contradicted": 2, "could_not_run": 3}
_MOVED = (
    "A claim has its own copy of each model's file. Give a new address as an override: "
    "model.base_url=URL, arms.NAME.model.base_url=URL or judge.model.base_url=URL."
)
_AMENDED = "Before it was filed, its rules were changed with results in view. claim.yaml says how."
_KEPT = {"engine", "libraries", "checkpoints", "files"}
"""The changes that --as-filed undoes."""


@app.command()
def new(
    name: Name,
    overrides: Annotated[
        list[str] | None,
        typer.Argument(help="+study=NAME, to file that study in place of the last run."),
    ] = None,
    statement: Annotated[str | None, typer.Option(help="The claim, in your words.")] = None,
    source: Annotated[str | None, typer.Option(help="Who makes it, or where.")] = None,
    public: Annotated[
        bool, typer.Option("--public", help="Put the samples' and outputs' text in git, not DVC.")
    ] = False,
) -> int:
    """File the study that was just run."""
    from evenhand.analysis.phrases import listed
    from evenhand.claims.filing import file_claim
    from evenhand.claims.folder import claim_named
    from evenhand.repo.studies import chosen_study

    line = file_claim(chosen_study(overrides or []), name, statement, source, public)
    say(f"Filed reproductions/{name}.\n{line.outcome}: {line.summary}.")
    if "protocol_amended" in line.findings:
        say(_AMENDED)
    if line.weights:
        say(f"It keeps the hash of {listed(line.weights)}. Run `dvc push` before you train again.")
    if claim_named(Path(), name).claim.evidence == "private":
        say(
            "DVC holds its samples and outputs, and git gets none of their text. Commit "
            "reproductions/ and `dvc push`, and anyone who can pull can run "
            f"`evenhand claim rerun {name}`."
        )
    else:
        say(f"Commit reproductions/, and anyone can run `evenhand claim rerun {name}`.")
    return 0


@app.command("list")
def list_claims(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    write: Annotated[bool, typer.Option("--write", help="Write reproductions/README.md.")] = False,
) -> int:
    """Show each claim's original and latest outcomes."""
    import json

    import msgspec

    from evenhand.claims.folder import all_claims
    from evenhand.claims.page import in_short, listed_claim, write_page

    claims = [listed_claim(folder) for folder in all_claims(Path())]
    if write:
        from evenhand.claims.plot import write_plot

        for folder in all_claims(Path()):
            write_plot(folder)
        write_page(Path())
    if as_json:
        print(json.dumps(msgspec.to_builtins(claims), indent=2))
        return 0
    for claim in claims:
        say(f"{claim.name}: {claim.statement}\n  original      {claim.original}")
        for line in filter(None, (claim.latest_reproduction, claim.latest_replication)):
            say(f"  {line.kind:<13} {in_short(line)}")
        if claim.lacks:
            say(f"  lacks         {claim.lacks}")
    if not claims:
        say("No claim has been filed here. After a run, file one with `evenhand claim new NAME`.")
    return 0


@app.command()
def rerun(
    name: Name,
    overrides: Overrides = None,
    yes: Yes = False,
    as_filed: Annotated[
        bool,
        typer.Option(
            "--as-filed",
            help="Run on the engine, libraries and weights that it was filed with, in a cache.",
        ),
    ] = False,
    require_same: Annotated[
        bool,
        typer.Option("--require-same", help="Exit 0 if the outcome is as it was, and 2 if not."),
    ] = False,
    require_no_drift: Annotated[
        bool,
        typer.Option(
            "--require-no-drift",
            help="Exit 2 if any arm's scores moved by more than chance, and 0 if not.",
        ),
    ] = False,
) -> int:
    """Make fresh calls, and add the outcome to the claim's history.

    Exits 0 if it holds, 1 if inconclusive, 2 if contradicted, and 3 if it could not run.
    """
    from evenhand.claims.folder import claim_named

    folder = claim_named(Path(), name)
    if as_filed:
        from evenhand.claims.as_filed import rerun_as_filed

        line = rerun_as_filed(folder, overrides or [], yes)
    else:
        from evenhand.claims.pipeline import lock_claim

        line = run_again(folder, overrides or [], yes)
        if line.evidence and not overrides:  # Under `dvc repro`, DVC locks it.
            lock_claim(folder)
    if line.outcome == "could_not_run" or not (require_same or require_no_drift):
        return _EXIT_CODES[line.outcome]
    drifted = require_no_drift and _has_drifted(folder)
    return 2 if drifted or (require_same and line.change) else 0


def _has_drifted(folder: "ClaimFolder") -> bool:
    """In the run that was just made."""
    from evenhand.claims.changes import run_before
    from evenhand.claims.drift import drift_between, told

    *earlier, line = folder.history()
    if (before := run_before(earlier, line)) is None:
        say("This is its first run, so there is none to hold it against.")
        return False
    first = max(number for number, one in enumerate(earlier, 1) if one is before)
    drift = drift_between(folder, first, len(earlier) + 1)
    say("\n".join(["", *told(folder, drift)]))
    return drift.drifted


def run_again(folder: "ClaimFolder", overrides: list[str], yes: bool) -> "HistoryLine":
    """Re-run a claim, and print its outcome."""
    from evenhand.claims.changes import changes, described, run_before
    from evenhand.claims.history import filed_run
    from evenhand.claims.rerun import rerun as run_claim

    with using(Terminal(yes)):
        line = run_claim(folder, overrides)
    say(f"\n{folder.name}: {folder.claim.statement}")
    if line.outcome == "could_not_run":
        moved = _MOVED if "base_url" in line.summary else None
        complain(
            "\n".join(filter(None, [f"could_not_run: {line.summary}", moved, folder.claim.setup]))
        )
        return line
    if len(line.measures) > 1:
        say("\n".join(f"  {measure.outcome}: {measure.text}." for measure in line.measures))
    say(
        f"{line.outcome}: {line.summary}."
        if len(line.measures) == 1
        else f"In all: {line.outcome}."
    )
    caveat = ", so the original result stands whatever it finds" * (line.kind == "replication")
    say(f"This is a {line.kind} on {line.on}{caveat}. {line.change or ''}".strip())
    if line.differs:
        say(f"Not as filed: {'; '.join(line.differs)}.")
        first = filed_run(folder.history())
        if first and first.engine and not overrides and _KEPT.intersection(changes(first, line)):
            say(f"To run it as filed: evenhand claim rerun {folder.name} --as-filed")
    if before := run_before(history := folder.history()[:-1], line):
        since = f"since run {history.index(before) + 1}, of {(before.date or '')[:10]}"
        if line.changed and not line.change:
            say(f"What changed {since}: {described(before, line)}.")
        if line.watched and before.watched == line.watched:
            say(f"The application's code and watched files are unchanged {since}.")
    if (first := filed_run(history)) and "protocol_amended" in first.findings:
        say(_AMENDED)
    if "policy_flips_verdict" in line.findings:
        say("The verdict depends on whether failed calls are counted. Read the report.")
    if line.findings:
        say(f"Findings: {', '.join(line.findings)}.")
    say(f"Report: reproductions/{folder.name}/out/report/report.html")
    return line


@app.command()
def diff(
    name: Name,
    runs: Annotated[
        list[str] | None,
        typer.Argument(
            help="Two runs, or one to hold against the last: each a row of history.jsonl, from 1, "
            "or the start of its date. By default, the last two."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> int:
    """Name the samples that each arm gained and lost between two runs, and test for drift."""
    import json

    import msgspec

    from evenhand.claims.drift import drift_between, runs_named, told
    from evenhand.claims.folder import claim_named

    folder = claim_named(Path(), name)
    drift = drift_between(folder, *runs_named(folder, runs or []))
    if as_json:
        print(json.dumps(msgspec.to_builtins(drift), indent=2))
    else:
        say("\n".join(told(folder, drift)))
    return 0


@app.command()
def export(
    name: Name,
    to: Annotated[Path, typer.Option("--to", metavar="FILE.zip", help="The archive to write.")],
) -> int:
    """Pack all that is needed to audit and re-run a claim, with its report and a citation."""
    from evenhand.analysis.phrases import listed
    from evenhand.claims.archive import export_claim, left_outside
    from evenhand.claims.folder import claim_named

    export_claim(folder := claim_named(Path(), name), to)
    say(f"Wrote {to}. In any study, unzip it or run `evenhand claim import {to.name}`.")
    if folder.claim.evidence == "private":
        say("It holds the private text of the samples and outputs, so take care who gets it.")
    if needed := left_outside(folder):
        say(f"A re-run also needs {listed(needed)}.")
    return 0


@app.command("import")
def import_(
    archive: Annotated[Path, typer.Argument(help="A zip file that `claim export` made.")],
) -> int:
    """Audit an exported claim and unpack it. A path that leads outside its folder is refused."""
    from evenhand.claims.archive import import_claim

    folder = import_claim(Path(), archive)
    say(f"Unpacked reproductions/{folder.name}, which passes its audit: {folder.claim.statement}")
    say(
        f"`evenhand claim rerun {folder.name}` runs the code and calls the servers that it names, "
        "so read its params.yaml, dvc.yaml and src/ first."
    )
    return 0


@app.command()
def audit(
    names: Annotated[list[str] | None, typer.Argument(help="By default, every claim.")] = None,
) -> int:
    """Check the hashes, and work each recorded outcome out again. It needs no model or network."""
    from evenhand.claims.audit import faults
    from evenhand.claims.filed import LACKS, lacks_record
    from evenhand.claims.folder import all_claims, claim_named
    from evenhand.claims.page import is_page_current, page_path
    from evenhand.core.errors import InputError

    repo, failed = Path(), False
    folders = [claim_named(repo, name) for name in names] if names else all_claims(repo)
    for folder in folders:
        try:
            found = list(faults(folder))
        except InputError as error:
            found = [str(error)]
        failed |= bool(found)
        state = "FAILED" if found else f"ok, but lacks {LACKS}" if lacks_record(folder) else "ok"
        say("\n  ".join([f"{folder.name}: {state}", *found]))
    path = page_path(repo)
    if folders and not names and not failed:
        failed = not is_page_current(repo)
        if failed:
            say(f"{path} is out of date. Run `evenhand claim list --write`.")
    return 2 if failed else 0
