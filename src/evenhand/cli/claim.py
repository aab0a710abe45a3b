"""`evenhand claim`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenhand.cli.options import Overrides, Yes
from evenhand.terminal import complain, say

if TYPE_CHECKING:
    from evenhand.claims.folder import ClaimFolder
    from evenhand.claims.history import Line

app = typer.Typer(help="File, list, run again and audit the claims in reproductions/.")

Name = Annotated[str, typer.Argument(help="The claim's folder in reproductions/.")]
_EXIT_CODES = {"holds": 0, "inconclusive": 1, "contradicted": 2, "could_not_run": 3}


@app.command()
def new(
    name: Name,
    statement: Annotated[str | None, typer.Option(help="The claim, in your words.")] = None,
    source: Annotated[str | None, typer.Option(help="Who makes it, or where.")] = None,
) -> int:
    """File the study that was just run."""
    from evenhand.claims.filing import file_claim
    from evenhand.records.workspace import Workspace

    line = file_claim(Workspace(), name, statement, source)
    say(f"Filed reproductions/{name}. {line.outcome}: {line.summary}.")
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
        write_page(Path())
    if as_json:
        print(json.dumps(msgspec.to_builtins(claims), indent=2))
        return 0
    for claim in claims:
        say(f"{claim.name}: {claim.statement}\n  original      {claim.original}")
        for line in filter(None, (claim.latest_reproduction, claim.latest_replication)):
            say(f"  {line.kind:<13} {in_short(line)}")
    if not claims:
        say("No claim has been filed here. After a run, file one with `evenhand claim new NAME`.")
    return 0


@app.command()
def rerun(
    name: Name,
    overrides: Overrides = None,
    yes: Yes = False,
    require_same: Annotated[
        bool,
        typer.Option("--require-same", help="Exit 0 if the outcome is as it was, and 2 if not."),
    ] = False,
) -> int:
    """Make fresh calls, and add the outcome to the claim's history.

    Exits 0 if it holds, 1 if inconclusive, 2 if contradicted, and 3 if it could not run.
    """
    from evenhand.claims.folder import claim_named

    line = run_again(claim_named(Path(), name), overrides or [], yes)
    if require_same and line.outcome != "could_not_run":
        return 2 if line.change else 0
    return _EXIT_CODES[line.outcome]


def run_again(folder: "ClaimFolder", overrides: list[str], yes: bool) -> "Line":
    from evenhand.claims.rerun import rerun as run_claim

    line = run_claim(folder, overrides, yes)
    say(f"\n{folder.name}: {folder.claim.statement}")
    if line.outcome == "could_not_run":
        complain(f"could_not_run: {line.summary}\n{folder.claim.setup or ''}".strip())
        return line
    if len(line.measures) > 1:
        say("\n".join(f"  {measure.outcome}: {measure.text}." for measure in line.measures))
    say(
        f"{line.outcome}: {line.summary}."
        if len(line.measures) == 1
        else f"In all: {line.outcome}."
    )
    caveat = ", which says nothing for or against the original" * (line.kind == "replication")
    say(f"This is a {line.kind} on {line.on}{caveat}. {line.change or ''}".strip())
    if line.findings:
        say(f"Findings: {', '.join(line.findings)}.")
    say(f"Report: reproductions/{folder.name}/out/report/report.html")
    return line


@app.command()
def audit(
    names: Annotated[list[str] | None, typer.Argument(help="By default, every claim.")] = None,
) -> int:
    """Check the hashes, and work each recorded outcome out again. It needs no model or network."""
    from evenhand.claims.audit import faults
    from evenhand.claims.folder import all_claims, claim_named
    from evenhand.claims.page import page, page_path
    from evenhand.errors import InputError

    repo, failed = Path(), False
    folders = [claim_named(repo, name) for name in names] if names else all_claims(repo)
    for folder in folders:
        try:
            found = list(faults(folder))
        except InputError as error:
            found = [str(error)]
        failed |= bool(found)
        say("\n  ".join([f"{folder.name}: {'FAILED' if found else 'ok'}", *found]))
    path = page_path(repo)
    if folders and not names and not failed:
        failed = not path.exists() or path.read_text(encoding="utf-8") != page(repo)
        if failed:
            say(f"{path} is out of date. Run `evenhand claim list --write`.")
    return 2 if failed else 0
