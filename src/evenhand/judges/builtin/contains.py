"""The judge `contains`: the answer holds the reference, as whole words."""

from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.judges.base import Reply, Ruling, accept, judge, reject
from evenhand.judges.reading.folding import Folded
from evenhand.judges.reading.references import Split, check_cell, right_answers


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
    text = Folded(reply.text, ignore_case, ignore_marks)
    for right in right_answers(sample, split_reference):
        for found in text.find(Folded(right, ignore_case, ignore_marks).text):
            read = reply.text[slice(*text.in_original(*found))]
            return Ruling(1.0, f"found {excerpt(read)}", read=read)
    return False


def holds_reference(sample: Sample, text: str) -> bool:
    """Return what `contains` would say of a text, under its default options."""
    # Most wrong answers are one plain word or number, which holds only itself.
    if (
        type(right := sample.reference) is str
        and (both := text + right).isascii()
        and both.isalnum()
    ):
        return bool(right) and text.lower() == right.lower()
    folded = Folded(text)
    return any(any(folded.find(Folded(right).text)) for right in right_answers(sample, None))
