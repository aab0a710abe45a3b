"""Reads results that were made elsewhere, with the readers that need a wire format too."""

from evenhand.data import results
from evenhand.data.results.recording import Recording, Wanted
from evenhand.models.backends import batch_output

_READERS = (batch_output.read,)


def read_tool_log(wanted: Wanted) -> Recording | None:
    """Read another tool's log or a batch's output. Return None where the file is neither."""
    return results.read_tool_log(wanted, _READERS)


def read_results(wanted: Wanted) -> Recording:
    """Read one arm's results, from a tool's log, a batch's output or else a table."""
    return results.read_results(wanted, _READERS)
