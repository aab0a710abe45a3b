"""Makes the sections that say what was found."""

from collections.abc import Iterator

from evenhand.analysis import phrases
from evenhand.analysis.decision.requirements import (
    corrected_view,
    decides_apart,
    intersection,
    is_held_to_length,
    leading,
    without_outages,
)
from evenhand.analysis.phrases import (
    ABSENT,
    BLANK,
    OTHER,
    count,
    kind_of,
    percent,
    units_of,
)
from evenhand.core.records.report import ArmReport, Comparison, Report, Slice, View
from evenhand.core.records.results import BREAKS_SCHEMA
from evenhand.report.sections import cells, names, readings
from evenhand.report.sections.blocks import Block, Heading, Quoting, Table, counted, short, table
from evenhand.report.sections.readings import anything_failed, repeats

MOST_CLASSES = 20
"""A wider confusion matrix cannot be read, and is left to report.json."""


def findings(report: Report) -> Iterator[Block]:
    """Yield the section on the audit's findings."""
    rows = [[one.level, one.code, one.text] for one in report.findings]
    yield Table(["Level", "Code", "What was seen"], rows) if rows else "None."


def _view(report: Report, view: View, counts: str) -> Iterator[Block]:
    """Yield a view's two tables. It `counts` the `common` samples, the `full` set or `decision`."""
    units = units_of(report)
    chosen = {"show": {"common": "common", "full": "all", "decision": "counted"}[counts]}
    yield table(
        ["Arm", "N", "Score", units.wide],
        (
            [cells.arm(report, name), counted(arm.n, chosen), *cells.estimate(arm, units)]
            for name, arm in view.arms.items()
        ),
    )
    if not view.comparisons:
        return
    p_name = "p (Holm)" if len(view.comparisons) > 1 or report.earlier_tries else "p"
    against = f"Against {short(view.comparisons[0].baseline)}"
    among = {} if counts == "common" else {"set": counts}
    rows = (
        [
            short(one.arm),
            cells.NOT_DECIDING if corrected_view(report) else cells.outcome(report, one.verdict),
            *cells.difference(one, units),
            phrases.p_value(one.p_adjusted),
            counted(one.n_improved, {"show": "improved", "arm": one.arm, **among}),
            counted(one.n_regressed, {"show": "regressed", "arm": one.arm, **among}),
        ]
        for one in view.comparisons
    )
    header = [against, "Verdict", "Difference", units.wide, p_name]
    yield table([*header, "Improved", "Regressed"], rows)
    yield from () if corrected_view(report) else readings.pairing(report)
    methods = "; ".join(dict.fromkeys(names.method(one.method) for one in view.comparisons))
    yield (
        "Improved and Regressed count the samples on which an arm did better or worse than the "
        f"baseline. Statistical method: {methods}."
    )


def scores(report: Report) -> Iterator[Block]:
    """Yield the section on the scores that the decision goes by, or else the judge's own."""
    apart = decides_apart(report)
    if report.scale is None or not (report.n_common or apart):
        return
    better = "Lower" if units_of(report).lower_is_better else "Higher"
    what, several = names.aggregate(report), "".join(f"{one} " for one in repeats(report))
    if apart:
        start = f"A score is the {what}. {readings.decided_on(report)}"
        outages = report.qualifying and report.qualifying.n_baseline_outages
        view, counts = leading(report), "decision" if outages else "full"
    else:
        if several and anything_failed(report):
            several += "It is ok if any of them is, so it can count here though one failed. "
        whose = "The judge's own" if report.corrected else "The"
        start = f"{whose} {what} on the intersection: the samples that are ok in every arm."
        if anything_failed(report) and report.comparisons and not report.corrected:
            start += f" {readings.decided_on(report)}"
        view, counts = intersection(report), "common"
    yield (
        f"{start} {several}{'Each task weighs the same. ' * bool(report.tasks)}{better} is better. "
        f"A {units_of(report).wide} holds the values that the samples leave plausible."
    )
    yield from _view(report, view, counts)
    yield from names.signature(report)


