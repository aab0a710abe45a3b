"""The stage `report`. It succeeds at any level of finding, since DVC drops a failure's output."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from evenhand.analysis.audit.reviews import judge_overruled
from evenhand.analysis.conclude import RunData, conclude
from evenhand.core.files import append_line, read_json, read_lines, read_log
from evenhand.core.records.calls import Completion
from evenhand.core.records.findings import Finding
from evenhand.core.records.judging import ControlsReport
from evenhand.core.records.labels import Labels
from evenhand.core.records.origin import Answers, Origin
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.report import Cost
from evenhand.core.records.reviews import Reviews
from evenhand.core.workspace import JUDGE_STAGES, Workspace
from evenhand.engine.cost import cost_of_calls
from evenhand.engine.history.inputs import frozen_inputs, is_look, is_sealed, unpacked
from evenhand.engine.history.runs import keep_run
from evenhand.engine.history.tries import Outputs, count_run
from evenhand.engine.jobs.judge import judge_files_in
from evenhand.engine.ledger import amendments
from evenhand.engine.ledger.labels import current_labels
from evenhand.engine.ledger.reviews import current_reviews
from evenhand.engine.result import Compared
from evenhand.engine.stopping import called
from evenhand.engine.tables import Tables
from evenhand.models.calls.runs import current_run
from evenhand.report.html.selection import Selection


def run(workspace: Workspace, labels: Labels | None = None) -> Compared:
    """Write the report of the scored run in a workspace. `labels` take the place of its own."""
    protocol, frozen = read_json(workspace.protocol, Protocol), frozen_inputs(workspace)
    only, sealed = called(workspace, protocol), is_sealed(workspace)
    selection = Selection(0 if sealed else protocol.n_samples if only is None else len(only))
    tables = Tables(workspace, protocol, selection, only)
    samples, samples_digest = tables.samples()
    fingerprints = unpacked(frozen.fingerprints) if frozen else []
    outputs = {arm.name: Outputs(fingerprints) for arm in protocol.arms}
    arms = {name: tables.arm(name, on_row=one.add) for name, one in outputs.items()}
    others = workspace.other_controls
    reviews = Reviews() if sealed else current_reviews(workspace, protocol)
    path = amendments.rules_file(workspace, protocol.name, is_look(workspace))
    entries = read_log(path, amendments.LedgerEntry)
    rules = amendments.rules_of(
        protocol, samples_digest, entries, judge_files_in(workspace, "score").files
    )
    counted = count_run(workspace, protocol, frozen, outputs, only)
    data = RunData(
        protocol,
        samples,
        arms,
        findings=[
            *read_json(workspace.frozen_findings, list[Finding]),
            *judge_overruled(reviews),
            *counted.findings,
        ],
        controls=[
            read_json(workspace.controls, ControlsReport),
            *(read_json(others, list[ControlsReport]) if others.exists() else ()),
        ],
        labels=labels or (None if sealed else current_labels(workspace, protocol)),
        amendments=amendments.amendments(entries, rules),
        reviews=reviews,
        judge_cost=_cost(map(workspace.judge_calls, JUDGE_STAGES)),
        user_cost=_cost(workspace.user_calls(arm.name) for arm in protocol.arms),
        answers=dict(_answers(workspace, protocol)),
        tries=counted.tries,
        exploring=counted.exploring,
        holdout=counted.holdout,
    )
    report = conclude(data)
    # The ledger comes first, so that no verdict can be seen without being on record.
    if entry := amendments.new_entry(entries, rules, report):
        append_line(path, entry)
    result = Compared(report, data, selection)
    result.write(workspace.report)
    if frozen:
        keep_run(workspace, report, frozen, rules, outputs)
    return result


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


def _cost(files: Iterable[Path]) -> Cost | None:
    paths = [path for path in files if path.exists()]
    calls = (call for path in paths for call in read_lines(path, Completion))
    return cost_of_calls(calls) if paths else None
