"""Reads a study's file of labels, and stops where two people's scores disagree."""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from evenhand.core.errors import InputError
from evenhand.core.files import read_log, write_lines
from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.labels import Label
from evenhand.core.records.protocol import Protocol
from evenhand.core.text import excerpt
from evenhand.core.workspace import Workspace
from evenhand.engine.ledger.amendments import LedgerEntry
from evenhand.engine.ledger.questions import criteria_of, criteria_sha256


def labels_file(workspace: Workspace, protocol: Protocol) -> Path:
    """Return the study's file of labels.

    It is never in the scratch folder: a claim's re-run reads the labels that the claim keeps.
    """
    return workspace.root / "ledger" / f"{protocol.name}.labels.jsonl"


class LabelLedger:
    """The labels that a study has on record."""

    def __init__(self, workspace: Workspace, protocol: Protocol) -> None:
        self.path = labels_file(workspace, protocol)
        self.rows = read_log(self.path, Label)
        self._criteria = (None, criteria_sha256(criteria_of(protocol)))
        self._judge = protocol.judge and protocol.judge.sha256
        self.answers = self._answers()
        """The answer for each output under today's criteria, by its `seen_sha256`."""

    def scored_under_other_criteria(self) -> set[str]:
        """Return the outputs whose only scores answer another question than today's."""
        others = (row for row in self.rows if not self._applies(row) and row.score is not None)
        return {row.seen_sha256 for row in others} - self.answers.keys()

    def check_agrees(self, label: Label, where: str) -> None:
        """Refuse a label, read at `where`, whose output has another score on record."""
        known = self.answers.get(label.seen_sha256)
        if known and known.score not in (None, label.score):
            raise InputError(
                f"{where}: this output of sample {excerpt(label.sample_id)} gets {label.score:g}, "
                f"and has {known.score:g} in {self.path}, row {self._row_of(known)}. Agree on one "
                "score. Then change or empty the sheet's, or delete that row. Nothing was imported."
            )

    def _applies(self, row: Label) -> bool:
        return row.criteria_sha256 in (*self._criteria, self._judge)

    def _answers(self) -> dict[str, Label]:
        rows = list(filter(self._applies, self.rows))
        answers = {row.seen_sha256: row for row in rows if row.is_early}
        for row in (row for row in rows if not row.is_early):
            known = answers.get(row.seen_sha256)
            if known is None or known.score is None:
                answers[row.seen_sha256] = row
            elif row.score not in (None, known.score):
                raise InputError(
                    f"{self.path}, rows {self._row_of(known)} and {self._row_of(row)}: one output "
                    f"of sample {excerpt(row.sample_id)} has the scores {known.score:g} and "
                    f"{row.score:g}. Agree on one, and delete the other row."
                )
        return answers

    def _row_of(self, label: Label) -> int:
        """Its line in the file, which may have blank ones."""
        lines = enumerate(self.path.read_bytes().split(b"\n"), 1)
        numbers = (number for number, line in lines if line.strip())
        return next(n for n, row in zip(numbers, self.rows, strict=True) if row is label)


def adopt_early_labels(
    workspace: Workspace, protocol: Protocol, judges: Iterable[JudgeInfo]
) -> None:
    """Tie the rows that name no criteria to those of the study's last report, before they change.

    The record of that report has only its judge's hash, so its criteria are sought among `judges`.
    Where none is that judge, the rows are tied to the hash, and count again if the judge returns.
    """
    path = labels_file(workspace, protocol)
    rows = read_log(path, Label)
    if all(row.criteria_sha256 for row in rows):
        return
    if not (reports := read_log(workspace.ledger / f"{protocol.name}.protocol.jsonl", LedgerEntry)):
        return
    last = reports[-1].rules
    if last.settings.get("judge") == "llm":
        same = (one for one in judges if one.sha256 == last.judge_sha256)
        asked = next((criteria_sha256(one.criteria or None) for one in same), last.judge_sha256)
    elif criteria_of(protocol):
        asked = criteria_sha256(None)
    else:
        return  # There were no criteria and are none, so the file can stay as it is.
    tied = (
        row if row.criteria_sha256 else replace(row, criteria_sha256=asked, adopted=True)
        for row in rows
    )
    write_lines(path, tied)
