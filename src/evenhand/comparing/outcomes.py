"""A row's status, and what becomes of a score that it came with."""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from evenhand.comparing.options import Options
from evenhand.config.study import Failures
from evenhand.errors import InputError
from evenhand.imports.recording import NO_MATCH, Recording
from evenhand.imports.result_table import FullRow
from evenhand.providers.status import as_recorded, under_policy
from evenhand.providers.thinking import may_hold_thinking
from evenhand.records.results import Result
from evenhand.records.rows import Row
from evenhand.records.samples import Sample
from evenhand.terminal import excerpt

Entries = list[tuple[str, Row, Sample]]
"""Rows, each with its arm's name and its sample."""
Settle = Callable[[Entries], None]
"""Fills in some of each row's status and scores."""


def answered(entries: Entries, failures: Failures, to_judge: bool) -> Entries:
    """Gives each row the status of its call, and returns those that are ok."""
    return [entry for entry in entries if _give_status(entry[1], failures, to_judge)]


def as_given(entries: Entries, options: Options, recordings: Mapping[str, Recording]) -> None:
    """Holds answered rows to the scores that they came with."""
    for arm, row, _ in entries:
        if row.score is None:
            row.status, row.reason = "invalid_output", "no score was recorded"
        elif row.reason == NO_MATCH and options.unparsable != "wrong":
            row.status, row.score = "invalid_output", None
        elif options.range and not options.range[0] <= row.score <= options.range[1]:
            raise InputError(
                f"{recordings[arm].source}: sample {excerpt(row.sample_id)} has the score "
                f"{row.score:g}, outside --range. Correct the score or the range."
            )


def unscored(recordings: Mapping[str, Recording]) -> Settle:
    def settle(entries: Entries) -> None:
        # A tool's log has no status for a call that went well.
        logged = [entry for entry in entries if recordings[entry[0]].holds_inputs]
        answered(logged, Failures(refusals=None), to_judge=False)

    return settle


def result_of(row: Row) -> Result:
    """An answered row, as a judge takes it."""
    output, thinking = row.output or "", row.thinking or ""
    result = Result(
        sample_id=row.sample_id, repeat=row.repeat, status="ok", output=output, thinking=thinking
    )
    if type(row) is not FullRow:
        return result
    whole = row.result or result
    return replace(whole, status="ok", output=output, thinking=thinking, extras=row.extras)


def has_files(row: Row) -> bool:
    return isinstance(row, FullRow) and row.result is not None


def _give_status(row: Row, failures: Failures, to_judge: bool) -> bool:
    """Says whether it is ok. A word of the user's own for a failure is kept."""
    # Most rows come as ok, which is final unless thinking must be set aside.
    if row.status == "ok" and row.output and not may_hold_thinking(row.output):
        return True
    needs_output = to_judge and row.output is None and not has_files(row)
    reply = under_policy(as_recorded(row, needs_output), failures)
    row.status = row.status.lower() if row.status and reply.status == "error" else reply.status
    row.reason = reply.reason or row.reason
    if row.output or reply.output:
        row.output, row.thinking = reply.output, reply.thinking or row.thinking
    if reply.status != "ok":
        row.score = None
    return reply.status == "ok"
