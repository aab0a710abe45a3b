"""Puts a Report together from the tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from msgspec.structs import asdict, replace

from evenhand.analysis import verdicts
from evenhand.analysis.align import Aligned, align
from evenhand.analysis.audit import audit, outcome
from evenhand.analysis.before import audit_protocol, failed_controls
from evenhand.analysis.conclusion import conclude
from evenhand.analysis.describe import describe, step_estimates
from evenhand.analysis.findings import gravest_first, level_of
from evenhand.analysis.phrases import units_of
from evenhand.analysis.rules import METHOD
from evenhand.analysis.scores import judged, with_failures, worst_score
from evenhand.records.findings import Finding
from evenhand.records.judging import ControlsReport, Scale
from evenhand.records.labels import Labels
from evenhand.records.protocol import Protocol
from evenhand.records.report import Amendment, CurvePoint, Report, Stopped


def analyse(
    protocol: Protocol,
    samples: pd.DataFrame,
    arms: Mapping[str, pd.DataFrame],
    findings: Iterable[Finding] = (),
    controls: ControlsReport | None = None,
    amendments: Sequence[Amendment] = (),
    *,
    other_controls: Sequence[ControlsReport] = (),
    labels: Labels | None = None,
    stopped: Stopped | None = None,
    method: int = METHOD,
) -> Report:
    """`findings` are those that only the caller can know, such as leakage."""
    study = align(protocol, samples, (arms[arm.name] for arm in protocol.arms))
    report = Report(
        conclusion="",
        level="ok",
        manifest=protocol.manifest_digest,
        n_manifest=len(samples),
        n_common=int(study.common.sum()),
        arms={arm.name: describe(study, arm) for arm in study.arms},
        blind_spots=(*protocol.metric.blind_spots, *_waived(controls)),
        controls=controls,
        other_controls=tuple(other_controls),
        stopped=stopped,
        amendments=tuple(amendments),
        protocol=protocol,
        excluded=_excluded(study),
    )
    if protocol.judge is not None:
        report = _scored(report, study, protocol.judge.scale)
    left_out = study.first_ids(~study.common)
    found = gravest_first(
        [
            *findings,
            *audit_protocol(protocol),
            *(failed_controls(controls) if controls else ()),
            *audit(study),
            *outcome.policy_flips_verdict(
                report.comparisons, report.full_set.comparisons, left_out
            ),
            *outcome.underpowered(report.comparisons, units_of(report)),
            *outcome.protocol_amended(amendments),
        ]
    )
    report = replace(report, findings=found, level=level_of(found))
    return replace(report, conclusion=conclude(report))


def common_ids(report: Report, samples: pd.DataFrame) -> Iterator[str]:
    """The intersection, in manifest order."""
    return (name for name in samples["sample_id"].tolist() if name not in report.excluded)


def _scored(report: Report, study: Aligned, scale: Scale) -> Report:
    metric = study.protocol.metric
    scores, worst = judged(study, scale), worst_score(study, scale)
    common, full = scores.where(study.common), with_failures(study, scores, worst)
    steps = {arm.name: step_estimates(study, arm, common, worst) for arm in study.arms}
    if metric.aggregate == "win_rate" and len(study.arms) > 1 and not scores.against_baseline:
        common, full = common.as_wins(), full.as_wins()
    view = verdicts.view_of(common, metric.margin)
    curve = [
        CurvePoint(arm=arm.name, step=arm.step, **asdict(view.arms[arm.name]))
        for arm in study.protocol.arms
        if arm.step is not None
    ]
    return replace(
        report,
        arms={
            name: replace(arm, steps=steps[name], **asdict(view.arms[name]))
            for name, arm in report.arms.items()
        },
        comparisons=view.comparisons,
        full_set=verdicts.with_regressed(verdicts.view_of(full, metric.margin), full, study),
        scale=scale,
        aggregate=common.aggregate,
        worst_score=worst,
        ranking=verdicts.ranking(common),
        curve=tuple(sorted(curve, key=lambda point: point.step)),
        breakdown=tuple(verdicts.breakdown(study, common)),
    )


def _excluded(study: Aligned) -> dict[str, dict[str, str]]:
    positions = np.flatnonzero(~study.common)
    excluded: dict[str, dict[str, str]] = {name: {} for name in study.ids(positions)}
    for arm in study.arms:
        statuses = arm.statuses.take(positions).tolist()
        for failures, status in zip(excluded.values(), statuses, strict=True):
            if status != "ok":
                failures[arm.name] = status
    return excluded


def _waived(controls: ControlsReport | None) -> list[str]:
    return [
        f"The judge need not {control.must} the control {control.kind}: {control.waived}"
        for control in (controls.outcomes if controls else ())
        if control.waived
    ]
