"""The judge `qa_exact`: a match once case, punctuation and articles are set aside, as in SQuAD."""

from evenhand.core.records.samples import Sample
from evenhand.judges.base import Reply, accept, judge, reject
from evenhand.judges.reading.references import Split, check_cell, right_answers
from evenhand.judges.reading.text import qa_tokens


@judge(
    operands="the answer and each reference, both normalised",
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
def qa_exact(sample: Sample, reply: Reply, *, split_reference: Split = True) -> bool:
    """The answer is a reference, once case, punctuation and articles are set aside."""
    return qa_tokens(reply.text) in map(qa_tokens, right_answers(sample, split_reference))
