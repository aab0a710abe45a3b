"""The judge `number`: the number that the reply gives as its answer is the reference."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import Literal

from pydantic import NonNegativeFloat

from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.judges.base import Reply, Ruling, accept, judge, reject
from evenhand.judges.reading.numbers import Number, amounts_in
from evenhand.judges.reading.references import answer_in
from evenhand.judges.reading.stated import is_one, span, stated, undecided
from evenhand.judges.reading.text import answers

_PLAIN = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]{1,30})?")
_ONE_NUMBER = re.compile(rf"(\D{{0,200}}?)({_PLAIN.pattern})(\D{{0,200}}+)")


@lru_cache(maxsize=4096)
def _is_read_between(before: str, negative: bool, after: str) -> bool:
    """Whether a plain number between these words, which short replies repeat, is the answer."""
    probe = "-37" if negative else "37"
    text = before + probe + after
    found = stated(text, amounts_in(text), working=True)
    return bool(found) and span(text, found) == probe and not found[0].value.power


def _target(right: str) -> Number:
    if _PLAIN.fullmatch(right):
        return Number(Decimal(right))
    found = amounts_in(right)
    found = [each for each in found if not each.weak] or found
    if len(found) != 1 or found[0].value.written is None:
        raise ValueError(
            f"its reference {excerpt(right)} is not one number. Correct it, take the number out "
            "of it with samples.extract, or for formulas use the judge math."
        )
    return found[0].value


def _targets(sample: Sample) -> list[Number]:
    return [_target(right) for right in answers(sample.reference)]


@judge(
    operands="the number in the answer and the reference",
    needs_reference=True,
    check=lambda sample, _: _targets(sample),
    control_options={"tolerance": 0, "relative_tolerance": 0, "pick": "stated"},
    controls=[
        accept("It costs $18.00.", reference="18"),
        accept("1,000", reference="1000"),
        accept("答案是４２。", reference="42"),
        accept(r"It holds $\boxed{20}$ litres after 3 days.", reference="20"),
        reject("It is 17 or 18.", reference="18"),
        reject("180", reference="18"),
        reject("-18", reference="18"),
        reject("1.8", reference="18"),
    ],
)
def number(
    sample: Sample,
    reply: Reply,
    *,
    pick: Literal["stated", "last", "first", "only"] = "stated",
    tolerance: NonNegativeFloat = 0,
    relative_tolerance: NonNegativeFloat = 0,
) -> Ruling:
    """The number that the reply gives as its answer is the reference."""
    text, right = reply.text, sample.reference
    if "{" in text:
        text = answer_in(text, sample)
    if pick == "stated" and not tolerance and not relative_tolerance and isinstance(right, str):
        lone = _PLAIN.fullmatch(right) and _ONE_NUMBER.fullmatch(text)
        if lone and _is_read_between(lone[1], (read := lone[2])[0] == "-", lone[3]):
            same = read == right or Decimal(read) == Decimal(right)
            return Ruling(float(same), f'read "{read}"', read=read)
    found = amounts_in(text)
    if pick == "stated":
        found = stated(text, found, working=True)
    else:
        found = [each for each in found if not each.weak]
        found = {"first": found[:1], "last": found[-1:], "only": found}[pick]
    if not found:
        return Ruling(None, "it gives no number as its answer")
    if not is_one(found):
        return Ruling(None, undecided(text, found))
    read, given = span(text, found[:1]), found[0].value
    same = any(given.is_near(each, tolerance, relative_tolerance) for each in _targets(sample))
    return Ruling(float(same), f"read {excerpt(read)}", read=read)
