"""Writes a report's files. They hold no time and no path, so equal inputs give equal bytes."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from evenhand.analysis.conclude import RunData
from evenhand.core.errors import InputError
from evenhand.core.files import replacing, write_json, write_text
from evenhand.core.records.report import Estimate, Report
from evenhand.report.folder import put_report
from evenhand.report.formats.markdown import markdown
from evenhand.report.formats.metrics import metrics
from evenhand.report.formats.numbers import numbers_tex
from evenhand.report.formats.tex import table_tex
from evenhand.report.html.page import write_page
from evenhand.report.html.selection import Selection
from evenhand.report.sections.blocks import short
from evenhand.report.sections.tasks import TaskLine, layout

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def write_report(
    report: Report, run: RunData, folder: Path, selection: Selection | None = None
) -> None:
    """Write a report's files to `folder`. `selection` holds the outputs that report.html shows."""
    try:
        with TemporaryDirectory(prefix="evenhand-") as scratch:
            made = Path(scratch)
            write_json(made / "report.json", report)
            write_text(made / "report.md", markdown(report))
            tables = {"table.csv": table_csv(report), "table.tex": table_tex(report)}
            shown = Selection(0) if selection is None or report.sealed else selection
            write_page(report, run, shown, tables, made / "report.html")
            with replacing(made / "common_ids.txt") as file:
                ids = [] if report.sealed else run.samples["sample_id"].tolist()
                file.writelines(f"{one}\n".encode() for one in ids if one not in report.excluded)
            write_json(made / "metrics.json", metrics(report))
            for name, text in tables.items():
                write_text(made / name, text)
            write_text(made / "numbers.tex", numbers_tex(report))
            write_text(made / "plots" / "scores.csv", scores_csv(report))
            put_report(made, folder)
    except OSError as error:
        raise InputError(
            f"The report cannot be written to {folder}: {error.strerror}. Choose another folder, "
            "or make room in this one."
        ) from None


def scores_csv(report: Report) -> str:
    """Return each arm's score and interval as CSV, for DVC's plots."""
    rows = ([spec.name, *_ends(report.arms[spec.name]), spec.step] for spec in report.protocol.arms)
    return _csv(["arm", "score", "low", "high", "step"], rows)


def table_csv(report: Report) -> str:
    """Return the table of tasks and arms as CSV.

    `shown` is `better` or `worse` where an arm is shown to differ from the baseline. `sd` is
    there only with replicates. `left out` is there only where `n` is not all of a line's samples.
    A grid has a line for each level of its first keys, and the last key's levels for arms.
    """
    table = layout(report)
    parts = ["", " low", " high", " shown", *[" sd"] * any(line.sd for line in table.lines)]
    left_out = ["left out"] * any(line.left_out for line in table.lines)

    def cells(line: TaskLine) -> Iterator[object]:
        for arm in table.columns:
            figures = [*_ends(line.estimates[arm]), line.shown.get(arm), line.sd.get(arm)]
            yield from figures[: len(parts)]
        yield from [line.left_out] * len(left_out)

    arms = (short(arm) + part for arm in table.columns for part in parts)
    return _csv(
        ["task", *table.keys, "n", *arms, *left_out],
        ([line.name, *line.levels, line.n, *cells(line)] for line in table.lines),
    )


def _ends(estimate: Estimate) -> list[float | None]:
    return [estimate.score, *(estimate.interval or (None, None))]


def _csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [inert(cell) if isinstance(cell, str) else cell for cell in row] for row in (header, *rows)
    )
    return text.getvalue()


def inert(text: str) -> str:
    """Quote a cell that starts like a formula, so that no spreadsheet runs it."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
