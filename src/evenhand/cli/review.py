"""The commands `review` and `label`, by which people check the judge."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenhand.cli.run import conclude
from evenhand.cli.terminal import say
from evenhand.core.errors import InputError
from evenhand.core.files import read_json, write_text
from evenhand.core.records.labels import has_pairwise_judge, votes_correct
from evenhand.core.records.protocol import Protocol
from evenhand.core.workspace import Workspace

if TYPE_CHECKING:
    from evenhand.config.study import Study
    from evenhand.engine.ledger.questions import Question


_Which = Annotated[
    list[str] | None,
    typer.Argument(metavar="[+study=NAME]", help="The study. By default, the last that was run."),
]


def review(
    overrides: _Which = None,
    each: Annotated[
        int, typer.Option(min=1, help="How many random, best and worst outputs of each arm.")
    ] = 2,
) -> int:
    """Read outputs with the arm's name hidden, and say whether you agree with the judge."""
    from evenhand.analysis.phrases import count
    from evenhand.cli.labelling import review_cases
    from evenhand.engine.ledger.reviews import unread_cases

    with _finished_run(overrides, "review") as (workspace, study, protocol):
        if protocol.judge is None:
            raise InputError(f"{protocol.name} has no judge whose rulings could be reviewed.")
        cases = unread_cases(workspace, protocol, each)
        with _then_reporting(workspace, study, protocol):
            if cases:
                saved = count(review_cases(workspace, protocol, cases), "answer")
                say(f"\nSaved {saved} in {workspace.reviews(protocol.name)}.")
            else:
                say("No output that the judge ruled on is left to read.")
    return conclude(workspace)


def label(
    overrides: _Which = None,
    n: Annotated[
        int, typer.Option(min=1, help="How many samples in all. A larger number extends the draw.")
    ] = 100,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write an .xlsx or .csv file for someone to fill in."),
    ] = None,
    returned: Annotated[
        Path | None,
        typer.Option("--import", metavar="FILE", help="Take the scores from such a file."),
    ] = None,
    sheet: Annotated[
        str | None, typer.Option(help="The sheet to import, where the workbook has several.")
    ] = None,
    rater: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Who answers. Each rater's answers are kept apart."),
    ] = None,
    pairwise: Annotated[
        bool, typer.Option("--pairwise", help="Vote between an arm's reply and the baseline's.")
    ] = False,
) -> int:
    """Score the outputs of a random draw of samples, or vote on them, blind, to check the judge."""
    from evenhand.analysis.phrases import count
    from evenhand.cli.labelling import label_outputs
    from evenhand.engine.ledger.label_lines import labels_file, rater_named
    from evenhand.engine.ledger.labels import open_questions

    if export and returned:
        raise InputError("--export and --import are two steps. Give one of them.")
    if sheet and not returned:
        raise InputError("--sheet names the sheet to import. Add --import FILE, or leave it out.")
    name = "" if rater is None else rater_named(rater)
    with _finished_run(overrides, "label") as (workspace, study, protocol):
        if returned:
            with _then_reporting(workspace, study, protocol):
                _import(workspace, protocol, returned, sheet, name, pairwise)
            return conclude(workspace)
        pairwise = pairwise or has_pairwise_judge(protocol)
        _check_can_label(protocol, pairwise)
        questions = open_questions(workspace, protocol, n, name, pairwise)
        if export:
            if not questions:
                raise InputError(_all_labelled(protocol, n))
            return _export(workspace, protocol, questions, export, name)
        with _then_reporting(workspace, study, protocol):
            if questions:
                given = label_outputs(workspace, protocol, questions, name)
                saved = count(given, "vote" if pairwise else "label")
                say(f"\nSaved {saved} in {labels_file(workspace, protocol, name)}.")
            else:
                say(_all_labelled(protocol, n))
    return conclude(workspace)


