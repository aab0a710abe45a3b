"""Makes the sections that say how the study was run."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import UNSET

from evenhand.analysis import phrases
from evenhand.analysis.phrases import ABSENT, count, listed, percent, setting, units_of
from evenhand.core.records.protocol import AMOUNTS
from evenhand.core.records.report import Cost, Report
from evenhand.report.sections import cells, names
from evenhand.report.sections.blocks import Block, Bullets, Cell, Table, short, table

_ENDINGS = {
    "done": "Done",
    "turn_limit": "Cut off at the turn limit",
    "tool_call": "Ended on a tool call",
    "failed": "Failed",
}


def conversations(report: Report) -> Iterator[Block]:
    """Yield the section on how each arm's conversations ended."""
    arms = {name: arm.endings for name, arm in report.arms.items() if arm.endings}
    if not arms:
        return
    rows = [
        [cells.arm(report, name), *(_whole(endings.get(kind, 0)) for kind in _ENDINGS)]
        for name, endings in arms.items()
    ]
    yield Table(["Conversations of", *_ENDINGS.values()], rows)
    if any("turn_limit" in endings for endings in arms.values()):
        yield "One that was cut off is judged on its turns so far. For more, raise strategy.n."


def cost(report: Report) -> Iterator[Block]:
    """Yield the section on each arm's calls, tokens, cost and latency."""
    tokens = ["Input tokens", "Output tokens", "Thinking tokens"]
    seconds = ["Median latency (s)", "95th percentile (s)"]
    rows = [
        [
            cells.arm(report, name),
            *_spent(arm.cost),
            percent(arm.cap_hit_rate),
            percent(arm.tool_error_rate),
        ]
        for name, arm in report.arms.items()
    ]
    others = {"(the judge)": report.judge_cost, "(the simulated user)": report.user_cost}
    rows += [[name, *_spent(spent), ABSENT, ABSENT] for name, spent in others.items() if spent]
    made = table(["Arm", "Calls", *tokens, "Cost", *seconds, "Hit a cap", "Tool errors"], rows)
    if len(made.header) > 1:
        yield made
    if any(rule.measure in AMOUNTS for rule in report.protocol.secondary or ()):
        yield (
            "These figures count every reply that was recorded. Those under Other measures, which "
            "the guardrails go by, count only the samples on which all arms can be compared."
        )


def _spent(cost: Cost) -> list[str]:
    usage = cost.usage
    return [
        *map(_whole, (cost.calls, usage.input_tokens, usage.output_tokens, usage.thinking_tokens)),
        phrases.dollars(cost.usd),
        *map(phrases.number, (cost.latency_median_s, cost.latency_p95_s)),
    ]


def _whole(value: int | None) -> str:
    return ABSENT if value is None else f"{value:,}"


def amendments(report: Report) -> Iterator[Block]:
    """Yield the section on rules that changed after results existed."""
    rows = [
        [
            "; ".join(amendment.changes),
            "; ".join(f"{arm}: {verdict}" for arm, verdict in amendment.verdicts_before.items()),
            amendment.conclusion_before,
        ]
        for amendment in report.amendments
    ]
    if rows:
        yield Table(["Change", "Verdict before", "Conclusion before"], rows)


def early_stop(report: Report) -> Iterator[str]:
    """Yield the section on where the study stopped early, and what that saved."""
    if (stopped := report.stopped) is None:
        return
    left = stopped.of - stopped.n
    saved = f"{percent(left / stopped.of)} of the calls"
    prices = [arm.cost.usd for arm in report.arms.values()]
    if None not in prices and (usd := sum(filter(None, prices))):
        saved += f", or about {phrases.dollars(usd * left / stopped.n)}"
    yield (
        f"The study stopped after {stopped.n:,} of {count(stopped.of, 'sample')}, which saved "
        f"{saved}."
    )
    yield stopped.reason
    yield (
        "The intervals are corrected for stopping early, but an early estimate tends to be too "
        "large. Samples that were never called do not count as failures, and are in no table."
    )


def controls(report: Report) -> Iterator[Block]:
    """Yield the section on how each judge did on its controls."""
    rows = (
        [
            short(tried.secondary or tried.task or tried.judge.name),
            one.kind,
            one.must,
            f"{one.passed:,} of {one.total:,}",
            one.waived or ABSENT,
        ]
        for tried in filter(None, (report.controls, *report.other_controls))
        for one in tried.outcomes
    )
    header = ["Task or measure" if report.tasks else "Judge", "Control", "The judge must"]
    made = table([*header, "Passed", "Waived"], rows)
    if made.rows:
        yield (
            "A control is a reply that is known to be right or wrong. A judge is tried on these "
            "first, to show that it can fail a bad reply."
        )
        yield made


