"""Works out all that can be known about a study before any call."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from evenhand.analysis.decision.stopping import ASSUMED_DIFFERENCE, likely_share
from evenhand.analysis.phrases import count, dollars, listed
from evenhand.analysis.stats.intervals import wilson
from evenhand.analysis.stats.power import ASSUMED_DISAGREEMENT, detectable, more_of_what
from evenhand.config.secrets import environment
from evenhand.config.study import Arm, Study
from evenhand.core.errors import InputError
from evenhand.core.files import read_json, read_lines
from evenhand.core.join import samples_seen_by
from evenhand.core.records.protocol import Secondary, Task
from evenhand.core.records.report import Report
from evenhand.core.records.samples import Prompt, Sample
from evenhand.core.text import excerpt
from evenhand.core.tool_calls import as_reference, calls_in, with_calls
from evenhand.core.workspace import Workspace
from evenhand.data.tables import as_text
from evenhand.engine.freeze import Frozen, freeze
from evenhand.engine.freeze.samples import frozen_groups
from evenhand.engine.history.hiding import hiding
from evenhand.engine.history.holdout import holdout_lines, holds_sealed
from evenhand.engine.jobs.differences import differences
from evenhand.engine.jobs.frozen import adopt_calls, frozen_arm
from evenhand.engine.jobs.judge import judge_jobs
from evenhand.engine.jobs.unpaid import unpaid, unpaid_by_judges, unpaid_by_user
from evenhand.models.calls.budget import check_can_be_budgeted
from evenhand.models.calls.unpaid import Unpaid
from evenhand.report.formats.summary import finding_line

_MOST_EXAMPLES, _MOST_SHOWN = 3, 1200


@dataclass(frozen=True)
class Plan:
    study: Study
    frozen: Frozen
    unpaid: dict[str, tuple[Arm, Unpaid]]
    """For each arm, and for a model judge."""
    independent: int
    """The number of samples, or of their groups."""
    missing_keys: list[str]
    examples: list[tuple[Sample, Prompt]]
    """Each task's first sample, as the baseline sends it."""
    labels_needed: int | None
    """By this study's last report, where people's labels left it inconclusive."""
    holdout: list[str]
    """What is held out, and how many looks are left."""
    last_report: Report | None


def plan_of(workspace: Workspace, study: Study) -> Plan:
    """Freeze a study in a temporary folder, and work out its cost and its power."""
    with ExitStack() as stack:
        scratch = replace(workspace, scratch=Path(stack.enter_context(TemporaryDirectory())))
        stack.enter_context(hiding(scratch, study))
        adopt_calls(workspace)
        frozen = freeze(scratch, study)
        independent, holdout = len(set(frozen_groups(scratch, study))), holdout_lines(scratch)
        examples = [] if holds_sealed(scratch) else _examples(scratch, study)
        owed, due = {}, []
        for arm in study.arms:
            if _has_results(workspace, scratch, arm.name):
                owed[arm.name] = (arm, Unpaid())
                scratch.arm(arm.name).parent.mkdir(exist_ok=True)
                scratch.arm(arm.name).symlink_to(workspace.arm(arm.name).resolve())
            else:
                owed[arm.name] = (arm, unpaid(job := frozen_arm(scratch, study, arm)))
                if user := unpaid_by_user(job):
                    owed[f"the user of {arm.name}"] = user
                due.append(arm.name)
        models = {job.name: job.job.arm for job in judge_jobs(scratch, study)}
        for judge, calls in unpaid_by_judges(scratch, study, due):
            owed["the judge" if judge.key == "judge" else judge.key] = (models[judge.key], calls)
    for arm, _ in owed.values() if study.calls.budget_usd is not None else ():
        check_can_be_budgeted(arm)
    keys = {arm.model.api_key_env or "" for arm, _ in owed.values()} - {""}
    missing = sorted(keys - {name for name, value in environment(workspace.root).items() if value})
    last = _last_report(workspace, study)
    labels = last.corrected.labels_needed if last and last.corrected and not due else None
    return Plan(study, frozen, owed, independent, missing, examples, labels, holdout, last)


