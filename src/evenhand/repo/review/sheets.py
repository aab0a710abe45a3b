"""Writes a workbook or CSV file of outputs to label, and reads it back with the scores."""

import csv
import io
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from rich.cells import cell_len

from evenhand.config.samples import Source
from evenhand.core.errors import InputError
from evenhand.core.files import replacing
from evenhand.core.ignoring import keep_out_of_git
from evenhand.core.records.labels import Label
from evenhand.core.records.protocol import Protocol
from evenhand.core.store import File, Store
from evenhand.core.text import excerpt, visible
from evenhand.core.workspace import Workspace
from evenhand.data.tables import TableRow, as_text, read_table
from evenhand.data.tables.numbers import decimal_mark
from evenhand.engine.ledger.blind_view import (
    Field,
    copying_to,
    input_fields,
    reference_field,
    reply_fields,
)
from evenhand.engine.ledger.items import (
    ITEM,
    check_criteria,
    check_study,
    is_vote,
    item_of,
    output_in,
)
from evenhand.engine.ledger.label_lines import LabelLedger, rater_named
from evenhand.engine.ledger.label_scale import VOTE, LabelScale, label_scale_of
from evenhand.engine.ledger.questions import Question, draw, questions
from evenhand.report.files import inert

_LONGEST_CELL = 16_000
"""Excel holds 32,767 units of text in a cell, and a character may take two."""
_WIDTHS = {"item": 27, "input": 42, "reference": 18, "output": 56, "question": 22, "score": 9}
_WIDTHS |= {"reply A": 48, "reply B": 48, "rater": 12, "vote": 9}
_ANSWERS = ("score", "vote")
_LINE_POINTS, _MOST_LINES = 15, 27
"""A row of Excel's is at most 409 points high."""


class Returned(NamedTuple):
    labels: list[Label]
    n_blank: int
    n_outdated: int
    """Rows with a score for an output that is no longer there."""
    rater: str


def export(
    workspace: Workspace, protocol: Protocol, asked: Sequence[Question], to: Path, rater: str = ""
) -> None:
    """Write a sheet to fill in. Images and very long texts go into `files_beside(to)`."""
    write = {".xlsx": _write_workbook, ".csv": _write_csv}.get(to.suffix.lower())
    if write is None:
        raise InputError(f"--export: {to} must end in .xlsx or .csv.")
    if to.exists():
        raise InputError(f"--export: {to} is there already, and may hold answers. Name a new file.")
    keep_out_of_git(to, files_beside(to))
    answers = label_scale_of(workspace, protocol, asked[0].rival is not None)
    beside = Store(files_beside(to))
    copy = copying_to(files_beside(to), workspace, protocol)
    task = f"{answers.question} Write {answers.allowed} under {answers.column}."

    def cell(fields: Sequence[Field]) -> str:
        shown = [(heading, text) for heading, text in fields if text is not None]
        parts = (text if len(shown) == 1 else f"{heading}:\n{text}" for heading, text in shown)
        text = visible("\n\n".join(parts).replace("\r\n", "\n"))
        text = re.sub("[\ufffe\uffff]", "\ufffd", text)  # XML cannot hold these.
        if len(text) <= _LONGEST_CELL:
            return text
        whole = near(beside.path(beside.put(text.encode(), "whole.txt", "text/plain")))
        return f"[This is only the start. Read all of it in {whole}]\n{text[:_LONGEST_CELL]}"

    def near(path: Path | str) -> str:
        return os.path.relpath(path, to.parent)

    def locate(file: File) -> str:
        return near(copy(file))

    def row(question: Question) -> dict[str, str]:
        replies = {
            heading[0].lower() + heading[1:]: cell([*reply_fields(heading, result, locate)])
            for heading, result in question.replies.items()
        }
        return {
            "item": item_of(question, protocol),
            "input": cell(input_fields(question.sample, locate)),
            "reference": cell([reference_field(question.sample)]),
            **replies,
            "question": cell([("Criteria", question.criteria), ("Question", task)]),
            **({"rater": rater} if rater else {}),
            answers.column: "",
        }

    rows = [row(question) for question in asked]
    with replacing(to) as file:
        write(file, [list(rows[0]), *(list(one.values()) for one in rows)], answers)


def files_beside(path: Path) -> Path:
    """Return the folder beside a sheet that holds the files which it names."""
    return path.with_name(f"{path.stem}-files")


def read_returned(
    workspace: Workspace, protocol: Protocol, path: Path, sheet: str | None = None, rater: str = ""
) -> Returned:
    """Read the labels or votes in a sheet. Its rows may be in any order, its texts in any state."""
    rows, column = _rows_in(path, sheet)
    keep_out_of_git(path)
    scored = [row for row in rows if as_text(row.values.get(column))]
    if not scored:
        raise InputError(
            f'{path} has nothing under "{column}". Was it saved after it was filled in?'
        )
    pairwise = is_vote(as_text(scored[0].values.get("item")))
    if not pairwise and (protocol.judge is None or protocol.judge.pairwise):
        raise InputError(
            f"{path} scores single outputs, which no judge of {protocol.name} does. Export a "
            "sheet of votes with --pairwise."
        )
    scores = _scores(scored, column, label_scale_of(workspace, protocol, pairwise))
    for row in scored:
        check_study(row, protocol)
    rater = _rater_of(scored, rater)
    ledger, labels = LabelLedger(workspace, protocol, rater, pairwise), {}
    for question in questions(workspace, protocol, set(draw(workspace, protocol)), pairwise):
        if (output := output_in(item_of(question, protocol))) in scores:
            score, row = scores[output]
            check_criteria(row, question, protocol)
            labels[output] = question.label(score)
            ledger.check_agrees(labels[output], row.where)
    if not labels:
        raise InputError(
            f"{path} holds none of the outputs that {protocol.name} has now. It is of another "
            "study or an earlier run: go back to that one, or export again."
        )
    n_blank, n_outdated = len(rows) - len(scored), len(scores) - len(labels)
    return Returned(list(labels.values()), n_blank, n_outdated, rater)


