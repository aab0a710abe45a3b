"""Lists every finding's code and level. docs/reference.md says when each one fires."""

from collections.abc import Iterable
from itertools import islice

from evenhand.analysis.phrases import short
from evenhand.core.records.findings import Finding, Level
from evenhand.core.records.report import ReportLevel

SHOWN = 5
"""How many sample ids a finding keeps."""
LONGEST = 2_000

LEVELS: dict[str, Level] = {
    "input_mismatch": "critical",
    "undeclared_difference": "critical",
    "params_vary_within_arm": "critical",
    "served_model_changed": "critical",
    "judge_failed_control": "critical",
    "judge_changed": "critical",
    "prompt_truncated": "critical",
    "tools_not_delivered": "critical",
    "empty_intersection": "critical",
    "policy_flips_verdict": "warning",
    "judge_biased": "warning",
    "length_decides_verdict": "warning",
    "repeats_differ": "warning",
    "templated_samples": "warning",
    "format_decides_verdict": "warning",
    "arm_at_floor": "warning",
    "tied_medians": "warning",
    "low_intersection": "warning",
    "uneven_failures": "warning",
    "thinking_ate_budget": "warning",
    "truncated_outputs": "warning",
    "hidden_prompt_tokens": "warning",
    "route_differs": "warning",
    "arms_not_concurrent": "warning",
    "hardware_differs": "warning",
    "mixed_access": "warning",
    "identical_arms": "warning",
    "duplicate_samples": "warning",
    "leakage": "warning",
    "holdout_used_up": "warning",
    "questions_differ": "warning",
    "unknown_ids": "warning",
    "conflicting_rows": "warning",
    "protocol_amended": "warning",
    "judge_same_family": "warning",
    "judge_position_bias": "warning",
    "judge_unsteady": "warning",
    "judge_overruled": "warning",
    "floor_or_ceiling": "warning",
    "params_missing": "note",
    "single_draw": "note",
    "underpowered": "note",
}
"""The gravest first, which is the order of a report."""


def finding(code: str, arm: str | None, message: str, sample_ids: Iterable[str] = ()) -> Finding:
    """Make a finding at its code's level, with a bounded message and the first few ids."""
    ids = tuple(map(short, islice(sample_ids, SHOWN)))
    if len(message) > LONGEST:
        # The remedy comes last.
        message = f"{message[: LONGEST // 2]}…{message[-LONGEST // 2 :]}"
    return Finding(code, LEVELS[code], arm, message, ids)


def gravest_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Sort findings from critical to note, and drop those that stand twice.

    Some are made both before the calls and after them.
    """
    codes, levels = list(LEVELS), ("critical", "warning", "note")

    def place(found: Finding) -> tuple[int, int]:
        return levels.index(found.level), codes.index(found.code)

    return tuple(sorted(dict.fromkeys(findings), key=place))


def level_of(findings: Iterable[Finding]) -> ReportLevel:
    """Return the level of the gravest finding."""
    levels = {found.level for found in findings}
    return "critical" if "critical" in levels else "warning" if "warning" in levels else "ok"
