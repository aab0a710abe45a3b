"""A row's final status and score: from our judge, or from the score that it came with."""

from collections.abc import Callable

from msgspec.structs import replace

from evenhand.comparing.options import Options
from evenhand.config.study import Failures
from evenhand.errors import InputError
from evenhand.imports.recording import NO_MATCH, Recording
from evenhand.imports.result_table import FullRow
from evenhand.judges.hearing import in_this_process
from evenhand.judges.scoring import Scorer, Submission, score_all
from evenhand.providers.status import as_recorded, under_policy
from evenhand.records.results import Result
from evenhand.records.rows import Row
from evenhand.records.samples import Sample
from evenhand.terminal import excerpt

Rows = list[tuple[Row, Sample]]
Settle = Callable[[Rows], None]
"""Fills in each row's status and score."""


def by_judge(scorer: Scorer, failures: Failures) -> Settle:
    def settle(rows: Rows) -> None:
        answered = [
            (row, sample)
            for row, sample in rows
            if _give_status(row, failures, needs_output=not _has_files(row))
        ]
        submitted = (Submission(scorer, sample, _result(row)) for row, sample in answered)
        for score, (row, _) in zip(score_all(submitted, in_this_process), answered, strict=True):
            row.take(score)

    return settle


def as_given(options: Options, source: str) -> Settle:
    """Whatever gave the scores has ruled on refusals."""
    failures = options.failures.model_copy(update={"refusals": None})

    def settle(rows: Rows) -> None:
        for row, sample in rows:
            unmatched = row.reason == NO_MATCH
            if not _give_status(row, failures):
                row.score = None
            elif row.score is None:
                row.status, row.reason = "invalid_output", "no score was recorded"
            elif unmatched and options.unparsable != "wrong":
                row.status, row.score = "invalid_output", None
            elif options.range and not options.range[0] <= row.score <= options.range[1]:
                raise InputError(
                    f"{source}: sample {excerpt(sample.sample_id)} has the score {row.score:g}, "
                    "outside --range. Correct the score or the range."
                )

    return settle


def unscored(recording: Recording) -> Settle:
    def settle(rows: Rows) -> None:
        # A tool's log has no status for a call that went well.
        for row, _ in rows if recording.holds_inputs else ():
            _give_status(row, Failures(refusals=None))

    return settle


def _give_status(row: Row, failures: Failures, needs_output: bool = False) -> bool:
    """Says whether it is ok. A word of the user's own for a failure is kept."""
    reply = under_policy(as_recorded(row, needs_output), failures)
    row.status = row.status.lower() if row.status and reply.status == "error" else reply.status
    row.reason = reply.reason or row.reason
    if row.output or reply.output:
        row.output, row.thinking = reply.output, reply.thinking or row.thinking
    return reply.status == "ok"


def _result(row: Row) -> Result:
    output, thinking = row.output or "", row.thinking or ""
    result = Result(
        sample_id=row.sample_id, repeat=row.repeat, status="ok", output=output, thinking=thinking
    )
    if not isinstance(row, FullRow):
        return result
    whole = row.result or result
    return replace(whole, status="ok", output=output, thinking=thinking, extras=row.extras)


def _has_files(row: Row) -> bool:
    return isinstance(row, FullRow) and row.result is not None
