"""Fills the templates in this folder. Every page holds its own style and script."""

import hashlib
import re
from base64 import b64encode
from contextlib import suppress
from functools import cache
from importlib.resources import files
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemBytecodeCache, FunctionLoader, StrictUndefined
from jinja2.bccache import Bucket
from markupsafe import Markup

from evenhand.analysis.phrases import ABSENT, count
from evenhand.core.cache import cache_folder
from evenhand.core.hashing import sha256
from evenhand.core.text import visible
from evenhand.report.sections.blocks import Bullets, Cell, Edited, Heading, Table, clipped, short

MOST_COLUMNS = 8
"""A wider table of words, with fewer rows than columns, is turned on its side."""

_FIGURE = re.compile(rf"(?:[-+$<▲▼\d.,% ]|times|to|of|about|points?|s|{ABSENT})*")
_FLAG = re.compile(r"(?<![^ (`])(--[a-z][-a-z]{0,24})")
_LETTERS = r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+"
_RIGHT_TO_LEFT = re.compile(rf"({_LETTERS}(?:[ _-]{_LETTERS})*(?:[_-][\w.]*\w)?)")


def render(name: str, scripts: tuple[str, ...] = (), **values: object) -> str:
    """Fill a page's template in.

    `scripts` are joined into one, which is all that the page's policy lets run.
    """
    style, script = _source("page.css"), "\n".join(map(_source, scripts))
    return (
        _environment()
        .get_template(name)
        .render(
            style=Markup(style),
            script=Markup(script),
            style_hash=_hash(style),
            script_hash=_hash(script),
            **values,
        )
    )


def render_part(name: str, **values: object) -> str:
    """Fill a template that goes into someone else's page, where our links would lead nowhere."""
    return _environment().get_template(name).render(shared="", linked=False, **values)


class _Compiled(FileSystemBytecodeCache):
    """Keeps compiled templates in the user's cache, since compiling takes longer than filling."""

    def __init__(self) -> None:
        # What they compile to depends on the settings in this file, which Jinja does not check.
        self._folder = cache_folder() / "pages" / sha256(_source("templates.py").encode())[:16]
        super().__init__(str(self._folder))

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):  # A report needs no cache that can be written.
            self._folder.mkdir(parents=True, exist_ok=True)
            super().dump_bytecode(bucket)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FunctionLoader(_source),
        bytecode_cache=_Compiled(),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=_shown,
    )
    environment.tests |= {
        "table": lambda block: isinstance(block, Table),
        "bullets": lambda block: isinstance(block, Bullets),
        "edited": lambda block: isinstance(block, Edited),
        "heading": lambda block: isinstance(block, Heading),
    }
    environment.filters |= {
        "upright": _upright,
        "figures": _figures,
        "cell": _cell,
        "runs": _RIGHT_TO_LEFT.split,
        "breakable": _breakable,
        "unbroken": _unbroken,
        "address": _address,
        "anchor": lambda title: "-".join(re.findall("[a-z]+", title.lower().replace("'", ""))),
        "thousands": "{:,}".format,
        "counting": count,
        "short": short,
    }
    return environment


def _shown(value: object) -> object:
    plain = isinstance(value, str) and not isinstance(value, Markup)
    return visible(clipped(str(value))) if plain else value


def _breakable(name: str) -> Markup:
    """A browser would sooner break a word in the middle than at an underscore."""
    return Markup("_<wbr>").join(visible(clipped(name)).split("_"))


def _unbroken(text: str) -> Markup:
    """Keep each flag, such as --show, on one line. A browser would break it at a hyphen."""
    parts = enumerate(_FLAG.split(visible(clipped(text))))
    flag = Markup('<span class="flag">{}</span>')
    return Markup().join(flag.format(part) if at % 2 else part for at, part in parts)


def _source(name: str) -> str:
    return (files("evenhand.report.html") / name).read_text(encoding="utf-8")


def _hash(inline: str) -> str:
    return b64encode(hashlib.sha256(inline.encode()).digest()).decode()


def _address(view: dict[str, str]) -> str:
    return "#" + urlencode({key: short(value) for key, value in view.items()})


def _cell(text: str) -> Cell:
    return text if isinstance(text, Cell) else Cell(text)


def _upright(table: Table) -> Table:
    if len(table.header) <= max(MOST_COLUMNS, len(table.rows) + 1) or any(_figures(table)):
        return table
    header, *rows = zip(table.header, *table.rows, strict=True)
    return Table(header, rows)


def _figures(table: Table) -> list[bool]:
    """For each column, whether it holds nothing but numbers."""
    return [
        i > 0 and all(_FIGURE.fullmatch(_cell(row[i]).main) for row in table.rows)
        for i in range(len(table.header))
    ]
