"""The judge `math`: the formula that the reply gives is equal to the reference, by math-verify."""

import re
from decimal import Decimal
from importlib.util import find_spec

from pydantic import PositiveFloat

from evenhand.core.errors import InputError
from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.judges.base import Reply, Ruling, accept, judge, reject
from evenhand.judges.reading.algebra import GaveUp, equal
from evenhand.judges.reading.formulas import formulas_in, tidy
from evenhand.judges.reading.numbers import numbers_in
from evenhand.judges.reading.references import answer_in
from evenhand.judges.reading.stated import boxes, is_one, span, stated, undecided
from evenhand.judges.reading.text import answers
from evenhand.judges.request import Opinion

MOST_CHARACTERS = 1000

_HAS_PARTS = re.compile(r",|\\pm|±|\b(?:and|or)\b")
_LISTS = re.compile(r"^0,|,(?!\d{3}(?!\d))\d")
_IS_WORD = re.compile(r"\\text\{[A-Za-z ]+\}|[A-Za-z]{2,}")


def _rights(sample: Sample) -> list[str]:
    """Return the right answers. That of a worked solution is its last box."""
    rights = answers(sample.reference)
    return [right[slice(*boxed[-1])] if (boxed := boxes(right)) else right for right in rights]


def _check(sample: Sample, _: object) -> None:
    if not find_spec("math_verify"):
        raise InputError(
            "The judge math needs math-verify. Install it with pip install 'evenhand[math]', or in "
            "a copy of the template, pip install -e '.[math]'."
        )
    if any(len(right) > MOST_CHARACTERS for right in _rights(sample)):
        raise ValueError(
            f"its reference is over {MOST_CHARACTERS} characters long. Take the answer out of it "
            "with samples.extract."
        )


def _plain_number(formula: str) -> Decimal | None:
    """Return the number that a formula is, if it is just one. 1,2 is a list, and 1,200 is not."""
    found = numbers_in(formula)
    if len(found) != 1 or span(formula, found) != formula or _LISTS.search(formula):
        return None
    return found[0].value.value


def _same(right: str, given: str, timeout_s: float) -> bool:
    right, given = tidy(right), tidy(given)
    if right == given:
        return True
    # math-verify rounds to six places, and misreads 2 1/2 and 1e3.
    a, b = _plain_number(right), _plain_number(given)
    if a is None or b is None:
        return equal(right, given, timeout_s)
    # No decimal is exactly a third, so six digits of one will do.
    endless = any(len(str(each).partition(".")[2]) > 20 for each in (a, b))
    return abs(a - b) <= (abs(a) / 500_000 if endless else 0)


@judge(
    operands="the formula in the answer and the reference",
    needs_reference=True,
    check=_check,
    control_options={"timeout_s": 10},
    controls=[
        accept(r"So it is $\boxed{\frac{1}{\sqrt{2}}}$.", reference=r"\frac{\sqrt{2}}{2}"),
        accept("The answer is (x + 1)^2.", reference="x^2 + 2x + 1"),
        reject(r"\boxed{2\sqrt{3}}", reference="3"),
        reject(r"\boxed{10\%}", reference="10"),
        reject(r"It is $\pi$ or $2\pi$.", reference=r"2\pi"),
    ],
)
def math(sample: Sample, reply: Reply, *, timeout_s: PositiveFloat = 10) -> Ruling:
    """The formula that the reply gives as its answer is equal to the reference."""
    text, rights = answer_in(reply.text, sample), _rights(sample)
    if text.strip() in rights:
        return Ruling(1.0, f"read {excerpt(text.strip())}", read=text.strip())
    mentions = formulas_in(text, words_too=any(map(_IS_WORD.fullmatch, rights)))
    if not (found := stated(text, mentions, working=True)):
        return Ruling(None, "it gives no formula as its answer")
    parts = [text[each.start : each.end] for each in (found[:1] if is_one(found) else found)]
    read = parts[0] if len(parts) == 1 else span(text, found)
    if len(read) > MOST_CHARACTERS:
        return Ruling(None, f"its answer is over {MOST_CHARACTERS} characters long")
    try:
        # "2 or 3" is a hedge, unless the reference has several parts too.
        if len(parts) > 1 and not any(map(_HAS_PARTS.search, rights)):
            if not all(_same(parts[0], part, timeout_s) for part in parts[1:]):
                return Ruling(None, undecided(text, found))
            del parts[1:]
        same = [_same(right, ", ".join(parts), timeout_s) for right in rights]
    except GaveUp:
        return Opinion(
            None,
            f"the judge could not compare {excerpt(read)} with the reference in {timeout_s:g} "
            "seconds; raise judge.timeout_s",
        )
    return Ruling(float(any(same)), f"read {excerpt(read)}", read=read)
