"""Settles a row's status, and what becomes of a score that it came with."""

from collections.abc import Callable, Iterator, Mapping
from typing import cast

from msgspec.structs import replace

from evenhand.config.study import Failures
from evenhand.core.errors import InputError
from evenhand.core.records.calls import Status
from evenhand.core.records.results import Result
from evenhand.core.records.rows import Row
from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.data.results.recording import NO_MATCH, Recording
from evenhand.data.results.result_table import FullRow
from evenhand.engine.compare.options import Options
from evenhand.judges.panel import ArmResult
from evenhand.models.wire.status import as_recorded, under_policy
from evenhand.models.wire.thinking import may_hold_thinking

Entries = list[tuple[str, Row, Sample]]
"""Rows, each with its arm's name and its sample."""
Settle = Callable[[Entries], None]
"""Fills in some of each row's status and scores."""


def replied(entries: Entries, failures: Failures, to_judge: bool) -> Entries:
    """Give each row the status of its call, and return those that are ok, refused or have text."""
    # Most rows come as ok, which is final unless thinking must be set aside.

    return [
        entry
        for entry in entries
        if ((row := entry[1]).status == "ok" and row.output and not may_hold_thinking(row.output))
        or _give_status(row, failures, to_judge)
        or row.status == "refused"
        or _has_text(row)
    ]


def as_given(entries: Entries, options: Options, recordings: Mapping[str, Recording]) -> None:
    """Check the scores that answered rows came with, and fail a row that has none."""
    for arm, row, _ in entries:
        if row.status != "ok":
            continue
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
    """Make the function that settles rows' statuses where nothing is scored."""

    def settle(entries: Entries) -> None:
        # A tool's log has no status for a call that went well.
        logged = [entry for entry in entries if recordings[entry[0]].holds_inputs]
        replied(logged, Failures(refusals=None), to_judge=False)

    return settle


def results_of(entries: Entries) -> Iterator[ArmResult]:
    """Turn rows into the results that a panel takes."""
    for arm, row, sample in entries:
        output, thinking = row.output or "", row.thinking or ""
        result = Result(
            sample_id=row.sample_id,
            repeat=row.repeat,
            status="ok",
            output=output,
            thinking=thinking,
        )
        if type(row) is FullRow:
            whole = row.result or result
            said = {"output": output, "thinking": thinking, "extras": row.extras}
            result = replace(whole, sample_id=row.sample_id, status="ok", **said)
        if row.status != "ok":
            status = cast(Status, row.status)  # It may be a word of the user's own.
            result = replace(result, status=status, reason=row.reason, truncated=row.truncated)
        elif row.output is None and not has_files(row):
            # A row that came with its score need not have kept its output.
            result = replace(result, status="invalid_output")
        yield arm, sample, result


def has_files(row: Row) -> bool:
    """Return whether a row came with files, steps or tool calls."""
    return isinstance(row, FullRow) and row.result is not None


def _has_text(row: Row) -> bool:
    return bool(row.output and row.output.strip())


def _give_status(row: Row, failures: Failures, to_judge: bool) -> bool:
    """Give a row the status of its call, and return whether that is ok.

    A word of the user's own for a failure is kept.
    """

    needs_output = to_judge and row.output is None and not has_files(row)
    reply = as_recorded(row, needs_output)
    if isinstance(row, FullRow) and row.result and (calls := row.result.tool_calls):
        reply = replace(reply, tool_calls=calls)
        if row.status is None and reply.status == "invalid_output":  # The calls are its answer.
            reply = replace(reply, status="ok", reason=None)
    reply = under_policy(reply, failures)
    row.status = row.status.lower() if row.status and reply.status == "error" else reply.status
    row.reason = reply.reason or row.reason
    if row.output or reply.output:
        row.output, row.thinking = reply.output, reply.thinking or row.thinking
    if reply.status != "ok":
        row.score = None
    return reply.status == "ok"
