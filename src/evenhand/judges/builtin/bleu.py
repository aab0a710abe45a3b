"""The judge `bleu`: a reply's BLEU by sacrebleu, with the counts for BLEU over the corpus."""

import re
from collections.abc import Iterable
from typing import Literal

from evenhand.core.records.samples import Sample
from evenhand.judges.base import Options, Reply, Ruling, judge
from evenhand.judges.reading.ngrams import CONTROLS, counted, metric_of, signature_of
from evenhand.judges.reading.references import Split, right_answers

Tokenizer = Literal["13a", "intl", "zh", "char", "none", "ja-mecab", "ko-mecab"]

_HAN, _UNSPACED = re.compile("[\u4e00-\u9fff]"), re.compile("[\u0e00-\u0eff\u3040-\u30ff]")


def _tokenizer_for(text: str) -> Tokenizer:
    """Choose a tokenizer. The usual one splits at spaces, which Chinese, Japanese and Thai lack."""
    han, others = len(_HAN.findall(text)), len(_UNSPACED.findall(text))
    if 3 * (han + others) <= len(text):
        return "13a"
    return "zh" if han > 5 * others else "char"


def _learn(samples: Iterable[Sample], options: Options) -> Options:
    references = [right_answers(sample, options["split_reference"]) for sample in samples]
    text = "".join(one[0][:200] for one in references[:500] if one)
    tokenize = options["tokenize"] or _tokenizer_for(text)
    metric = metric_of("BLEU", tokenize=tokenize, lowercase=options["lowercase"])
    signature = signature_of(metric, references, options["signature"])
    return {"tokenize": tokenize, "signature": signature}


@judge(
    high=100.0,
    graded=True,
    operands="the n-grams of the answer and of the references",
    needs_reference=True,
    learn=_learn,
    controls=CONTROLS,
)
def bleu(
    sample: Sample,
    reply: Reply,
    *,
    tokenize: Tokenizer | None = None,
    lowercase: bool = False,
    split_reference: Split = True,
    signature: str | None = None,
) -> Ruling:
    """The answer's BLEU, from 0 to 100. `metric.aggregate: bleu` gives that of the corpus."""
    # The effective order changes no count, and keeps a short reply from scoring 0.
    metric = metric_of("BLEU", tokenize=tokenize, lowercase=lowercase, effective_order=True)
    return counted(metric, reply.text, right_answers(sample, split_reference))
