"""Small studies for tests of the analysis and the report."""

import re

from evenhand.analysis.conclude import RunData, conclude
from evenhand.analysis.frames import SampleRow, arm_table, sample_table
from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.protocol import ArmProtocol, Metric, Protocol
from evenhand.core.records.rows import Row
from evenhand.report.files import write_report
from evenhand.report.formats.numbers import numbers_tex

JUDGE = JudgeInfo("exact")


def rows(scores, **fields):
    """A row for each score, where None is an error. A callable field gets the row's number."""
    made = []
    for i, score in enumerate(scores):
        values = {
            "sample_id": f"q{i}",
            "status": "error" if score is None else "ok",
            "score": score,
            "params": {"temperature": 0},
            "input_sha256": f"input {i}",
        }
        values |= {key: value(i) if callable(value) else value for key, value in fields.items()}
        made.append(Row(**values))
    return made


def paired(both, gained, lost, neither):
    """The scores of a baseline and an arm with these counts."""
    return (
        [1] * both + [0] * gained + [1] * lost + [0] * neither,
        [1] * both + [1] * gained + [0] * lost + [0] * neither,
    )


def protocol_of(names, n, specs=None, judge=JUDGE, metric=None, **rest):
    arms = tuple(ArmProtocol(name=name, **(specs or {}).get(name, {})) for name in names)
    return Protocol(
        **{"run_id": "run", "name": "study", "manifest_digest": "0" * 64, **rest},
        n_samples=n,
        arms=arms,
        judge=judge,
        metric=Metric(**(metric or {})),
    )


def analysed(arms, *more, **options):
    return conclude(run_of(arms, *more, **options))


def run_of(arms, n=None, columns=None, findings=(), controls=None, amendments=(), **protocol):
    """`arms` holds rows, or bare scores. `columns` holds a function of the sample's number."""
    arms = {
        name: given if given and isinstance(given[0], Row) else rows(given)
        for name, given in arms.items()
    }
    n = len({row.sample_id for row in next(iter(arms.values()))}) if n is None else n
    columns = columns or {}
    samples = sample_table(
        (
            SampleRow(f"q{i}", f"input {i}", {name: make(i) for name, make in columns.items()})
            for i in range(n)
        ),
        columns,
    )
    tables = {name: arm_table(given) for name, given in arms.items()}
    rules, judges = protocol_of(arms, n, **protocol), [controls] if controls else []
    return RunData(rules, samples, tables, findings, judges, amendments=amendments)


def codes(report):
    return [finding.code for finding in report.findings]


def macros_of(report):
    """The values in numbers.tex by arm and key, with their signs as plain text."""
    text = re.sub(r"\\ensuremath{([-+])}", r"\1", numbers_tex(report))
    found = re.findall(r"^\\evenhandset{.*?}{(.*?)}{(.*?)}{(.*)}%$", text, re.M)
    return {(arm, key): value for arm, key, value in found}


def written(report, folder, selection=None):
    """Writes a report's files, as of a run that kept none of its rows."""
    samples = sample_table(SampleRow(f"q{i}") for i in range(report.n_manifest))
    run = RunData(report.protocol, samples, dict.fromkeys(report.arms, arm_table([])))
    write_report(report, run, folder, selection)
