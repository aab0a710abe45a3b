"""Checks the results themselves, before the analysis."""

from collections.abc import Collection, Iterable, Mapping
from itertools import islice

import pandas as pd

from evenhand.analysis.findings import finding
from evenhand.analysis.phrases import count
from evenhand.core.errors import InputError
from evenhand.core.records.findings import Finding
from evenhand.core.text import excerpt
from evenhand.data.results.recording import Recording
from evenhand.data.results.result_table import FullRow
from evenhand.engine.compare.outcomes import Entries, has_files
from evenhand.engine.compare.recorded_scores import ROWS_SEARCHED


def check_results(recording: Recording, judged_beside: str | None) -> None:
    """Stop where the column of outputs has another name, which would fail every sample.

    `judged_beside` names a secondary measure whose judge needs the outputs.
    """

    def lack_outputs(or_scores: bool) -> bool:
        expected = (row for row in recording.rows() if (row.status or "ok").lower() == "ok")
        blanks = (
            row.output is None
            and not has_files(row)
            and not (or_scores and (row.score is not None or row.reason))
            for row in islice(expected, ROWS_SEARCHED)
        )
        return next(blanks, False) and all(blanks)

    if lack_outputs(or_scores=True):
        raise InputError(
            f"{recording.source} holds no outputs to judge, nor a score that is used. Name the "
            "column (--columns output=NAME or --score NAME), or leave out --judge to use scores."
        )
    if judged_beside and lack_outputs(or_scores=False):
        raise InputError(
            f"--secondary {judged_beside}: {recording.source} holds no outputs for its judge. "
            "Name their column with --columns output=NAME, or use {score: COLUMN}."
        )


def check_shown_alike(entries: Entries, shows: Iterable[str]) -> None:
    """Stop where a judge would be shown one arm's column as if it were the sample's.

    A sample that the results carry has one arm's columns, which must not stand for another's.
    """
    for name in shows:
        for arm, row, sample in entries if not name.startswith("extras.") else ():
            if isinstance(row, FullRow) and row.extras.get(name) not in (
                None,
                sample.columns.get(name),
            ):
                raise InputError(
                    f'shows: {arm} has a "{name}" of its own for sample {excerpt(row.sample_id)}. '
                    f"Write extras.{name} to show the judge each arm's, or give --samples."
                )


def check_repeats(tables: Mapping[str, pd.DataFrame], k: int) -> None:
    """Stop where an arm has fewer repeats than `--k`."""
    for arm, table in tables.items():
        if len(table) and (most := int(table.groupby("sample_id")["repeat"].nunique().max())) < k:
            raise InputError(
                f"--k is {k}, but {arm} has at most {count(most, 'repeat')} of a sample. Lower it, "
                "or number each sample's draws in a column `repeat`."
            )


def unlike_setups(recordings: Mapping[str, Recording], varies: Collection[str]) -> list[Finding]:
    """Report the differences that a tool's log shows for a whole run, and no row does."""
    logs = [(arm, recording) for arm, recording in recordings.items() if recording.holds_inputs]
    found = []
    for arm, recording in logs[1:]:
        baseline, first = logs[0]
        for item, what, ours, theirs in (
            ("judge", "what scored it", recording.scorer, first.scorer),
            ("strategy", "its solvers", recording.strategy, first.strategy),
            ("judge", "its scorer's options", recording.scorer_options, first.scorer_options),
        ):
            if ours and theirs and ours != theirs and item not in varies:
                message = (
                    f"{arm} differs from {baseline} in {what} ({ours} against {theirs}), so a gap "
                    f"between them may come from that. Make them equal, or give --varies {item}."
                )
                found.append(finding("undeclared_difference", arm, message))
                break
    return found
