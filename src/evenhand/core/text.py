"""Makes text from users and models safe to show: it never acts as markup or escape codes."""

import re

# Control characters other than tab and newline, and the marks that reorder a whole line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """Write control characters as escapes, so that a text cannot steer a terminal."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def excerpt(text: str, limit: int = 80) -> str:
    """Return the start of a text on one line, in quotes."""
    line = visible(text[:limit]).replace("\n", "\\n")
    return f'"{line}…"' if len(text) > limit else f'"{line}"'
