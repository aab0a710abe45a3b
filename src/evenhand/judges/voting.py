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
from evenhand.judges.reading.text import is_structure, plain, qa_tokens, unfenced

Reader = Callable[[Sample, Sequence[Reply]], list[str | None]]
"""Gives each reply's answer, or None where it has none. Equal answers get the same text."""

_FIND_THE_ANSWER = ("number", "math", "label")
_WHOLE_NUMBERS = msgspec.json.Decoder(
    float_hook=lambda text: int(number) if (number := float(text)).is_integer() else number
)


def load_reader(config: Judge) -> Reader:
    """Load a judge's way of reading. One that picks no answer out of a reply takes all of it."""
    if config.name in _FIND_THE_ANSWER:
        return partial(_found_by, load_judge(config))
    return lambda _, replies: [_whole(config, reply) for reply in replies]


def _whole(config: Judge, reply: Reply) -> str | None:
    if reply.tool_calls:
        calls = list(map(_spelt_one_way, as_reference(reply.tool_calls)))
        return f"[{','.join(calls if config.options.get('ordered') else sorted(calls))}]"
    if config.name == "tool_call":
        return "[]"
    reads_a_field = config.name in ("exact", "contains", "qa_exact", "qa_f1")
    field = answer_field(reply.text) if reads_a_field else None
    if field is None and (structure := _structure(reply.text)):
        return structure
    if not reads_a_field:
        return plain(reply.text) or None
    text = plain(reply.text if field is None else field)
    if config.name in ("qa_exact", "qa_f1"):
        return " ".join(qa_tokens(text)) or None
    if config.options.get("ignore_full_stop") and len(text) > 1 and text[-1] in ".。":
        text = text[:-1]
    ignores_case = config.options.get("ignore_case", config.name == "contains")
    return (text.casefold() if ignores_case else text) or None


def _structure(text: str) -> str | None:
    """The JSON object, or the list of objects or lists, that a reply or its last code block is."""
    try:
        value = msgspec.json.decode(unfenced(text))
        return _spelt_one_way(value) if is_structure(value) else None
    except (ValueError, RecursionError):
        return None


def _spelt_one_way(value: object) -> str:
    """Write a value as JSON with its keys in order, and with 7 for 7.0."""
    value = _WHOLE_NUMBERS.decode(msgspec.json.encode(value))
    return msgspec.json.encode(value, order="sorted").decode()


def _found_by(judge: LoadedJudge, sample: Sample, replies: Sequence[Reply]) -> list[str | None]:
    """Return what the judge reads in each reply, by ruling against a stand-in for the reference."""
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
