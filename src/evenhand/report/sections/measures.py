"""Makes the sections on what stands beside the judge: other measures, and people's labels."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from evenhand.analysis import phrases
from evenhand.analysis.decision.requirements import corrected_view, decides_apart, leading
from evenhand.analysis.phrases import ABSENT, Units, count, measure_units, percent, units_of
from evenhand.core.records.protocol import Secondary
from evenhand.core.records.report import Report, SecondaryComparison, SecondaryReport, View
from evenhand.report.sections import cells, readings, wins
from evenhand.report.sections.blocks import (
    Block,
    Bullets,
    Cell,
    Heading,
    Table,
    counted,
    short,
    table,
)
from evenhand.report.sections.names import judge_meaning, sentence_level

_AMOUNTS: dict[str | None, str] = {
    "latency": "time that a reply took",
    "cost": "cost of a reply",
    "output_tokens": "number of tokens in a reply",
}


def declared(report: Report) -> list[tuple[Secondary, SecondaryReport]]:
    """Pair each secondary measure's rule with its results."""
    rules = report.protocol.secondary or ()
    return [(rule, report.secondary[rule.name]) for rule in rules if rule.name in report.secondary]


def meaning(rule: Secondary, measured: SecondaryReport) -> str:
    """Say what a secondary measure measures, and what an arm must show of it."""
    if rule.judge:
        text = judge_meaning(rule.judge)
        if rule.judge.signature:
            text += f" sacrebleu's signature is {rule.judge.signature}."
    elif rule.measure == "failures":
        text = "The share of replies that failed."
    else:
        which = f"{phrases.number(rule.quantile)} quantile of the" if rule.quantile else "mean"
        text = f"The {which} {_AMOUNTS[rule.measure]}."
    if rule.max_ratio is not None:
        ratio = phrases.number(rule.max_ratio)
        text += f" To be chosen, an arm must stay under {ratio} times the baseline's."
    elif rule.margin is not None:
        margin = measure_units(rule).gap(rule.margin)
        text += f" To be chosen, an arm must lose less than {margin}."
    return f"{text} {measured.note}" if measured.note else text


def value(rule: Secondary, measured: SecondaryReport, arm: str) -> str:
    """Word one arm's value on a secondary measure."""
    score = measured.arms[arm].score if arm in measured.arms else None
    if rule.measure == "cost":
        return phrases.dollars(score)
    units = measure_units(rule)
    return phrases.number(score) + units.unit if units.unit and score else units.score(score)


def glance(report: Report, arms: Collection[str] | None = None) -> Iterator[Block]:
    """Yield one table of every measure of every arm, and what each measure means."""
    judge, measures = report.protocol.judge, declared(report)
    if not measures or judge is None:
        return
    names = [name for name in report.arms if arms is None or name in arms]
    view, units = leading(report), units_of(report)
    primary = short(report.protocol.metric.primary or judge.name)
    meant = "Each task has its own judge." if report.tasks else judge_meaning(judge, report)
    if corrected_view(report):
        meant += f" Corrected by {phrases.ratings(report)}."
    if decides_apart(report):
        meant += " It counts failures as the decision does."
    scores = {name: units.score(one.score) for name, one in view.arms.items()}
    columns = [_beside(report, scores, {one.arm: one.verdict for one in view.comparisons})]
    for rule, measured in measures:
        words = {one.arm: one.guardrail or one.verdict for one in measured.comparisons}
        columns.append(_beside(report, {arm: value(rule, measured, arm) for arm in names}, words))
    yield Table(
        ["Arm", Cell(primary, "decides"), *(_title(rule) for rule, _ in measures)],
        [[cells.arm(report, arm), *(one.get(arm, ABSENT) for one in columns)] for arm in names],
    )
    others = (f"{_named(rule)}: {meaning(rule, measured)}" for rule, measured in measures)
    yield Bullets([f"{primary}: {meant}", *others], terms=True)


def _named(rule: Secondary) -> str:
    judge = rule.judge.name if rule.judge and rule.judge.name != rule.name else None
    return f"{short(rule.name)} ({short(judge)})" if judge else short(rule.name)


def _title(rule: Secondary) -> Cell:
    guards = rule.margin is not None or rule.max_ratio is not None
    level = ", sentence-level" if rule.judge and sentence_level(rule.judge) else ""
    return Cell(short(rule.name) + level, "guardrail" if guards else "shown only")


def _beside(report: Report, values: dict[str, str], words: Mapping[str, str]) -> dict[str, str]:
    said = {arm: cells.outcome(report, word) for arm, word in words.items()}
    return {
        arm: Cell(text, said[arm], said[arm].tone) if arm in said else text
        for arm, text in values.items()
    }


