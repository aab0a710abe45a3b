"""Finds and reads each rater's file of labels, and stops where one file disagrees with itself."""

import re
from collections.abc import Iterable
from pathlib import Path
from unicodedata import category, normalize

from msgspec.structs import replace

from evenhand.analysis.soundness import check_protocol
from evenhand.core.errors import InputError
from evenhand.core.files import read_log, write_lines
from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.labels import Label, has_pairwise_judge, votes_correct
from evenhand.core.records.protocol import Protocol
from evenhand.core.text import excerpt
from evenhand.core.workspace import Workspace
from evenhand.engine.ledger.amendments import LedgerEntry, rules_file
from evenhand.engine.ledger.questions import criteria_by_sample, criteria_sha256

_LONGEST_NAME = 40
_ANOTHER = "If they are two people's, keep them apart with --rater NAME."


def rater_spelled(typed: str) -> str:
    """Return a rater's name as it is kept. Case and spacing make no difference."""
    return "-".join(normalize("NFC", typed.lower()).split())


def rater_named(typed: str, where: str = "--rater") -> str:
    """Return a rater's name, and refuse one that could not name a file on every system."""
    name = rater_spelled(typed)
    is_plain = all(one in "-_.@'" or category(one)[0] in "LMN" for one in name)
    is_device = re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", name.partition(".")[0])
    if not (is_plain and name[:1].isalnum() and len(name) <= _LONGEST_NAME) or is_device:
        raise InputError(
            f"{where}: {excerpt(typed)} cannot name a rater's file. Use up to {_LONGEST_NAME} "
            "letters, digits, dots and dashes, and start with a letter or a digit."
        )
    return name


def labels_file(workspace: Workspace, protocol: Protocol, rater: str = "") -> Path:
    """Return the file of one rater's labels and votes. A blank name is of those who gave none."""
    name = protocol.name
    return workspace.raters(name) / f"{rater}.jsonl" if rater else workspace.labels(name)


def raters_of(workspace: Workspace, protocol: Protocol) -> list[str]:
    """Return the raters who may have labels on record, the one with no name first."""
    files = workspace.raters(protocol.name).glob("[!.]*.jsonl")
    return ["", *sorted(path.stem for path in files)]


def check_labels(workspace: Workspace, protocol: Protocol) -> None:
    """Refuse labels that cannot be read, or that could not correct a study with this protocol."""
    for rater in raters_of(workspace, protocol):
        for pairwise in (False, True):
            ledger = LabelLedger(workspace, protocol, rater, pairwise)
            corrects = votes_correct(protocol) if pairwise else not has_pairwise_judge(protocol)
            if not (ledger.is_begun and corrects):
                continue
            try:
                check_protocol(protocol, labelled=True)
            except InputError as error:
                raise InputError(
                    f"{error} This study's are in {ledger.path}, and a new `name` starts "
                    "without them."
                ) from None


class LabelLedger:
    """The labels, or else the votes, that a study has on record from one rater."""

    def __init__(
        self, workspace: Workspace, protocol: Protocol, rater: str = "", pairwise: bool = False
    ) -> None:
        self.path = labels_file(workspace, protocol, rater)
        self.rows = read_log(self.path, Label)
        """All of the file, which holds both labels and votes."""
        self._own = [row for row in self.rows if row.vote == pairwise]
        self._criteria = criteria_by_sample(protocol)
        self._judge = protocol.judge and protocol.judge.sha256
        self.answers = self._answers()
        """The answer for each output under today's criteria, by its `seen_sha256`."""

    @property
    def is_begun(self) -> bool:
        """Whether there is any row of this kind."""
        return bool(self._own)

    def scored_under_other_criteria(self) -> set[str]:
        """Return the outputs whose only scores answer another question than today's."""
        others = (row for row in self._own if not self._applies(row) and row.score is not None)
        return {row.seen_sha256 for row in others} - self.answers.keys()

    def check_agrees(self, label: Label, where: str) -> None:
        """Refuse a label, read at `where`, whose output has another score on record."""
        known = self.answers.get(label.seen_sha256)
        if known and known.score not in (None, label.score):
            raise InputError(
                f"{where}: this output of sample {excerpt(label.sample_id)} gets {_said(label)}, "
                f"and has {_said(known)} in {self.path}, row {self._row_of(known)}. {_ANOTHER} "
                "Otherwise correct or clear the label in the sheet, or delete that row of the "
                "ledger. Nothing was imported."
            )

    def _applies(self, row: Label) -> bool:
        asked = criteria_sha256(self._criteria(row.sample_id))
        return row.criteria_sha256 in (None, asked, self._judge)

    def _answers(self) -> dict[str, Label]:
        rows = list(filter(self._applies, self._own))
        answers = {row.seen_sha256: row for row in rows if row.is_early}
        for row in (row for row in rows if not row.is_early):
            known = answers.get(row.seen_sha256)
            if known is None or known.score is None:
                answers[row.seen_sha256] = row
            elif row.score not in (None, known.score):
                raise InputError(
                    f"{self.path}, rows {self._row_of(known)} and {self._row_of(row)}: one output "
                    f"of sample {excerpt(row.sample_id)} has the scores {_said(known)} and "
                    f"{_said(row)}. Agree on one, and delete the other row. {_ANOTHER}"
                )
        return answers

    def _row_of(self, label: Label) -> int:
        """Return a label's line in the file, which may have blank ones."""
        lines = enumerate(self.path.read_bytes().split(b"\n"), 1)
        numbers = (number for number, line in lines if line.strip())
        return next(n for n, row in zip(numbers, self.rows, strict=True) if row is label)


def _said(label: Label) -> str:
    words = {1: "A", 0.5: "tie", 0: "B"} if label.vote else {}
    return words.get(label.score or 0, f"{label.score:g}")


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
    if not (reports := read_log(rules_file(workspace, protocol.name), LedgerEntry)):
        return
    last = reports[-1].rules
    if last.settings.get("judge") == "llm":
        same = (one for one in judges if one.sha256 == last.judge_sha256)
        asked = next((criteria_sha256(one.criteria or None) for one in same), last.judge_sha256)
    elif protocol.judge and protocol.judge.criteria:
        asked = criteria_sha256(None)
    else:
        return  # There were no criteria and are none, so the file can stay as it is.
    tied = (
        row if row.criteria_sha256 else replace(row, criteria_sha256=asked, adopted=True)
        for row in rows
    )
    write_lines(path, tied)
