"""The judge `json_keys`: the answer is a JSON object, or a list of them, with the given keys."""

import json
import re
from typing import Any

from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.judges.base import Options, Reply, Unparsable, accept, judge, reject
from evenhand.judges.reading.text import column, fenced, without_fences

_OPENING = re.compile(r"\[\s*\{|\{")


def _objects(text: str) -> list[dict[str, Any]]:
    """Read the objects of the last code block that is JSON, since others may show its use."""
    blocks = fenced(text)
    for block in reversed(blocks):
        if _OPENING.match(block.lstrip()):
            return _decoded(block)
    prose = without_fences(text) if blocks else text
    last = next((block for block in reversed(blocks) if "{" in block), None)
    if last is None:
        return _decoded(prose)
    try:
        return _decoded(last)
    except Unparsable:
        return _decoded(prose)


def _decoded(text: str) -> list[dict[str, Any]]:
    # Only the first opening is tried, or an object inside a broken one would pass for the answer.
    if not (opening := _OPENING.search(text)):
        raise Unparsable("the answer holds no JSON object")
    try:
        value = json.JSONDecoder().raw_decode(text, opening.start())[0]
    except (ValueError, RecursionError):
        raise Unparsable("the answer is not valid JSON") from None
    objects = value if isinstance(value, list) else [value]
    if not all(isinstance(each, dict) for each in objects):
        raise Unparsable("the answer is a list of more than objects")
    return objects


def _wanted(sample: Sample, options: Options) -> list[str]:
    if options["keys"]:
        return list(options["keys"])
    source = column(sample, options["column"]) if options["column"] else sample.reference
    if isinstance(source, str):
        try:
            source = json.loads(source)
        except ValueError:
            source = [] if "{" in source else [name.strip() for name in source.split(",")]
    if isinstance(source, list) and source and isinstance(source[0], dict):
        source = source[0]
    if not isinstance(source, dict | list) or not source:
        raise ValueError("it names no keys. Give a JSON object or a list of names, or judge.keys.")
    return [str(name) for name in source]


@judge(
    operands="the answer's keys and the keys asked for",
    form_only=True,
    needs_reference=lambda options: not options["keys"] and not options["column"],
    check=_wanted,
    control_options={"keys": ["id", "due_date"], "allow_extra": False},
    controls=[
        accept('{"due_date": null, "id": 7}'),
        accept('Here it is:\n```json\n[{"id": 7, "due_date": "May"}]\n```'),
        reject('{"id": 7, "dueDate": "May"}'),
        reject('{"id": 7}'),
        reject('{"id": 7, "due_date": "May", "note": ""}'),
        reject('{"id": 7, "due_date": }'),
    ],
)
def json_keys(
    sample: Sample,
    reply: Reply,
    *,
    keys: tuple[str, ...] | None = None,
    column: str | None = None,
    allow_extra: bool = False,
) -> bool | tuple[bool, str]:
    """The answer is JSON with the keys that were asked for. Values are not compared."""
    wanted = _wanted(sample, {"keys": keys, "column": column})
    for given in _objects(reply.text):
        faults = [f'"{key}" is missing' for key in wanted if key not in given]
        if not allow_extra:
            faults += [f"{excerpt(key)} was not asked for" for key in given if key not in wanted]
        if faults:
            return False, "; ".join(faults[:10])
    return True
