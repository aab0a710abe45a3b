"""The findings that follow from the verdicts."""

import dataclasses
from collections.abc import Iterator, Sequence
from math import inf

import numpy as np
from msgspec.structs import replace

from evenhand.analysis.align import Aligned, AlignedArm
from evenhand.analysis.decision.requirements import corrected_view, leading, without_outages
from evenhand.analysis.decision.verdicts import by_task, view_of
from evenhand.analysis.findings import finding
from evenhand.analysis.phrases import (
    LOST_TO_LENGTH,
    OVER_REPLICATES,
    count,
    in_task,
    lacks_groups,
    listed,
    number,
    percent,
    ratings,
    units_of,
)
from evenhand.analysis.scores import as_aggregated, both_sets
from evenhand.analysis.stats.estimator import Estimator
from evenhand.core.records.findings import Finding
from evenhand.core.records.report import Comparison, Report, View


def policy_flips_verdict(report: Report, excluded: Sequence[str]) -> Iterator[Finding]:
    """Find a verdict that changes when the failed samples are counted."""
    units = units_of(report)

    def figures(one: Comparison) -> str:
        return f"{units.difference(one.difference)} ({units.gap_interval(one.interval)})"

    for narrow, full in zip(report.comparisons, report.full_set.comparisons, strict=True):
        if narrow.n and narrow.verdict != full.verdict:
            message = (
                f"How failures are counted could change the verdict on {narrow.arm} against "
                f"{narrow.baseline}. The difference is {figures(narrow)} on the "
                f"{count(narrow.n, 'sample')} that every arm answered, and {figures(full)} on all "
                f"{full.n:,} with every failure given the worst score. Go by the decision, and "
                "remove the cause of the failures."
            )
            yield finding("policy_flips_verdict", narrow.arm, message, excluded)


def format_decides_verdict(study: Aligned, report: Report) -> Iterator[Finding]:
    """Find a verdict that would change if an output that contains the reference were right."""
    held = {arm.name: arm.ok_rows & arm.rows["holds_reference"].to_numpy() for arm in study.arms}
    if report.scale is None or not any(rows.any() for rows in held.values()):
        return

    def lenient(arm: AlignedArm) -> AlignedArm:
        scores = np.where(held[arm.name], 1.0, arm.rows["score"])
        return dataclasses.replace(arm, rows=arm.rows.assign(score=scores))

    reread = dataclasses.replace(study, arms=tuple(map(lenient, study.arms)))
    scores = as_aggregated(reread, both_sets(reread, report.scale)[0])
    views: dict[str | None, View] = {None: view_of(scores, study.protocol.metric.margin)}
    views.update(by_task(reread, scores).items())
    changed = [
        (task, now, then)
        for task, view in views.items()
        for now, then in zip(
            report.tasks[task].comparisons if task else report.comparisons,
            view.comparisons,
            strict=True,
        )
        if now.verdict != then.verdict
    ]
    if not changed:
        return
    task, now, then = changed[0]
    inside = np.isin(np.arange(len(study.samples)), study.tasks[task]) if task else True
    samples = {arm.name: arm.having(held[arm.name]) & inside for arm in study.arms}
    most = max(samples, key=lambda name: (name in (now.arm, now.baseline), samples[name].sum()))
    more = f" So would {count(len(changed) - 1, 'more verdict')}." if changed[1:] else ""
    beside = [one.name for one in study.protocol.secondary or () if one.judge]
    remedy = (
        f"Check the secondary measure{'s' * (len(beside) > 1)} {listed(beside)} too."
        if beside
        else "If the format does not matter, set `extract` or use the judge `contains`; "
        "if it does, declare `contains` as a secondary judge."
    )
    message = (
        f"The format decides the verdict{in_task(task)}: {most} gives the reference among other "
        f"words in {count(samples[most].sum(), 'sample')}, which `exact` counts as wrong. If "
        f"those counted as right, the verdict on {now.arm} would change from {now.verdict} to "
        f"{then.verdict}.{more} {remedy}"
    )
    found = finding("format_decides_verdict", most, message, study.first_ids(samples[most]))
    yield replace(found, level="note") if beside else found


