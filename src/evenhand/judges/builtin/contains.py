"""The answer holds the reference, as whole words."""

from evenhand.judges.base import Reply, accept, judge, reject
from evenhand.judges.text import answers, occurrences, plain
from evenhand.records.samples import Sample


@judge(
    operands="the answer and the reference",
    needs_reference=True,
    controls=[
        accept("The capital is Lima.", reference="Lima"),
        accept("首都是利马。", reference="利马"),
        reject("The capital is Quito.", reference="Lima"),
        reject("Limassol", reference="Lima"),
        reject("It weighs 4.5 kg.", reference="4"),
    ],
)
def contains(sample: Sample, reply: Reply, *, ignore_case: bool = True) -> bool:
    return holds_reference(sample, reply.text, ignore_case)


def holds_reference(sample: Sample, text: str, ignore_case: bool = True) -> bool:
    def normal(text: str) -> str:
        return plain(text).casefold() if ignore_case else plain(text)

    text = normal(text)
    return any(
        next(occurrences(normal(right), text), None) is not None
        for right in answers(sample.reference)
    )
