"""Writes and reads a claim's evidence: enough to work out its outcome again, and its outputs."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import fields, replace

from evenhand.analysis.frames import cell_text
from evenhand.analysis.phrases import BLANK
from evenhand.analysis.rules import METHOD
from evenhand.claims.folder import ClaimFolder, text_sha256
from evenhand.claims.history import HistoryLine
from evenhand.claims.schema import Keeps, Rule
from evenhand.core.files import FORMAT, read_json, read_lines, write_json, write_lines, write_text
from evenhand.core.hashing import sha256, sha256_json
from evenhand.core.join import joined
from evenhand.core.records.calls import Status
from evenhand.core.records.design import Design
from evenhand.core.records.judging import ControlsReport
from evenhand.core.records.labels import Labels, has_pairwise_judge
from evenhand.core.records.messages import Message, ToolCall
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.report import Holdout, Report, Stopped
from evenhand.core.records.results import Step
from evenhand.core.records.rows import Row, row_of
from evenhand.core.records.samples import Inputs
from evenhand.core.tool_calls import with_calls
from evenhand.core.workspace import Workspace
from evenhand.engine.ledger.labels import current_labels
from evenhand.judges.reading.labels import OTHER

NO_INPUT = Inputs().sha256()
"""What a result holds for a sample with no input, such as an id among recorded outputs."""


class EvidenceRow(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A result with its score. It holds no time unasked, so a repeat of a run adds no file."""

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
    task: str | None = None
    secondary: dict[str, float | None] = {}
    latency_s: float | None = None
    """Only where a secondary measure is of it, as with the cost."""
    cost_usd: float | None = None
    called_at: str | None = None
    """Only with the latency, which can be compared only between calls of one day."""
    tool_calls: tuple[ToolCall, ...] = ()
    transcript: tuple[Message, ...] = ()
    logprobs: tuple[float, ...] = ()
    more: dict[str, Any] = {}
    """Every other field of the analysis's Row that is set, unless `_LEFT_OUT` names it."""


_LEFT_OUT = {
    *("answer", "truncated", "request_sha256", "prompt_sha256", "prompt_chars", "prompt_tokens"),
    *("params", "served_model", "identity", "hardware", "attempts", "calls", "thinking_tokens"),
    *("cap_hit", "tool_uses", "tool_errors", "by_order", "judged_by", "unsteady", "read"),
    *("holds_reference", "reference", "user_served", "ended"),
}
"""The fields of a Row that lead to findings alone, which a history line keeps by their codes."""
_LABELS = ("label", "true_label")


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
    labels: Labels | None = None
    stopped: Stopped | None = None
    tries: int = 1
    exploring: bool = False
    holdout: Holdout | None = None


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
    def of(cls, folder: ClaimFolder, line: HistoryLine) -> "Evidence":
        """Return the evidence that a line of the history names."""
        return cls(folder.path / "evidence" / Path(next(iter(line.evidence))).parent.name)

    @property
    def run(self) -> Run:
        return read_json(self.path / "run.json", Run)

    def rows(self, judged: Judged) -> list[EvidenceRow]:
        """Read the rows that one judge scored."""
        return list(read_lines(self.path / Path(judged.rows).name, EvidenceRow))

    def edited_files(self, folder: ClaimFolder) -> list[str]:
        """Return the names of the claim's own files that are not as they were in this run."""
        then, now = self.run.own_files, folder.own_files()
        return [name for name in sorted(then | now) if then.get(name) != now.get(name)]

    def has_report_in(self, folder: ClaimFolder) -> bool:
        """Return whether the report in the claim's out/ is of this run. git does not bring it."""
        mark = Workspace(folder.path).out / "evidence.txt"
        return mark.is_file() and mark.read_text(encoding="utf-8") == self.path.name

    def take_report(self, folder: ClaimFolder, ran: Workspace) -> None:
        """Copy a run's report into the claim's out/, and note that it is of this evidence."""
        own = Workspace(folder.path)
        if ran.report != own.report:
            shutil.copytree(ran.report, own.report, copy_function=shutil.copyfile)
        write_text(own.out / "evidence.txt", self.path.name)

    def hashes(self) -> dict[str, str]:
        """Return the hash of each of its files, by path in the claim's folder."""
        return {
            f"evidence/{self.path.name}/{name}": one for name, one in _hashes(self.path).items()
        }


def rule_of(folder: ClaimFolder) -> list[dict[str, Any]]:
    """Return a claim's rules as plain data, without their defaults."""
    return [
        rule.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        for rule in folder.claim.rule
    ]


