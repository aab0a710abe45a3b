"""Decides a claim's outcome from its evidence, for a new run and for an audit alike."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import cycle
from math import ceil
from statistics import fmean

import numpy as np
from msgspec.structs import replace

from evenhand.analysis.conclude import conclude
from evenhand.analysis.decision.conclusion import RELATIONS
from evenhand.analysis.decision.requirements import (
    guardrails,
    loss_against_margin,
    qualifying,
    shortfall_of,
    without_outages,
)
from evenhand.analysis.groups import group_numbers
from evenhand.analysis.phrases import count, judge_units, listed, number, percent, units_of
from evenhand.analysis.stats.means import Mean
from evenhand.claims.analysing import group_of, judged_data
from evenhand.claims.evidence import Evidence, EvidenceRow, Judged
from evenhand.claims.history import RuleResult
from evenhand.claims.schema import ControlsRule, GuardrailRule, Outcome, RateRule, Rule, VerdictRule
from evenhand.core.errors import InputError, suggest
from evenhand.core.records.calls import UNANSWERED
from evenhand.core.records.judging import Scale
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.report import Comparison, Guardrail, Interval, Report, Requirement, View
from evenhand.core.tool_calls import with_calls


def measures_of(evidence: Evidence) -> tuple[RuleResult, ...]:
    """Work out what each of a claim's rules finds in one run's evidence."""
    run = evidence.run
    by_judge = {judged.judge: (judged, evidence.rows(judged)) for judged in run.judged}
    measures = []
    for rule in map(Rule.model_validate, run.rule):
        judged, rows = by_judge[rule.judge]
        measure = _measure(rule, judged, rows, run.method)
        if rule.judge and not rule.controls:
            measure = replace(measure, text=f"judged by {rule.judge}, {measure.text}")
        unfair = [code for code in judged.critical if code not in run.expects]
        if unfair and measure.outcome != "inconclusive":
            text = f"{measure.text}, but the run is not to be trusted: {listed(unfair)}"
            measure = replace(measure, outcome="inconclusive", text=text)
        elif judged.exploring and measure.outcome != "inconclusive":
            text = f"{measure.text}, but the run only explores, and the held-out part decides"
            measure = replace(measure, outcome="inconclusive", text=text)
        measures.append(measure)
    return tuple(measures)


def outcome_of(measures: Sequence[RuleResult]) -> Outcome:
    """Return a claim's outcome, which is the worst of its rules' outcomes."""
    outcomes = {measure.outcome for measure in measures}
    if "contradicted" in outcomes:
        return "contradicted"
    return "inconclusive" if "inconclusive" in outcomes else "holds"


def check_rule(rule: Rule, arms: Sequence[str], guarded: Collection[str] = ()) -> None:
    """Refuse a rule that names an arm or a guardrail which the study lacks."""
    about = rule.verdict or rule.guardrail or rule.rate
    arm, allowed = about.arm if about else None, arms if rule.rate else arms[1:]
    if arm is not None and arm not in allowed:
        what = "arm" if rule.rate else "arm beside the baseline"
        raise InputError(
            f'claim.yaml, rule: there is no {what} named "{arm}". {suggest(arm, allowed)}'
        )
    if rule.rate and arm is None and len(arms) > 1:
        raise InputError(f"claim.yaml, rule.rate: name the arm, one of {listed(arms)}.")
    if rule.guardrail and (name := rule.guardrail.name) not in guarded:
        advice = suggest(name, guarded) or "Give one a margin or a max_ratio under `secondary`."
        raise InputError(f'claim.yaml, rule: there is no guardrail named "{name}". {advice}')


def _measure(rule: Rule, judged: Judged, rows: list[EvidenceRow], method: int) -> RuleResult:
    if rule.rate:
        return _rate(rule.rate, judged.protocol, rows, method)
    if rule.controls:
        return _controls(rule.controls, judged)
    corrected = rule.verdict is not None and rule.verdict.view == "corrected"
    report = conclude(judged_data(judged, rows, method, with_labels=corrected))
    if rule.guardrail:
        return _guardrail(rule.guardrail, report)
    assert rule.verdict
    return _verdict(rule.verdict, report, method)


def _rate(rule: RateRule, protocol: Protocol, rows: list[EvidenceRow], method: int) -> RuleResult:
    arm = next(one for one in protocol.folded().arms if rule.arm in (one.name, None))
    prompts: dict[str, list[EvidenceRow]] = defaultdict(list)
    # Each replicate is held against the baseline's at the same place.
    baselines = cycle(protocol.folded().arms[0].runs)
    rivals = {own.name: rival.name for own, rival in zip(arm.runs, baselines, strict=False)}
    by_key = {(row.arm, row.sample_id, row.repeat): row for row in rows}
    for row in (row for row in rows if row.arm in rivals):
        baseline = by_key.get((rivals[row.arm], row.sample_id, row.repeat))
        if (happened := _happened(rule, row, baseline)) is not None:
            # Samples that share their input are one prompt, and say no more than one does.
            prompts[row.input_sha256 or row.sample_id].append(replace(row, score=float(happened)))
    events = [[row.score or 0.0 for row in of_prompt] for of_prompt in prompts.values()]
    if rule.per != "call":
        events = [[max(of_prompt)] for of_prompt in events]
    n, seen = sum(map(len, events)), int(sum(map(sum, events)))
    text = f"{rule.event} in {seen:,} of {count(n, rule.per)}"
    if left_out := sum(row.arm in rivals for row in rows) - sum(map(len, prompts.values())):
        text += f", leaving out {count(left_out, 'row')} that failed"
    names = ((group_of(of_prompt[-1], method), None) for of_prompt in prompts.values())
    groups = np.array(group_numbers(names), dtype=np.intp) if protocol.metric.cluster else None
    rates = {arm.name: np.array(list(map(fmean, events)))}
    interval = Mean(rates, Scale(), right_wrong=True, groups=groups).estimate(arm.name).interval
    if interval is None:
        text += ": too few outputs could show it either way"
        return RuleResult(outcome="inconclusive", text=text, n=n, count=seen)
    low, high = interval
    if seen:
        text += f" (95% interval {percent(low)} to {percent(high)})"
    else:
        text += f", so in under {percent(ceil(high * 1000) / 1000)}"
    outcome = _against_bound(rule, interval)
    return RuleResult(outcome=outcome, text=text, n=n, count=seen, interval=_rounded(interval))


def _happened(rule: RateRule, row: EvidenceRow, baseline: EvidenceRow | None) -> bool | None:
    """Return whether the rule's event happened in a row, or None where the row cannot show it."""
    if rule.differs:
        if baseline is None or {row.status, baseline.status} & set(UNANSWERED):
            return None
        if rule.differs == "output":
            ours, theirs = (
                (with_calls(one.output or "", one.tool_calls), one.output_sha256)
                for one in (row, baseline)
            )
            return ours != theirs
        counts = {row.input_tokens, baseline.input_tokens}
        return None if None in counts else len(counts) > 1
    if rule.status is None:
        return row.score == rule.score if row.status == "ok" else None
    if row.status in UNANSWERED and rule.status not in UNANSWERED:
        return None
    return row.status == rule.status and (row.reason or "").startswith(rule.reason or "")


