"""Lays out report.md. Every text is escaped where it is laid out, so none can become markup."""

import re
from collections.abc import Iterable, Sequence

from evenhand.core.records.report import Report
from evenhand.core.text import visible
from evenhand.report.sections.blocks import Block, Bullets, Heading, Quoting, Table, clipped, short
from evenhand.report.sections.outline import opening, sections

# An underscore inside a word is no markup, and leaving it keeps codes easy to search for.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|#$|(?<=www)\.|:(?=//)")
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")
_SIGNED = re.compile(r"^\\([+-]\d)")
_CODE = re.compile(r"(?<![^ (])\\`([-a-z][-a-z0-9_.= ]{0,80})\\`(?![^ ).,;:])")


def markdown(report: Report) -> str:
    """Return the text of report.md."""
    parts = [f"# {escape(short(report.protocol.name))}"]
    if report.protocol.question:
        parts.append(escape(clipped(report.protocol.question)))
    first, *rest = map(_prose, opening(report))
    parts += [f"**{first}**", *rest]
    for section in sections(report):
        parts += [f"## {section.title}", *map(_block, section.blocks)]
    return "\n\n".join(parts) + "\n"


def escape(text: str) -> str:
    """Escape a text as one line of Markdown, for a paragraph, a heading or a table's cell."""
    line = _MARKUP.sub(r"\\\g<0>", visible(" ".join(text.split())))
    line = _SIGNED.sub(r"\1", _NUMBERED.sub(r"\1\\\2", line))
    return line.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _prose(text: str) -> str:
    """Escape a text, but leave a command or a key in backticks as code."""
    return _CODE.sub(r"`\1`", escape(text))


def _cell(text: str) -> str:
    return _prose(text.kind if isinstance(text, Quoting) else text)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Lay out a table whose cells are Markdown already."""
    return "".join(f"{table_row(row)}\n" for row in (header, ["---"] * len(header), *rows))


def table_row(cells: Sequence[str]) -> str:
    """Lay out one row of a table."""
    return f"| {' | '.join(cells)} |"


def _block(block: Block) -> str:
    if isinstance(block, Bullets):
        return "\n".join(f"- {escape(item)}" for item in block.items)
    if isinstance(block, Table):
        header, *rows = (list(map(_cell, row)) for row in (block.header, *block.rows))
        return table(header, rows).removesuffix("\n")
    return f"### {escape(block)}" if isinstance(block, Heading) else _prose(block)
