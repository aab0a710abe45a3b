"""What a run leaves in git: enough to work its outcome out again, and to read what was said."""

import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from evenhand.analysis import METHOD
from evenhand.claims.folder import ClaimFolder, text_sha256
from evenhand.claims.history import Line
from evenhand.records.calls import Status
from evenhand.records.files import (
    FORMAT,
    read_json,
    read_lines,
    sha256,
    sha256_json,
    write_json,
    write_lines,
)
from evenhand.records.join import joined
from evenhand.records.judging import ControlsReport
from evenhand.records.protocol import Protocol
from evenhand.records.report import Report
from evenhand.records.results import Result, Score, Step
from evenhand.records.workspace import Workspace


class EvidenceRow(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A result with its score. It holds no time, so a run that repeats itself adds no file."""

    arm: str
    sample_id: str
    repeat: int = 0
    status: Status
    score: float | None = None
    reason: str | None = None
    output: str | None = None
    output_sha256: str | None = None
    thinking: str = ""
    steps: tuple[Step, ...] = ()
    step_scores: tuple[float | None, ...] = ()
    files: tuple[str, ...] = ()
    """The hash of each file that came back."""
    input_sha256: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cluster: str | None = None


class Judged(msgspec.Struct, frozen=True, kw_only=True):
    """A run under one judge."""

    judge: str | None
    """Its name under the claim's `judges`, or None for the one in params.yaml."""
    conclusion: str
    critical: tuple[str, ...]
    protocol: Protocol
    controls: ControlsReport
    rows: str
    """The name of its file of EvidenceRow records."""


class Run(msgspec.Struct, frozen=True, kw_only=True):
    """run.json."""

    format: int = FORMAT
    rule: list[dict[str, Any]]
    expects: tuple[str, ...]
    own_files: dict[str, str]
    judged: tuple[Judged, ...]
    method: int = 1
    """The version of the statistics by which it is decided, now and in every audit."""


@dataclass(frozen=True)
class Evidence:
    path: Path

    @classmethod
    def of(cls, folder: ClaimFolder, line: Line) -> "Evidence":
        return cls(folder.path / "evidence" / Path(next(iter(line.evidence))).parent.name)

    @property
    def run(self) -> Run:
        return read_json(self.path / "run.json", Run)

    def rows(self, judged: Judged) -> list[EvidenceRow]:
        return list(read_lines(self.path / Path(judged.rows).name, EvidenceRow))

    def hashes(self) -> dict[str, str]:
        """By path in the claim's folder."""
        return {
            f"evidence/{self.path.name}/{name}": one for name, one in _hashes(self.path).items()
        }


def rule_of(folder: ClaimFolder) -> list[dict[str, Any]]:
    return [
        rule.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        for rule in folder.claim.rule
    ]


def record(folder: ClaimFolder, runs: Mapping[str | None, Workspace]) -> Evidence:
    """Takes each judge's finished run, and files them under a name made from their content."""
    draft, with_text = folder.path / ".evenhand" / "evidence", folder.claim.evidence == "outputs"
    shutil.rmtree(draft, ignore_errors=True)
    judged = []
    for number, (judge, workspace) in enumerate(runs.items(), 1):
        report = read_json(workspace.report / "report.json", Report)
        controls = read_json(workspace.controls, ControlsReport)
        if not with_text:
            outcomes = tuple(replace(outcome, examples=()) for outcome in controls.outcomes)
            controls = replace(controls, outcomes=outcomes)
        rows = "rows.jsonl" if number == 1 else f"rows-{number}.jsonl"
        write_lines(draft / rows, _rows(workspace, report.protocol, with_text))
        critical = sorted({found.code for found in report.findings if found.level == "critical"})
        judged.append(
            Judged(
                judge=judge,
                conclusion=report.conclusion,
                critical=tuple(critical),
                protocol=report.protocol,
                controls=controls,
                rows=rows,
            )
        )
    run = Run(
        rule=rule_of(folder),
        expects=folder.claim.expects,
        own_files=folder.own_files(),
        judged=tuple(judged),
        method=METHOD,
    )
    write_json(draft / "run.json", run)
    path = folder.path / "evidence" / sha256_json(_hashes(draft))[:12]
    path.parent.mkdir(exist_ok=True)
    if not path.exists():
        draft.rename(path)
    elif _hashes(path) != _hashes(draft):
        shutil.copytree(draft, path, dirs_exist_ok=True)
    return Evidence(path)


def _hashes(folder: Path) -> dict[str, str]:
    return {path.name: text_sha256(path) for path in sorted(folder.glob("*.json*"))}


def _rows(workspace: Workspace, protocol: Protocol, with_text: bool) -> Iterator[EvidenceRow]:
    column = protocol.metric.cluster
    for arm in protocol.arms:
        for ours in joined(workspace, arm.name, scores=True):
            sample = ours.sample
            group = column and sample.columns.get(column, getattr(sample, column, None))
            for result, score in ours.judged:
                row = _row(arm.name, result, score, with_text)
                yield replace(row, cluster=sha256_json(group)[:12]) if column else row


def _row(arm: str, result: Result, score: Score, with_text: bool) -> EvidenceRow:
    row = EvidenceRow(
        arm=arm,
        sample_id=result.sample_id,
        repeat=result.repeat,
        status=score.status,
        score=score.score,
        step_scores=score.step_scores,
        files=tuple(file.sha256 for file in result.files),
        input_sha256=result.input_sha256,
        input_tokens=result.usage.input_tokens,
        output_tokens=result.usage.output_tokens,
    )
    if with_text:
        said = {"output": result.output, "thinking": result.thinking, "steps": result.steps}
        return replace(row, reason=score.reason or result.reason, **said)
    # A judge's reason may quote the text; the reason for a failed call does not.
    return replace(row, reason=result.reason, output_sha256=sha256(result.output.encode()))