def length_decides_verdict(report: Report) -> Iterator[Finding]:
    """Report each arm whose win or loss under a pairwise judge does not survive length control."""
    for one in report.comparisons:
        found = report.length_control.get(one.arm)
        if found and one.verdict == "inconclusive" and one.method == LOST_TO_LENGTH:
            message = (
                f"{one.arm} wins {percent(found.raw.score)} of the time against {one.baseline}, "
                f"with replies {number(found.ratio, 2)} times as long. That may not hold at "
                "equal length, and a model judge tends to like long replies, so no winner is "
                "named. Ask both arms for one length, have people vote (`label --pairwise`), or "
                "set metric.length_counts=true if length may count."
            )
            yield finding("length_decides_verdict", one.arm, message)


def tied_medians(scores: Estimator) -> Iterator[Finding]:
    """Report it where so many scores are equal that a median could hide a change."""
    if scores.tied and len(scores.values) > 1:
        message = (
            f"The scores of {listed(scores.tied)} take few values, so the median can stay put "
            "while many scores fall or rise. It shows no arm to be equivalent or not worse. Use "
            "metric.aggregate=mean or win_rate."
        )
        yield finding("tied_medians", None, message)


def judge_biased(report: Report) -> Iterator[Finding]:
    """Report it where people's labels show that the judge favours an arm.

    Only the first is named.
    """
    if not (corrected := corrected_view(report)):
        return
    biased = [
        (own, true)
        for own, true in zip(report.full_set.comparisons, corrected.comparisons, strict=True)
        if true.interval and not true.interval[0] <= (own.difference or 0) <= true.interval[1]
    ]
    if not biased:
        return
    (own, true), units = biased[0], units_of(report)
    agrees = (
        f"{percent(corrected.errors[arm].agreement)} in {arm}"
        for arm in (own.arm, own.baseline)
        if corrected.errors[arm].n
    )
    more = f" The same goes for {listed(one.arm for one, _ in biased[1:])}." if biased[1:] else ""
    message = (
        f"For {own.arm} against {own.baseline}, the judge gives a difference of "
        f"{units.difference(own.difference)}, outside the interval that people's "
        f"{ratings(report)} give ({units.gap_interval(true.interval)}). Its agreement with them "
        f"is {listed(agrees) or 'not known'}.{more} More samples would not fix that. Go by the "
        "corrected verdict, and correct the judge."
    )
    yield finding("judge_biased", None if more else own.arm, message)


def underpowered(report: Report) -> Iterator[Finding]:
    """Report the verdicts that are inconclusive for lack of samples, all in one note."""
    unsettled = [
        one
        for one in leading(report).comparisons
        if one.verdict == "inconclusive" and one.n and one.method != LOST_TO_LENGTH
        # Otherwise it is the arm's own outages that leave it open.
        if one.detectable or without_outages(one) is one
    ]
    if not unsettled:
        return
    first, alone, units = unsettled[0], len(unsettled) == 1, units_of(report)
    largest = 1 if units.shares else inf
    sizes = [one.detectable for one in unsettled if one.detectable and one.detectable <= largest]
    more = "groups" if lacks_groups(report) else "samples"
    more = f"replicates or {more}" if first.method.endswith(OVER_REPLICATES) else more
    size = count(first.n, "sample")
    size += f" in {count(report.n_groups, 'group')}" if report.n_groups else ""
    reach = (
        f"a difference must be about {units.gap(min(sizes))} or more to be found 80% of the "
        f"time. Add {more} to find a smaller one"
        if sizes
        else f"no difference could reliably be found. Add {more}"
    )
    message = (
        f"The verdict on {listed(one.arm for one in unsettled)} is inconclusive, which does not "
        f"mean equal: with {size}, {reach}."
    )
    yield finding("underpowered", first.arm if alone else None, message)


def protocol_amended(report: Report) -> Iterator[Finding]:
    """Report it where the rules changed after results existed."""
    if report.amendments:
        changes = [change for amendment in report.amendments for change in amendment.changes]
        remedy = (
            "This run only explores, so keep the rules fixed from here and let the held-out part "
            "decide."
            if report.exploring
            else "Confirm this verdict on new samples, under a new `name`."
        )
        message = (
            f"The rules changed after results existed: {listed(changes)}. Rules chosen with the "
            "results in view can favour either arm. The report gives the verdict before each "
            f"change. {remedy}"
        )
        yield finding("protocol_amended", None, message)
