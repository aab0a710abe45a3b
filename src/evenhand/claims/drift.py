"""Compares two runs of a claim: which samples moved, and whether that is more than chance."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import isclose
from statistics import fmean

import msgspec
from msgspec.structs import replace

from evenhand.analysis.align import with_arms
from evenhand.analysis.phrases import count, judge_units, listed, p_value
from evenhand.analysis.rules import METHOD
from evenhand.analysis.scores import between_runs
from evenhand.analysis.stats.inference import holm
from evenhand.analysis.stats.intervals import ALPHA
from evenhand.claims.analysing import run_data, table_of
from evenhand.claims.changes import changes, what_else_changed
from evenhand.claims.evidence import Evidence, EvidenceRow
from evenhand.claims.folder import ClaimFolder
from evenhand.claims.history import HistoryLine
from evenhand.core.errors import InputError
from evenhand.core.records.judging import Scale
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.report import Interval

_MOST_NAMED = 40
_SEALED = "sealed"
"""Stands for each sample of a held-out part, since even its number would point at it."""


class ArmDrift(msgspec.Struct, frozen=True, kw_only=True):
    """How one arm's score moved, on the `n` samples of both runs. A failure scores the worst."""

    n: int
    gained: tuple[str, ...]
    lost: tuple[str, ...]
    difference: float | None
    """The later run's score less the earlier one's."""
    interval: Interval | None
    p_value: float
    p_adjusted: float = 1.0
    """After Holm's correction over the arms. `drifted` rests on this one."""
    drifted: bool = False


class Drift(msgspec.Struct, frozen=True, kw_only=True):
    drifted: bool
    changed: tuple[str, ...]
    arms: dict[str, ArmDrift]
    runs: tuple[int, int]
    """Their rows in history.jsonl, from 1."""
    scale: Scale


def runs_named(folder: ClaimFolder, names: Sequence[str]) -> tuple[int, int]:
    """Return the numbers of the two runs to compare.

    With no name they are the last two, and with one, that run and the last. A name is a row's
    number in the history, or the start of its date.
    """
    runs = {number: line for number, line in enumerate(folder.history(), 1) if line.evidence}
    if len(runs) < 2:
        raise InputError(
            f"{folder.name} has {count(len(runs), 'run')} with evidence, and a diff needs two. "
            f"Add one with `evenhand claim rerun {folder.name}`."
        )
    if len(names) > 2:
        raise InputError("A diff is of two runs. Name no more than two.")

    def number_of(name: str) -> int:
        dated = (
            n for n, line in runs.items() if "-" in name and (line.date or "").startswith(name)
        )
        if found := next((n for n in runs if str(n) == name), max(dated, default=0)):
            return found
        known = [f"{number} ({line.date})" for number, line in runs.items()]
        raise InputError(
            f'{folder.name} has no run "{name}" with evidence. Give a row of history.jsonl, or '
            f"the start of its date: {listed(known[::-1], most=10)}."
        )

    first, second, *_ = [*map(number_of, names), *list(runs)[-1 if names else -2 :]]
    return first, second


def drift_between(folder: ClaimFolder, first: int, second: int) -> Drift:
    """Compare two of a claim's runs, each arm against itself."""
    history = folder.history()
    lines = history[first - 1], history[second - 1]
    (old, before), (new, after) = (_recorded(folder, line) for line in lines)
    if _scale(old) != _scale(new):
        raise InputError(
            f"Runs {first} and {second} were judged on different scales. Name two that share one."
        )
    if not (arms := arm_drifts(new, before, after)):
        raise InputError(f"Runs {first} and {second} share no arm and sample. Name two that do.")
    if any(_is_sealed(folder, line) for line in lines):
        arms = {
            name: replace(arm, gained=(_SEALED,) * len(arm.gained), lost=(_SEALED,) * len(arm.lost))
            for name, arm in arms.items()
        }
    return Drift(
        drifted=any(arm.drifted for arm in arms.values()),
        changed=tuple(changes(*lines)),
        arms=arms,
        runs=(first, second),
        scale=_scale(new),
    )