def _rows_in(path: Path, sheet: str | None) -> tuple[list[TableRow], str]:
    """A sheet's rows, and the name of the column that holds the answers."""
    if not path.is_file():
        raise InputError(f"--import: there is no file {path}.")
    # Latin-1 reads any bytes, and items and answers come out the same in every code page.
    source = Source(path=str(path), sheet=sheet, encoding="latin_1")
    rows = list(read_table(source, Path(), ("item", "rater", *_ANSWERS), key="--import"))
    present = {name for row in rows for name in row.values}
    voted = any(is_vote(as_text(row.values.get("item"))) for row in rows[:1])
    usual, other = _ANSWERS[::-1] if voted else _ANSWERS
    column = other if other in present and usual not in present else usual
    if missing := [name for name in ("item", column) if name not in present]:
        raise InputError(
            f'{path} has no rows under a column "{missing[0]}". Give the file that '
            "`evenhand label --export` wrote, with its header."
        )
    return rows, column


def _rater_of(rows: Sequence[TableRow], given: str) -> str:
    """The one rater that `--rater` and the sheet's own column name."""
    rater, source = given, "--rater"
    for row in rows:
        if not (cell := as_text(row.values.get("rater"))):
            continue
        # A file in a local code page garbles a name's accents, which must make no second rater.
        if not cell.isascii() and given and not given.isascii():
            continue
        if rater and rater_named(cell, row.where) != rater:
            raise InputError(
                f"{row.where} names the rater {excerpt(cell)}, and {source} names "
                f"{excerpt(rater)}. Import each rater's rows from a file of their own, with that "
                'name or none under "rater". Nothing was imported.'
            )
        if not rater:
            rater, source = rater_named(cell, row.where), row.place
    return rater


def _scores(
    rows: Sequence[TableRow], column: str, answers: LabelScale
) -> dict[str, tuple[float, TableRow]]:
    """Each output's score, and the row that gives it."""
    mark = decimal_mark(row.values[column] for row in rows)
    first: dict[str, tuple[float, TableRow]] = {}
    for row in rows:
        item, cell = as_text(row.values.get("item")).lower(), row.values[column]
        # A workbook's own number has no decimal mark to be mistaken.
        score = answers.read(as_text(cell), mark if isinstance(cell, str) else ".")
        if not ITEM.fullmatch(item):
            fault = f"the item {excerpt(item)} is none that was exported. Put it back as it was"
        elif is_vote(item) != (answers is VOTE):
            fault = "the sheet holds both scores and votes. Import them from two files"
        elif score is None:
            fault = f"the {column} {excerpt(as_text(cell))} cannot be read. Write {answers.allowed}"
        elif (known := first.setdefault(output_in(item), (score, row)))[0] != score:
            fault = f"the same item has another {column} in {known[1].place}. Keep one of them"
        else:
            continue
        raise InputError(f"{row.where}: {fault}, or empty the {column}. Nothing was imported.")
    return first


def _write_csv(file: BinaryIO, rows: list[list[str]], _: LabelScale) -> None:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(inert, row) for row in rows)
    file.write(text.getvalue().encode("utf-8-sig"))  # Excel knows UTF-8 by its mark.


def _lines(text: str, width: int) -> int:
    """About how many it takes when wrapped, erring on the high side."""
    return sum(cell_len(line) * 9 // (8 * width) + 1 for line in text.split("\n"))


def _write_workbook(file: BinaryIO, rows: list[list[str]], answers: LabelScale) -> None:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book, header = Workbook(), rows[0]
    sheet = book.worksheets[0]
    sheet.title, sheet.freeze_panes = "labels", "A2"
    wrapped, yellow = Alignment(wrap_text=True, vertical="top"), PatternFill("solid", "FFF8DC")
    for at, row in enumerate(rows, 1):
        lines = [_lines(text, _WIDTHS[name]) for name, text in zip(header, row, strict=True)]
        # LibreOffice would show a row's first line alone, and people would score that.
        sheet.row_dimensions[at].height = _LINE_POINTS * min(max(lines), _MOST_LINES) + 4
        for column, text in enumerate(row, 1):
            note = "[Open the cell to read all of it.]\n" * (lines[column - 1] > _MOST_LINES)
            cell = sheet.cell(at, column, note + text or None)
            cell.alignment = wrapped
            if text:  # It is text whatever it starts with, and stays so when it is edited.
                cell.data_type, cell.quotePrefix = "s", True
        sheet.cell(at, len(row)).fill = yellow
    for column, name in enumerate(header, 1):
        sheet.cell(1, column).font = Font(name="Calibri", bold=True)
        sheet.column_dimensions[get_column_letter(column)].width = _WIDTHS[name]
    sheet.auto_filter.ref = sheet.dimensions

    if answers.choices:
        allowed = DataValidation("list", formula1=f'"{",".join(answers.choices)}"')
    else:
        low, high = answers.scale.low, answers.scale.high
        ends = (str(-1e300 if low is None else low), str(1e300 if high is None else high))
        allowed = DataValidation("decimal", *ends)
    # A warning and no refusal, since the import also takes `Y` or 1.
    allowed.errorStyle, allowed.error = "warning", f"Write {answers.allowed}."
    allowed.showErrorMessage = allowed.allowBlank = True
    last = get_column_letter(len(header))
    allowed.add(f"{last}2:{last}{len(rows)}")
    sheet.add_data_validation(allowed)
    book.save(file)
