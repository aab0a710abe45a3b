"""The judge `qa_exact`: a match once case, punctuation and articles are set aside, as in SQuAD."""

from evenhand.core.records.samples import Sample
from evenhand.judges.base import Reply
from evenhand.judges.reading.qa import qa_judge, says_no_answer
from evenhand.judges.reading.references import Split, answer_in, is_unanswerable, right_answers
from evenhand.judges.reading.text import qa_tokens


@qa_judge("the answer and each reference, both normalised")
def qa_exact(sample: Sample, reply: Reply, *, split_reference: Split = True) -> bool:
    """The answer is a reference, once case, punctuation and articles are set aside."""
    text = answer_in(reply.text, sample)
    if is_unanswerable(sample, split_reference):
        return says_no_answer(text)
    return qa_tokens(text) in map(qa_tokens, right_answers(sample, split_reference))
