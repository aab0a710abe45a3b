"""Finds a tool call that a server left in a reply's text, as one with no tool parser does."""

import re
from collections.abc import Collection

LEFT_IN_TEXT = (
    "tool_call_in_text: the server left a tool call in the reply's text. Start it with a tool "
    "parser for this model (vLLM: --enable-auto-tool-choice --tool-call-parser NAME; "
    "llama-server: --jinja), or set model.tool_format=json."
)

# How chat templates open a call. After a backtick or a quote, a mark is being talked about.
_MARK = re.compile(
    r"(?<![`'\"])(?:<\|?(?:\w{1,12}:)?(?:tool|function)_?calls?(?:_begin|_start)?\|?>"
    r"|<function(?==)|<invoke(?= name=)|\[TOOL_CALLS\]|<\|python_(?:tag|start)\|>"
    r"|<\|START_ACTION\|>|<｜tool▁call▁begin｜>|\bto=functions\.|\bfunctools\[|```tool_(?:code|call))",
    re.IGNORECASE,
)
_NEAR = 200
"""A call names its tool within so many characters of its mark."""
_NAME = re.compile(r'"(?:tool_)?name"\s*:\s*"([^"]{1,100})"')
_ARGUMENTS = re.compile(r'"(?:arguments|parameters)"\s*:')
_AS_PYTHON = re.compile(r"\[(\w+)\(")


def holds_call(text: str, tools: Collection[str]) -> bool:
    """Return whether a text holds a marked tool call, or is just a call to one of `tools`."""
    for mark in _MARK.finditer(text):
        near = text[mark.end() : mark.end() + _NEAR]
        if _NAME.search(near) or any(tool in near for tool in tools):
            return True
    bare = text.strip().strip("`").removeprefix("json").strip()
    if not (bare.startswith(("{", "[")) and bare.endswith(("}", "]"))):
        return False
    # A tool's description has a name and parameters too, and may be what was asked for.
    is_json_call = _ARGUMENTS.search(bare) and '"properties"' not in bare
    named = _AS_PYTHON.match(bare) or (_NAME.search(bare) if is_json_call else None)
    return named is not None and named[1] in tools
