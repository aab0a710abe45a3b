"""Splits a template's source into turns, before any sample is in it."""

import re
from difflib import get_close_matches
from pathlib import Path

from evenhand.core.errors import InputError, suggest
from evenhand.core.records.messages import Role
from evenhand.data.tables.text import encoding_of

ROLES: dict[str, Role] = {"system": "system", "user": "user", "assistant": "assistant"}
# Comments and raw blocks are matched too, so that what stands inside them is passed over.
_LITERAL = r"\{#.*?#\}|\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}"
_MARKER = re.compile(
    rf"{_LITERAL}|^[ \t]*-{{3,}} *(?P<role>\w+) *-{{3,}}[ \t]*$",
    re.DOTALL | re.MULTILINE | re.IGNORECASE,
)
_INCLUDE_LINE = re.compile(
    rf"""{_LITERAL}|^\{{%\s*include\s+["'](?P<name>[^"'\n]+)["']\s*%\}}[ \t]*$""",
    re.DOTALL | re.MULTILINE,
)
_BLANK_EDGES = re.compile(r"\A\s*\n|\n\s*\Z")
_LEADING_COMMENTS = re.compile(r"\A(?:\s*\{#.*?#\}[ \t]*)+", re.DOTALL)


def template_path(folder: Path, name: str) -> Path:
    """Return the path of the template of this name, or stop and suggest the nearest."""
    known = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    for candidate in (f"{name}.j2", name):
        if candidate in known and known[candidate].is_file():
            return known[candidate]
    names = [name.removesuffix(".j2") for name in known if name.endswith(".j2")]
    raise InputError(
        f'{folder} has no template "{name}". A prompt or system message is the name of a .j2 file '
        f"there, not the text itself. {suggest(name, names)}"
    )


def read_source(folder: Path, name: str, within: tuple[Path, ...] = ()) -> str:
    """Read a template's text. A line that only includes a file gives way to it, turns and all."""
    path = template_path(folder, name)
    if path in within:
        raise InputError(f"{path} includes itself. Remove the include from {within[-1].name}.")
    data = path.read_bytes()
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None

    def included(match: re.Match[str]) -> str:
        return read_source(folder, match["name"], (*within, path)) if match["name"] else match[0]

    return _INCLUDE_LINE.sub(included, _trimmed(re.sub("\r\n?", "\n", text)))


def split_turns(source: str, path: Path) -> list[tuple[Role | None, str]]:
    """Split a template into each turn's role and source. Text above any marker has no role."""
    turns: list[tuple[Role | None, str]] = []
    role, start = None, 0
    for match in _MARKER.finditer(source):
        word = (match["role"] or "").lower()
        if word in ROLES:
            turns.append((role, _trimmed(source[start : match.start()])))
            role, start = ROLES[word], match.end()
        elif meant := get_close_matches(word, ROLES, cutoff=0.9):
            raise InputError(
                f'{path}: "{match[0]}" is no marker line. Did you mean --- {meant[0]} ---? '
                "To send it as text, put it between {% raw %} and {% endraw %}."
            )
    turns.append((role, _trimmed(source[start:])))
    return [(role, text) for role, text in turns if role or text.strip()]


def _trimmed(source: str) -> str:
    return _BLANK_EDGES.sub("", _LEADING_COMMENTS.sub("", source))
