"""The stage `report`. It succeeds at any level of finding, since DVC drops a failure's output."""

import hashlib
from collections.abc import Iterator
from itertools import count, zip_longest

import msgspec
import pandas as pd

from evenhand.analysis.audit.reviews import judge_overruled
from evenhand.analysis.conclude import RunData, conclude, samples_in
from evenhand.analysis.frames import arm_table
from evenhand.core.files import append_line, read_json, read_lines, read_log
from evenhand.core.join import joined, out_of_step
from evenhand.core.records.calls import Completion
from evenhand.core.records.design import Design
from evenhand.core.records.findings import Finding
from evenhand.core.records.judging import ControlsReport
from evenhand.core.records.labels import Labels
from evenhand.core.records.origin import Answers, Origin
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.report import Cost
from evenhand.core.records.rows import Row, row_of
from evenhand.core.records.samples import ManifestRow, Prompt, Sample
from evenhand.core.workspace import JUDGE_STAGES, Workspace
from evenhand.engine.cost import cost_of_calls
from evenhand.engine.jobs.judge import judge_files_in
from evenhand.engine.ledger import amendments
from evenhand.engine.ledger.labels import current_labels
from evenhand.engine.ledger.reviews import current_reviews
from evenhand.engine.result import Compared
from evenhand.engine.stopping import called
from evenhand.models.calls.runs import current_run
from evenhand.report.html.selection import Selection


def run(workspace: Workspace, labels: Labels | None = None) -> Compared:
    """Write the report of the scored run in a workspace. `labels` take the place of its own."""
    protocol = read_json(workspace.protocol, Protocol)
    only = called(workspace, protocol)
    selection = Selection(protocol.n_samples if only is None else len(only))
    samples, samples_digest = _samples(workspace, protocol, selection, only)
    prompts = (
        one for arm in protocol.arms for one in read_lines(workspace.prompts(arm.name), Prompt)
    )
    by_task = bool(protocol.tasks) and any(prompt.max_tokens for prompt in prompts)
    arms = {
        arm.name: arm_table(_rows(workspace, arm.name, selection, by_task)) for arm in protocol.arms
    }
    others = workspace.other_controls
    reviews = current_reviews(workspace, protocol)
    path = workspace.ledger / f"{protocol.name}.protocol.jsonl"
    entries = read_log(path, amendments.LedgerEntry)
    rules = amendments.rules_of(
        protocol, samples_digest, entries, judge_files_in(workspace, "score").files
    )
    data = RunData(
        protocol,
        samples,
        arms,
        findings=[*read_json(workspace.frozen_findings, list[Finding]), *judge_overruled(reviews)],
        controls=[
            read_json(workspace.controls, ControlsReport),
            *(read_json(others, list[ControlsReport]) if others.exists() else ()),
        ],
        labels=labels or current_labels(workspace, protocol),
        amendments=amendments.amendments(entries, rules),
        reviews=reviews,
        judge_cost=_judge_cost(workspace),
        answers=dict(_answers(workspace, protocol)),
    )
    report = conclude(data)
    # The ledger comes first, so that no verdict can be seen without being on record.
    if entry := amendments.new_entry(entries, rules, report):
        append_line(path, entry)
    result = Compared(report, data, selection)
    result.write(workspace.report)
    return result


def _samples(
    workspace: Workspace, protocol: Protocol, selection: Selection, only: set[str] | None
) -> tuple[pd.DataFrame, str]:
    """The table, and a digest of the samples less their references.

    The manifest's digest would not do: it changes when a new arm reads one more column.
    """
    digest, store, design = hashlib.sha256(), workspace.frozen_store(), Design.of(protocol)

    def rows() -> Iterator[tuple[Sample, str | None, None]]:
        listed = read_lines(workspace.manifest, ManifestRow)
        pairs = zip_longest(listed, read_lines(workspace.samples, Sample))
        positions = count()
        for row, sample in pairs:
            if row is None or sample is None or row.sample_id != sample.sample_id:
                raise out_of_step(workspace.samples, workspace.manifest)
            asked = msgspec.structs.replace(sample, reference=None)
            digest.update(msgspec.json.encode(asked, order="sorted"))
            if only is None or row.sample_id in only:
                selection.add_sample(next(positions), sample, store)
                yield sample, row.expected_input, None

    return samples_in(design, rows()), digest.hexdigest()


def _rows(workspace: Workspace, arm: str, selection: Selection, by_task: bool) -> Iterator[Row]:
    store = workspace.arm_store(arm)
    for ours in joined(workspace, arm, scores=True, prompts=True):
        for result, score in ours.judged:
            assert ours.prompt is not None
            row = row_of(result, score, *_measured(ours.prompt))
            if by_task and row.params:
                row.params = {**row.params, "max_tokens": "by task"}
            row.reference = ours.sample.reference
            selection.add_output(arm, row, store, result, ours.prompt.messages)
            yield row


class _Called(msgspec.Struct):
    called_at: str | None = None


def _answers(workspace: Workspace, protocol: Protocol) -> Iterator[tuple[str, Answers]]:
    began = current_run(workspace, protocol.name)
    for arm in (arm.name for arm in protocol.arms if arm.route not in ("recorded", "none")):
        rows = read_lines(workspace.results(arm), _Called)
        if times := sorted(row.called_at for row in rows if row.called_at):
            kept = [time for time in times if began is None or time < began]
            path = workspace.origin(arm)
            answers = Answers(
                n=len(times),
                first_called=times[0],
                last_called=times[-1],
                n_kept=len(kept),
                last_kept=kept[-1] if kept else None,
                evidence=read_json(path, Origin).evidence if path.exists() else None,
            )
            yield arm, answers


def _judge_cost(workspace: Workspace) -> Cost | None:
    paths = [path for path in map(workspace.judge_calls, JUDGE_STAGES) if path.exists()]
    calls = (call for path in paths for call in read_lines(path, Completion))
    return cost_of_calls(calls) if paths else None


def _measured(prompt: Prompt) -> tuple[str, int]:
    """A fingerprint and a length. A run of spaces counts as one, as in a tokenizer."""
    chars = sum(len(" ".join(message.content.split())) for message in prompt.messages)
    return str(hash(msgspec.json.encode(prompt.messages))), chars
