"""Lays out numbers.tex, from which a paper's text takes each score, difference and interval.

A number's name is made of its own study, arm and key alone, so no re-run or added arm changes it.
"""

import unicodedata
from collections.abc import Iterable, Iterator

from evenhand.analysis import phrases
from evenhand.analysis.decision.requirements import (
    as_tested,
    intersection,
    qualifying,
    reversed_by_failures,
)
from evenhand.analysis.phrases import measure_units, units_of
from evenhand.core.hashing import sha256
from evenhand.core.records.report import (
    Comparison,
    Estimate,
    Interval,
    Report,
    SecondaryComparison,
    View,
)
from evenhand.report.formats.tex import Figures, escape
from evenhand.report.sections import cells, names
from evenhand.report.sections.blocks import short
from evenhand.report.sections.measures import declared
from evenhand.report.sections.tasks import tabled_tasks

MOST_NAME_CHARS = 200

_HEAD = r"""% Read it in with \input, and write \evenhand{STUDY}{ARM}{KEY} for a number. The lines
% below list them all. Shares are in per cent, and their differences in points, with no unit.
\providecommand{\evenhand}[3]{\ifcsname evenhand<\detokenize{#1<>#2<>#3}\endcsname
  \csname evenhand<\detokenize{#1<>#2<>#3}\expandafter\endcsname\else
  \PackageError{evenhand}{There is no number \detokenize{{#1}{#2}{#3}}}{See numbers.tex.}\fi}%
\providecommand{\evenhandset}[4]{\begingroup\def\new{#4}%
  \expandafter\let\expandafter\old\csname evenhand<\detokenize{#1<>#2<>#3}\endcsname
  \ifx\old\relax\else\ifx\old\new\else
  \PackageError{evenhand}{Two studies are named \detokenize{#1}}{Give each its own name.}\fi\fi
  \expandafter\gdef\csname evenhand<\detokenize{#1<>#2<>#3}\endcsname{#4}\endgroup}%
"""
_UNTYPABLE = "\\{}%#^<"

_Numbers = Iterator[tuple[str, str]]
"""Each one's key, and its value as TeX."""


def numbers_tex(report: Report) -> str:
    """Return the text of numbers.tex."""
    study = typable(report.protocol.name)
    arms = ((typable(arm), _of_arm(report, arm)) for arm in report.arms)
    return _HEAD + "".join(
        f"\\evenhandset{{{study}}}{{{name}}}{{{key}}}{{{value}}}%\n"
        for name, numbers in (("", _of_study(report)), *arms)
        for key, value in numbers
    )


def typable(name: str) -> str:
    """Return a name as it is typed in TeX. A character that TeX would act on is `<ITS CODE>`."""
    if len(name) > MOST_NAME_CHARS:
        name = f"{name[:MOST_NAME_CHARS]}-{sha256(name.encode(errors='replace'))[:8]}"
    name = unicodedata.normalize("NFC", name)

    def is_plain(at: int, letter: str) -> bool:
        if letter == " ":
            return 0 < at < len(name) - 1 and name[at - 1] != " "
        return letter.isprintable() and letter not in _UNTYPABLE

    return "".join(one if is_plain(at, one) else f"<{ord(one):X}>" for at, one in enumerate(name))


def _of_study(report: Report) -> _Numbers:
    """Yield the numbers that belong to no arm."""
    yield "tries", str(report.tries)
    yield "confidence", phrases.percent(report.confidence).removesuffix("%")
    yield "metric", escape(names.metric(report))
    for rule, _ in declared(report):
        name = (rule.judge and names.sentence_level(rule.judge)) or rule.name
        yield f"measure/{typable(rule.name)}/metric", escape(short(name))
    figure = Figures.of(units_of(report), qualifying(report))
    for one in report.effects:
        levels = [(one.key, one.level), *([(one.by_key, one.by_level)] if one.by_key else [])]
        name = "/".join(typable(f"{key}={level}") for key, level in levels)
        numbers = (*_difference(one.difference, one.interval, figure), *_p(one.p_adjusted))
        yield from _under(f"effect/{name}", numbers)


