"""Lays out table.tex, for booktabs, so that any TeX engine can set it whatever the names hold."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Self

from evenhand.analysis.decision.requirements import qualifying
from evenhand.analysis.phrases import ABSENT, Units, units_of
from evenhand.core.records.report import Report, View
from evenhand.report.sections import names
from evenhand.report.sections.blocks import short
from evenhand.report.sections.tasks import Layout, TaskLine, layout, legend

MOST_ARMS = 3
MOST_LINES = 44
"""What fits an article's page. A larger table goes on in another block."""
MOST_NAME_CHARS = 80
PAGE_CHARS = 80
"""About how many letters a line of that page holds, in the table's small type."""
ARM_CHARS = 17

_HEAD = r"""% Needs \usepackage{booktabs}. Read it in with \input.
% A letter that the engine or the font lacks is given by its code point. To set it, use LuaLaTeX
% or XeLaTeX with a font that has it, or define \evenhandletter{LETTER}{CODE} beforehand.
\providecommand{\evenhandletter}[2]{\ifdefined\Umathchar\iffontchar\font"#2 #1\else
  {\tiny[U+#2]}\allowbreak\fi\else{\tiny[U+#2]}\allowbreak\fi}
\begingroup\footnotesize\setlength{\tabcolsep}{4pt}\setlength{\parindent}{0pt}"""
_ACCENTS = {
    unicodedata.normalize("NFD", letter)[1]: command
    for letter, command in zip("àáâãāăżäåőčç", "`'^~=u.\"rHvc", strict=True)
}
_GREEK = {letter: unicodedata.name(letter).split()[-1].lower() for letter in "αβγδεζηθκμπρστφχψω"}
_MATH = {"λ": "lambda", "Δ": "Delta", "×": "times", "±": "pm", "↑": "uparrow", "↓": "downarrow"}
_LATIN = {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "ı": "i"}
_SIGNS = {"…": "dots", "–": "textendash", "—": "textemdash", "’": "textquoteright"}
_SYMBOLS = {
    **{sign: f"\\{sign}" for sign in "#$%&"},
    # TeX's first text font lacks these, and its typewriter font has them in their ASCII places.
    **{sign: f"{{\\ttfamily\\char{ord(sign)}}}" for sign in '\\{}_^~<>|"'},
    # Set apart, these start no option of a line's end and join no ligature.
    **{sign: f"\\mbox{{{sign}}}" for sign in "[*-'`"},
    **{letter: f"{{\\{name}}}" for letter, name in (_LATIN | _SIGNS).items()},
    **{letter: f"\\ensuremath{{\\{name}}}" for letter, name in (_GREEK | _MATH).items()},
}
_MARKS = {"better": "↑", "worse": "↓"}


@dataclass(frozen=True)
class Figures:
    """Sets one measure's numbers with the same decimals and no unit, for text or mathematics."""

    shares: bool
    decimals: int = 1

    @classmethod
    def of(cls, units: Units, view: View) -> Self:
        """Choose the decimals that give the largest of a view's scores four figures."""
        largest = max((abs(one.score or 0) for one in view.arms.values()), default=0)
        return cls(units.shares, max(3 - floor(log10(largest or 1)), 0))

    def __call__(self, value: float | None) -> str:
        if value is None:
            return f"\\mbox{{{ABSENT}}}"
        text = f"{value + 0.0:,.{self.decimals}f}"
        # A share is in per cent, and what would be rounded to 0 keeps its figures.
        if self.shares or (value and not text.strip("-0.")):
            text = Units(self.shares).score(value)
            text = text.replace("%", "" if "." in text else ".0")
        return text.replace("-", "\\ensuremath{-}").replace(",", "{,}")


def table_tex(report: Report) -> str:
    """Return the text of table.tex."""
    table, units = layout(report), units_of(report)
    blocks = [
        block
        for first in range(0, len(table.columns), MOST_ARMS)
        for block in _tabulars(report, table, table.columns[first : first + MOST_ARMS])
    ]
    said = [f"A score is the {names.metric(report)}{', in per cent' * units.shares}."]
    if units.lower_is_better:
        said.append("Lower is better.")
    if table.keys:
        levels = (report.protocol.grid or {})[report.protocol.arms[0].name].items()
        said.append(f"The baseline is {', '.join(short(f'{key}={at}') for key, at in levels)}.")
    said += [*_spreads(report), legend(report, *_MARKS.values()), *names.signature(report)]
    note = " ".join(said) if report.scale else "Nothing was scored."
    body = "\n\\par\\medskip\n".join([*blocks, f"{escape(note)}\\par"])
    return f"{_HEAD}\n{body}\n\\endgroup\n"