def arm_drifts(
    protocol: Protocol, before: Sequence[EvidenceRow], after: Sequence[EvidenceRow]
) -> dict[str, ArmDrift]:
    """Test for each arm whether its scores moved by more than chance."""
    arms = {}
    # A pairwise judge scores the others against the baseline, which has no score of its own.
    for arm in protocol.arms[bool(protocol.judge and protocol.judge.pairwise) :]:
        old, new = ([row for row in rows if row.arm == arm.name] for rows in (before, after))
        if shared := {row.sample_id for row in old} & {row.sample_id for row in new}:
            both = ([row for row in rows if row.sample_id in shared] for rows in (old, new))
            arms[arm.name] = _drift(protocol, *both)
    adjusted = holm([arm.p_value for arm in arms.values()])
    return {
        name: replace(arm, p_adjusted=p, drifted=p < ALPHA)
        for (name, arm), p in zip(arms.items(), adjusted, strict=True)
    }


def told(folder: ClaimFolder, drift: Drift) -> Iterator[str]:
    """Word the drift between two runs, a line at a time."""
    history, units = folder.history(), judge_units(drift.scale)
    before, after = (history[number - 1] for number in drift.runs)
    for number, line in zip(drift.runs, (before, after), strict=True):
        yield f"Run {number}, {line.date}: {line.outcome} on {line.on}, as a {line.kind}."
    for name, arm in drift.arms.items():
        yield (
            f"{name}: {'drifted' if arm.drifted else 'no drift shown'}, "
            f"{units.difference(arm.difference)} (95% interval {units.gap_interval(arm.interval)}; "
            f"adjusted p {p_value(arm.p_adjusted)}), on {count(arm.n, 'sample')}."
        )
        for word, ids in (("gained", arm.gained), ("lost", arm.lost)):
            if ids:
                yield f"  {word} {len(ids):,}: {listed(dict.fromkeys(ids), most=_MOST_NAMED)}"
    if any(max(len({*arm.gained}), len({*arm.lost})) > _MOST_NAMED for arm in drift.arms.values()):
        yield f"`evenhand claim diff {folder.name} --json` names every sample."
    yield what_else_changed(before, after)


def _recorded(folder: ClaimFolder, line: HistoryLine) -> tuple[Protocol, list[EvidenceRow]]:
    evidence = Evidence.of(folder, line)
    judged = evidence.run.judged[0]
    return judged.protocol, evidence.rows(judged)


def _is_sealed(folder: ClaimFolder, line: HistoryLine) -> bool:
    look = Evidence.of(folder, line).run.judged[0].holdout
    return look is not None and not look.shown


def _scale(protocol: Protocol) -> Scale:
    return protocol.judge.scale if protocol.judge else Scale()


def _drift(protocol: Protocol, before: list[EvidenceRow], after: list[EvidenceRow]) -> ArmDrift:
    scale, both = _scale(protocol), {"before": before, "after": after}
    study = run_data(protocol, [*before, *after], METHOD).aligned
    study = with_arms(study, {name: table_of(rows) for name, rows in both.items()})
    estimator, worst = between_runs(study, scale)
    found = estimator.compare("after", "before")
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for name, row in ((name, row) for name, rows in both.items() for row in rows):
        failed = row.status != "ok" or row.score is None
        scores[row.sample_id][name].append((worst if failed else row.score) or 0.0)
    gained, lost = list[str](), list[str]()
    for name, runs in scores.items():
        old, new = fmean(runs["before"]), fmean(runs["after"])
        if not isclose(old, new):
            (gained if (new > old) == (scale.better == "higher") else lost).append(name)
    return ArmDrift(
        n=len(scores),
        gained=tuple(gained),
        lost=tuple(lost),
        difference=estimator.difference("after", "before") if estimator.n else None,
        interval=found.interval,
        p_value=found.p_value,
    )
