"""Stopping a run on what is known before the arms scale up."""

from collections.abc import Collection, Iterable

from evenhand.errors import Unfair
from evenhand.records.findings import Finding

_SHOWN = 10


def stop_on_critical(findings: Iterable[Finding], expected: Collection[str]) -> None:
    """`expected` holds the codes that a claim is about, which must not stop it."""
    grave = [one for one in findings if one.level == "critical" and one.code not in expected]
    if grave:
        raise Unfair("\n".join(f"{one.code}: {one.text}" for one in grave[:_SHOWN]))