def _spreads(report: Report) -> Iterator[str]:
    """Say what follows a score."""
    if not (sd := report.qualifying and report.qualifying.sd):
        yield f"Each score has its {units_of(report).wide}."
        return
    sizes = sorted({one.n for arm in report.arms.values() if (one := arm.replicates)})
    yield f"Mean ± SD is over {' or '.join(map(str, sizes))} replicates."
    if report.tasks or len(sd) < len(report.arms):
        yield f"Brackets hold a {units_of(report).wide}."


def escape(text: str) -> str:
    """Escape a text so that TeX sets it as it is."""
    return "".join(map(_letter, unicodedata.normalize("NFC", " ".join(text.split()))))


def _letter(letter: str) -> str:
    if letter in _SYMBOLS or " " <= letter <= "~":
        return _SYMBOLS.get(letter, letter)
    base, *accents = list(unicodedata.normalize("NFD", letter))
    if base.isascii() and base.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        dotless = f"\\{base}" if base in "ij" else base
        return f"\\{_ACCENTS[accents[0]]}{{{dotless}}}"
    return f"\\evenhandletter{{{letter if letter.isprintable() else '?'}}}{{{ord(letter):04X}}}"


def _tabulars(report: Report, table: Layout, arms: Sequence[str]) -> Iterator[str]:
    room = PAGE_CHARS - 8 - (ARM_CHARS + 1) * len(arms)
    baseline = report.comparisons[0].baseline if report.comparisons else None
    titles = (
        _name(short(arm, MOST_NAME_CHARS) + " (baseline)" * (arm == baseline), ARM_CHARS, "b")
        for arm in arms
    )
    head = [f"\\begin{{tabular}}{{@{{}}lr{'l' * len(arms)}@{{}}}}", r"\toprule"]
    by_task = bool(report.tasks) or not table.keys
    stub = short(", ".join(["Task"] * by_task + table.keys), MOST_NAME_CHARS)
    head += [_row([_name(stub, room, "b"), "$N$", *titles]), r"\midrule"]
    figure = Figures.of(units_of(report), qualifying(report))
    first_mean = next((row for row in table.lines if row.is_mean), None)
    blocks: list[list[str]] = [[]]
    used = 0
    for row in table.lines:
        name = short(", ".join([*[row.name] * by_task, *row.levels]), MOST_NAME_CHARS)
        used += (height := ceil(_width(name) / room))
        if row is first_mean:
            blocks[-1].append(r"\midrule")
        elif used > MOST_LINES:
            blocks.append([])
            used = height
        scores = (_cell(figure, row, arm) for arm in arms)
        blocks[-1].append(_row([_name(name, room, "t"), f"{row.n:,}", *scores]))
    return ("\n".join([*head, *block, r"\bottomrule", r"\end{tabular}"]) for block in blocks)


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _width(name: str) -> int:
    """Return a name's width in letters. One that is set as its code point takes seven."""
    return len(name) + 6 * escape(name).count("\\evenhandletter")


def _name(name: str, room: int, aligned: str) -> str:
    """Set a name as TeX, wrapped if it is too long for its column."""
    if _width(name) <= room:
        return escape(name)
    words = (re.findall(r"\(?[^\W_]{1,12}[\W_]?|.", word) for word in name.split())
    text = " ".join("\\allowbreak{}".join(map(escape, pieces)) for pieces in words)
    return f"\\parbox[{aligned}]{{{room / 2}em}}{{\\raggedright\\strut {text}\\strut}}"


def _cell(figure: Figures, row: TaskLine, arm: str) -> str:
    estimate = row.estimates[arm]
    if estimate.score is None:
        return "--"
    text = figure(estimate.score)
    if arm in row.sd:
        text += f"\\,{escape('±')}\\,{figure(row.sd[arm])}"
    elif estimate.interval:
        ends = ", ".join(map(figure, estimate.interval))
        text += f" {{\\scriptsize[{ends}]}}"
    return f"{text}\\,{escape(_MARKS[row.shown[arm]])}" if arm in row.shown else text
