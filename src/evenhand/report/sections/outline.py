"""Lists a report's sections in order, for any format to lay out."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from evenhand.core.records.report import Report
from evenhand.report.sections import (
    changes,
    conduct,
    grid,
    history,
    kept,
    measures,
    parts,
    replicates,
    results,
    tasks,
    wins,
)
from evenhand.report.sections.blocks import Block, Bullets, Table, clipped

_MAKERS: dict[str, Callable[[Report], Iterable[Block]]] = {
    "What changed": changes.section,
    "At a glance": measures.glance,
    "Findings": results.findings,
    "Corrected by labels": measures.corrected,
    "Scores": results.scores,
    "Grid": grid.section,
    "Replicates": replicates.section,
    "Length": wins.length,
    "People's votes": wins.votes,
    history.TRIES: history.tries,
    history.HELD_OUT: history.held_out,
    "Early stop": conduct.early_stop,
    "Tasks": tasks.section,
    "Checks and criteria": parts.section,
    "Other measures": measures.secondary,
    "Samples": results.samples,
    "Conversations": conduct.conversations,
    "Other ways to count": results.other_counts,
    "Full set": results.full_set,
    "Ranking": results.ranking,
    "Checkpoints": results.curve,
    "Steps": results.steps,
    "Labels": results.labels,
    "Breakdown (exploratory)": results.breakdown,
    "Cost": conduct.cost,
    "Kept answers": kept.section,
    "Controls": conduct.controls,
    "Review": conduct.reviews,
    "Blind spots": conduct.blind_spots,
    "Not aligned": conduct.unaligned,
    "Amendments": conduct.amendments,
    "Protocol": conduct.protocol,
}
"""In the order in which a doubter would ask."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def opening(report: Report) -> list[str]:
    """Return the decision and then the conclusion.

    Without a decision, the conclusion stands alone.
    """
    said = (report.decision.why if report.decision else None, report.conclusion)
    return [clipped(text) for text in dict.fromkeys(said) if text]


def sections(report: Report, last: str = "Protocol") -> list[Section]:
    """Return the sections in reading order as far as `last`, less those with nothing to show."""
    made = []
    for title, make in _MAKERS.items():
        if blocks := list(map(_bounded, make(report))):
            made.append(Section(title, blocks))
        if title == last:
            break
    return made


def _bounded(block: Block) -> Block:
    if isinstance(block, Table):
        header, *rows = ([*map(_text, row)] for row in (block.header, *block.rows))
        return Table(header, rows)
    if isinstance(block, Bullets):
        return Bullets([*map(_text, block.items)], block.terms)
    return _text(block)


def _text(text: str) -> str:
    """Clip a text. A cell or a heading that needs no change keeps its type."""
    return text if (kept := clipped(text)) == text else kept