def _of_arm(report: Report, arm: str) -> _Numbers:
    """Yield an arm's numbers. Those with no prefix are the decision's, as in table.tex."""
    decides, shares = qualifying(report), Figures(True)
    figure = Figures.of(units_of(report), decides)
    for key, value in _of_view(report, decides, arm, figure):
        yield key, "withheld" if key == "verdict" and arm in reversed_by_failures(report) else value
    views: dict[str, tuple[View, Figures]] = {
        "intersection": (intersection(report), figure),
        "full": (report.full_set, figure),
    }
    for name, task in tabled_tasks(report).items():
        views[f"task/{typable(name)}"] = task, figure
    for rule, measured in declared(report):
        view = View(arms=measured.arms, comparisons=measured.comparisons)
        views[f"measure/{typable(rule.name)}"] = view, Figures.of(measure_units(rule), view)
    if report.votes:
        views["votes"] = report.votes, shares
    for prefix, (view, its_figure) in views.items():
        yield from _under(prefix, _of_view(report, view, arm, its_figure))
    yield "repeats", str(report.arms[arm].repeats)
    if replicates := report.arms[arm].replicates:
        yield "sd", figure(report.qualifying.sd.get(arm) if report.qualifying else None)
        yield "replicates", str(replicates.n)
    if control := report.length_control.get(arm):
        yield from _under("equal-length", _score(control.controlled, shares))
        for one in (one for one in decides.comparisons if one.arm == arm):
            yield from _under("any-length", _difference(one.difference, one.interval, shares))
    of_steps = Figures.of(phrases.judge_units(report.scale), decides)
    for step, estimate in enumerate(report.arms[arm].steps, 1):
        yield from _under(f"step/{step}", _score(estimate, of_steps))


def _under(prefix: str, numbers: Iterable[tuple[str, str]]) -> _Numbers:
    return ((f"{prefix}/{key}", value) for key, value in numbers)


def _of_view(report: Report, view: View, arm: str, figure: Figures) -> _Numbers:
    yield from _score(view.arms.get(arm, Estimate()), figure)
    for one in view.comparisons:
        if one.arm == arm:
            yield from _comparison(report, as_tested(one), figure)


def _score(estimate: Estimate, figure: Figures) -> _Numbers:
    yield "n", f"{estimate.n:,}".replace(",", "{,}")
    yield "score", figure(estimate.score)
    yield from _under("score", _interval(estimate.interval, figure))


def _comparison(report: Report, one: Comparison, figure: Figures) -> _Numbers:
    yield from _difference(one.difference, one.interval, figure)
    yield from _p(one.p_adjusted)
    yield "verdict", escape(cells.outcome(report, one.verdict))
    if isinstance(one, SecondaryComparison):
        yield "ratio", Figures(False, 2)(one.ratio)


def _difference(value: float | None, ends: Interval | None, figure: Figures) -> _Numbers:
    yield "difference", r"\ensuremath{+}" * ((value or 0) > 0) + figure(value)
    yield "difference/size", figure(value and abs(value))
    yield from _under("difference", _interval(ends, figure))


def _p(p: float) -> _Numbers:
    text = phrases.p_value(p)
    yield "p", text.replace("< ", r"\ensuremath{<}")
    yield "p/statement", f"\\ensuremath{{p {text if '<' in text else f'= {text}'}}}"


def _interval(interval: Interval | None, figure: Figures) -> _Numbers:
    low, high = (figure(end) for end in interval or (None, None))
    yield from (("low", low), ("high", high))
    # The braces keep a minus that follows the box from being spaced as a subtraction.
    yield "interval", f"{low}\\mbox{{ to }}{{{high}}}" if interval else figure(None)
