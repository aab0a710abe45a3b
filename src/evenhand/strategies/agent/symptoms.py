"""Finds signs, in the first few episodes, that the set-up is broken and the task not just hard."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from evenhand.config.strategy import Symptom
from evenhand.core.hashing import sha256_json
from evenhand.core.records.messages import ToolCall
from evenhand.core.records.results import Result, Step
from evenhand.core.text import excerpt
from evenhand.strategies.agent.tools import CRASH, TIMEOUT

_TIMES = 3

_CANNOT = r"(?:can ?not|can't|could not|couldn't|unable to|(?:not|n't) able to|failed to)"
_LACK = r"(?:(?:not|n't) have(?: any| the| direct)?|have no|lack)"
# The speaker must be the subject: an agent may well report that some program cannot read a file.
_I = r"(?:\b(?:I|we)\b[\w' ]{0,24}?|(?:^|[.!:,\n]) *)"
_USE = r"(?:\w+ly )?(?:read|open|access|view|see(?! an)|load|parse|extract|process|use|call|run)\b"
_THING = (
    r"(?:\b(?:files?|pdfs?|documents?|attachments?|images?|folder|directory|tools?|read_\w+)"
    r"|\w\.[a-z]{2,4})\b"
)
_WITHIN = r"(?:[^.!?\n]|\.(?=\w)){0,60}?"
_COMPLAINT = re.compile(
    "|".join(
        (
            rf"{_I}(?:{_CANNOT}|{_LACK} (?:ability|way|permission) to) {_USE}{_WITHIN}{_THING}",
            rf"{_I}{_LACK} (?:access to{_WITHIN}{_THING}|(?:a )?tools?\b)",
            rf"{_THING} (?:{_CANNOT} be (?:read|opened|accessed|parsed|used)"
            r"|(?:is|are|was|seems|appears)(?: to be)? (?:unreadable|inaccessible))",
            r"\btools? (?:is|are)(?:n't| not| un) ?(?:available|working)",
            r"(?:无法|不能)(?:直接)?(?:读取|打开|访问|使用|调用).{0,20}(?:文件|工具|pdf)",
        )
    ),
    re.IGNORECASE,
)


def symptoms(results: Sequence[Result]) -> Iterator[tuple[Symptom, str]]:
    """Yield each sign that an agent's set-up is broken.

    Each with the end of a sentence that starts with the arm's name.
    """
    used = [pair for result in results for pair in uses(result)]
    for name in dict.fromkeys(call.name for call, _ in used):
        steps = [step for call, step in used if call.name == name]
        if all(step.reason == CRASH for step in steps):
            yield "tool_crash", f"had {name} crash on every use: {excerpt(steps[0].output, 200)}"
        elif all(step.reason in (CRASH, TIMEOUT) for step in steps):
            yield "tool_crash", f"never had {name} finish within strategy.tool_timeout_s"
    for result in results:
        sample = f"on sample {excerpt(result.sample_id, 40)}"
        said = [step.output for step in result.steps if step.kind == "action"] + [result.output]
        if words := next(filter(None, map(complaint, said)), None):
            yield "complaint", f"says that it cannot read a file or use a tool, {sample}: {words}"
        if call := _repeated(result):
            yield (
                "circles",
                f"goes in circles {sample}: it made one call to {call.name} {_TIMES} times, "
                "with the same result",
            )


def uses(result: Result) -> list[tuple[ToolCall, Step]]:
    """Pair each tool call of an episode with the step that holds its result."""
    calls = [call for step in result.steps for call in step.tool_calls]
    return list(zip(calls, (step for step in result.steps if step.kind == "tool"), strict=False))


def complaint(text: str) -> str | None:
    """Quote the place where a model complains of its tools, or return None."""
    found = _COMPLAINT.search(text.replace("’", "'"))
    return excerpt(text[max(0, found.start() - 40) :], 200) if found else None


def _repeated(result: Result) -> ToolCall | None:
    """Return a call that was made again and again with one result, and no new call between.

    A new call starts the count again, since running the tests after each edit is no circle.
    """
    seen: set[str] = set()
    since_news: Counter[str] = Counter()
    for call, step in uses(result):
        if (use := sha256_json([call.name, call.arguments, step.output])) not in seen:
            seen.add(use)
            since_news.clear()
        since_news[use] += 1
        if since_news[use] == _TIMES:
            return call
    return None
