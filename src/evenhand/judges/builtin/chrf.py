"""The judge `chrf`: a reply's chrF by sacrebleu, with the counts for chrF over the corpus."""

from collections.abc import Iterable
from typing import Literal

from evenhand.core.records.samples import Sample
from evenhand.judges.base import Options, Reply, Ruling, judge
from evenhand.judges.reading.ngrams import CONTROLS, counted, metric_of, signature_of
from evenhand.judges.reading.references import Split, right_answers


def _learn(samples: Iterable[Sample], options: Options) -> Options:
    metric = metric_of("CHRF", word_order=options["word_order"], lowercase=options["lowercase"])
    references = (right_answers(sample, options["split_reference"]) for sample in samples)
    return {"signature": signature_of(metric, references, options["signature"])}


@judge(
    high=100.0,
    graded=True,
    operands="the character n-grams of the answer and of the references",
    needs_reference=True,
    learn=_learn,
    controls=CONTROLS,
)
def chrf(
    sample: Sample,
    reply: Reply,
    *,
    word_order: Literal[0, 1, 2] = 0,
    lowercase: bool = False,
    split_reference: Split = True,
    signature: str | None = None,
) -> Ruling:
    """The answer's chrF, from 0 to 100. `metric.aggregate: chrf` gives that of the corpus."""
    metric = metric_of("CHRF", word_order=word_order, lowercase=lowercase)
    return counted(metric, reply.text, right_answers(sample, split_reference))
