"""The judge `qa_f1`: the F1 of the answer's words against the nearest reference, as in SQuAD."""

from collections import Counter

from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.judges.base import Reply
from evenhand.judges.reading.qa import qa_judge, says_no_answer
from evenhand.judges.reading.references import Split, answer_in, is_unanswerable, right_answers
from evenhand.judges.reading.text import qa_tokens


@qa_judge("the words of the answer and of each reference, both normalised")
def qa_f1(sample: Sample, reply: Reply, *, split_reference: Split = True) -> tuple[float, str]:
    """How far the answer's words overlap with those of the nearest reference, as F1."""
    text = answer_in(reply.text, sample)
    if is_unanswerable(sample, split_reference):
        return float(says_no_answer(text)), "the question has no answer"
    given = Counter(qa_tokens(text))

    def f1(right: str) -> float:
        wanted = Counter(qa_tokens(right))
        return 2 * (wanted & given).total() / (wanted.total() + given.total())

    nearest = max(right_answers(sample, split_reference), key=f1)
    return f1(nearest), f"against {excerpt(nearest)}"
