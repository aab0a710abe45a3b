"""The calls that an arm has still to make, and their price. It calls no model."""

from contextlib import closing
from dataclasses import dataclass

from evenhand.backends.wire import Writer
from evenhand.calling.budget import planned_cost
from evenhand.calling.epochs import current_epoch
from evenhand.calling.journal import Journal
from evenhand.jobs.frozen import FrozenArm


@dataclass(frozen=True)
class Unpaid:
    calls: int = 0
    usd: float | None = None
    """None where the model has no price."""


def unpaid(arm: FrozenArm) -> Unpaid:
    """A row whose first call is in the journal counts as paid. Any other makes its most calls."""
    config, workspace = arm.job.arm, arm.workspace
    if config.model.provider in ("recorded", "none"):
        return Unpaid()
    strategy, since = arm.strategy(), current_epoch(workspace, arm.digest).since
    writer, calls, usd = Writer(arm.job, workspace.call_store().read), 0, 0.0
    with closing(Journal(workspace.journal)) as journal:
        for prompt in arm.prompts():
            for repeat in range(config.decoding.repeats):
                request = strategy.first_request(prompt, repeat)
                if journal.get(writer.write(request).key, since) is None:
                    calls += strategy.most_calls
                    price = planned_cost(
                        config, request, strategy.most_calls, strategy.resends_replies
                    )
                    usd += price or 0
    return Unpaid(calls, None if config.model.price is None else usd)
