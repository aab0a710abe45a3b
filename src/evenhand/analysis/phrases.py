"""Words numbers and lists, alike in findings, the conclusion and every kind of report.

All of it is plain text: whoever shows it escapes it.
"""

import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from math import ceil, floor, log10
from typing import SupportsIndex

from evenhand.core.records.judging import Scale
from evenhand.core.records.labels import has_pairwise_judge
from evenhand.core.records.protocol import Metric, Secondary
from evenhand.core.records.report import Interval, Report

ABSENT = "n/a"

BLANK, OTHER = "(blank)", "(all other values)"
OTHER_REASONS = "All other reasons"
FEW_GROUPS = 10
"""With fewer, an interval says little of how many more would be enough."""

LOST_TO_LENGTH = "win rate, tested at equal length"
"""The method of a comparison whose p-value is that of the length-controlled win rate."""
OVER_REPLICATES = ", over replicates"
"""Ends the method of a comparison that allows for replicates."""

_AGGREGATES = {
    "pass_at_k": "pass@{k}",
    "pass_all_k": "pass-all-{k}",
    "bleu": "BLEU over the corpus",
    "chrf": "chrF over the corpus",
    "macro_f1": "macro-F1",
}


def count(n: SupportsIndex, noun: str) -> str:
    """Word a number with its noun: `1 sample`, `2 samples`."""
    return f"{n:,} {noun}" if n == 1 else f"{n:,} {noun}s"


def span(numbers: Collection[int]) -> str:
    """Word the range of some numbers: `3 to 5`, or `3` where all are equal."""
    least, most = min(numbers), max(numbers)
    return f"{least}" if least == most else f"{least} to {most}"


def short(text: str, limit: int = 200) -> str:
    """Cut the end off an id or a name that is too long for a sentence."""
    return text if len(text) <= limit else f"{text[:limit]}…"


def listed(words: Iterable[str], most: int = 6) -> str:
    """Join words as `a, b and c`, or as `a, b and 40 more`."""
    items = list(words)
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    items = [short(item, 600) for item in items]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def setting(value: object, limit: int = 60) -> str:
    """Word a parameter's value, as short JSON."""
    if value is None:
        return "none"
    return short(json.dumps(value, ensure_ascii=False, sort_keys=True, default=str), limit)


def kind_of(reason: str) -> str:
    """Return a reason's first words, such as `HTTP 400`, before it may go on to quote a sample."""
    return re.split(r"""[:"'“(]""", reason, maxsplit=1)[0].strip()


def in_task(task: str | None) -> str:
    """Return the words ` in the task NAME`, or nothing outside a suite."""
    return f" in the task {short(task)}" if task else ""


def number(value: float | None, figures: int = 3) -> str:
    """Word a number to a few figures, with no exponent at ordinary sizes and no trailing zero."""
    if value is None:
        return ABSENT
    if value == 0:
        return "0"
    if not 1e-6 <= abs(value) < 1e15:
        return f"{value:.{figures}g}"
    decimals = max(figures - 1 - floor(log10(abs(value))), 0)
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def percent(share: float | None) -> str:
    """Word a share as a percentage."""
    return ABSENT if share is None else f"{_hundredths(share)}%"


def dollars(usd: float | None) -> str:
    """Word an amount of US dollars."""
    if usd is None:
        return ABSENT
    return f"${usd:,.2f}" if usd >= 0.1 else f"${number(usd, 2)}"


def p_value(p: float) -> str:
    """Word a p-value to three decimals, or four where that would hide that it is under 0.05."""
    if 0.0495 <= p < 0.05:
        return f"{min(p, 0.0499):.4f}"
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def _hundredths(share: float) -> str:
    """Word a share times 100 to one decimal, or more where that would round it to 0 or 100."""
    for decimals in range(1, 7):
        rounded = round(share * 100, decimals)
        if abs(rounded) not in (0, 100):
            return f"{rounded:.{decimals}f}".removesuffix(".0")
    return f"{round(share * 100)}"


