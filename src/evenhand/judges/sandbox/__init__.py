"""Runs Python that a model wrote, with no network, none of the user's files, and limits."""

from evenhand.judges.sandbox.running import (
    CORES,
    Limits,
    Ran,
    Source,
    check_sandbox,
    run_python,
)

__all__ = ["CORES", "Limits", "Ran", "Source", "check_sandbox", "run_python"]
