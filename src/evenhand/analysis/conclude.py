"""Makes the report of a run, wherever its rows came from. It is the only caller of `analyse`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd
from msgspec.structs import replace

from evenhand.analysis.align import Aligned, align
from evenhand.analysis.assemble import analyse
from evenhand.analysis.decision.stopping import rules_at, why_decided
from evenhand.analysis.frames import SampleRow, sample_table
from evenhand.analysis.rules import METHOD
from evenhand.analysis.sealing import sealed
from evenhand.analysis.soundness import check_protocol
from evenhand.analysis.stats.intervals import ALPHA
from evenhand.core.records.design import Design
from evenhand.core.records.findings import Finding
from evenhand.core.records.judging import ControlsReport
from evenhand.core.records.labels import Labels
from evenhand.core.records.origin import Answers
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.report import Amendment, Change, Cost, Holdout, Report, Stopped
from evenhand.core.records.reviews import Reviews
from evenhand.core.records.samples import Sample


@dataclass(frozen=True)
class RunData:
    """All that a report is made from. A workspace, a user's files and a claim each load one."""

    protocol: Protocol
    samples: pd.DataFrame
    """As `samples_in` makes it. A study that stopped early has only those up to that look."""
    rows: Mapping[str, pd.DataFrame]
    """Each arm's, as `arm_table` makes them. Each replicate has its own, under its own name."""
    findings: Sequence[Finding] = ()
    """Those that the rows cannot show, such as leakage."""
    controls: Sequence[ControlsReport] = ()
    """Each judge's, in the panel's order."""
    labels: Labels | None = None
    amendments: Sequence[Amendment] = ()
    reviews: Reviews | None = None
    judge_cost: Cost | None = None
    user_cost: Cost | None = None
    answers: dict[str, Answers] = field(default_factory=dict)
    method: int = METHOD
    tries: int = 1
    """As a Report has it. This run's own comparisons count even where it is less than they."""
    exploring: bool = False
    holdout: Holdout | None = None
    """A look has a level of its own, and no earlier try counts there."""
    changes: Sequence[Change] = ()

    @cached_property
    def aligned(self) -> Aligned:
        """The rows, lined up with the samples."""
        rules = rules_at(self.protocol, len(self.samples), self.method, self.tries, self.holdout)
        return align(self.protocol, self.samples, self.rows, rules)

    @property
    def stop(self) -> Stopped | None:
        """Where it stopped, if that was before its last planned look. The reason is left blank."""
        looks, n = self.protocol.metric.looks, len(self.samples)
        return Stopped(n=n, of=looks[-1], reason="") if looks and n < looks[-1] else None


def samples_in(
    design: Design, samples: Iterable[tuple[Sample, str | None, str | None]]
) -> pd.DataFrame:
    """Make the table of samples, from each one and two hashes.

    The first hash is what a row's input must be. The second is equal just where two samples ask the
    same, and may be None if the first is.
    """
    columns, task_of = design.columns, design.task_of
    rows = (
        SampleRow(
            sample.sample_id,
            expected,
            sample.cells if columns else None,
            task_of(sample.sample_id) or None,
            asked,
        )
        for sample, expected, asked in samples
    )
    return sample_table(rows, columns)


def conclude(run: RunData) -> Report:
    """Audit a run, compare its arms and decide."""
    check_protocol(run.protocol, labelled=bool(run.labels and run.labels.corrects(run.protocol)))
    report = analyse(run.aligned, _begun(run), run.findings, run.controls, run.labels)
    if report.stopped:
        reason = why_decided(report) or "It was decided by the scores at that look."
        report = replace(report, stopped=replace(report.stopped, reason=reason))
    return sealed(report) if report.sealed else report


def _begun(run: RunData) -> Report:
    """Start a report with all that no score decides."""
    study, alpha = run.aligned, run.holdout.level if run.holdout else ALPHA
    return Report(
        method=run.method,
        conclusion="",
        level="ok",
        manifest=run.protocol.manifest_digest,
        n_manifest=len(run.samples),
        n_common=int(study.common.sum()),
        n_groups=None if study.groups is None else len(set(study.groups.tolist())),
        n_user_failed=int(study.user_failed.sum()),
        tries=study.protocol.comparisons + study.rules.earlier_tries,
        exploring=run.exploring,
        holdout=run.holdout,
        confidence=round(1 - alpha, 9),
        confidence_90=round(1 - 2 * alpha, 9),
        arms={},
        stopped=run.stop,
        judge_cost=run.judge_cost,
        user_cost=run.user_cost,
        answers=run.answers,
        amendments=tuple(run.amendments),
        changes=tuple(run.changes),
        reviews=run.reviews,
        protocol=study.protocol,
    )
