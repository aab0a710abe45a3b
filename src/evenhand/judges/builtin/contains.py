"""The judge `contains`: the answer holds the reference, as whole words."""

import re

from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.judges.base import Reply, Ruling, accept, judge, reject
from evenhand.judges.reading.folding import Folded
from evenhand.judges.reading.references import Split, answer_in, check_cell, right_answers

_JOINED = re.compile(r"(?<=[^\W\d_]['’])\w|\w['’][^\W\d_]|\w\.[a-z]\.|(?<=\b[a-z]\.)\w\.")
"""The d of "I'd", and the e of "e.g."."""
_AS_A_WORD = re.compile(
    r"(?:[aeiouyI]|(?:(?<![^\n])|(?<=[.!?:]\s))A) [*_\"“]{0,2}"
    r"(?!(?:is|was|and|or|because|since|as|seems|fits)\b)\w|I was\b"
)
"""The article in "a metal", and the words of one letter in other languages."""


@judge(
    operands="the answer and the reference",
    needs_reference=True,
    check=check_cell,
    control_options={"split_reference": None},
    controls=[
        accept("The capital is Lima.", reference="Lima"),
        accept("首都是利马。", reference="利马"),
        reject("The capital is Quito.", reference="Lima"),
        reject("Limassol", reference="Lima"),
        reject("It weighs 4.5 kg.", reference="4"),
        reject("It is -4.", reference="4"),
    ],
)
def contains(
    sample: Sample,
    reply: Reply,
    *,
    ignore_case: bool = True,
    ignore_marks: bool = False,
    split_reference: Split = None,
) -> bool | Ruling:
    """The answer holds the reference, as whole words."""
    rights = right_answers(sample, split_reference)
    read = _found(answer_in(reply.text, sample), rights, ignore_case, ignore_marks)
    return False if read is None else Ruling(1.0, f"found {excerpt(read)}", read=read)


def _found(text: str, rights: list[str], ignore_case: bool, ignore_marks: bool) -> str | None:
    folded = Folded(text, ignore_case, ignore_marks)
    for right in rights:
        phrase = Folded(right, ignore_case, ignore_marks).text
        is_letter = len(phrase) == 1 and phrase.isascii() and phrase.isalpha()
        for found in folded.find(phrase):
            start, end = folded.in_original(*found)
            if not (is_letter and (_JOINED.match(text, start) or _AS_A_WORD.match(text, start))):
                return text[start:end]
    return None


def holds_reference(sample: Sample, text: str) -> bool:
    """Return what `contains` would say of a text, under its default options."""
    # Most wrong answers are one plain word or number, which holds only itself.
    if (
        type(right := sample.reference) is str
        and (both := text + right).isascii()
        and both.isalnum()
    ):
        return bool(right) and text.lower() == right.lower()
    return _found(answer_in(text, sample), right_answers(sample, None), True, False) is not None
