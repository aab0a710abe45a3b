"""Applies the `extract` keys, which take an answer or a question out of a longer text."""

import re
from collections.abc import Callable

from evenhand.core.deadlines import OutOfTime, within
from evenhand.core.errors import InputError
from evenhand.core.text import excerpt

Extract = Callable[[str], str | None]

MOST_REGEX_S = 5.0


def extractor(pattern: str | None, key: str) -> Extract:
    """Make a function that takes the answer out of a text by a regex.

    Gives the first group of the last match, or None. With no group, the whole match.
    """
    if pattern is None:
        return lambda output: output
    compiled = _compiled(pattern, key)

    def extract(output: str) -> str | None:
        try:
            if compiled.groups < 2:
                # findall is three times as fast, but gives "" for a group that took no part too.
                found: list[str] = within(MOST_REGEX_S, compiled.findall, output)
                if not found or found[-1]:
                    return found[-1] if found else None
            matches: list[re.Match[str]] = within(MOST_REGEX_S, list, compiled.finditer(output))
        except OutOfTime:
            raise too_slow(key, pattern, output) from None
        if not matches:
            return None
        # In `A: (\d+)|#### (\d+)`, the first group is the first that took part.
        groups = matches[-1].groups() or (matches[-1][0],)
        return next((group for group in groups if group is not None), None)

    return extract


def first_match(pattern: str) -> str:
    """Rewrite a pattern so that its only match holds the first match of the original."""
    flags, rest = re.split(r"\A((?:\(\?[aiLmsux]+\))*)", pattern, maxsplit=1)[1:]
    group = "?:" if _compiled(pattern, "extract").groups else ""
    end = "\n" if "x" in flags else ""  # It may end in a comment.
    return rf"{flags}\A(?s:.*?)({group}{rest}{end})"


def _compiled(pattern: str, key: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise InputError(
            f"{key}: {pattern} is no regular expression: {error}. "
            "Put a backslash before a bracket or other sign that is meant as text."
        ) from None


def too_slow(key: str, pattern: str, text: str) -> InputError:
    """Make the error for a regex that ran past its time limit."""
    return InputError(
        f"{key}: the regular expression {excerpt(pattern, 200)} took over {MOST_REGEX_S:g} seconds "
        f"on {excerpt(text)}, which is the limit. Rewrite it with no repeat inside a repeat, as "
        "(a+)+ has, or make the inner one possessive: (a++)+."
    )
