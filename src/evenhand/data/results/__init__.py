"""Reads results that were made elsewhere. Another tool's reader is a file and a line here."""

from collections.abc import Callable, Sequence
from importlib import import_module
from itertools import chain

from evenhand.core.errors import InputError
from evenhand.data.results.recording import Recording, Wanted, start_of
from evenhand.data.results.result_table import read_table_of_results

_LOGS = ("lm_eval_log", "inspect_log", "promptfoo_results")
"""Each has `read(wanted, start)`, which gives None for what is not its own."""
Reader = Callable[[Wanted, str], Recording | None]


def read_tool_log(wanted: Wanted, more: Sequence[Reader] = ()) -> Recording | None:
    """Read another tool's log. Return None where the file is none.

    `more` are readers from a higher layer, which `models.backends.logs` passes in.
    """
    start = start_of(wanted.path)
    readers = chain((import_module(f"{__name__}.{name}").read for name in _LOGS), more)
    return next(filter(None, (read(wanted, start) for read in readers)), None)


def read_results(wanted: Wanted, more: Sequence[Reader] = ()) -> Recording:
    """Read one arm's results, from a tool's log or else from a table."""
    found = read_tool_log(wanted, more) or read_table_of_results(wanted)
    if wanted.where and found.holds_inputs:
        raise InputError(
            f"--where chooses the rows of a table, and {wanted.path} is a tool's log. Start it "
            "with the name of an arm whose results are a table, and a colon."
        )
    return found
