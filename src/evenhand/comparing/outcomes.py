"""A row's final status and score: from our judge, or from the score that it came with."""

from collections.abc import Callable

import msgspec

from evenhand.comparing.options import Options
from evenhand.errors import InputError
from evenhand.imports.recording import FAILED, NO_MATCH, Recording
from evenhand.imports.result_table import FullRow
from evenhand.judges.scoring import Scorer
from evenhand.providers.refusals import is_refusal
from evenhand.providers.status import split_thinking
from evenhand.records.rows import Row
from evenhand.records.samples import Sample
from evenhand.terminal import excerpt

Settle = Callable[[Row, Sample], None]
"""Fills in a row's status and score."""


def by_judge(scorer: Scorer, options: Options) -> Settle:
    accepts = scorer.judge.declared.accepts

    def settle(row: Row, sample: Sample) -> None:
        recorded = row.status is not None
        if not _give_status(row, options):
            return
        if isinstance(row, FullRow):
            score = scorer.result(sample, msgspec.structs.replace(row.result, status="ok"))
        elif row.output is None:
            row.status, row.reason = "invalid_output", "no output was recorded"
            return
        else:
            score = scorer.text(sample, row.output, row.repeat)
        row.answer = score.answer
        answered = recorded or score.answer is not None or accepts(score.score)
        if not answered and is_refusal(row.output or ""):
            row.status, row.reason = "refused", "The model declined in words."
            return
        row.status, row.score, row.reason = score.status, score.score, score.reason
        row.label, row.true_label, row.step_scores = (
            score.label,
            score.true_label,
            score.step_scores,
        )

    return settle


def as_given(options: Options, source: str) -> Settle:
    def settle(row: Row, sample: Sample) -> None:
        if not _give_status(row, options):
            row.score = None
        elif row.score is None:
            row.status, row.reason = "invalid_output", "no score was recorded"
        elif row.reason == NO_MATCH and options.unparsable != "wrong":
            row.status, row.score = "invalid_output", None
        elif options.range and not options.range[0] <= row.score <= options.range[1]:
            raise InputError(
                f"{source}: sample {excerpt(sample.sample_id)} has the score {row.score:g}, "
                "outside --range. Correct the score or the range."
            )

    return settle


def unscored(options: Options, recording: Recording) -> Settle:
    def settle(row: Row, sample: Sample) -> None:
        if recording.holds_inputs:  # a tool's log has no status for a call that went well
            _give_status(row, options)

    return settle


def _give_status(row: Row, options: Options) -> bool:
    """Says whether it is ok. A recorded status stands, since a failure policy has spoken."""
    if row.output and "think>" in row.output:
        row.output, row.thinking = split_thinking(row.output, row.thinking or "")
    if row.status is not None:
        row.status = row.status.lower()
    elif row.reason and row.reason.startswith(FAILED):
        row.status = "error"
    elif row.output is not None and not row.output.strip():
        row.status = "invalid_output"
        row.reason = "thinking_only: no answer came" if row.thinking else "empty: no answer came"
    elif row.truncated and options.truncated != "score":
        row.status, row.reason = "invalid_output", "truncated: the output hit the token limit"
    else:
        row.status = "ok"
    return row.status == "ok"
