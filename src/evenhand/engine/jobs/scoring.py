"""Sets up a study's panel, and puts the results in its workspace before it."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import tee

from evenhand.config.judge import Judge
from evenhand.config.study import Study
from evenhand.core.errors import InputError
from evenhand.core.files import read_lines
from evenhand.core.join import joined
from evenhand.core.logged_system import Replaced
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
    limit = study.calls.judge_timeout_s
    return [
        Member(one, load_judge(_for_arms(one.judge, one.key, study), one.key, limit))
        for one in study.measures
        if one.judge
    ]


def _for_arms(judge: Judge, key: str, study: Study) -> Judge:
    """Give a judge the arms' schema where it has none, and refuse arms that it cannot score."""
    for arm in study.arms if judge.name == "logprob" else ():
        if arm.strategy.name != "likelihood" and arm.model.provider != "recorded":
            raise InputError(
                f"{key}: logprob needs log-likelihoods, and {arm.name} gives none. Set "
                "strategy: {name: likelihood}."
            )
    schemas = [arm.decoding.json_schema for arm in study.arms if arm.decoding.json_schema]
    if not schemas or any(schema != schemas[0] for schema in schemas):
        return judge
    fallback = {"name": "json_schema", "schema": schemas[0]}
    if judge.name == "checks":
        named = {"json_schema": fallback} | (judge.options.get("named") or {})
        return judge.model_copy(update={"named": named})
    is_bare = judge.name == "json_schema" and judge.options.get("schema") is None
    return judge.model_copy(update=fallback) if is_bare else judge


def panel_of(workspace: Workspace, study: Study) -> Panel:
    """Make the panel for a study's frozen samples."""
    suite, rivals = study.suite, study.rivals
    arms = {
        arm.name: ArmOutputs(
            {name: task.arms[arm.name].extract for name, task in suite.items()},
            f"arms.{arm.name}.extract",
            workspace.arm_store(arm.name),
            rivals[arm.name],
        )
        for arm in study.arms
    }
    samples = partial(samples_to_judge, workspace)
    store = workspace.frozen_store()
    return Panel(members_of(study), study.design, samples, store, arms, study.failures)


def samples_to_judge(workspace: Workspace) -> Iterator[Sample]:
    """Yield the frozen samples as a judge is given them."""
    return map(Replaced.of(workspace).for_judges, read_lines(workspace.samples, Sample))


def results_of(workspace: Workspace, arms: Iterable[str]) -> Iterator[ArmResult]:
    """Yield these arms' results sample by sample, so that a judge's drift falls on all alike."""
    names, as_task = list(arms), Replaced.of(workspace).for_judges
    for rows in zip(*(joined(workspace, arm) for arm in names), strict=True):
        for arm, row in zip(names, rows, strict=True):
            for result in row.results:
                yield arm, as_task(row.sample), result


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
