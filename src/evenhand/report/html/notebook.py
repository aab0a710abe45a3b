"""Lays a report's first sections out for a notebook's cell, by the page's own macros."""

from collections.abc import Sequence

from evenhand.core.records.report import Report
from evenhand.report.html.templates import render_part
from evenhand.report.sections.outline import opening, sections


def notebook_html(report: Report, remarks: Sequence[str]) -> str:
    """Lay out the decision, the sections as far as the full set, and these remarks."""
    return render_part(
        "notebook.html.j2",
        opening=opening(report),
        sections=sections(report, last="Full set"),
        remarks=remarks,
    )