def reviews(report: Report) -> Iterator[Block]:
    """Yield the section on what reviewers made of the judge's rulings."""
    if report.reviews is None:
        return
    read = report.reviews.current
    overruled = [one for one in read if not one.agrees]
    if not read:
        yield "No output has been checked by eye. To read some, run: evenhand review"
    else:
        yield (
            f"A reader checked {count(len(read), 'output')} with the arm's name hidden, and "
            f"overruled the judge on {len(overruled):,}. The best and the worst outputs are among "
            "them on purpose, so this is not the judge's error rate."
        )
        totals = [Counter(one.arm for one in some) for some in (read, overruled)]
        rows = [
            [cells.arm(report, name), *(f"{total[name]:,}" for total in totals)]
            for name in report.arms
        ]
        yield Table(["Arm", "Read", "Overruled"], rows)
    remarked = (
        [
            Cell(short(one.sample_id), view={"sample": one.sample_id}),
            short(one.arm),
            "agreed" if one.agrees else "overruled",
            one.note or ABSENT,
        ]
        for one in read
        if one.note or not one.agrees
    )
    if (made := table(["Sample", "Arm", "The reader", "Note"], remarked)).rows:
        yield made
    if outdated := report.reviews.n_outdated:
        yield f"Not counted: {count(outdated, 'review')} of an earlier output or ruling."


def protocol(report: Report) -> Iterator[Block]:
    """Yield the section on the study's rules, and on what each arm sent."""
    rules, policy = report.protocol, report.protocol.failure_policy
    judge, metric = rules.judge, rules.metric
    tasks = rules.tasks or ()
    apart = any(task.source or task.judge not in (None, judge) for task in tasks)
    facts = {
        "Mode": rules.mode,
        "Arms may differ in": listed(rules.varies, most=50) or "nothing",
        "Manifest": f"{count(report.n_manifest, 'sample')}, SHA-256 {report.manifest}",
        "Source": rules.source,
        "Leakage": rules.leakage,
        "Preprocessing": rules.preprocess and _settings(rules.preprocess),
        "Judge": judge and not apart and f"{judge.name}, over {judge.operands}",
        "The judge's model": judge and judge.model,
        "The judge's criteria": judge and names.criteria(judge),
        "Margin": metric.margin and units_of(report).gap(metric.margin),
        "Planned looks": metric.looks and f"after {listed(map(_whole, metric.looks))} samples",
        "Samples are grouped by": metric.cluster,
        "Failures": f"a truncated output is {policy.truncated}, an unparsable one is "
        f"{policy.unparsable}, and thinking alone is {policy.thinking_only}",
    }
    yield Bullets([f"{name}: {value}" for name, value in facts.items() if value], terms=True)
    if apart:
        yield table(
            ["Task", "Samples", "Judge", "Source"],
            (
                [
                    short(task.name),
                    f"{task.n_samples:,}",
                    task.judge.name if task.judge else ABSENT,
                    task.source or ABSENT,
                ]
                for task in tasks
            ),
        )
    rows = []
    for spec in rules.arms:
        arm = report.arms[spec.name]
        weights = (
            " ".join(filter(None, (one.digest and one.digest[:19], one.quantisation)))
            for one in arm.served.identities
        )
        known = [
            cells.arm(report, spec.name),
            _of_runs(run.model_id for run in spec.runs),
            spec.route,
            spec.access,
            listed(arm.served.models),
            listed(dict.fromkeys(filter(None, weights))),
            listed(dict.fromkeys(filter(None, (one.server for one in arm.served.identities)))),
            _of_runs(run.system for run in spec.runs),
            _of_runs(run.prompt for run in spec.runs),
            _of_runs(_settings(run.shots or {}) for run in spec.runs),
            _of_runs(str(run.choices_seed) for run in spec.runs if run.choices_seed is not UNSET),
            spec.strategy,
            f"{spec.user.model or 'A model'}, as {spec.user.name}" if spec.user else None,
            _settings(arm.params or {}),
        ]
        rows.append([cell or ABSENT for cell in known])
    model = ["Model", "Route", "Access", "Served as", "Weights", "Server"]
    sent = ["System", "Prompt", "Examples", "Seed of the options", "Strategy", "Simulated user"]
    yield table(["Arm", *model, *sent, "Parameters sent"], rows)


def _of_runs(values: Iterable[str | None]) -> str:
    """Join the distinct values that an arm's replicates have."""
    return "; ".join(dict.fromkeys(filter(None, values)))


def _settings(values: dict[str, object]) -> str:
    return ", ".join(f"{key}={setting(value)}" for key, value in sorted(values.items()))


def unaligned(report: Report) -> Iterator[Block]:
    """Yield the section on what could not be made equal between the arms."""
    if rows := [
        [short(one.arm), one.item, one.note, one.favours or ABSENT]
        for one in report.protocol.unaligned
    ]:
        yield "What could not be made equal between the arms."
        yield table(["Arm", "Item", "Note", "Favours"], rows)


def blind_spots(report: Report) -> Iterator[Block]:
    """Yield the section on what the judge cannot see."""
    if report.blind_spots:
        yield Bullets(report.blind_spots)
