"""Results that were made elsewhere. A reader for another tool's logs is a file and a line here."""

from importlib import import_module

from evenhand.core.errors import InputError
from evenhand.data.results.recording import Recording, Wanted, start_of

_READERS = (
    "lm_eval_log",
    "inspect_log",
    "promptfoo_results",
    "batch_output",
    "result_table",
)
"""Each has `read(wanted, start)`, which gives None for what is not its own. The last takes all."""


def read_results(wanted: Wanted) -> Recording:
    start = start_of(wanted.path)
    readers = (import_module(f"{__name__}.{name}") for name in _READERS)
    found: Recording = next(filter(None, (reader.read(wanted, start) for reader in readers)))
    if wanted.where and found.holds_inputs:
        raise InputError(
            f"--where chooses the rows of a table, and {wanted.path} is a tool's log. Start it "
            "with the name of an arm whose results are a table, and a colon."
        )
    return found
