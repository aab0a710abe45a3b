"""Sets up a study's panel, and puts the results in its workspace before it."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import tee

from evenhand.config.study import Study
from evenhand.core.files import read_lines
from evenhand.core.join import joined
from evenhand.core.records.results import Score
from evenhand.core.records.samples import Sample
from evenhand.core.workspace import Workspace
from evenhand.judges import load_judge
from evenhand.judges.panel import ArmOutputs, ArmResult, Member, Panel
from evenhand.judges.request import Judging

LEAVE_IT_OUT = " Or leave that measure out: secondary.{name}=null."
"""Ends an error about a secondary judge."""


def members_of(study: Study) -> list[Member]:
    """Load the judge of each measure that has one."""
    return [
        Member(measure, load_judge(measure.judge, measure.key, study.calls.judge_timeout_s))
        for measure in study.measures
        if measure.judge
    ]


def panel_of(workspace: Workspace, study: Study) -> Panel:
    """Make the panel for a study's frozen samples."""
    suite = study.suite
    arms = {
        arm.name: ArmOutputs(
            {name: task.arms[arm.name].extract for name, task in suite.items()},
            f"arms.{arm.name}.extract",
            workspace.arm_store(arm.name),
        )
        for arm in study.arms
    }
    samples = partial(read_lines, workspace.samples, Sample)
    store = workspace.frozen_store()
    return Panel(members_of(study), study.design, samples, store, arms, study.failures)


def results_of(workspace: Workspace, arms: Iterable[str]) -> Iterator[ArmResult]:
    """Yield these arms' results sample by sample, so that a judge's drift falls on all alike."""
    names = list(arms)
    for rows in zip(*(joined(workspace, arm) for arm in names), strict=True):
        for arm, row in zip(names, rows, strict=True):
            for result in row.results:
                yield arm, row.sample, result


def scores_of(
    workspace: Workspace,
    study: Study,
    panel: Panel,
    judging: Judging,
    wanted: Callable[[str], bool] = bool,
) -> Generator[tuple[str, Score]]:
    """Yield each Score after its arm's name, for the samples whose ids are `wanted`."""
    results = results_of(workspace, (arm.name for arm in study.arms))
    judged, named = tee(one for one in results if wanted(one[1].sample_id))
    with closing(panel.score(judged, judging)) as scores:
        for score, (arm, _, _) in zip(scores, named, strict=True):
            yield arm, score
