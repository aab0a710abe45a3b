"""Declares what `qa_exact` and `qa_f1` share: their controls, and questions with no answer."""

from evenhand.core.records.samples import Sample
from evenhand.judges.base import Options, accept, judge, reject
from evenhand.judges.reading.references import check_cell, is_unanswerable
from evenhand.judges.reading.text import qa_tokens

_NO_ANSWER = ("", "unanswerable", "no answer", "noanswer", "not answerable", "cannot be answered")


def qa_judge(operands: str) -> judge:
    """Return the decorator for a judge of short answers, as SQuAD has them."""
    return judge(
        operands=operands,
        needs_reference=True,
        takes_unanswerable=True,
        check=_check,
        control_options={"split_reference": True},
        controls=[
            accept("the Andes.", reference="Andes"),
            accept("Bombay", reference='["Mumbai", "Bombay"]'),
            reject("the Alps", reference="the Andes"),
            reject("Andes or Alps", reference="Andes"),
        ],
    )


def says_no_answer(text: str) -> bool:
    """Return whether a reply is empty, or says only that the question has no answer."""
    return " ".join(qa_tokens(text)) in _NO_ANSWER


def _check(sample: Sample, options: Options) -> None:
    if not is_unanswerable(sample, options["split_reference"]):
        check_cell(sample, options)
