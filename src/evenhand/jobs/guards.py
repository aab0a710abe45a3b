"""Stopping a run that could give no sound result."""

from collections.abc import Collection, Iterable

from evenhand.errors import InputError, Unfair
from evenhand.records.findings import Finding

_SHOWN = 10


def stop_on_critical(findings: Iterable[Finding], expected: Collection[str]) -> None:
    """`expected` holds the codes that a claim is about, which must not stop it."""
    grave = [one for one in findings if one.level == "critical" and one.code not in expected]
    if grave:
        raise Unfair("\n".join(f"{one.code}: {one.text}" for one in grave[:_SHOWN]))


def edited_during_run(what: object) -> InputError:
    return InputError(
        f"{what} changed while the study was running, so old and new would be mixed in one result. "
        "Run it again: finished calls are kept."
    )