def _against_bound(rule: RateRule, interval: Interval) -> Outcome:
    bound = rule.below or rule.above or 0
    if interval[0] <= bound <= interval[1]:
        return "inconclusive"
    return "holds" if (interval[1] < bound) == (rule.below is not None) else "contradicted"


def _verdict(rule: VerdictRule, report: Report, method: int) -> RuleResult:
    view, where = _view(rule, report, method)
    found = next((one for one in view.comparisons if one.arm == rule.arm and one.n), None)
    if found is None:
        what = "the labels do not fit enough of this run's outputs to"
        what = what if rule.view == "corrected" else "no sample could"
        text = f"{what} compare {rule.arm} with {report.protocol.arms[0].name}"
        return RuleResult(outcome="inconclusive", text=text, n=0)
    units, margin = units_of(report), report.protocol.metric.margin
    ours, theirs = (units.score(view.arms[arm].score) for arm in (found.arm, found.baseline))
    text = (
        f"{found.arm} was {RELATIONS[found.verdict]} {found.baseline}: {ours} against {theirs}, "
        f"{units.difference(found.difference)} ({percent(report.confidence)} interval "
        f"{units.gap_interval(found.interval)}), on {count(found.n, 'sample')} {where}"
    ).rstrip()
    if report.tasks:
        text += f", as the mean of {count(len(report.tasks), 'task')}"
    if report.holdout:
        text += f", at look {report.holdout.look} at the held-out part"
    elif report.earlier_tries:
        text += f", allowing for {report.tries:,} tries"
    if report.stopped:
        text += f", having stopped after {report.stopped.n:,} of {report.stopped.of:,}"
    outcome, answered = _outcome(rule, report, found, method), without_outages(found)
    # The arm's own outages can keep a claim from holding, but only its answers can contradict it.
    if outcome != "holds" and answered is not found:
        contradicted = _outcome(rule, report, answered, method) == "contradicted"
        outcome = "contradicted" if contradicted else "inconclusive"
    if answered is not found:
        text += f" ({units.difference(answered.difference)} without its own outages)"
    if rule.verdict == "not_worse":
        text += (
            f"; a loss of {units.gap(margin)} was {'' if outcome == 'holds' else 'not '}ruled out"
        )
    return _of_comparison(found, outcome, text)


