"""What a report shows, as sections of plain text and tables, for any format to lay out."""

from collections.abc import Sequence
from dataclasses import dataclass

from evenhand.records.report import Report
from evenhand.report import conduct, results
from evenhand.report.blocks import Block, Bullets, Table, clipped


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def sections(report: Report) -> list[Section]:
    """In reading order, less those with nothing to show."""
    makers = {
        "Findings": results.findings,
        "Scores": results.scores,
        "Samples": results.samples,
        "Full set": results.full_set,
        "Ranking": results.ranking,
        "Checkpoints": results.curve,
        "Steps": results.steps,
        "Labels": results.labels,
        "Breakdown (exploratory)": results.breakdown,
        "Cost": conduct.cost,
        "Amendments": conduct.amendments,
        "Controls": conduct.controls,
        "Review": conduct.reviews,
        "Protocol": conduct.protocol,
        "Not aligned": conduct.unaligned,
        "Blind spots": conduct.blind_spots,
    }
    made = (Section(title, list(map(_bounded, make(report)))) for title, make in makers.items())
    return [section for section in made if section.blocks]


def _bounded(block: Block) -> Block:
    if isinstance(block, Table):
        header, *rows = ([*map(clipped, row)] for row in (block.header, *block.rows))
        return Table(header, rows)
    return Bullets([*map(clipped, block.items)]) if isinstance(block, Bullets) else clipped(block)
