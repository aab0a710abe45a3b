"""Makes the sections that say what was found."""

from collections.abc import Iterator

from evenhand.analysis import phrases
from evenhand.analysis.decision.requirements import corrected_view, is_held_to_length
from evenhand.analysis.phrases import (
    ABSENT,
    BLANK,
    OTHER,
    count,
    kind_of,
    listed,
    percent,
    units_of,
)
from evenhand.core.records.report import ArmReport, Comparison, Qualifying, Report, Slice, View
from evenhand.core.records.results import BREAKS_SCHEMA
from evenhand.report.sections import cells, names
from evenhand.report.sections.blocks import Block, Heading, Quoting, Table, counted, short, table
from evenhand.report.sections.readings import (
    anything_failed,
    intersection,
    repeats,
    why_not_deciding,
)

MOST_CLASSES = 20
"""A wider confusion matrix cannot be read, and is left to report.json."""


def findings(report: Report) -> Iterator[Block]:
    """Yield the section on the audit's findings."""
    rows = [[one.level, one.code, one.text] for one in report.findings]
    yield Table(["Level", "Code", "What was seen"], rows) if rows else "None."


def _view(report: Report, view: View, *, full: bool) -> Iterator[Block]:
    units, chosen = units_of(report), {"show": "all" if full else "common"}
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
    among = {"set": "full"} if full else {}
    rows = (
        [
            short(one.arm),
            cells.outcome(report, one.verdict),
            *cells.difference(one, units),
            phrases.p_value(one.p_adjusted),
            counted(one.n_improved, {"show": "improved", "arm": one.arm, **among}),
            counted(one.n_regressed, {"show": "regressed", "arm": one.arm, **among}),
        ]
        for one in view.comparisons
    )
    header = [against, "Verdict", "Difference", units.wide, p_name]
    yield table([*header, "Improved", "Regressed"], rows)
    if not full and (why := why_not_deciding(report)):
        yield why
    methods = listed(dict.fromkeys(one.method for one in view.comparisons))
    counts = (
        "Improved and Regressed count the samples on which an arm did better or worse than the "
        "baseline. "
    )
    yield f"{'' if full else counts}Method: {methods}."


def scores(report: Report) -> Iterator[Block]:
    """Yield the section on the scores over the samples that every arm answered."""
    if report.scale is None or not report.n_common:
        return
    better = "Lower" if units_of(report).lower_is_better else "Higher"
    what, several = names.aggregate(report), "".join(f"{one} " for one in repeats(report))
    if several and anything_failed(report):
        several += "It is ok if any of them is, so it can count here though a row of it failed. "
    whose = "The judge's own" if report.corrected else "The"
    yield (
        f"{whose} {what} on the intersection: the samples that are ok in every arm. {several}"
        f"{'Each task weighs the same. ' * bool(report.tasks)}{better} is better. "
        f"A {units_of(report).wide} holds the values that the samples leave plausible."
    )
    view = intersection(report)
    yield from _view(report, view, full=False)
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
        yield Table(["Arm", "Reason for a failure", "Rows"], reasons)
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
    n = count(report.n_manifest - report.n_user_failed, "sample")
    which = (
        f"The {n} on which the simulated user did not fail" if report.n_user_failed else f"All {n}"
    )
    yield (
        f"{which}, a failure given the worst score "
        f"({phrases.number(report.worst_score)}), so that no arm gains by failing on hard samples."
    )
    yield from _view(report, report.full_set, full=True)


def outages(report: Report) -> Iterator[Block]:
    """Show the comparisons that decide, where outages make them differ from the full set's."""
    view, units = report.qualifying, units_of(report)
    if not view or not view.comparisons or not had_outages(report):
        return
    n = view.n_baseline_outages
    yield (
        "An outage is an error, a timeout, or a row or score that is absent. It says nothing about "
        "a model, so no arm may gain by another's. The decision and the gate leave out the "
        f"baseline's outages ({'on ' + count(n, 'sample') if n else 'it had none'}), and give "
        "every other failure the worst score. That is hard on an arm with outages of its own, so "
        "it is called worse only if it is worse with those left out too."
    )
    rows = []
    for one in view.comparisons:
        readings: dict[str, Comparison | None] = {
            "The baseline's (decides)": one,
            "Both arms'": one.without_outages,
        }
        rows += [
            [
                short(one.arm),
                left_out,
                f"{found.n:,}",
                cells.outcome(report, found.verdict),
                *cells.difference(found, units),
            ]
            for left_out, found in readings.items()
            if found
        ]
    against = f"Against {short(view.comparisons[0].baseline)}"
    yield Table([against, "Outages left out", "N", "Verdict", "Difference", units.wide], rows)


def had_outages(report: Report) -> bool:
    """Say whether the baseline, or an arm that is compared with it, had any outage."""
    view = report.qualifying or Qualifying()
    return bool(view.n_baseline_outages) or any(one.without_outages for one in view.comparisons)


def ranking(report: Report) -> Iterator[Block]:
    """Yield the section that ranks the arms."""
    if not report.ranking or report.level == "critical":
        return
    rows = (
        [
            cells.arm(report, rank.arm),
            " to ".join(map(str, dict.fromkeys(report.arms[rank.arm].rank_interval or [ABSENT]))),
            units_of(report).score(report.arms[rank.arm].score),
            "no" if rank.tied_with_best else "yes",
            phrases.dollars(report.arms[rank.arm].cost.usd),
        ]
        for rank in report.ranking
    )
    if corrected_view(report):
        yield f"These ranks are by the judge alone. {why_not_deciding(report)}"
    if is_held_to_length(report):
        yield "A score is the raw win rate, but a lead counts only if it holds at equal length."
    yield (
        "The best and the worst rank that the intersection allows each arm. "
        "The best of many is flattered by chance."
    )
    yield table(["Arm", "Rank", "Score", "Shown to be behind the best", "Cost"], rows)


def curve(report: Report) -> Iterator[Block]:
    """Yield the section on the checkpoints' scores, by training step."""
    units = units_of(report)
    rows = [
        [f"{at.step:,}", cells.arm(report, at.arm), *cells.estimate(at, units)]
        for at in report.curve
    ]
    if rows:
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
        yield table(["Arm", "Step", "Score", units_of(report).wide], rows)


def labels(report: Report) -> Iterator[Block]:
    """Yield the section on each arm's confusion of labels."""
    labelled = {name: arm.labels for name, arm in report.arms.items() if arm.labels}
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
