"""What gives the scores: one of our judges, or whatever scored the results before."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import chain, islice

import pandas as pd
from pydantic import ValidationError

from evenhand.analysis.findings import finding
from evenhand.comparing.options import Options
from evenhand.config.judge import Judge
from evenhand.errors import InputError
from evenhand.imports.recording import Recording
from evenhand.judges import LoadedJudge, judge, load_judge
from evenhand.judges.controls import face_controls
from evenhand.judges.hearing import in_this_process
from evenhand.judges.options import bind
from evenhand.records.findings import Finding
from evenhand.records.judging import ControlsReport, Direction, JudgeInfo, Scale
from evenhand.records.samples import Sample
from evenhand.records.store import Store
from evenhand.terminal import excerpt

DEFAULT_JUDGE = "exact"
ABOUT_DEFAULT = (
    "The outputs are judged by exact, to which 12.0 is not 12. Choose another judge with --judge, "
    "such as number."
)
AS_GIVEN = "the scores that came with the results"
_ROWS_SEARCHED = 1000
_AMOUNT = re.compile(
    r"latenc|durat|elapsed|second|runtime|dollar|price|[$€£¥秒元]"
    r"|(?<![a-z])(?:time|secs?|ms|ttft|costs?|spend|usd|eur)(?![a-z])|[_(]s\)?$",
    re.IGNORECASE,
)
_SHARE = re.compile(r"(?<![a-z])(?:[wc]er|errors?|rate|share)(?![a-z])", re.IGNORECASE)


def asks_for_judge(options: Options) -> bool:
    asked = bool(options.judge or options.judge_options or options.extract or options.arm_extract)
    if asked and (options.score or options.range or options.better):
        raise InputError(
            "--score, --range and --better are for scores that the results already hold, and "
            "--judge and --extract score the outputs again. Give one kind or the other."
        )
    return asked


def have_scores(recordings: Mapping[str, Recording], options: Options) -> bool:
    """Whether the results hold scores. An arm whose every call failed has no say."""
    scored: list[str] = []
    unscored: list[str] = []
    for recording in recordings.values():
        answered = (
            row
            for row in recording.rows()
            if (row.status or "ok").lower() == "ok" and (row.output or row.score is not None)
        )
        some = islice(answered, _ROWS_SEARCHED)
        if first := next(some, None):
            has_one = any(row.score is not None for row in chain([first], some))
            (scored if has_one else unscored).append(recording.source)
    if unscored and (scored or options.range or options.better):
        raise InputError(
            f"{unscored[0]} holds no scores{f', though {scored[0]} does' if scored else ''}. "
            "Name their column with --score, or judge every arm's outputs with --judge."
        )
    return not unscored


def check_results(recording: Recording) -> None:
    """Stops where the column of outputs has another name, which would fail every sample."""
    expected = (row for row in recording.rows() if (row.status or "ok").lower() == "ok")
    rows = islice(expected, _ROWS_SEARCHED)
    blanks = (row.output is None and row.score is None and not row.reason for row in rows)
    if next(blanks, False) and all(blanks):
        raise InputError(
            f"{recording.source} holds no outputs to judge, nor a score that is used. Name the "
            "column (--columns output=NAME or --score NAME), or leave out --judge to use scores."
        )


def ready_judge(
    options: Options, samples: Collection[Sample], store: Store
) -> tuple[LoadedJudge, ControlsReport]:
    """The judge, which can score every sample, and how it did on its controls."""
    if options.judge == "llm":
        raise InputError(
            "--judge llm calls a model, so it scores only in a study. Use `evenhand run`, with "
            "the `recorded` provider for outputs made elsewhere."
        )
    loaded = replace(_load(options), timeout_s=options.judge_timeout).for_samples(samples)
    try:
        return loaded, face_controls(
            loaded, samples, store, in_this_process, options.waive, options.unparsable
        )
    except InputError as error:
        flags = "--samples FILE --columns reference=NAME"
        raise InputError(str(error).replace("samples.columns: {reference: NAME}", flags)) from None


def _load(options: Options) -> LoadedJudge:
    chosen = options.judge or DEFAULT_JUDGE
    name = chosen if isinstance(chosen, str) else f"{getattr(chosen, '__name__', 'judge')}()"
    try:
        key = "_target_" if "." in name else "name"
        config = Judge.model_validate(options.judge_options | {key: name})
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise InputError(f"--judge-option {place}: {problem['msg']}.") from None
    if isinstance(chosen, str):
        return load_judge(config, "judge")
    declared = getattr(chosen, "declared", None) or judge()
    return LoadedJudge(config, "judge", chosen, declared, bind(chosen, config.options, "judge"))


def given_scores(
    recordings: Mapping[str, Recording],
    tables: Mapping[str, pd.DataFrame],
    options: Options,
    tasks: Mapping[str, str],
) -> JudgeInfo:
    """With no --range, it is 0 to 1 where the scores look like shares, and otherwise open."""
    first = next(iter(recordings.values()))
    name = first.scorer or options.score or "score"
    better = first.better if first.is_converted else options.better or first.better
    rows = pd.concat([table[["sample_id", "score"]] for table in tables.values()]).dropna()
    shares = look_like_shares(rows["score"], name, better)
    if tasks and not options.range and better == "higher":
        _check_alike(shares.groupby(rows["sample_id"].map(tasks).to_numpy()).all())
    low, high = options.range or ((0.0, 1.0) if shares.all() else (None, None))
    return JudgeInfo(name=name, scale=Scale(low, high, better), operands=AS_GIVEN)


def look_like_shares(scores: "pd.Series[float]", name: str, better: Direction) -> "pd.Series[bool]":
    # Where less is better, a fraction is more often a time, a price or a loss than a share.
    amount = _AMOUNT.search(name) or (better == "lower" and not _SHARE.search(name))
    return scores.isin((0, 1)) if amount else scores.between(0, 1)


def _check_alike(by_task: "pd.Series[bool]") -> None:
    if by_task.any() and not by_task.all():
        raise InputError(
            f"The scores of task {excerpt(str(by_task.idxmax()))} look like shares, from 0 to 1, "
            f"and those of {excerpt(str(by_task.idxmin()))} do not, so their mean would say "
            "little. Put them on one scale or, if they are on one, give it with --range."
        )


def unlike_setups(recordings: Mapping[str, Recording], varies: Collection[str]) -> list[Finding]:
    """Differences that a tool's log shows for a whole run, and no row does."""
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
