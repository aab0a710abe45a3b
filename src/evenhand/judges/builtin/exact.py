"""The judge `exact`: the answer is the reference."""

import unicodedata

import msgspec

from evenhand.core.records.samples import Sample
from evenhand.judges.base import Reply, accept, judge, reject
from evenhand.judges.reading.references import Split, answer_in, check_cell, right_answers
from evenhand.judges.reading.text import is_same_json, is_structure, unfenced


@judge(
    operands="the answer and the reference",
    needs_reference=True,
    wants_only_the_answer=True,
    check=check_cell,
    control_options={"split_reference": None},
    controls=[
        accept("Lima", reference="Lima"),
        accept(" Lima\n", reference="Lima"),
        accept("Bombay", reference=["Mumbai", "Bombay"]),
        reject("Quito", reference="Lima"),
        reject("Lima or Quito", reference="Lima"),
        reject("-18", reference="18"),
    ],
)
def exact(
    sample: Sample,
    reply: Reply,
    *,
    ignore_case: bool = False,
    ignore_full_stop: bool = False,
    split_reference: Split = None,
) -> bool | tuple[str, str]:
    """The answer is the reference and nothing more."""
    text, right = reply.text, sample.reference
    if text and text == right:
        return True
    if "{" in text:
        text = answer_in(text, sample)
        if text and text == right:
            return True
    if isinstance(right, str) and not split_reference:
        if not ignore_case and (both := text + right).isalnum() and both.isascii():
            return False
        answer = _normal(text, ignore_case, ignore_full_stop)
        return bool(answer) and answer == _normal(right, ignore_case, ignore_full_stop)
    if is_structure(sample.reference):
        try:
            given = msgspec.json.decode(unfenced(reply.text))
        except (ValueError, RecursionError):
            return "unparsable", "the reference is JSON, and the answer is not"
        return is_same_json(given, right)
    answer = _normal(text, ignore_case, ignore_full_stop)
    for right in right_answers(sample, split_reference):
        if answer == _normal(right, ignore_case, ignore_full_stop):
            return True
    return False


def _normal(text: str, ignore_case: bool, ignore_full_stop: bool) -> str:
    text = unicodedata.normalize("NFC", text.strip().replace("\r\n", "\n"))
    if ignore_full_stop and len(text) > 1 and text[-1] in ".。":
        text = text[:-1]
    return text.casefold() if ignore_case else text
