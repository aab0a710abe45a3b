"""Lists the claims, for the terminal and as reproductions/README.md."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import msgspec

from evenhand.claims.filed import LACKS, lacks_record
from evenhand.claims.folder import CITATION, HOME, PLOT, ClaimFolder, add_missing_lines, all_claims
from evenhand.claims.history import HistoryLine
from evenhand.claims.schema import Outcome
from evenhand.core.files import write_text
from evenhand.report.formats.markdown import escape, table, table_row

_TOP = """\
# Claims

Each folder is a claim that runs again with `evenhand claim rerun NAME`. A reproduction is a run
with the engine, libraries, weights, models and parameters all as filed. A replication is any other,
such as one on another model. `evenhand claim list --write` makes this page.
"""
_OURS = b"`evenhand claim list --write` makes this page."
_ACROSS = """\
## Across models

The latest run on each model, of each claim that has run on more than one.
"""
_ORIGINALS = """\
## As first found

What each claim's source found. The claim's name leads to a plot of its runs, with intervals.
"""
_RUNS = """\
## Runs

Every line of each claim's `history.jsonl`, the oldest first.
"""


class Listed(msgspec.Struct, frozen=True):
    name: str
    statement: str
    original: Outcome
    latest: HistoryLine | None
    latest_reproduction: HistoryLine | None
    latest_replication: HistoryLine | None
    lacks: str | None


def listed_claim(folder: ClaimFolder) -> Listed:
    """Return a claim with its latest reproduction and its latest replication."""
    runs = [line for line in reversed(folder.history()) if line.kind != "reported"]
    # A missing server should not hide the last outcome there was.
    decided = sorted(runs, key=lambda line: line.outcome == "could_not_run")
    return Listed(
        folder.name,
        folder.claim.statement,
        folder.claim.original.outcome,
        next(iter(runs), None),
        next((line for line in decided if line.kind == "reproduction"), None),
        next((line for line in decided if line.kind == "replication"), None),
        LACKS if lacks_record(folder) else None,
    )


def in_short(line: HistoryLine | None) -> str:
    """Word a run as its outcome, its models and its date."""
    return f"{line.outcome} on {line.on}, {(line.date or '')[:10]}" if line else "none"


def page(repo: Path) -> str:
    """Return the Markdown page that lists a repo's claims and their runs.

    All that is said of a claim stands in rows that name it, so git can merge two branches' pages
    by keeping the rows of both.
    """
    if not (folders := all_claims(repo)):
        return f"{_TOP}\nNo claim has been filed.\n"
    header = ("Claim", "Statement", "Original", "Latest reproduction", "Latest replication")
    parts = [_TOP, table(header, list(map(_overview, folders)))]
    parts += [_ORIGINALS, table(("Claim", "Originally"), list(map(_original, folders)))]
    runs = [[escape(folder.name), *row] for folder in folders for row in _history(folder)]
    parts += [_RUNS, table(("Claim", "Date", "Kind", "Model", "Server", "Outcome", "Found"), runs)]
    if across := [row for folder in folders for row in _across_models(folder)]:
        parts += [
            _ACROSS,
            table(("Claim", "Model", "Judge's version", "Outcome", "Found"), across),
        ]
    return "\n".join(parts)


def is_page_current(repo: Path) -> bool:
    """Return whether the page of claims lists today's claims and runs.

    Only those rows are compared, since the rest of the page may change between releases.
    """
    path = page_path(repo)
    shown = set(path.read_text(encoding="utf-8").splitlines()) if path.exists() else set()
    listed = {row.partition(" | ")[0] for row in shown if row.startswith("| [")}
    listed = {cell for cell in listed if cell.endswith("/)")}
    # A run's row is looked for without the claim's name.
    shown |= {f"| {row.partition(' | ')[2]}" for row in shown}
    for folder in all_claims(repo):
        overview = _overview(folder)
        # One that was unzipped here is on the page once it has run.
        if f"| {overview[0]}" not in listed and (folder.path / CITATION).exists():
            continue
        listed.discard(f"| {overview[0]}")
        if not shown.issuperset(map(table_row, (overview, *_history(folder)))):
            return False
    return not listed


def page_path(repo: Path) -> Path:
    """Return the page's path: README.md, unless the user has one of their own there."""
    readme = repo / HOME / "README.md"
    theirs = readme.exists() and _OURS not in readme.read_bytes()
    return repo / HOME / "CLAIMS.md" if theirs else readme


def write_page(repo: Path) -> None:
    """Write the page that lists a repo's claims, and have git merge it by keeping both sides."""
    write_text(path := page_path(repo), page(repo))
    wanted = (f"/{path.name} merge=union", "/*/history.jsonl merge=union")
    add_missing_lines(path.with_name(".gitattributes"), wanted)


def _original(folder: ClaimFolder) -> list[str]:
    name = escape(folder.name)
    linked = f"[{name}]({quote(folder.name)}/{PLOT})" if (folder.path / PLOT).exists() else name
    return [linked, escape(folder.claim.original.figures)]


def _overview(folder: ClaimFolder) -> list[str]:
    one = listed_claim(folder)
    return [
        f"[{escape(one.name)}]({quote(one.name)}/)",
        *map(escape, (one.statement, one.original)),
        *(escape(in_short(line)) for line in (one.latest_reproduction, one.latest_replication)),
    ]


def _across_models(folder: ClaimFolder) -> Iterator[list[str]]:
    latest = {line.on: line for line in folder.history() if line.evidence}
    for on, line in latest.items() if len(latest) > 1 else ():
        versions = ", ".join(dict.fromkeys(str(one.version) for one in line.judges))
        cells = (folder.name, on, versions or "1", line.outcome, f"{line.summary}.")
        yield [escape(cell) for cell in cells]


def _history(folder: ClaimFolder) -> Iterator[list[str]]:
    for line in folder.history():
        models = (
            " ".join(filter(None, (one.id, one.quantisation, (one.digest or "")[:12])))
            for one in line.models
        )
        cells = (
            (line.date or "not given")[:10],
            line.kind,
            ", ".join(dict.fromkeys(models)),
            ", ".join(dict.fromkeys(one.server or one.provider for one in line.models)),
            line.outcome,
            f"{line.summary.rstrip('.')}. {line.change or ''}",
        )
        yield [escape(cell) for cell in cells]