def samples(report: Report) -> Iterator[Block]:
    """Yield the section on each arm's statuses, and the reasons for failures."""
    words = sorted({word for arm in report.arms.values() for word in arm.status_counts} - {"ok"})
    yield (
        "The manifest lists the study's samples, and each ends in a status on every arm. "
        "Any status but ok is a failure."
    )
    for said in repeats(report):
        yield f"{said} Each is a row, and the sample is ok if any of them is."
    yield from readings.replicates_fail(report)
    yield Table(
        ["Arm", "Manifest", "ok", *map(short, words), "Retried", "Intersection"],
        [
            [
                cells.arm(report, name),
                counted(report.n_manifest, {"show": "all"}),
                *(
                    counted(arm.status_counts.get(word, 0), {"status": word, "in": name})
                    for word in ("ok", *words)
                ),
                counted(arm.n_retried, {"retried": "yes", "in": name}),
                counted(report.n_common, {"show": "common"}),
            ]
            for name, arm in report.arms.items()
        ],
    )
    reasons = [
        [cells.arm(report, name), *_failures(name, arm, kind)]
        for name, arm in report.arms.items()
        for kind in arm.failure_kinds
    ]
    if reasons:
        if report.protocol.replicated or any(repeats(report)):
            yield "The next table counts calls, of which a sample has several."
        yield Table(["Arm", "Reason for a failure", "Failed calls"], reasons)
    if any(BREAKS_SCHEMA in arm.failure_kinds for arm in report.arms.values()):
        yield (
            "To score a reply that breaks the schema as wrong, set failures.unparsable=wrong. "
            "That makes no new call."
        )


def _failures(name: str, arm: ArmReport, kind: str) -> list[str]:
    """Make the cells for one kind of failure: its reason, which only the page quotes, and count."""
    rows = arm.failure_kinds[kind]
    reason = next((one for one in arm.reasons if kind_of(one) == kind), None)
    if reason is None:
        return [kind, f"{rows:,}"]
    if arm.reasons[reason] == rows:
        return [Quoting(reason), counted(rows, {"reason": reason, "in": name})]
    return [Quoting(f"{kind} (such as {reason})"), f"{rows:,}"]


def full_set(report: Report) -> Iterator[Block]:
    """Yield the section on the scores with failed samples counted as worst."""
    if report.worst_score is None:
        return
    if not anything_failed(report):
        yield "Nothing failed, so the full set of samples is the intersection."
        return
    if report.comparisons and not corrected_view(report):
        return  # `other_counts` has its differences.
    n = count(report.n_manifest - report.n_user_failed, "sample")
    which = (
        f"The {n} on which the simulated user did not fail" if report.n_user_failed else f"All {n}"
    )
    yield (
        f"{which}, with each failure given the worst score "
        f"({phrases.number(report.worst_score)}), so that no arm gains by failing on hard samples."
    )
    yield from _view(report, report.full_set, "full")


def other_counts(report: Report) -> Iterator[Block]:
    """Yield the section on what other ways to count failures would give."""
    units, leads = units_of(report), leading(report).comparisons
    if not anything_failed(report) or not leads:
        return
    rows = [
        [short(one.arm), way, f"{one.n:,}", *cells.difference(one, units)]
        for at in range(len(leads))
        for way, one in _other_ways(report, at)
    ]
    if not rows:
        return
    yield "These figures count failures in other ways than the decision does, and do not decide."
    if any(without_outages(one) is not one for one in leads):
        yield (
            "An arm's own errors and timeouts lower its score, so they can keep it from being "
            "chosen. Its verdict is worse only if it also loses without them."
        )
    against = f"Against {short(leads[0].baseline)}"
    yield Table([against, "What is counted", "N", "Difference", units.wide], rows)
    if decides_apart(report) and report.n_common:
        yield Table(
            ["Arm", f"Score on {readings.answered(report)}"],
            [
                [cells.arm(report, name), units.score(arm.score)]
                for name, arm in report.arms.items()
            ],
        )


def _other_ways(report: Report, at: int) -> Iterator[tuple[str, Comparison]]:
    """Yield each way to count one arm's failures that gives other figures than those before it."""
    lead = leading(report).comparisons[at]
    ways = {"All but either arm's errors and timeouts": without_outages(lead)}
    if not corrected_view(report):
        ways = {
            "Only samples that every arm answered": report.comparisons[at],
            **ways,
            "All, with every failure given the worst score": report.full_set.comparisons[at],
        }
    seen = {(lead.n, lead.difference)}
    for way, one in ways.items():
        if one.n and (one.n, one.difference) not in seen:
            seen.add((one.n, one.difference))
            yield way, one


