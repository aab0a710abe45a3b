"""Checks, before any call, that the agent's own tools can open each of a sample's files."""

import re
from collections.abc import Mapping
from pathlib import Path

from evenhand.core.records.messages import Tool
from evenhand.core.records.results import Step
from evenhand.core.text import excerpt
from evenhand.strategies.agent.folder import files_in
from evenhand.strategies.agent.tools import TIMEOUT, run_tool

# By name, since trying every tool would also run the one that deletes a file or mails it.
_READER = re.compile(r"(read|open|view|load|extract)(_|$)")
_FAILURE = re.compile(r"\W*(error|unsupported|cannot|can't|could not|unable|failed)\b", re.I)


def unreadable(folder: Path, tools: Mapping[str, Tool], timeout_s: float) -> str | None:
    """Return the first file that no tool can read, and what each made of it.

    `tools` is by target.
    """
    readers = {
        target: tool
        for target, tool in tools.items()
        if _READER.match(tool.name) and len(tool.parameters["required"]) == 1
    }
    for name, path in files_in(folder).items():
        data, faults = path.read_bytes(), []
        for target, tool in readers.items():
            step = run_tool(target, {tool.parameters["required"][0]: name}, folder, timeout_s)
            if (fault := _fault(step, data)) is None:
                break
            late = " (see strategy.tool_timeout_s)" if step.reason == TIMEOUT else ""
            faults.append(f"{tool.name} {fault}{late}")
        else:
            return f"{excerpt(name, 200)}: {'; '.join(faults) or 'none of them reads files'}"
    return None


def _fault(step: Step, data: bytes) -> str | None:
    text = step.output
    # Some tools return their error, and do not raise it. A log file may start with one, too.
    if step.status != "ok" or (_FAILURE.match(text) and text[:12].encode() not in data):
        return f"gave {excerpt(text, 200)}"
    if not text.strip() and data.strip():
        return "gave no text"
    if text.startswith("%PDF-") or (text.count("\0") + text.count("\ufffd")) * 20 > len(text):
        return "gave its raw bytes"
    return None
