"""Keeps the rules and verdicts of a study's earlier reports, from which amendments follow."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec

from evenhand.analysis.phrases import listed, setting
from evenhand.core.files import FORMAT
from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.report import Amendment, Report, Verdict
from evenhand.core.workspace import Workspace


class RecordedRules(msgspec.Struct, frozen=True, kw_only=True):
    """All that could be chosen to suit the results. Which arms take part is no rule."""

    n_samples: int
    samples: str
    """A digest of the samples, less their references."""
    references: str | None = None
    judge_sha256: str | None = None
    judge_files: dict[str, str] = {}
    """The hash of each file that a user's own judge has ever imported or read."""
    settings: dict[str, Any] = {}
    """By their keys in the config."""
    extract: dict[str, str | None] = {}
    """For each arm that has ever taken part."""


class LedgerEntry(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    rules: RecordedRules
    verdicts: dict[str, Verdict]
    conclusion: str


def rules_file(workspace: Workspace, study: str, is_look: bool = False) -> Path:
    """Return the path of a study's earlier rules and verdicts.

    Looks at a held-out part have a file of their own, since their other samples are no amendment.
    """
    return workspace.ledger / f"{study}.{'confirm.protocol' if is_look else 'protocol'}.jsonl"


def rules_of(
    protocol: Protocol,
    samples_digest: str,
    entries: Sequence[LedgerEntry],
    judge_files: Mapping[str, str],
) -> RecordedRules:
    """Return the rules of a run, in the form in which the ledger compares them."""
    metric, policy = protocol.metric, protocol.failure_policy
    failures = ("max_retries", "truncated", "unparsable", "thinking_only", "refusals")
    judge = None if protocol.tasks else protocol.judge
    earlier = entries[-1].rules.extract if entries else {}
    return RecordedRules(
        n_samples=protocol.n_samples,
        samples=samples_digest,
        references=protocol.references_digest,
        judge_sha256=judge.sha256 if judge else None,
        judge_files=(entries[-1].rules.judge_files if entries else {}) | dict(judge_files),
        settings={
            "judge": judge.name if judge else None,
            "mode": protocol.mode,
            "metric.aggregate": metric.aggregate,
            "metric.margin": metric.margin,
            "samples.cluster": metric.cluster,
            **{f"failures.{key}": getattr(policy, key) for key in failures},
            **_later_rules(protocol),
        },
        extract=earlier | {arm.name: arm.extract for arm in protocol.arms},
    )


def _later_rules(protocol: Protocol) -> dict[str, Any]:
    """Return the rules that the first release lacked, if set, so that its entries still agree."""

    def named(judge: JudgeInfo | None) -> str | None:
        return f"{judge.name} {(judge.sha256 or '')[:8]}" if judge else None

    rules: dict[str, Any] = {
        "metric.k": protocol.metric.k,
        "metric.stop_early": bool(protocol.metric.looks),
        "metric.length_counts": protocol.metric.length_counts,
    }
    for one in protocol.secondary or ():
        own = msgspec.structs.asdict(one) | {"name": None, "judge": named(one.judge)}
        rules[f"secondary.{one.name}"] = {
            key: value for key, value in own.items() if value is not None
        }
    for task in protocol.tasks or ():
        rules[f"tasks.{task.name}.judge"] = named(task.judge)
        rules[f"tasks.{task.name}.extract"] = task.extract
    return {key: value for key, value in rules.items() if value}


def amendments(entries: Sequence[LedgerEntry], rules: RecordedRules) -> list[Amendment]:
    """Return each change of rules up to today's, the oldest first."""
    steps = pairwise([*(entry.rules for entry in entries), rules])
    return [
        Amendment(
            changes=changed, conclusion_before=entry.conclusion, verdicts_before=entry.verdicts
        )
        for entry, (old, new) in zip(entries, steps, strict=True)
        if (changed := changes(old, new))
    ]


def new_entry(
    entries: Sequence[LedgerEntry], rules: RecordedRules, report: Report
) -> LedgerEntry | None:
    """Make the ledger's entry for a report, or None where the last one already says as much."""
    verdicts = {one.arm: one.verdict for one in report.comparisons}
    last = entries[-1] if entries else None
    if (
        last
        and not changes(last.rules, rules)
        and (last.verdicts, last.rules.judge_files) == (verdicts, rules.judge_files)
    ):
        return None
    return LedgerEntry(rules=rules, verdicts=verdicts, conclusion=report.conclusion)


def changes(old: RecordedRules, new: RecordedRules) -> tuple[str, ...]:
    """Word each difference between two sets of rules."""
    found = [
        change
        for key in old.settings | new.settings
        for change in _worded(key, old.settings.get(key), new.settings.get(key))
    ]
    if old.settings["judge"] == new.settings["judge"]:
        edited = [
            name for name, one in new.judge_files.items() if old.judge_files.get(name, one) != one
        ]
        if old.judge_sha256 != new.judge_sha256:
            found.append("judge: other options or code")
        elif edited:
            found.append(f"judge: {listed(edited)} changed")
    found += [
        f"extract of {arm}: {setting(old.extract[arm])} to {setting(pattern)}"
        for arm, pattern in new.extract.items()
        if old.extract.get(arm, pattern) != pattern
    ]
    if old.n_samples != new.n_samples:
        found.append(f"samples: {old.n_samples:,} to {new.n_samples:,}")
    elif old.samples != new.samples:
        found.append("samples: as many, but not the same")
    elif old.references != new.references:
        found.append("references: changed")
    return tuple(found)


def _worded(key: str, was: Any, now: Any) -> Iterator[str]:
    """Word the change of one setting, if any. A secondary measure's setting is a dict of them."""
    if was == now:
        return
    if isinstance(was, dict) and isinstance(now, dict):
        for inner in was | now:
            yield from _worded(f"{key}.{inner}", was.get(inner), now.get(inner))
    elif isinstance(now, dict):
        is_guardrail = "margin" in now or "max_ratio" in now
        yield f"{key}: added as a {'guardrail' if is_guardrail else 'measure'}"
    elif isinstance(was, dict):
        yield f"{key}: removed"
    elif key.endswith(".judge"):  # Its name, and then a hash.
        before, after = (one and one.rpartition(" ")[0] for one in (was, now))
        how = f"{setting(before)} to {setting(after)}"
        yield f"{key}: {'other options or code' if before == after else how}"
    else:
        yield f"{key}: {setting(was, 120)} to {setting(now, 120)}"
