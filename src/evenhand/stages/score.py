"""Judges every arm's results."""

from collections import Counter
from contextlib import ExitStack, closing
from itertools import tee

from evenhand.config.study import Study
from evenhand.jobs.judge import (
    check_files_unchanged,
    judge_files_in,
    judging_for,
    record_files,
    study_judge,
    submissions,
)
from evenhand.judges.hearing import in_this_process
from evenhand.judges.scoring import score_all
from evenhand.records.files import json_line, replacing
from evenhand.records.workspace import Workspace
from evenhand.terminal import progress, say


def run(workspace: Workspace, study: Study, retry_failed: bool = False) -> None:
    names = [arm.name for arm in study.arms]
    for path in (*map(workspace.scores, names), workspace.judge_calls("score")):
        path.unlink(missing_ok=True)
    # The judge that scores must be the one that passed the controls.
    check_files_unchanged(workspace, judge_files_in(workspace, "controls").files)
    judge, rows = study_judge(workspace, study), sum(_count(workspace, name) for name in names)
    judging = judging_for(workspace, study, "score", rows, retry_failed)
    statuses = {name: Counter[str]() for name in names}
    arms, submitted = tee(submissions(workspace, study, judge, names))
    with ExitStack() as stack:
        files = {name: stack.enter_context(replacing(workspace.scores(name))) for name in names}
        quick = judging is in_this_process and not study.judge.targets
        tick = None if quick else stack.enter_context(progress("judge", rows))
        scores = stack.enter_context(closing(score_all((one for _, one in submitted), judging)))
        for score, (name, _) in zip(scores, arms, strict=True):
            statuses[name][score.status] += 1
            files[name].write(json_line(score))
            if tick:
                tick()
        record_files(workspace, judge, "score")
    for name, seen in statuses.items():
        counts = ", ".join(f"{count:,} {status}" for status, count in seen.most_common())
        say(f"Scored {name}: {counts or 'no results'}.")


def _count(workspace: Workspace, arm: str) -> int:
    with workspace.results(arm).open("rb") as file:
        return sum(1 for _ in file)
