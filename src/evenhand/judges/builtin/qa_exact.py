"""The judge `qa_exact`: a match once case, punctuation and articles are set aside, as in SQuAD."""

from evenhand.core.records.samples import Sample
from evenhand.judges.base import Reply, accept, judge, reject
from evenhand.judges.reading.references import (
    Split,
    answer_in,
    check_qa_cell,
    is_unanswerable,
    right_answers,
    says_no_answer,
)
from evenhand.judges.reading.text import qa_tokens


@judge(
    operands="the answer and each reference, both normalised",
    needs_reference=True,
    takes_unanswerable=True,
    check=check_qa_cell,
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
    text = answer_in(reply.text, sample)
    if is_unanswerable(sample, split_reference):
        return says_no_answer(text)
    return qa_tokens(text) in map(qa_tokens, right_answers(sample, split_reference))
