"""Makes calls, with retries, the journal and the budget. `Caller` is the way in."""

from evenhand.models.calls.caller import Ask, Caller

__all__ = ["Ask", "Caller"]
