"""Lays a report's sections and plots out as one page."""

import hashlib
import re
from base64 import b64encode
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined, Template
from markupsafe import Markup
from msgspec import Raw

from evenhand.analysis.phrases import ABSENT
from evenhand.errors import InputError, Unfair
from evenhand.records.files import replacing
from evenhand.records.judging import Scale
from evenhand.records.report import Report
from evenhand.records.store import File, Store
from evenhand.report.blocks import Bullets, Table
from evenhand.report.html.plots import plots
from evenhand.report.html.selection import Held, Selection
from evenhand.report.html.shown import inert_json
from evenhand.report.sections import sections
from evenhand.samples.images import thumbnail
from evenhand.terminal import visible

MOST_COLUMNS = 8
"""A wider table with fewer rows than columns is turned on its side."""

_DATA = "<!-- data -->"
_FIGURE = re.compile(rf"(?:[-+$<\d.,% ]|to|of|points?|{ABSENT})*")
THUMBNAIL_SIDE = 320


def write_page(report: Report, selection: Selection, path: Path) -> None:
    style, script = _source("page.css"), _source("outputs.js")
    page = _template().render(
        report=report,
        sections=sections(report),
        plots=plots(report),
        n_shown=len(selection),
        style=Markup(style),
        script=Markup(script),
        style_hash=_hash(style),
        script_hash=_hash(script),
    )
    # The data is nearly all of the page, and is bytes already, so it goes around the template.
    before, after = page.encode().split(_DATA.encode())
    with replacing(path) as file:
        file.writelines((before, page_data(report, selection), after))


@cache
def _template() -> Template:
    environment = Environment(
        loader=FunctionLoader(_source),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.tests |= {
        "table": lambda block: isinstance(block, Table),
        "bullets": lambda block: isinstance(block, Bullets),
    }
    environment.filters |= {
        "upright": _upright,
        "figures": _figures,
        "anchor": lambda title: "-".join(re.findall("[a-z]+", title.lower())),
        "thousands": "{:,}".format,
    }
    return environment.get_template("page.html.j2")


def _source(name: str) -> str:
    return (files("evenhand.report.html") / name).read_text(encoding="utf-8")


def _hash(inline: str) -> str:
    return b64encode(hashlib.sha256(inline.encode()).digest()).decode()


def _upright(table: Table) -> Table:
    if len(table.header) <= max(MOST_COLUMNS, len(table.rows) + 1) or any(_figures(table)):
        return table
    header, *rows = zip(table.header, *table.rows, strict=True)
    return Table(header, rows)


def _figures(table: Table) -> list[bool]:
    """For each column, whether it holds nothing but numbers."""
    columns = range(len(table.header))
    return [i > 0 and all(_FIGURE.fullmatch(row[i]) for row in table.rows) for i in columns]


def page_data(report: Report, selection: Selection) -> bytes:
    arms, scale = list(report.arms), report.scale or Scale(None, None)
    ends = (scale.low, scale.high)
    worst, best = ends if scale.better == "higher" else ends[::-1]
    images = {key: image for _, held in selection for key, image in held.images.items()}
    return inert_json(
        {
            "arms": arms,
            "scale": {"best": best, "worst": worst, "lowerIsBetter": scale.better == "lower"},
            "failureScore": report.worst_score,
            "firstTurns": [selection.first_turns.get(arm, []) for arm in arms],
            "thumbnails": {key: _thumbnail(*image) for key, image in images.items()},
            "samples": [
                _sample(held, arms, report.excluded.get(sample_id)) for sample_id, held in selection
            ],
        }
    )


def _sample(held: Held, arms: list[str], failures: dict[str, str] | None) -> list[Any]:
    """The sample, each arm's outputs, and where the audit excluded it, each arm's failure."""
    by_arm = (held.outputs.get(arm, {}) for arm in arms)
    outputs = [[Raw(repeats[repeat]) for repeat in sorted(repeats)] for repeats in by_arm]
    return [Raw(held.sample), outputs, [failures.get(arm) for arm in arms] if failures else []]


def _thumbnail(file: File, store: Store) -> str | None:
    """Always our own JPEG, so a browser never decodes the bytes that a model sent."""
    try:
        return b64encode(thumbnail(store.read(file), THUMBNAIL_SIDE)).decode()
    except (InputError, Unfair):  # The page says that there is no preview.
        return None
