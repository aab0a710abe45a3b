"""Loads a run from a claim's evidence: its recorded scores, with no outputs and no model."""

import dataclasses
from collections.abc import Iterable, Sequence

import msgspec
import pandas as pd
from msgspec.structs import replace

from evenhand.analysis.conclude import RunData
from evenhand.analysis.frames import SampleRow, arm_table, sample_table
from evenhand.claims.evidence import NO_INPUT, EvidenceRow, Judged
from evenhand.core.hashing import sha256_json
from evenhand.core.records.labels import Labels
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.rows import Row

_NO_GROUP = sha256_json(None)[:12]
"""What evidence from before version 3 of the method holds for a sample in no group."""


def run_data(
    protocol: Protocol, rows: Sequence[EvidenceRow], method: int, labels: Labels | None = None
) -> RunData:
    """Make the tables that `conclude` takes, to be decided by this version of the method."""
    protocol = replace(protocol, metric=replace(protocol.metric, breakdown=()))
    columns = [protocol.metric.cluster] if protocol.metric.cluster else []
    samples: dict[str, SampleRow] = {}
    for row in rows:
        cells = dict.fromkeys(columns, group_of(row, method))
        asked = None if row.input_sha256 == NO_INPUT else row.input_sha256
        samples[row.sample_id] = SampleRow(row.sample_id, None, cells, row.task, asked)
    arms = {arm.name: table_of(row for row in rows if row.arm == arm.name) for arm in protocol.arms}
    table = sample_table(samples.values(), columns)
    return RunData(protocol, table, arms, labels=labels, method=method)


def judged_data(
    judged: Judged, rows: Sequence[EvidenceRow], method: int, with_labels: bool = True
) -> RunData:
    """Make all that `conclude` takes of a recorded run, with its count of tries and its look."""
    data = run_data(judged.protocol, rows, method, judged.labels if with_labels else None)
    return dataclasses.replace(
        data, tries=judged.tries, exploring=judged.exploring, holdout=judged.holdout
    )


def group_of(row: EvidenceRow, method: int) -> str | None:
    """Return the hash of a row's group, or None where its sample stands alone."""
    return None if method > 2 and row.cluster == _NO_GROUP else row.cluster


def table_of(rows: Iterable[EvidenceRow]) -> pd.DataFrame:
    """Make one arm's table."""
    return arm_table(map(_row, rows))


def _row(row: EvidenceRow) -> Row:
    ours = Row(
        sample_id=row.sample_id,
        repeat=row.repeat,
        status=row.status,
        score=row.score,
        secondary=row.secondary or None,
        latency_s=row.latency_s,
        called_at=row.called_at,
        cost_usd=row.cost_usd,
        output_tokens=row.output_tokens,
    )
    if not row.more:
        return ours
    typed = msgspec.convert({"sample_id": "", **msgspec.to_builtins(row.more)}, Row)
    return replace(
        ours, **{name: getattr(typed, name) for name in row.more if hasattr(typed, name)}
    )
