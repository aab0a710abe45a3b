"""The judge `qa_f1`: the F1 of the answer's words against the nearest reference, as in SQuAD."""

from collections import Counter

from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.judges.base import Reply, accept, judge, reject
from evenhand.judges.reading.references import Split, check_cell, right_answers
from evenhand.judges.reading.text import qa_tokens


@judge(
    operands="the words of the answer and of each reference, both normalised",
    needs_reference=True,
    check=check_cell,
    control_options={"split_reference": True},
    controls=[
        accept("the Andes.", reference="Andes"),
        accept("Bombay", reference='["Mumbai", "Bombay"]'),
        reject("the Alps", reference="the Andes"),
        reject("Andes or Alps", reference="Andes"),
    ],
)
def qa_f1(sample: Sample, reply: Reply, *, split_reference: Split = True) -> tuple[float, str]:
    """How far the answer's words overlap with those of the nearest reference, as F1."""
    given = Counter(qa_tokens(reply.text))

    def f1(right: str) -> float:
        wanted = Counter(qa_tokens(right))
        return 2 * (wanted & given).total() / (wanted.total() + given.total())

    nearest = max(right_answers(sample, split_reference), key=f1)
    return f1(nearest), f"against {excerpt(nearest)}"
