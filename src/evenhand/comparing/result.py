"""What a comparison gives back, and how a notebook shows it."""

from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from evenhand.analysis import common_ids
from evenhand.records.report import Report
from evenhand.report.blocks import Block, Bullets, Table
from evenhand.report.files import write_report
from evenhand.report.gate import Gate
from evenhand.report.html.selection import Selection
from evenhand.report.sections import opening, sections
from evenhand.report.summary import summary
from evenhand.terminal import visible


@dataclass(frozen=True, repr=False)
class Compared:
    """`report` holds all that report.json does."""

    report: Report
    remarks: tuple[str, ...]
    """What was chosen where no option said."""
    _gate: Gate | None
    _sample_table: pd.DataFrame
    _selection: Selection
    _scratch: TemporaryDirectory[str]
    """Holds the samples' files, which `write` makes thumbnails of."""

    @property
    def passed(self) -> bool | None:
        """Whether every arm meets `require`. None where nothing was required."""
        return self._gate.passed if self._gate else None

    def write(self, folder: str | PathLike[str]) -> None:
        """Writes the files that the command does."""
        ids = common_ids(self.report, self._sample_table)
        write_report(self.report, ids, Path(folder), self._selection)

    @property
    def _gated(self) -> list[str]:
        return [f"\n{self._gate.text}"] if self._gate else []

    def __repr__(self) -> str:
        return "\n".join([*self.remarks, summary(self.report), *self._gated])

    def _repr_html_(self) -> str:
        return notebook_html(self.report, [*self.remarks, *self._gated])


def notebook_html(report: Report, remarks: Iterable[str]) -> str:
    first, *more = opening(report)
    parts = [f"<p><strong>{_text(first)}</strong></p>", *map(_block, more)]
    for section in sections(report, last="Outages"):
        parts += [f"<h4>{_text(section.title)}</h4>", *map(_block, section.blocks)]
    parts += map(_block, remarks)
    # The classes keep Jupyter from reading text between dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _block(block: Block) -> str:
    if isinstance(block, Table):
        body = "".join(_row("td", row) for row in block.rows)
        return f"<table><thead>{_row('th', block.header)}</thead><tbody>{body}</tbody></table>"
    lines = block.items if isinstance(block, Bullets) else [block]
    return "".join(f"<p>{_text(line)}</p>" for line in lines)


def _row(tag: str, cells: Iterable[str]) -> str:
    inner = "".join(f'<{tag} style="text-align:left">{_text(cell)}</{tag}>' for cell in cells)
    return f"<tr>{inner}</tr>"


def _text(text: str) -> str:
    return escape(visible(text))
