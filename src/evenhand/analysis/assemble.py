"""Puts a Report together from the tables."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from msgspec.structs import asdict, replace

from evenhand.analysis.align import Aligned
from evenhand.analysis.audit import audit, outcome
from evenhand.analysis.corrected import correct
from evenhand.analysis.decision import verdicts
from evenhand.analysis.decision.choice import decide
from evenhand.analysis.decision.conclusion import conclusion_of
from evenhand.analysis.decision.outages import Outages, qualifying, with_details
from evenhand.analysis.decision.requirements import corrected_view, deciding
from evenhand.analysis.describe import describe, replicates_of, step_estimates
from evenhand.analysis.effects import effects
from evenhand.analysis.findings import gravest_first, level_of
from evenhand.analysis.parts import part_reports
from evenhand.analysis.phrases import listed
from evenhand.analysis.preflight import audit_protocol, failed_controls, judge_named
from evenhand.analysis.scores import as_aggregated, both_sets, judged, with_lengths, worst_score
from evenhand.analysis.secondary import secondary_report
from evenhand.analysis.stats.estimator import Estimator
from evenhand.analysis.stats.length import HeldToLength
from evenhand.analysis.stats.pairs import rank_intervals
from evenhand.analysis.votes import raters_of, votes_report
from evenhand.core.errors import InputError
from evenhand.core.records.findings import Finding
from evenhand.core.records.judging import ControlsReport, Scale
from evenhand.core.records.labels import Labels, has_pairwise_judge
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.report import CurvePoint, LengthControl, Report, SecondaryReport


def analyse(
    study: Aligned,
    begun: Report,
    findings: Iterable[Finding],
    all_controls: Sequence[ControlsReport],
    labels: Labels | None,
) -> Report:
    """Work out every part of the report that the rows decide. Only `conclude` calls this."""
    protocol = study.protocol
    controls = next((one for one in all_controls if not one.secondary), None)
    report = replace(
        begun,
        arms={arm.name: describe(study, arm) for arm in study.arms},
        blind_spots=(*protocol.metric.blind_spots, *_waived(all_controls), *_unaudited(protocol)),
        controls=controls,
        other_controls=tuple(one for one in all_controls if one is not controls),
        excluded=_excluded(study),
        secondary=_secondary(study),
        parts=tuple(part_reports(study)),
        raters=raters_of(labels) if labels and labels.raters else None,
        votes=votes_report(study, labels.votes) if labels and labels.votes else None,
    )
    found = [*findings, *audit_protocol(protocol.unfolded()), *audit(study.unfolded)]
    found += (one for of_judge in all_controls for one in failed_controls(of_judge))
    outages = None
    if protocol.judge is not None:
        common, full = both_sets(study, protocol.judge.scale)
        report, outages = compared(report, study, common, full, _correcting(protocol, labels))
        report = _with_details(report, study, as_aggregated(study, common))
        report = replace(report, qualifying=with_details(report, outages))
        found += outcome.tied_medians(common if common.tied else full)
    found = list(gravest_first([*found, *_of_verdicts(report, study)]))
    report = replace(report, findings=tuple(found), level=level_of(found))
    return replace(report, conclusion=conclusion_of(report), decision=decide(report, outages))


def _secondary(study: Aligned) -> dict[str, SecondaryReport]:
    """Analyse each secondary measure, with no allowance for earlier tries.

    No try was kept for how it did on these, and such an allowance could hide a harm.
    """
    if rules := study.rules.without_tries:
        study = dataclasses.replace(study, rules=rules)
    return {one.name: secondary_report(study, one) for one in study.protocol.secondary or ()}


def _correcting(protocol: Protocol, labels: Labels | None) -> Labels | None:
    """Return what corrects the judge: people's votes if it is pairwise, and else their scores."""
    if labels is None:
        return None
    if not has_pairwise_judge(protocol):
        return None if labels.votes and not labels.scores else labels
    if labels.drawn:
        raise InputError(
            "People's labels cannot correct a study with a pairwise judge, since a label is of one "
            "output. Vote between two replies, with `label --pairwise`."
        )
    return labels.votes


def _of_verdicts(report: Report, study: Aligned) -> Iterator[Finding]:
    left_out = study.first_ids(~study.common)
    yield from outcome.policy_flips_verdict(report, left_out)
    yield from outcome.format_decides_verdict(study, report)
    yield from outcome.judge_biased(report)
    yield from outcome.protocol_amended(report)
    if not corrected_view(report):
        yield from outcome.length_decides_verdict(report)
        yield from outcome.underpowered(report)


