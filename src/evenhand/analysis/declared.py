"""Says which differences between arms a study has declared."""

from collections.abc import Collection, Iterable, Iterator

from evenhand.analysis.findings import finding
from evenhand.core.records.calls import WEIGHTS
from evenhand.core.records.findings import Finding
from evenhand.core.records.protocol import Protocol


def bound_pairs(
    protocol: Protocol, arms: Iterable[str], items: Collection[str]
) -> list[tuple[str, str]]:
    """Pair each arm that must be equal in these items with the first such arm.

    A replicate is paired with that arm's of the same place, and never with one of its own arm.
    """
    if set(items) & set(protocol.varies):
        return []
    replicates = {arm.name: arm.replicate for arm in protocol.arms if arm.replicate}
    bound: dict[str, dict[int, str]] = {}
    for arm in (arm for arm in arms if not is_unaligned(protocol, arm, items)):
        one = replicates.get(arm)
        bound.setdefault(one.of if one else arm, {})[one.index if one else 0] = arm
    first, *others = [*bound.values()] or [{}]
    return [
        (arm, first[place])
        for runs in others
        for index, arm in runs.items()
        if (place := index % (max(first) + 1)) in first
    ]


def is_unaligned(protocol: Protocol, arm: str, items: Collection[str]) -> bool:
    """Return whether the study lists one of these items as unaligned for the arm."""
    listed = {entry.arm for entry in protocol.unaligned if entry.item in items}
    return bool(listed and listed & {arm, _reported_as(protocol, arm), "*"})


def _reported_as(protocol: Protocol, arm: str) -> str:
    return next((one.reported_as for one in protocol.arms if one.name == arm), arm)


def unless_unaligned(protocol: Protocol, arm: str, item: str, problem: str) -> Iterator[Finding]:
    """Report a problem with an arm, unless the study lists that item as unaligned.

    `problem` says what is wrong with the arm's `item`, and ends on how to put it right.
    """
    if not is_unaligned(protocol, arm, [item]):
        entry = f"{{arm: {_reported_as(protocol, arm)}, item: {item}, note: ...}}"
        message = f"{problem}, or declare it under `unaligned`: {entry}."
        yield finding("undeclared_difference", arm, message)


def undeclared(arm: str, other: str, seen: str, item: str) -> str:
    """Word the finding that two arms differ in something that the study does not declare."""
    return (
        f"{arm} differs from {other} in {seen}, which the study does not declare, so a gap between "
        f"them may come from that. Make them equal, or declare {item} under `varies` or "
        "`unaligned`."
    )


def excusing(item: str, checkpoints: bool = False) -> tuple[str, ...]:
    """Return the items that may be declared for a difference in `item`, itself first.

    Another model comes with its own route and weights, and another route with its own chat
    template. Checkpoints are different models too, yet only their training may differ.
    """
    if item in WEIGHTS and checkpoints:
        return (item,)
    if item in ("template", "options"):
        return item, "model", "route"
    if item in ("route", "extra_body", *WEIGHTS):
        return item, "model"
    return item, item.partition(".")[0]