def secondary(report: Report) -> Iterator[Block]:
    """Yield the section on the secondary measures and their guardrails."""
    if not (measures := declared(report)):
        return
    yield (
        "Each is taken over the samples on which the baseline could be measured. A judge scores a "
        "refusal by its text, and a reply with no ruling gets its worst score."
    )
    if any(one.guardrail for _, measured in measures for one in measured.comparisons):
        yield (
            "A guardrail is a limit that an arm must keep in order to be chosen. It is met when "
            f"the whole {units_of(report).narrow} is within the limit, breached "
            "when the whole of it is beyond, and otherwise not proven, which often means that "
            "there are too few samples."
        )
    for rule, measured in measures:
        yield Heading(_named(rule))
        yield meaning(rule, measured)
        against = {one.arm: _against(report, rule, one) for one in measured.comparisons}
        header = list(next(iter(against.values()), {}))
        rows = (
            [
                cells.arm(report, arm),
                Cell(value(rule, measured, arm), view=_failures(rule, arm, estimate.score)),
                *(against[arm].values() if arm in against else [""] * len(header)),
            ]
            for arm, estimate in measured.arms.items()
        )
        if len((made := table(["Arm", "Value", *header], rows)).header) > 1:
            yield made
        for caveat in dict.fromkeys(one.caveat for one in measured.comparisons if one.caveat):
            arms = (short(one.arm) for one in measured.comparisons if one.caveat == caveat)
            yield f"On the guardrail for {phrases.listed(arms)}: {caveat}."


def _failures(rule: Secondary, arm: str, share: float | None) -> dict[str, str]:
    return {"status": "*", "in": arm} if rule.measure == "failures" and share else {}


def _against(report: Report, rule: Secondary, one: SecondaryComparison) -> dict[str, str]:
    """Make the cells that hold an arm against the baseline, by the titles of their columns."""
    units = replace(measure_units(rule), confidence=report.confidence)
    outcome = cells.outcome(report, one.guardrail or one.verdict)
    row: dict[str, str] = {"Guardrail" if one.guardrail else "Verdict": outcome}
    if rule.measure in _AMOUNTS and rule.margin is None:
        row["Times the baseline's"] = phrases.number(one.ratio)
        row[units.narrow] = Units(False).gap_interval(one.ratio_interval_90)
    else:
        row["Difference"] = units.difference(one.difference)
        if one.guardrail:
            row[units.narrow] = units.gap_interval(one.interval_90)
        else:
            row[units.wide] = units.gap_interval(one.interval)
    if rule.judge:
        view = {"arm": one.arm, "measure": rule.name}
        row["Improved"] = counted(one.n_improved, {"show": "improved", **view})
        row["Regressed"] = counted(one.n_regressed, {"show": "regressed", **view})
    needed = one.samples_needed if one.guardrail == "not_shown" else None
    row["What would settle it"] = phrases.enough(report, needed) if needed else ""
    return row


def corrected(report: Report) -> Iterator[Block]:
    """Yield the section on the scores as people's labels correct them."""
    if (labelled := report.corrected) is None:
        return
    given = phrases.ratings(report)
    rated = f"{given} on {count(labelled.n_labelled, 'sample')}"
    if labelled.withheld:
        yield f"The {rated} correct nothing, so the judge decides. {labelled.withheld}"
    else:
        yield (
            f"People's {rated} measure how far the judge errs on each arm, and the "
            "scores of all samples are corrected by that much. The corrected verdict decides."
        )
        yield from _both_readings(report, leading(report))
        if readings.anything_failed(report):
            yield readings.decided_on(report)
    if labelled.labels_needed:
        yield f"About {count(labelled.labels_needed, 'more labelled sample')} would settle it."
    if labelled.agreement is not None:
        yield f"The judge agrees with {percent(labelled.agreement)} of the {given}."
    yield from wins.agreement(report.raters, "output")
    rows = [
        [
            cells.arm(report, arm),
            counted(one.n, {"show": "labelled", "arm": arm}),
            percent(one.agreement),
            counted(one.too_high, {"show": "too-high", "arm": arm}),
            counted(one.too_low, {"show": "too-low", "arm": arm}),
        ]
        for arm, one in labelled.errors.items()
        if one.n or given == "labels"
    ]
    if rows:
        yield Table(["Arm", "Labelled", "Agreement", "Judged too high", "Judged too low"], rows)
    if labelled.vouched:
        yield "This assumes that the labelled samples were drawn at random, which was not checked."
    if labelled.n_outdated:
        yield f"Not counted: {count(labelled.n_outdated, 'label')} of other outputs or criteria."


def _both_readings(report: Report, labelled: View) -> Iterator[Block]:
    units, own = units_of(report), report.full_set
    yield table(
        ["Arm", "Corrected score", units.wide, "By the judge alone"],
        (
            [cells.arm(report, arm), *cells.estimate(one, units), units.score(own.arms[arm].score)]
            for arm, one in labelled.arms.items()
        ),
    )
    judged = {one.arm: one for one in own.comparisons}
    rows = [
        [short(one.arm), by, verdict, *cells.difference(one, units)]
        for first in labelled.comparisons
        for by, verdict, one in (
            ("Corrected", cells.outcome(report, first.verdict), first),
            ("The judge alone", cells.NOT_DECIDING, judged[first.arm]),
        )
    ]
    if rows:
        against = f"Against {short(labelled.comparisons[0].baseline)}"
        yield Table([against, "Reading", "Verdict", "Difference", units.wide], rows)
    if _scores_disagree(labelled, units):
        yield (
            "Go by the corrected difference, which is measured on pairs of outputs. Each arm's "
            "score is corrected separately, so subtracting the scores can give another figure."
        )


def _scores_disagree(view: View, units: Units) -> bool:
    """Return whether subtracting two scores would give another difference than the table's."""
    scores = {name: one.score or 0 for name, one in view.arms.items()}
    return any(
        units.gap(scores[one.arm] - scores[one.baseline]) != units.gap(one.difference)
        for one in view.comparisons
    )