@dataclass(frozen=True)
class Units:
    """Scores from 0 to 1 read as percentages and differ by points. Others are plain numbers."""

    shares: bool
    lower_is_better: bool = False
    unit: str = ""
    """Follows a plain number, with its space."""
    confidence: float = 0.95

    @property
    def wide(self) -> str:
        """What an interval is called: `95% interval`."""
        return f"{percent(self.confidence)} interval"

    @property
    def narrow(self) -> str:
        """What the interval for a margin is called: `90% interval`."""
        return f"{percent(2 * self.confidence - 1)} interval"

    def score(self, value: float | None) -> str:
        """Word a score, as a percentage or with its unit."""
        return percent(value) if self.shares else self._with_unit(number(value, 4))

    def score_interval(self, interval: Interval | None) -> str:
        """Word the interval of a score."""
        return " to ".join(map(self.score, interval)) if interval else ABSENT

    def gap(self, value: float | None) -> str:
        """Word the size of a difference, with its unit: `18 points`."""
        if value is None:
            return ABSENT
        text = self._bare(value)
        return (
            f"{text} point{'' if text in ('1', '-1') else 's'}"
            if self.shares
            else self._with_unit(text)
        )

    def difference(self, value: float | None) -> str:
        """Word a difference with its sign: `+18 points`."""
        return ("+" if value and value > 0 else "") + self.gap(value)

    def gap_interval(self, interval: Interval | None) -> str:
        """Word the interval of a difference, with no unit."""
        return " to ".join(map(self._bare, interval)) if interval else ABSENT

    def _with_unit(self, text: str) -> str:
        return text if text == ABSENT else text + self.unit

    def _bare(self, value: float) -> str:
        return _hundredths(value) if self.shares else number(value)


def judge_units(scale: Scale | None) -> Units:
    """Return the units in which a judge's scores are worded."""
    if scale is None:
        return Units(False)
    return Units((scale.low, scale.high) == (0, 1), scale.better == "lower")


def measure_units(measure: Secondary) -> Units:
    """Return the units in which a secondary measure is worded."""
    if measure.judge:
        return judge_units(measure.judge.scale)
    unit = {"latency": " s", "cost": " USD", "output_tokens": " tokens"}.get(measure.measure or "")
    return Units(unit is None, True, unit or "")


def aggregate_name(metric: Metric) -> str | None:
    """Return a name such as `pass@5`, or None for an aggregate that needs no naming."""
    return _AGGREGATES.get(metric.aggregate, "").format(k=metric.k) or None


def units_of(report: Report) -> Units:
    """Return the units of a report's scores. A win rate is a share, whatever the judge's scale."""
    units = Units(True) if report.aggregate == "win_rate" else judge_units(report.scale)
    return replace(units, confidence=report.confidence)


def ratings(report: Report) -> str:
    """Return the word for what people gave to correct the judge: `votes` or `labels`."""
    return "votes" if has_pairwise_judge(report.protocol) else "labels"


def lacks_groups(report: Report) -> bool:
    """Return whether the samples fall into so few groups that more of them would help little."""
    return (report.n_groups or FEW_GROUPS) < min(FEW_GROUPS, report.n_manifest)


def enough(report: Report, samples: int) -> str:
    """Word how much would settle a verdict: `about 590 samples`, or the groups that it takes."""
    if lacks_groups(report):
        return f"more groups of samples than these {report.n_groups}"
    if not report.n_groups:
        return f"about {samples:,} samples"
    groups = ceil(samples * report.n_groups / report.n_manifest)
    return f"about {samples:,} samples in {count(groups, 'group')}"


def which_try(report: Report) -> str:
    """Word a report's place among the tries, which later ones do not change: `tries 4 to 6`."""
    first = report.earlier_tries + 1
    return f"tries {first:,} to {report.tries:,}" if first < report.tries else f"try {first:,}"


def earlier_tries(report: Report) -> str:
    """Word how many tries came before this run: `3 earlier tries`."""
    n = report.earlier_tries
    return f"{n:,} earlier {'try' if n == 1 else 'tries'}"
