"""All that can be known about a study before any call."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from evenhand.analysis.intervals import wilson
from evenhand.analysis.phrases import count, dollars
from evenhand.analysis.power import ASSUMED_DISAGREEMENT, detectable
from evenhand.calling.budget import check_can_be_budgeted
from evenhand.config.secrets import environment
from evenhand.config.study import Arm, Study
from evenhand.jobs.differences import differences
from evenhand.jobs.frozen import adopt_calls, frozen_arm
from evenhand.jobs.judge import judge_jobs, study_judge
from evenhand.jobs.unpaid import Unpaid, unpaid, unpaid_by_judge
from evenhand.records.files import read_lines
from evenhand.records.samples import Sample
from evenhand.records.workspace import Workspace
from evenhand.report.summary import finding_line
from evenhand.stages.freeze import Frozen, freeze


@dataclass(frozen=True)
class Plan:
    study: Study
    frozen: Frozen
    unpaid: dict[str, tuple[Arm, Unpaid]]
    """For each arm, and for a model judge."""
    independent: int
    """The number of samples, or of their groups."""
    missing_keys: list[str]


def plan_of(workspace: Workspace, study: Study) -> Plan:
    with TemporaryDirectory() as folder:
        scratch = replace(workspace, scratch=Path(folder))
        adopt_calls(workspace)
        frozen, judge, groups = freeze(scratch, study), study_judge(scratch, study), set()
        for sample in read_lines(scratch.samples, Sample):
            judge.check_sample(sample)
            if study.samples.cluster:
                groups.add(str(sample.columns.get(study.samples.cluster)))
        owed, due = {}, []
        for arm in study.arms:
            if _has_results(workspace, scratch, arm.name):
                owed[arm.name] = (arm, Unpaid())
                scratch.arm(arm.name).parent.mkdir(exist_ok=True)
                scratch.arm(arm.name).symlink_to(workspace.arm(arm.name).resolve())
            else:
                owed[arm.name] = (arm, unpaid(frozen_arm(scratch, study, arm)))
                due.append(arm.name)
        if jobs := judge_jobs(scratch, study):
            owed["the judge"] = (jobs["score"].job.arm, unpaid_by_judge(scratch, study, due))
    for arm, _ in owed.values() if study.calls.budget_usd is not None else ():
        check_can_be_budgeted(arm)
    keys = {arm.model.api_key_env or "" for arm, _ in owed.values()} - {""}
    missing = sorted(keys - {name for name, value in environment(workspace.root).items() if value})
    return Plan(study, frozen, owed, len(groups) or frozen.protocol.n_samples, missing)


def _has_results(workspace: Workspace, scratch: Workspace, arm: str) -> bool:
    paths = (workspace.job(arm), workspace.results(arm), workspace.report)
    done = all(path.exists() for path in paths)
    return done and workspace.job(arm).read_bytes() == scratch.job(arm).read_bytes()


def plan_text(plan: Plan) -> str:
    study, protocol = plan.study, plan.frozen.protocol
    lines = [
        f"{study.name}: {study.question}".rstrip(": "),
        f"{count(protocol.n_samples, 'sample')} and {count(len(study.arms), 'arm')}, judged by "
        f"{protocol.metric.primary}. The baseline is {study.arms[0].name}.",
        "",
        *_differences(plan),
        "",
        *_costs(plan),
        "",
        _power(plan),
        *(f"{name} is not set, and `run` needs it." for name in plan.missing_keys),
        *map(finding_line, plan.frozen.findings),
    ]
    return "\n".join(lines)


def _differences(plan: Plan) -> Iterator[str]:
    differing = differences(plan.frozen.settings)
    yield "The arms differ in:" if differing else "The arms differ in nothing that is sent."
    for item, of_arms in differing.items():
        yield f"  {item}"
        yield from (f"    {arm}: {one.shown}" for arm, one in of_arms.items())
    for entry in plan.frozen.protocol.unaligned:
        yield f"Unaligned in {entry.arm}: {entry.item} ({entry.note})"


def _costs(plan: Plan) -> Iterator[str]:
    yield "Still to pay:"
    for name, (arm, owed) in plan.unpaid.items():
        free = arm.model.access == "self_hosted" or not owed.calls
        price = f", up to about {dollars(owed.usd)}" if owed.usd else ""
        unknown = "" if free or owed.usd is not None else ", with no price in the model's file"
        yield f"  {name}: {count(owed.calls, 'call')}{price}{unknown}"
    if total := sum(owed.usd or 0 for _, owed in plan.unpaid.values()):
        budget = plan.study.calls.budget_usd
        cap = "" if budget is None else f", against a budget of {dollars(budget)}"
        yield f"  In all, up to about {dollars(total)}{cap}."
        if any(arm.strategy.tools for arm in plan.study.arms):
            yield "  What the tools return comes on top, as input to each later step."


def _power(plan: Plan) -> str:
    n, arms = plan.independent, len(plan.study.arms)
    these = count(n, "group" if plan.study.samples.cluster else "sample")
    if arms == 1:
        reach = wilson(n / 2, n)[1] - 0.5
        return f"With {these}, a rate is known to within {100 * reach:.0f} points."
    if (smallest := detectable(n, arms - 1)) is None:
        return f"{these} are too few to detect any likely difference in right/wrong scores."
    return (
        f"The smallest difference in right/wrong scores that {these} can detect is "
        f"{100 * smallest:.2g} points: four times in five, if the arms disagree on "
        f"{ASSUMED_DISAGREEMENT:.0%} of samples."
    )
