"""The report that a run's recorded scores give, with no outputs and no model."""

from collections.abc import Sequence

from msgspec.structs import replace

from evenhand.analysis import analyse
from evenhand.analysis.frames import SampleRow, arm_table, sample_table
from evenhand.claims.evidence import EvidenceRow
from evenhand.records.labels import Labels
from evenhand.records.protocol import Protocol
from evenhand.records.report import Report, Stopped
from evenhand.records.rows import Row


def analysed(
    protocol: Protocol,
    rows: Sequence[EvidenceRow],
    method: int,
    labels: Labels | None = None,
    stopped: Stopped | None = None,
) -> Report:
    protocol = replace(protocol, metric=replace(protocol.metric, breakdown=()))
    columns = [protocol.metric.cluster] if protocol.metric.cluster else []
    samples = {
        row.sample_id: SampleRow(row.sample_id, None, dict.fromkeys(columns, row.cluster), row.task)
        for row in rows
    }
    arms = {
        arm.name: arm_table(_row(row) for row in rows if row.arm == arm.name)
        for arm in protocol.arms
    }
    table = sample_table(samples.values(), columns)
    return analyse(protocol, table, arms, labels=labels, stopped=stopped, method=method)


def _row(row: EvidenceRow) -> Row:
    return Row(
        sample_id=row.sample_id,
        repeat=row.repeat,
        status=row.status,
        score=row.score,
        secondary=row.secondary or None,
        latency_s=row.latency_s,
        cost_usd=row.cost_usd,
        output_tokens=row.output_tokens,
    )
