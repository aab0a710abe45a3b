"""The stage `score`. In a suite, a task for which nothing has changed keeps its scores."""

import hashlib
import shutil
from collections import Counter
from collections.abc import Generator
from contextlib import ExitStack, closing
from functools import partial
from importlib.metadata import version
from itertools import groupby
from pathlib import Path

import msgspec

from evenhand.config.study import Study
from evenhand.config.targets import code_sha256, library_versions
from evenhand.core.context import context
from evenhand.core.files import json_line, read_json, replacing, write_text
from evenhand.core.join import joined
from evenhand.core.records.results import Score, breaks_schema
from evenhand.core.workspace import Workspace
from evenhand.engine.jobs.judge import (
    changed_file,
    check_files_unchanged,
    files_of,
    in_stage,
    judge_files_in,
    record_files,
)
from evenhand.engine.jobs.scoring import panel_of, scores_of
from evenhand.judges.panel import Panel
from evenhand.judges.request import Judging, in_this_process
from evenhand.judges.scoring import SCORE_MISFITS, VERSION

_MOST_SHOWN = 12


class Kept(msgspec.Struct, frozen=True):
    """One task's scores, each after its arm's name, and what its judges read to give them."""

    scores: list[tuple[str, Score]]
    files: dict[str, str]


def run(workspace: Workspace, study: Study, retry_failed: bool = False) -> None:
    """Judge every arm's results, and write the scores."""
    names = [arm.name for arm in study.arms]
    shutil.rmtree(workspace.out / "scores", ignore_errors=True)
    # The judges that score must be those that passed the controls.
    check_files_unchanged(workspace, judge_files_in(workspace, "controls").files)
    panel, rows = panel_of(workspace, study), sum(_count(workspace, name) for name in names)
    statuses, read = {name: Counter[str]() for name in names}, dict[str, str]()
    misfits = 0
    with ExitStack() as stack:
        files = {name: stack.enter_context(replacing(workspace.scores(name))) for name in names}
        judging = stack.enter_context(in_stage(workspace, study, "score", rows, retry_failed))
        quick = judging is in_this_process and not (study.judges_targets or panel.runs_code)
        tick = None if quick else stack.enter_context(context().progress("judge", rows))
        scores = (partial(_by_task, read) if study.tasks else scores_of)(
            workspace, study, panel, judging
        )
        for name, score in stack.enter_context(closing(scores)):
            statuses[name][score.status] += 1
            misfits += breaks_schema(score)
            files[name].write(json_line(score))
            if tick:
                tick()
        record_files(workspace, study, read | files_of(workspace, panel.members), "score")
    # So that `report` runs again under another release, even where no score has changed.
    write_text(workspace.out / "scores" / "evenhand.txt", f"{version('evenhand')}\n")
    if len(statuses) > _MOST_SHOWN:
        statuses = {f"{len(statuses):,} arms": sum(statuses.values(), Counter[str]())}
    for name, seen in statuses.items():
        counts = ", ".join(f"{count:,} {status}" for status, count in seen.most_common())
        context().tell(f"Scored {name}: {counts or 'no results'}.")
    if misfits:
        context().tell(f"Left unscored for breaking the schema: {misfits:,}. {SCORE_MISFITS}")


def forget_scores(workspace: Workspace) -> None:
    """Delete a suite's kept scores, so that every task is judged again."""
    for path in _folder(workspace).glob("*.json"):
        path.unlink()


def _by_task(
    read: dict[str, str], workspace: Workspace, study: Study, panel: Panel, judging: Judging
) -> Generator[tuple[str, Score]]:
    """Adds to `read` the files behind the scores that were kept."""
    paths, task_of = _places(workspace, study, panel), study.design.task_of
    for path in set(_folder(workspace).glob("*.json")) - set(paths.values()):
        path.unlink()
    kept = {
        task: read_json(path, Kept, "Delete it.") for task, path in paths.items() if path.exists()
    }
    kept = {task: one for task, one in kept.items() if not changed_file(workspace, one.files)}
    scores = scores_of(workspace, study, panel, judging, lambda name: task_of(name) not in kept)
    with closing(scores):
        fresh = groupby(scores, lambda pair: task_of(pair[1].sample_id))
        for task in study.tasks:
            if (one := kept.get(task)) is None:
                one = Kept(list(next(fresh)[1]), files_of(workspace, panel.members_of(task)))
                if task in paths:
                    with replacing(paths[task]) as file:
                        file.write(json_line(one))
            read |= one.files
            yield from one.scores
    if kept:
        context().tell(
            f"Kept the scores of {len(kept):,} of {len(study.tasks):,} tasks, which did not change."
        )


def _places(workspace: Workspace, study: Study, panel: Panel) -> dict[str, Path]:
    """Named after all that a task's scores depend on. A model's rulings are in the journal."""
    hashes, check = {}, study.failures.refusals
    refusal_check = code_sha256(check, "failures.refusals") if check and "." in check else None
    for task, config in study.tasks.items():
        if not any(judge.asks_model for _, judge in panel.members_of(task)):
            judges = [
                (judge.info, repr(judge.config), library_versions(judge.config.targets))
                for _, judge in panel.members_of(task)
            ]
            rules = repr([VERSION, config.arms, study.secondary, study.failures, refusal_check])
            hashes[task] = hashlib.sha256(json_line([judges, rules]))
    task_of = study.design.task_of
    for arm in study.arms:
        for row in joined(workspace, arm.name):
            if (task := task_of(row.sample.sample_id)) in hashes:
                hashes[task].update(json_line([row.sample, row.results]))
    return {task: _folder(workspace) / f"{one.hexdigest()}.json" for task, one in hashes.items()}


def _folder(workspace: Workspace) -> Path:
    return workspace.state / "scored"


def _count(workspace: Workspace, arm: str) -> int:
    with workspace.results(arm).open("rb") as file:
        return sum(1 for _ in file)