def _outcome(rule: VerdictRule, report: Report, found: Comparison, method: int) -> Outcome:
    if rule.verdict in ("better", "not_worse") and method > 2:
        require: Requirement = "better" if rule.verdict == "better" else "not-worse"
        if shortfall_of(report, found, require).score is None:
            return "holds"
    if rule.verdict == "not_worse":
        return _as_claimed(loss_against_margin(report, found.interval_90), "met")
    if found.verdict == rule.verdict:
        return "holds"
    # Against a claim of equivalence, a real difference may still be smaller than the margin.
    nearest, margin = min(map(abs, found.interval_90 or (0,))), report.protocol.metric.margin
    may_be_small = rule.verdict == "equivalent" and nearest < (margin or 0)
    return "inconclusive" if found.verdict == "inconclusive" or may_be_small else "contradicted"


def _view(rule: VerdictRule, report: Report, method: int) -> tuple[View, str]:
    if rule.view == "intersection":
        common = View(arms=dict(report.arms), comparisons=report.comparisons)
        return common, "that every arm answered"
    has_failures = any(arm.n_ok < sum(arm.status_counts.values()) for arm in report.arms.values())
    view, where = report.full_set, "with failures given the worst score" * has_failures
    if rule.view == "corrected":
        labelled = report.corrected.n_labelled if report.corrected else 0
        view, where = report.corrected or View(), f"as corrected by the labels of {labelled:,}"
    if method < 3 or not view.comparisons:
        return view, where
    if report.qualifying and report.qualifying.n_baseline_outages:
        where += ", leaving out the baseline's outages"
    return qualifying(report), where


def _guardrail(rule: GuardrailRule, report: Report) -> RuleResult:
    found = guardrails(report).get(rule.arm, {}).get(rule.name)
    if found is None:
        text = f"the {rule.name} guardrail could not be measured for {rule.arm}"
        return RuleResult(outcome="inconclusive", text=text, n=0)
    did = {"met": "met", "breached": "breached"}.get(found.guardrail or "", "was not shown to meet")
    text = f"{rule.arm} {did} the {rule.name} guardrail"
    level = percent(report.confidence_90)
    if found.ratio is not None and found.ratio_interval_90:
        ends = " to ".join(map(number, found.ratio_interval_90))
        text += f": {number(found.ratio)} times {found.baseline}'s ({level} interval {ends})"
    elif found.ratio is None and found.interval_90:
        units = judge_units(report.secondary[rule.name].scale)
        ends = units.gap_interval(found.interval_90)
        text += f": {units.difference(found.difference)} ({level} interval {ends})"
    if found.caveat:
        return _of_comparison(found, "inconclusive", f"{text}, but {found.caveat}")
    return _of_comparison(found, _as_claimed(found.guardrail, rule.state), text)


def _as_claimed(found: Guardrail | None, claimed: Guardrail) -> Outcome:
    if found in (None, "not_shown"):
        return "inconclusive"
    return "holds" if found == claimed else "contradicted"


def _of_comparison(found: Comparison, outcome: Outcome, text: str) -> RuleResult:
    return RuleResult(
        outcome=outcome,
        text=text,
        n=found.n,
        difference=None if found.difference is None else round(found.difference, 6),
        interval=found.interval and _rounded(found.interval),
    )


def _controls(rule: ControlsRule, judged: Judged) -> RuleResult:
    outcomes, parts = [], []
    for kind in (*rule.catches, *rule.misses):
        faced = [one for one in judged.controls.outcomes if one.kind == kind]
        passed, total = sum(one.passed for one in faced), sum(one.total for one in faced)
        as_claimed = (passed == total) == (kind in rule.catches)
        outcome: Outcome = "holds" if as_claimed else "contradicted"
        parts.append(f"{passed} of {total} {kind}")
        outcomes.append(RuleResult(outcome=outcome if total else "inconclusive", text=""))
    name = judged.judge or judged.controls.judge.name
    text = f"the judge {name} ruled rightly on these controls: {', '.join(parts)}"
    return RuleResult(outcome=outcome_of(outcomes), text=text)


def _rounded(interval: Interval) -> Interval:
    return round(interval[0], 6), round(interval[1], 6)