def _examples(scratch: Workspace, study: Study) -> list[tuple[Sample, Prompt]]:
    baseline = study.arms[0].name
    prompts = read_lines(scratch.prompts(baseline), Prompt)
    firsts, design = dict[str, tuple[Sample, Prompt]](), study.design
    for sample, prompt in zip(samples_seen_by(scratch, baseline), prompts, strict=True):
        firsts.setdefault(design.task_of(sample.sample_id), (sample, prompt))
        if len(firsts) >= min(len(study.suite), _MOST_EXAMPLES):
            break
    return list(firsts.values())


def _last_report(workspace: Workspace, study: Study) -> Report | None:
    """A report that is absent or damaged is no reason not to plan the run that replaces it."""
    try:
        report = read_json(workspace.report / "report.json", Report)
    except (InputError, OSError):
        return None
    return report if report.protocol.name == study.name else None


def _has_results(workspace: Workspace, scratch: Workspace, arm: str) -> bool:
    paths = (workspace.job(arm), workspace.results(arm), workspace.report)
    done = all(path.exists() for path in paths)
    return done and workspace.job(arm).read_bytes() == scratch.job(arm).read_bytes()


def plan_text(plan: Plan) -> str:
    """Word a plan for the terminal."""
    study, protocol = plan.study, plan.frozen.protocol
    lines = [
        f"{study.name}: {protocol.question}".rstrip(": "),
        f"{count(protocol.n_samples, 'sample')} and {count(len(study.replicates), 'arm')}, judged "
        f"by {protocol.metric.primary}. The baseline is {study.arms[0].whole_name}.",
        *_replicates(study),
        *plan.holdout,
        *map(_task, protocol.tasks or ()),
        *map(_beside, protocol.secondary or ()),
        "",
        *(line for example in plan.examples for line in _shown(*example, study.arms[0].name)),
        *_differences(plan),
        "",
        *_costs(plan),
        *_stopping(plan),
        "",
        _power(plan),
        *_more_of_what(plan),
        *_labels(plan.labels_needed),
        *(f"{name} is not set, and `run` needs it." for name in plan.missing_keys),
        *map(finding_line, plan.frozen.findings),
    ]
    return "\n".join(lines)


def _replicates(study: Study) -> Iterator[str]:
    for name, arms in study.replicates.items():
        if own := [arm.replicate for arm in arms if arm.replicate]:
            kind = "shared replicate" if own[0].shared else "replicate"
            yield f"  {name} has {count(len(own), kind)}: {listed([one.label for one in own])}"


def _task(task: Task) -> str:
    judge = f", judged by {task.judge.name}" if task.judge else ""
    return f"  {task.name}: {count(task.n_samples, 'sample')}{judge}"


def _beside(measure: Secondary) -> str:
    what = measure.judge.name if measure.judge else measure.measure
    what = f"{what} at the {measure.quantile:g} quantile" if measure.quantile else what
    if measure.margin:
        return f"Guardrail {measure.name}: {what}, with a loss under {measure.margin:g}."
    if measure.max_ratio:
        return (
            f"Guardrail {measure.name}: {what}, under {measure.max_ratio:g} times the baseline's."
        )
    return f"Also measured, as {measure.name}: {what}."


def _shown(sample: Sample, prompt: Prompt, arm: str) -> Iterator[str]:
    yield f"Sample {excerpt(sample.sample_id)}, as {arm} sends it:"
    turns = (f"{one.role}: {with_calls(one.content, one.tool_calls)}" for one in prompt.messages)
    text = "\n".join(turns)
    if len(text) > _MOST_SHOWN:
        text = f"{text[: _MOST_SHOWN // 3]}\n…\n{text[-2 * _MOST_SHOWN // 3 :]}"
    yield from (f"  {line}" for line in text.splitlines())
    if prompt.tools:
        yield f"Its tools: {listed([tool.name for tool in prompt.tools])}"
    if prompt.continuations:
        yield f"The texts that are scored: {listed([excerpt(one) for one in prompt.continuations])}"
    if prompt.user:
        yield f"Its simulated user is told: {excerpt(prompt.user, 200)}"
    if sample.reference is not None:
        calls = calls_in(sample.reference) or ()
        is_calls = calls and as_reference(calls) == sample.reference
        said = with_calls("", calls) if is_calls else as_text(sample.reference)
        yield f"Its reference: {excerpt(said, 200)}"
    yield ""


