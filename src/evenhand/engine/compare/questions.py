"""Finds arms that hold different questions under one id, in columns that we do not read."""

import re
from collections.abc import Collection, Mapping
from itertools import islice
from typing import Any

from evenhand.analysis.findings import finding
from evenhand.analysis.phrases import count
from evenhand.core.records.findings import Finding
from evenhand.data.results.recording import Recording
from evenhand.data.tables import as_text
from evenhand.data.tables.base import loosely

_QUESTION = re.compile(
    r"(?:question|problem|query|passage|premise|hypothesis|choices|options|问题|题目)(?:text)?"
    r"|gold(?:answer|label)?|target|groundtruth|gt|(?:correct|standard|expected)(?:answer|output)"
)
_PROMPT = re.compile(r"input|inputs|inputtext|instruction|context")
_ANSWER = re.compile(r"answers?|label|solution")
"""These may be the model's own, so they are named only beside a question."""
_ROWS_SEARCHED = 50
_SHORTEST = 12

Column = dict[str, str]
"""A column's text, by sample id."""


def other_questions(recordings: Mapping[str, Recording], varies: Collection[str]) -> list[Finding]:
    """Report each arm whose rows ask something else than an earlier arm's of the same id."""
    tables = {arm: one for arm, one in recordings.items() if not one.holds_inputs}
    offered = [_candidates(one) for one in tables.values()] if len(tables) > 1 else []
    names = {name for own in offered for name in own if sum(name in one for one in offered) > 1}
    if all(map(_ANSWER.fullmatch, names)):
        return []
    firsts: dict[str, tuple[str, Column]] = {}
    found = []
    for arm, recording in tables.items():
        differing: dict[str, list[str]] = {}
        for name, ours in _columns(recording, names).items():
            theirs = firsts.setdefault(name, (arm, ours))[1]
            ids = [key for key, text in ours.items() if theirs.get(key, text) != text]
            if ids and (_ANSWER.fullmatch(name) or _is_question(name, ids, ours, theirs, varies)):
                differing[name] = ids
        if asked := next((name for name in differing if not _ANSWER.fullmatch(name)), None):
            message = (
                f"{arm} differs from {firsts[asked][0]} in "
                f"{' and '.join(f'`{name}`' for name in differing)} under one id, for "
                f"{count(len(differing[asked]), 'sample')}, so different questions may be paired. "
                "Match the ids, or name a column that identifies the question: "
                "--columns sample_id=NAME."
            )
            found.append(finding("questions_differ", arm, message, differing[asked]))
    return found


def _candidates(recording: Recording) -> set[str]:
    return {
        loosely(name)
        for sample in islice(recording.samples(), _ROWS_SEARCHED)
        for name, value in sample.columns.items()
        if name not in ("sample_id", "prompt", "reference") and _may_ask(loosely(name), value)
    }


def _may_ask(name: str, value: Any) -> bool:
    named = any(kind.fullmatch(name) for kind in (_QUESTION, _PROMPT, _ANSWER))
    return named or (isinstance(value, str | list | dict) and _is_prose(as_text(value)))


def _is_prose(text: str) -> bool:
    return len(text) >= _SHORTEST and (" " in text or not text.isascii())


def _columns(recording: Recording, names: Collection[str]) -> dict[str, Column]:
    columns: dict[str, Column] = {}
    folded: dict[str, str] = {}
    for sample in recording.samples():
        for given, value in sample.columns.items():
            name = folded.get(given) or folded.setdefault(given, loosely(given))
            if name in names and (text := " ".join(as_text(value).split())):
                columns.setdefault(name, {})[sample.sample_id] = text
    return columns


def _is_question(
    name: str, ids: list[str], ours: Column, theirs: Column, varies: Collection[str]
) -> bool:
    """Return whether a column holds questions, by its name, its form, or texts under other ids."""
    if _QUESTION.fullmatch(name):
        return True
    texts = set(theirs.values())
    are_distinct = len(texts) > 0.9 * len(theirs)
    moved = sum(ours[key] in texts and _is_prose(ours[key]) for key in ids)
    if are_distinct and moved > max(len(ids) / 2, 1):
        return True
    if "prompt" in varies:
        return False
    asking = sum(
        all(one[key].endswith(("?", "\uff1f", "؟")) for one in (ours, theirs)) for key in ids
    )
    return bool(_PROMPT.fullmatch(name)) or (are_distinct and asking > len(ids) / 2)
