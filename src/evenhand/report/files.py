"""The files of a report. They hold no time and no path, so equal inputs give equal bytes."""

import csv
import io
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from evenhand.errors import InputError
from evenhand.records.files import replacing, write_json, write_text
from evenhand.records.report import Report
from evenhand.report.html.page import write_page
from evenhand.report.html.selection import Selection
from evenhand.report.markdown import markdown

_REPORT_FILES = ("report.json", "report.md", "report.html", "common_ids.txt", "metrics.json")
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def write_report(
    report: Report, common_ids: Iterable[str], folder: Path, selection: Selection | None = None
) -> None:
    """`selection` holds the outputs that report.html shows."""
    try:
        write_json(folder / "report.json", report)
        write_text(folder / "report.md", markdown(report))
        write_page(report, selection or Selection(0), folder / "report.html")
        with replacing(folder / "common_ids.txt") as file:
            file.writelines(f"{sample_id}\n".encode() for sample_id in common_ids)
        write_json(folder / "metrics.json", metrics(report))
        write_text(folder / "plots" / "scores.csv", scores_csv(report))
    except OSError as error:
        raise InputError(
            f"The report cannot be written to {folder}: {error.strerror}. Choose another folder, "
            "or make room in this one."
        ) from None


def metrics(report: Report) -> dict[str, Any]:
    """Small, since each number is a column of `dvc exp show`."""
    scores = {name: arm.score for name, arm in report.arms.items()}
    differences = {one.arm: one.difference for one in report.comparisons}
    return {"n": report.n_common, "score": _rounded(scores), "difference": _rounded(differences)}


def scores_csv(report: Report) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["arm", "score", "low", "high", "step"])
    for spec in report.protocol.arms:
        arm = report.arms[spec.name]
        writer.writerow([_inert(spec.name), arm.score, *(arm.interval or (None, None)), spec.step])
    return text.getvalue()


def _rounded(values: dict[str, float | None]) -> dict[str, float]:
    return {name: float(f"{value:.6g}") for name, value in values.items() if value is not None}


def _inert(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def withdraw_report(out_dir: Path) -> None:
    """If this run fails, no earlier report may pass for its result."""
    for name in _REPORT_FILES if (out_dir / "report.json").is_file() else ():
        with suppress(OSError):  # Writing the new one will say what is wrong with the folder.
            (out_dir / name).unlink()
