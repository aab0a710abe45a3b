"""Defines what `evenhand.run` and `evenhand.compare` give back."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from evenhand.analysis.conclude import RunData
from evenhand.core.records.report import Report
from evenhand.report.files import write_report
from evenhand.report.formats.summary import summary
from evenhand.report.gate import Gate
from evenhand.report.html.notebook import notebook_html
from evenhand.report.html.selection import Selection


@dataclass(frozen=True, repr=False)
class Compared:
    """A report that shows itself in a terminal or a notebook, and can be written to a folder."""

    report: Report
    """All that report.json holds."""
    _run: RunData
    _selection: Selection
    remarks: tuple[str, ...] = ()
    """What was chosen where no option said."""
    _gate: Gate | None = None
    _scratch: object = None
    """Keeps alive any temporary folder that holds the samples' files."""

    @property
    def passed(self) -> bool | None:
        """Whether every arm meets `require`. None where nothing was required."""
        return self._gate.passed if self._gate else None

    def write(self, folder: str | PathLike[str]) -> None:
        """Write the files that the command does."""
        write_report(self.report, self._run, Path(folder), self._selection)

    @property
    def _gated(self) -> list[str]:
        return [f"\n{self._gate.text}"] if self._gate else []

    def __repr__(self) -> str:
        return "\n".join([*self.remarks, summary(self.report), *self._gated])

    def _repr_html_(self) -> str:
        return notebook_html(self.report, [*self.remarks, *self._gated])