def ranking(report: Report) -> Iterator[Block]:
    """Yield the section that ranks the arms."""
    if not report.ranking or report.level == "critical":
        return
    rows = (
        [
            cells.arm(report, rank.arm),
            " to ".join(map(str, dict.fromkeys(report.arms[rank.arm].rank_interval or [ABSENT]))),
            "" if decides_apart(report) else units_of(report).score(report.arms[rank.arm].score),
            "no" if rank.tied_with_best else "yes",
            phrases.dollars(report.arms[rank.arm].cost.usd),
        ]
        for rank in report.ranking
    )
    if corrected_view(report):
        yield "These ranks are by the judge alone. The decision uses the corrected scores."
    if is_held_to_length(report):
        yield "A score is the raw win rate, but a lead counts only if it holds at equal length."
    yield (
        "A rank is a range where the samples cannot tell arms apart. The top score of many is "
        "partly luck."
    )
    yield from readings.not_deciding(report)
    yield table(["Arm", "Rank", "Score", "Clearly behind the best", "Cost"], rows)


def curve(report: Report) -> Iterator[Block]:
    """Yield the section on the checkpoints' scores, by training step."""
    units = units_of(report)
    rows = [
        [f"{at.step:,}", cells.arm(report, at.arm), *cells.estimate(at, units)]
        for at in report.curve
    ]
    if rows:
        yield from readings.not_deciding(report)
        yield table(["Step", "Arm", "Score", units.wide], rows)


def steps(report: Report) -> Iterator[Block]:
    """Yield the section on the scores after each step of a strategy."""
    units = phrases.judge_units(report.scale)
    rows = [
        [cells.arm(report, name), str(step), *cells.estimate(estimate, units)]
        for name, arm in report.arms.items()
        for step, estimate in enumerate(arm.steps, 1)
    ]
    if rows:
        yield "The score after each answer. A sample that stopped early keeps its last score."
        yield from readings.not_deciding(report)
        yield table(["Arm", "Step", "Score", units_of(report).wide], rows)


def labels(report: Report) -> Iterator[Block]:
    """Yield the section on each arm's confusion of labels."""
    labelled = {name: arm.labels for name, arm in report.arms.items() if arm.labels}
    yield from readings.not_deciding(report) if labelled else ()
    if labelled and report.sealed:
        rows = [[cells.arm(report, name), f"{one.macro_f1:.3f}"] for name, one in labelled.items()]
        yield Table(["Arm", "Macro-F1"], rows)
        return
    for name, found in labelled.items():
        confusion = found.confusion
        given = list(dict.fromkeys([*confusion, *(to for row in confusion.values() for to in row)]))
        given = given if len(given) <= MOST_CLASSES else []
        yield Heading(f"{cells.arm(report, name)}: macro-F1 {found.macro_f1:.3f}")
        chosen = {"show": "common", "in": name}
        yield Table(
            ["True label", "Recall", *(f"Given {short(label)}" for label in given)],
            [
                [
                    short(true),
                    percent(found.recall[true]),
                    *(
                        counted(row.get(to, 0), {**chosen, "truth": true, "given": to})
                        for to in given
                    ),
                ]
                for true, row in confusion.items()
            ],
        )


def breakdown(report: Report) -> Iterator[Block]:
    """Yield the section that splits the scores by a column."""
    if not report.breakdown:
        return
    yield "Among many slices, some differ by chance. Treat these as leads, not as verdicts."
    yield from readings.not_deciding(report)
    units = units_of(report)
    for column in dict.fromkeys(part.column for part in report.breakdown):
        rows = []
        for part in (part for part in report.breakdown if part.column == column):
            gaps = {one.arm: cells.difference(one, units) for one in part.comparisons}
            rows += [
                [
                    short(part.value),
                    cells.arm(report, name),
                    counted(arm.n, _sliced(part)),
                    units.score(arm.score),
                    *gaps.get(name, ["", ""]),
                ]
                for name, arm in part.arms.items()
            ]
        yield Table([short(column), "Arm", "N", "Score", "Difference", units.wide], rows)


def _sliced(part: Slice) -> dict[str, str]:
    if part.value == OTHER:
        return {}
    return {
        "show": "common",
        "column": part.column,
        "value": "" if part.value == BLANK else part.value,
    }
