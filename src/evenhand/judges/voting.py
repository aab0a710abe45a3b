"""Reads the answers in several replies as a judge would, with no reference, for a vote."""

from collections.abc import Callable, Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from evenhand.config.judge import Judge
from evenhand.core.errors import InputError
from evenhand.core.records.samples import Sample
from evenhand.core.tool_calls import as_reference
from evenhand.judges.base import Reply
from evenhand.judges.loading import LoadedJudge, load_judge
from evenhand.judges.reading.json_answer import answer_field
from evenhand.judges.reading.text import plain, qa_tokens

Reader = Callable[[Sample, Sequence[Reply]], list[str | None]]
"""Gives each reply's answer, or None where it has none. Equal answers get the same text."""

_FIND_THE_ANSWER = ("number", "math", "label")


def load_reader(config: Judge, key: str = "judge") -> Reader:
    """Load a judge's way of reading. One that picks no answer out of a reply takes all of it."""
    if config.name in _FIND_THE_ANSWER:
        return partial(_found_by, load_judge(config, key))
    return lambda _, replies: [_whole(config, reply) for reply in replies]


def _whole(config: Judge, reply: Reply) -> str | None:
    if reply.tool_calls:
        return msgspec.json.encode(as_reference(reply.tool_calls), order="sorted").decode()
    if config.name == "tool_call":
        return "[]"
    if config.name not in ("exact", "contains", "qa_exact", "qa_f1"):
        return plain(reply.text) or None
    text = plain(reply.text if (field := answer_field(reply.text)) is None else field)
    if config.name.startswith("qa_"):
        return " ".join(qa_tokens(text)) or None
    if config.options.get("ignore_full_stop") and len(text) > 1 and text[-1] in ".。":
        text = text[:-1]
    ignores_case = config.options.get("ignore_case", config.name == "contains")
    return (text.casefold() if ignores_case else text) or None


def _found_by(judge: LoadedJudge, sample: Sample, replies: Sequence[Reply]) -> list[str | None]:
    """The judge rules against a stand-in for the reference, and says what it read."""
    blind = replace(sample, reference=_any_label(judge, sample) if judge.name == "label" else "0")
    rulings = [judge.rule(blind, reply) for reply in replies]
    if judge.name == "label":
        return [None if one.read is None else one.label for one in rulings]
    firsts: dict[str, str] = {}
    for reply, read in zip(replies, (one.read for one in rulings), strict=True):
        if read is not None and read not in firsts:
            earlier = dict.fromkeys(firsts.values())
            equal = (
                one for one in earlier if _accepts(judge, replace(sample, reference=one), reply)
            )
            firsts[read] = next(equal, read)
    return [None if one.read is None else firsts[one.read] for one in rulings]


def _accepts(judge: LoadedJudge, sample: Sample, reply: Reply) -> bool:
    try:
        judge.check_sample(sample)
    except InputError:  # What was read cannot stand as a reference.
        return False
    return judge.declared.accepts(judge.rule(sample, reply).score)


def _any_label(judge: LoadedJudge, sample: Sample) -> str:
    if isinstance(choices := sample.columns.get("choices"), dict) and choices:
        return str(next(iter(choices)))
    if judge.options["labels"] is None:
        raise InputError(f"{judge.key}.labels is missing, and a vote needs it. List the labels.")
    return str(next(iter(judge.options["labels"].by_key.values())))
