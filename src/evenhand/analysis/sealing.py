"""Takes every sample's id and text out of a report on a held-out part."""

from typing import TypeVar

from msgspec.structs import replace

from evenhand.core.records.findings import Finding
from evenhand.core.records.judging import ControlsReport
from evenhand.core.records.report import ArmReport, LabelMetrics, Report, SecondaryReport, View

QUOTING = {
    "duplicate_samples": "Some samples have the same input, and count as one group.",
    "templated_samples": "The samples seem to be made from a few templates. Set samples.cluster.",
    "questions_differ": "The arms' results are of questions that differ.",
    "arm_at_floor": "An arm gets the worst score on all that it answered, and another does not.",
    "judge_failed_control": "A judge failed its controls. Correct the judge.",
}
"""The findings whose messages may quote a sample, and what each says in place of that."""

Compared = TypeVar("Compared", bound=View | SecondaryReport)


def sealed(report: Report) -> Report:
    """Keep the scores and the verdicts, and nothing that a prompt could be fitted to."""
    return replace(
        report,
        findings=tuple(dict.fromkeys(map(_finding, report.findings))),
        arms={name: _arm(arm) for name, arm in report.arms.items()},
        full_set=_without_ids(report.full_set),
        corrected=report.corrected and _without_ids(report.corrected),
        secondary={name: _without_ids(one) for name, one in report.secondary.items()},
        breakdown=(),
        parts=(),
        controls=report.controls and _controls(report.controls),
        other_controls=tuple(map(_controls, report.other_controls)),
        reviews=None,
        excluded={},
    )


def _finding(found: Finding) -> Finding:
    if found.code in QUOTING:
        message = f"{QUOTING[found.code]} The details would show held-out samples."
        found = replace(found, message=message)
    return replace(found, sample_ids=())


def _arm(arm: ArmReport) -> ArmReport:
    labels = arm.labels and LabelMetrics(macro_f1=arm.labels.macro_f1, recall={}, confusion={})
    return replace(arm, unknown_sample_ids=(), reasons={}, failure_kinds={}, labels=labels)


def _without_ids(view: Compared) -> Compared:
    return replace(view, comparisons=tuple(replace(one, regressed=()) for one in view.comparisons))


def _controls(controls: ControlsReport) -> ControlsReport:
    return replace(controls, outcomes=tuple(replace(one, examples=()) for one in controls.outcomes))
