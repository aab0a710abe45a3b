"""Finds thinking in a reply's text, by the marks that open models put around it."""

import re
from itertools import filterfalse
from typing import NamedTuple


class _Mark(NamedTuple):
    opening: str
    closing: str
    sign: str | None
    """Plain text in its end, which is quick to look for. None where an end alone means nothing."""
    lone: str | None = None
    """Its end where the opening was in the prompt, if that is not simply `closing`."""


def _pair(opening: str, closing: str, sign: str) -> _Mark:
    return _Mark(re.escape(opening), re.escape(closing), sign)


_TURN = r"(?:<\|start\|>)?(?:assistant)?"
_FINAL = r"<\|channel\|>final ?(?:<\|constrain\|>)?\w{0,20}<\|message\|>"
_TO_FINAL = rf"(?:<\|end\|>\s?)?{_TURN}{_FINAL}"
_TAGS = ("think", "thinking", "thought", "reasoning", "seed:think", "mm:think")
_MARKS = (
    *(_Mark(f"<(?i:{tag})>", f"</(?i:{tag})>", "</") for tag in _TAGS),
    _pair("[THINK]", "[/THINK]", "[/THINK]"),  # Magistral, Ministral
    _pair("◁think▷", "◁/think▷", "◁"),  # Kimi
    _pair("<|channel>thought", "<channel|>", "|>"),  # Gemma 4
    _pair("<|START_THINKING|>", "<|END_THINKING|>", "|>"),  # Command A
    _pair("<|begin_of_thought|>", "<|end_of_thought|>", "|>"),  # OpenThinker
    _pair("<|inner_prefix|>", "<|inner_suffix|>", "|>"),  # Apertus
    _Mark("<unused94>thought", "<unused95>", None),  # MedGemma
    # gpt-oss. Other models end a whole reply with <|end|>, so by itself that closes nothing.
    _Mark(
        rf"{_TURN}<\|channel\|>(?:analysis|commentary)<\|message\|>",
        rf"{_TO_FINAL}|<\|end\|>",
        "|>",
        _TO_FINAL,
    ),
    # The same with its special tokens dropped, which glues a channel's name to its text.
    _Mark(
        r"analysis(?=[A-Z][a-z']*,? \w|(?s:.*?)(?<! )assistantfinal)",
        "assistantfinal",
        "assistantfinal",
        "(?<! )assistantfinal",
    ),
    # Muse
    _Mark(rf"{_TURN} ?to=self<\|message\|>", r"<\|eom\|>", "|>", r"<\|eom\|>(?=<\|start\|>)"),
    # Granite 3.2 and Apriel open in words that any model may write, so the end must be there too.
    _Mark(
        r"Here(?: is|'s) my thought process:(?=(?s:.*?)Here(?: is|'s) my response:)",
        r"Here(?: is|'s) my response:",
        None,
    ),
    _Mark(
        r"Here are my reasoning steps:(?=(?s:.*?)\[BEGIN FINAL RESPONSE\])",
        r"\[BEGIN FINAL RESPONSE\]",
        "[BEGIN FINAL",
        r"\[BEGIN FINAL RESPONSE\]",
    ),
)
# Special tokens around the answer. <answer> and the like stay, since a prompt may ask for them.
_BEFORE_ANSWER = (
    rf"{_TURN} ?to=user<\|message\|>|<\|(?:START_RESPONSE|START_TEXT|begin_of_solution)\|>"
)
_AFTER_ANSWER = (
    *("<|END_RESPONSE|>", "<|END_TEXT|>", "<|end_of_solution|>", "[END FINAL RESPONSE]"),
    *("<|return|>", "<|end|>", "<|eot|>", "<turn|>"),
)

_LONE = [(mark, re.compile(mark.lone or mark.closing)) for mark in _MARKS if mark.sign]
_SIGNS = tuple(dict.fromkeys(mark.sign for mark in _MARKS if mark.sign))
_CLOSINGS = [re.compile(mark.closing) for mark in _MARKS]
# Group n is the opening of mark n. What matches outside the groups has no thinking before it.
_OPENINGS = [f"({mark.opening})" for mark in _MARKS]
_START = re.compile(
    rf"\s*+(?:{'|'.join([*_OPENINGS, _BEFORE_ANSWER, *(end.pattern for _, end in _LONE)])})"
)
_QUOTES = frozenset("`\"'")


def set_aside(output: str, thinking: str = "") -> tuple[str, str]:
    """Move thinking out of an answer, and return both. A second pass changes nothing.

    Thinking comes first in a reply, so a pair of marks further on is part of the answer.
    """
    if not may_hold_thinking(output):
        return output, thinking
    thoughts, start = [thinking] if thinking else [], 0
    while found := _opened(output, start) or (not thoughts and _unopened(output, start)):
        thought, start = found
        if thought := thought.strip():
            thoughts.append(thought)
    return (_bare(output[start:].lstrip()), "\n".join(thoughts)) if start else (output, thinking)


def may_hold_thinking(output: str) -> bool:
    """Return whether a reply could hold a mark of thinking.

    Quick, and false for nearly every reply: each mark holds one of these.
    """
    return (
        "<" in output
        or "[" in output
        or "◁" in output
        or output.lstrip().startswith(("analysis", "Here"))
        or "assistantfinal" in output
    )


def _opened(output: str, start: int) -> tuple[str, int] | None:
    """The thought that opens at `start`, and where it ends. One that was cut off never closes."""
    if (opening := _START.match(output, start)) is None:
        return None
    if opening.lastindex is None:
        return "", opening.end()
    if closing := _CLOSINGS[opening.lastindex - 1].search(output, opening.end()):
        return output[opening.end() : closing.start()], closing.end()
    return output[opening.end() :], len(output)


def _unopened(output: str, start: int) -> tuple[str, int] | None:
    """Some templates open the thinking in the prompt, so only its end is in the reply."""
    for sign in _SIGNS:
        if sign in output:
            break
    else:
        return None
    ends = [
        end
        for mark, lone in _LONE
        if mark.sign and mark.sign in output
        if (end := next(filterfalse(_is_quoted, lone.finditer(output, start)), None))
        if mark.lone or not re.compile(mark.opening).search(output, start)
    ]
    first = min(ends, key=lambda end: end.start(), default=None)
    return (output[start : first.start()], first.end()) if first else None


def _is_quoted(mark: re.Match[str]) -> bool:
    """Then it is being talked about."""
    left, right = mark.span()
    return {mark.string[left - 1 : left], mark.string[right : right + 1]} <= _QUOTES


def _bare(answer: str) -> str:
    end = len(answer.rstrip())
    if not answer.endswith(_AFTER_ANSWER, 0, end):
        return answer
    while token := next((one for one in _AFTER_ANSWER if answer.endswith(one, 0, end)), None):
        end -= len(token)
        while end and answer[end - 1].isspace():
            end -= 1
    return answer[:end]