def record(folder: ClaimFolder, runs: Mapping[str | None, Workspace], keeps: Keeps) -> Evidence:
    """File each judge's finished run as evidence, under a name made from its content."""
    draft = folder.path / ".evenhand" / "evidence"
    shutil.rmtree(draft, ignore_errors=True)
    judged = []
    for number, (judge, workspace) in enumerate(runs.items(), 1):
        report = read_json(workspace.report / "report.json", Report)
        controls = read_json(workspace.controls, ControlsReport)
        ending = ".jsonl" if number == 1 else f"-{number}.jsonl"
        protocol = report.protocol.unfolded()
        rows = evidence_rows(workspace, protocol)
        labels = current_labels(workspace, protocol) if report.corrected or report.votes else None
        if keeps != "outputs" or report.sealed:
            outcomes = tuple(replace(outcome, examples=()) for outcome in controls.outcomes)
            controls = replace(controls, outcomes=outcomes)
            # With a plain hash, anyone who has the git repo could guess a short private output.
            salt = sha256(b"salt" + workspace.samples.read_bytes()) if keeps == "private" else ""
            rows = (_without_text(row, folder.claim.rule, salt) for row in rows)
        if report.sealed:  # Nobody may read its outputs, so it has no labels either.
            rows, labels = _numbered(rows), None
        elif keeps == "private":
            write_lines(draft / f"outputs{ending}", evidence_rows(workspace, protocol))
        write_lines(draft / f"rows{ending}", rows)
        critical = sorted({found.code for found in report.findings if found.level == "critical"})
        judged.append(
            Judged(
                judge=judge,
                conclusion=report.conclusion,
                critical=tuple(critical),
                protocol=protocol,
                controls=controls,
                rows=f"rows{ending}",
                labels=labels,
                stopped=report.stopped,
                tries=report.tries,
                exploring=report.exploring,
                holdout=report.holdout,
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
    paths = (path for path in sorted(folder.glob("*.json*")) if path.suffix != ".dvc")
    return {path.name: text_sha256(path) for path in paths}


def evidence_rows(workspace: Workspace, protocol: Protocol) -> Iterator[EvidenceRow]:
    """Yield every result of a finished run with its score, arm by arm."""
    design, measured = Design.of(protocol), {one.measure for one in protocol.secondary or ()}
    more = _more_fields(protocol)
    for arm in protocol.unfolded().arms:
        for ours in joined(workspace, arm.name, scores=True):
            sample = ours.sample
            group = cell_text(design.group_of(sample))
            for result, score in ours.judged:
                row = row_of(result, score)
                others = {name: getattr(row, name) for name in more}
                yield EvidenceRow(
                    arm=arm.name,
                    sample_id=result.sample_id,
                    repeat=result.repeat,
                    status=score.status,
                    score=score.score,
                    reason=score.reason or result.reason,
                    output=result.output,
                    thinking=result.thinking,
                    steps=result.steps,
                    step_scores=score.step_scores,
                    files=tuple(file.sha256 for file in result.files),
                    input_sha256=result.input_sha256,
                    input_tokens=result.usage.input_tokens,
                    output_tokens=result.usage.output_tokens,
                    cluster=None if group == BLANK else sha256_json(group)[:12],
                    task=design.task_of(sample.sample_id) or None,
                    secondary=score.secondary,
                    latency_s=result.latency_s if "latency" in measured else None,
                    called_at=result.called_at if "latency" in measured else None,
                    cost_usd=result.cost_usd if "cost" in measured else None,
                    tool_calls=result.tool_calls or (),
                    transcript=result.transcript or (),
                    logprobs=result.logprobs or (),
                    more={name: one for name, one in others.items() if one != more[name]},
                )


def _more_fields(protocol: Protocol) -> dict[str, Any]:
    """Return the fields of a Row that go under `more`, each with its default.

    A length or a label would give a short private output away, so it goes only where it decides.
    """
    left_out = _LEFT_OUT | set(EvidenceRow.__struct_fields__)
    left_out |= set() if has_pairwise_judge(protocol) else {"length"}
    left_out |= set() if protocol.metric.aggregate == "macro_f1" else set(_LABELS)
    return {one.name: one.default for one in fields(Row) if one.name not in left_out}


def _without_text(row: EvidenceRow, rules: Sequence[Rule], salt: str) -> EvidenceRow:
    """Take all text out of a row, and leave hashes of its output and labels.

    A judge or a server may quote the text in a reason, so only the start that a rule reads is kept.
    """
    starts = (rule.rate.reason for rule in rules if rule.rate and rule.rate.reason)
    reason = max(filter((row.reason or "").startswith, starts), key=len, default=None)
    said = with_calls(row.output or "", row.tool_calls)
    more = {name: one for name, one in row.more.items() if _is_numeric(one)}
    for name in row.more.keys() & _LABELS:
        label = row.more[name]
        more[name] = label if label == OTHER else sha256((salt + label).encode())[:12]
    return replace(
        row,
        reason=reason,
        output=None,
        output_sha256=sha256(((salt and salt + row.sample_id) + said).encode()),
        thinking="",
        steps=(),
        tool_calls=(),
        transcript=(),
        more=dict(sorted(more.items())),
    )


def _is_numeric(value: object) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_numeric, value))
    return isinstance(value, int | float | None)


def _numbered(rows: Iterable[EvidenceRow]) -> Iterator[EvidenceRow]:
    """Put numbers in place of sealed samples' ids, and of every hash by which to find one."""
    seen: dict[str, dict[str, str]] = defaultdict(dict)

    def number(kind: str, value: str) -> str:
        return seen[kind].setdefault(value, f"#{len(seen[kind]) + 1}")

    for row in rows:
        name = number("sample", row.sample_id)
        asked = None if row.input_sha256 == NO_INPUT else row.input_sha256
        labels = {key: row.more[key] for key in _LABELS if row.more.get(key, OTHER) != OTHER}
        yield replace(
            row,
            sample_id=f"{row.task}/{name}" if row.task else name,
            input_sha256=asked and number("input", asked),
            output_sha256=number(f"output of {name}", row.output_sha256 or ""),
            cluster=row.cluster and number("group", row.cluster),
            files=(),
            logprobs=(),
            more=row.more | {key: number("label", one) for key, one in labels.items()},
        )
