"""Asks before money is spent, and adds up what a model judge's calls cost."""

from collections.abc import Iterable

from evenhand.analysis.phrases import dollars
from evenhand.core.context import context
from evenhand.core.errors import InputError
from evenhand.core.records.calls import Completion
from evenhand.core.records.report import Cost
from evenhand.core.records.rows import Row
from evenhand.models.calls.unpaid import Unpaid


def confirm_cost(owed: Unpaid, stopped: str = "Stopped after smoke.") -> None:
    """Say what is still to pay, and stop unless the user agrees."""
    if not owed.usd:
        return
    context().tell(f"Still to pay: {owed.calls:,} calls, up to about {dollars(owed.usd)}.")
    ask_to_go_on(stopped)


def ask_to_go_on(stopped: str) -> None:
    """Stop, with a message that starts with `stopped`, unless the user agrees to pay."""
    if not context().confirm():
        raise InputError(f"{stopped} To pay without being asked, add --yes.")


def cost_of_calls(calls: Iterable[Completion]) -> Cost:
    """Add up what a model judge's calls cost. A call that stands several times counts once."""
    from evenhand.analysis.describe import cost_of
    from evenhand.analysis.frames import arm_table

    rows = {
        call.key: Row(
            sample_id="",
            calls=1,
            cost_usd=call.cost_usd,
            latency_s=call.latency_s,
            input_tokens=call.usage.input_tokens,
            output_tokens=call.usage.output_tokens,
            thinking_tokens=call.usage.thinking_tokens,
        )
        for call in calls
    }
    return cost_of(arm_table(rows.values()))