def _check_can_label(protocol: Protocol, pairwise: bool) -> None:
    from evenhand.analysis.soundness import check_protocol

    if pairwise and len(protocol.folded().arms) < 2:
        raise InputError(f"A vote is between two arms, and {protocol.name} has one. Add an arm.")
    if not pairwise and protocol.judge is None:
        raise InputError(f"{protocol.name} has no judge for labels to correct. Use --pairwise.")
    check_protocol(protocol, labelled=not pairwise or votes_correct(protocol))


def _export(
    workspace: Workspace, protocol: Protocol, questions: list["Question"], path: Path, rater: str
) -> int:
    from evenhand.analysis.phrases import count
    from evenhand.repo.review.sheets import export, files_beside

    export(workspace, protocol, questions, path, rater)
    samples = count(len({one.sample.sample_id for one in questions}), "sample")
    say(f"Wrote {count(len(questions), 'row')} for {samples} to {path}.")
    if files_beside(path).exists():
        say(f"Send {files_beside(path)} along, which holds the files that the rows name.")
    say("Fill it in from the top, and then import it with `evenhand label --import FILE`.")
    return 0


def _import(
    workspace: Workspace, protocol: Protocol, path: Path, sheet: str | None, rater: str, votes: bool
) -> None:
    from evenhand.analysis.phrases import count
    from evenhand.engine.ledger.label_lines import labels_file
    from evenhand.engine.ledger.labels import add_labels
    from evenhand.repo.review.sheets import read_returned

    labels, n_blank, n_outdated, rater = read_returned(workspace, protocol, path, sheet, rater)
    if votes and not labels[0].vote:
        raise InputError(f"{path} holds scores, and no votes. Import it without --pairwise.")
    _check_can_label(protocol, labels[0].vote)
    new = add_labels(workspace, protocol, labels, rater)
    read = count(len(labels), "vote" if labels[0].vote else "label")
    ledger = labels_file(workspace, protocol, rater)
    say(f"Read {read}, and saved the {new:,} that are new in {ledger}.")
    if n_blank:
        say(f"No score was given in {count(n_blank, 'row')}.")
    if n_outdated:
        say(f"Left out {count(n_outdated, 'row')} whose output has changed since the export.")


def _all_labelled(protocol: Protocol, n: int) -> str:
    if n >= protocol.n_samples:
        return "No output is left to label."
    return f"The first {n:,} samples of the draw are labelled. A larger --n extends it."


@contextmanager
def _finished_run(
    overrides: list[str] | None, command: str
) -> Iterator[tuple[Workspace, "Study", Protocol]]:
    from evenhand.engine.history.inputs import is_sealed
    from evenhand.engine.lock import only_run_in
    from evenhand.repo.params import load_study
    from evenhand.repo.studies import chosen_study

    workspace = chosen_study(overrides or [])
    with only_run_in(workspace):
        if not (workspace.report / "report.json").is_file():
            raise InputError(f"There is no finished run to {command}. Run `evenhand run` first.")
        if is_sealed(workspace):
            raise InputError(
                f"The last run is a look at the held-out part, and to {command} it would show its "
                f"rows. To {command} the other samples, run the study again without --confirm. To "
                "see these, repeat that look's command with --show, which uses the part up."
            )
        yield workspace, load_study(workspace), read_json(workspace.protocol, Protocol)


@contextmanager
def _then_reporting(workspace: Workspace, study: "Study", protocol: Protocol) -> Iterator[None]:
    """The report takes in what was saved, however the labelling ends."""
    from evenhand.engine.ledger.label_lines import raters_of
    from evenhand.repo.dvc.runner import DvcRunner

    lock = workspace.own / "dvc.lock"
    before = lock.read_bytes() if lock.exists() else None
    try:
        yield
    finally:
        DvcRunner(workspace, study).report_only()
        # Two raters' reports would conflict there in a merge. The next run records the report.
        if before and any(raters_of(workspace, protocol)):
            write_text(lock, before.decode())
