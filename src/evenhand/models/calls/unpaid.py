"""Counts the calls that the journal does not hold, and prices them. It calls no model."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass

from evenhand.config.study import Job
from evenhand.core.records.calls import Request
from evenhand.core.workspace import Workspace
from evenhand.models.backends import backend_for
from evenhand.models.calls.budget import planned_cost
from evenhand.models.calls.caller import Channel, Redo
from evenhand.models.calls.journal import Journal


@dataclass(frozen=True)
class Unpaid:
    calls: int = 0
    usd: float | None = None
    """None where the model has no price."""

    def __add__(self, other: "Unpaid") -> "Unpaid":
        known = [usd for usd in (self.usd, other.usd) if usd is not None]
        return Unpaid(self.calls + other.calls, sum(known) if known else None)


def unpaid_of(
    workspace: Workspace,
    job: Job,
    firsts: Iterable[Request],
    since: int | None = 0,
    redo: Redo | None = None,
    calls: int = 1,
    resends_replies: bool = False,
) -> Unpaid:
    """Count and price the calls that the journal lacks.

    Each request that is not kept leads to `calls` calls. With no `since`, none is kept.
    """
    if not backend_for(job.arm).paid:
        return Unpaid()
    seen: set[bytes] = set()
    rows, usd = 0, 0.0
    with closing(Journal(workspace.journal)) as journal:
        line = Channel.open(job, workspace, journal, since or 0)
        for request in firsts:
            if since is not None:
                kept = line.kept(call := line.backend.call(request))
                if call.key in seen or (kept and not (redo and redo(kept))):
                    continue
                seen.add(call.key)
            rows += 1
            usd += planned_cost(job.arm, request, calls, resends_replies) or 0
    return Unpaid(rows * calls, None if job.arm.model.price is None else usd)