def _differences(plan: Plan) -> Iterator[str]:
    differing = differences(plan.frozen.settings)
    yield "The arms differ in:" if differing else "The arms differ in nothing that is sent."
    for item, of_arms in differing.items():
        yield f"  {item}"
        for name, arms in plan.study.replicates.items():
            if shown := dict.fromkeys(of_arms[a.name].shown for a in arms if a.name in of_arms):
                yield f"    {name}: {listed(shown)}"
    for entry in plan.frozen.protocol.unaligned:
        yield f"Unaligned in {entry.arm}: {entry.item} ({entry.note})"


def _costs(plan: Plan) -> Iterator[str]:
    yield "Still to pay:"
    whole: dict[str, tuple[Arm, Unpaid]] = {}
    for name, (arm, owed) in plan.unpaid.items():
        payer = arm.whole_name if name == arm.name else name
        whole[payer] = (arm, whole[payer][1] + owed if payer in whole else owed)
    for name, (arm, owed) in whole.items():
        free = arm.model.access == "self_hosted" or not owed.calls
        price = f", up to about {dollars(owed.usd)}" if owed.usd else ""
        unknown = "" if free or owed.usd is not None else ", with no price in the model's file"
        yield f"  {name}: {count(owed.calls, 'call')}{price}{unknown}"
    if total := sum(owed.usd or 0 for _, owed in plan.unpaid.values()):
        budget = plan.study.calls.budget_usd
        cap = "" if budget is None else f", against a budget of {dollars(budget)}"
        yield f"  In all, up to about {dollars(total)}{cap}."
        if any(arm.strategy.name == "agent" for arm in plan.study.arms):
            yield "  What the tools return comes on top, as input to each later step."


def _stopping(plan: Plan) -> Iterator[str]:
    if not (looks := plan.frozen.protocol.metric.looks):
        return
    yield f"It stops at the first look that decides: {', '.join(f'{n:,}' for n in looks)} samples."
    owed = sum((one for _, one in plan.unpaid.values()), Unpaid())
    share = likely_share(looks, len(plan.study.replicates) - 1)
    if owed.calls:
        price = f" and up to about {dollars(share * owed.usd)}" if owed.usd else ""
        yield (
            f"  The above is the greatest cost. If arms differ by {100 * ASSUMED_DIFFERENCE:g} "
            f"points, the likely cost is {count(round(share * owed.calls), 'call')}{price}."
        )


def _labels(needed: int | None) -> Iterator[str]:
    if needed:
        yield f"Labels on about {count(needed, 'more sample')} would settle the corrected verdict."


def _more_of_what(plan: Plan) -> Iterator[str]:
    first, counts = plan.study.arms[0].replicate, list(map(len, plan.study.replicates.values()))
    if len(counts) > 1:
        shared = bool(first and first.shared)
        yield more_of_what(plan.last_report, plan.independent, counts, shared)


def _power(plan: Plan) -> str:
    n, arms = plan.independent, len(plan.study.replicates)
    grouped = plan.frozen.protocol.metric.cluster or n < plan.frozen.protocol.n_samples
    these = count(n, "group" if grouped else "sample")
    if arms == 1:
        reach = wilson(n / 2, n)[1] - 0.5
        return f"With {these}, a rate is known to within {100 * reach:.0f} points."
    if (smallest := detectable(n, arms - 1)) is None:
        return f"{these} are too few to detect any likely difference in right/wrong scores."
    return (
        f"The smallest difference in right/wrong scores that {these} can detect is "
        f"{100 * smallest:.2g} points. A run would find it four times in five, if the arms "
        f"disagree on {ASSUMED_DISAGREEMENT:.0%} of samples."
    )