def compared(
    report: Report, study: Aligned, common: Estimator, full: Estimator, labels: Labels | None = None
) -> tuple[Report, Outages]:
    """Add the comparisons that a decision rests on, and give the scores that `decide` takes."""
    margin, decisive = study.protocol.metric.margin, full
    scale, worst = full.scale, worst_score(study, full.scale)
    common, full = as_aggregated(study, common), as_aggregated(study, full)
    counted = full.where(~study.user_failed) if full.n and study.user_failed.any() else full
    report = replace(
        report,
        comparisons=verdicts.view_of(common, margin).comparisons,
        full_set=verdicts.with_regressed(verdicts.view_of(counted, margin), counted, study),
        scale=scale,
        aggregate="win_rate"
        if common.against_baseline
        else _aggregate(study.protocol.metric.aggregate),
        worst_score=worst,
    )
    if labels is not None:
        corrected, labelled = correct(study, full, labels)
        report, decisive = replace(report, corrected=corrected), labelled or full
    outages = Outages(study, decisive, worst)
    return replace(report, qualifying=qualifying(outages, deciding(report))), outages


def _with_details(report: Report, study: Aligned, common: Estimator) -> Report:
    """Add what the intersection shows beside the comparisons, such as tasks, ranks and effects."""
    assert report.scale is not None
    own = judged(study, report.scale).where(study.common)
    steps = {arm.name: step_estimates(study, arm, own, report.worst_score) for arm in study.arms}
    estimates = {arm: asdict(common.estimate(arm)) for arm in report.arms}
    ranks = rank_intervals(common)
    replicates = {arm.name: replicates_of(arm, common) for arm in study.arms}
    curve = [
        CurvePoint(arm=arm.name, step=arm.step, **estimates[arm.name])
        for arm in study.protocol.arms
        if arm.step is not None
    ]
    return replace(
        report,
        arms={
            name: replace(
                arm,
                steps=steps[name],
                rank_interval=ranks.get(name),
                replicates=replicates[name],
                **estimates[name],
            )
            for name, arm in report.arms.items()
        },
        tasks=verdicts.by_task(study, common),
        ranking=verdicts.ranking(common, ranks),
        curve=tuple(sorted(curve, key=lambda point: point.step)),
        breakdown=tuple(verdicts.breakdown(study, common)),
        effects=tuple(effects(study.protocol.grid or {}, common)),
        length_control=_length_control(study, report.scale),
    )


def _length_control(study: Aligned, scale: Scale) -> dict[str, LengthControl]:
    """Give a pairwise judge's win rates at equal length, even where the study lets length count."""
    if not has_pairwise_judge(study.protocol):
        return {}
    scores = with_lengths(study, judged(study, scale)).where(study.common)
    if not isinstance(scores, HeldToLength):
        return {}
    known = (arm for arm in scores.challengers if np.isfinite(scores.lengths[arm]).any())
    return {arm: scores.control(arm) for arm in known}


def _aggregate(asked: str) -> str:
    """Return the aggregate of scores that were not turned into wins, as with only one arm."""
    return "mean" if asked == "win_rate" else asked


def _excluded(study: Aligned) -> dict[str, dict[str, str]]:
    positions = np.flatnonzero(~study.common)
    excluded: dict[str, dict[str, str]] = {name: {} for name in study.ids(positions)}
    for arm in study.arms:
        statuses = arm.statuses.take(positions).tolist()
        for failures, status in zip(excluded.values(), statuses, strict=True):
            if status != "ok":
                failures[arm.name] = status
    return excluded


def _waived(judges: Sequence[ControlsReport]) -> list[str]:
    return [
        f"The judge {judge_named(controls) + ' ' if judges[1:] else ''}need not {control.must} the "
        f"control {control.kind}: {control.waived}"
        for controls in judges
        for control in controls.outcomes
        if control.waived
    ]


def _unaudited(protocol: Protocol) -> Iterator[str]:
    if arms := [arm.name for arm in protocol.arms if arm.is_application]:
        yield (
            f"What happens inside {listed(arms)} is unaudited: only what an application is given "
            "and what it returns can be seen, and not its model, prompts or parameters."
        )
