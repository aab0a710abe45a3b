"""Reads a sample's right answers, and the part of a reply that is compared with them."""

import ast
import json
from typing import Annotated

from msgspec.structs import replace
from pydantic import StringConstraints

from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.judges.base import Options
from evenhand.judges.reading.json_answer import answer_field
from evenhand.judges.reading.text import answers, is_structure, unfenced

Split = bool | Annotated[str, StringConstraints(min_length=1)] | None
"""The option `split_reference`: true for a list such as ["a", "b"], or what stands between them."""


def answer_in(text: str, sample: Sample) -> str:
    """Return a JSON reply's answer field, or else the whole text.

    Where the reference is itself JSON, the whole reply is the answer.
    """
    if "{" not in text or (field := answer_field(text)) is None:
        return text
    return text if any(map(_is_json, answers(sample.reference))) else field


def _is_json(right: str) -> bool:
    """Return whether an answer is a JSON object or a part of one. A set such as {1, 2} is not."""
    right = unfenced(right).lstrip("[ \r\n\t")
    return right.startswith(("{", '"')) and '":' in right


def is_unanswerable(sample: Sample, split: Split) -> bool:
    """Return whether the reference is an empty list, by which SQuAD 2 says there is no answer."""
    cell = sample.reference
    return cell in ([], ()) or (split is True and isinstance(cell, str) and cell.strip() == "[]")


def right_answers(sample: Sample, split: Split) -> list[str]:
    """Return a sample's right answers, with its reference split as `split` says."""
    cell = sample.reference
    if not split or not isinstance(cell, str):
        return answers(cell)
    if split is True:
        listed = _listed(cell)
        return answers(cell if listed is None else listed)
    return answers([part.strip() for part in cell.split(split)])


def as_judged(sample: Sample, options: Options) -> Sample:
    """Return the sample with its reference as the list that a built-in judge makes of it."""
    rights = right_answers(sample, options.get("split_reference"))
    return sample if rights == answers(sample.reference) else replace(sample, reference=rights)


def check_cell(sample: Sample, options: Options) -> None:
    """Refuse a reference that may or may not be a list of answers.

    A cell that looks like a list may be the very text that is wanted, so the user must say.
    """
    cell, split = sample.reference, options["split_reference"]
    listed = _listed(cell) if split is None and isinstance(cell, str) else None
    if listed and all(isinstance(each, str) for each in listed):
        raise ValueError(
            f"its reference {excerpt(cell)} looks like a list. Set judge.split_reference (in "
            "`compare`, --judge-option split_reference=true) to true if it lists right answers, "
            "or to false if the answer is that very text."
        )
    if split and not right_answers(sample, split):
        raise ValueError(f"its reference {excerpt(cell)} lists no answer. Fill it in.")


def _listed(cell: str) -> list[object] | None:
    """Return the flat list that a cell holds, as JSON or pandas writes one, or else None."""
    cell = cell.strip()
    for parse in (json.loads, ast.literal_eval) if cell[:1] + cell[-1:] == "[]" else ():
        try:
            listed = parse(cell)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
        return listed if isinstance(listed, list) and not is_structure(listed) else None
    return None
