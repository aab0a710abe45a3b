"""Counts a reply's n-grams against its references with sacrebleu, for `bleu` and `chrf`."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from evenhand.core.errors import InputError
from evenhand.judges.base import Ruling, accept, reject

_FERRY = "The ferry leaves at noon."
CONTROLS = (
    accept(_FERRY, reference=_FERRY),
    reject("Our train is late again.", reference=_FERRY),
    reject("The ferry", reference=_FERRY),
)


@cache
def metric_of(kind: str, **options: Any) -> Any:
    """Return sacrebleu's BLEU or CHRF with these options."""
    try:
        from sacrebleu import metrics
    except ImportError:
        raise InputError(
            "BLEU and chrF need sacrebleu. Install the extra: pip install 'evenhand[bleu]'."
        ) from None
    try:
        return getattr(metrics, kind)(**options)
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"judge: sacrebleu lacks a package. {' '.join(str(error).split())}"
        ) from None


def counted(metric: Any, text: str, references: Sequence[str]) -> Ruling:
    """Score one reply by itself, and give the counts that it adds to the corpus."""
    # sacrebleu has no public way to chrF's counts.
    [counts] = metric._extract_corpus_statistics([text], [[one] for one in references])
    score = round(metric._compute_score_from_stats(counts).score, 9)
    return Ruling(min(score, 100.0), counts=tuple(counts))


def signature_of(metric: Any, references: Iterable[Sequence[str]], given: str | None) -> str:
    """Return sacrebleu's signature for these samples' references, and refuse any other `given`."""
    sizes = set(map(len, references))
    metric.corpus_score([""], [["a"]])  # It has no signature before it has seen a reference.
    nrefs = f"nrefs:{sizes.pop() if len(sizes) == 1 else 'var'}"
    signature = re.sub(r"nrefs:\w+", nrefs, str(metric.get_signature()))
    if given not in (None, signature):
        raise InputError(
            f"judge.signature is {given}, but these options and samples give {signature}. Change "
            "them or sacrebleu's version, or take the key out."
        )
    return signature
