"""The judge `logprob`: how likely the model finds the reference, under `likelihood`."""

from typing import Literal

from evenhand.core.records.samples import Sample
from evenhand.judges.base import Control, Reply, Ruling, judge
from evenhand.judges.reading.text import answers, as_text

_CITY = Sample("control", "The capital of Peru is", "Lima")


@judge(
    low=None,
    high=0.0,
    operands="the log-likelihood of the reference",
    needs_reference=True,
    generated=lambda *_: {},
    controls=[
        Control(_CITY, Reply(logprobs=(0.0,)), "accept"),
        Control(_CITY, Reply(logprobs=(-9.0,)), "reject"),
    ],
)
def logprob(sample: Sample, reply: Reply, *, normalise: Literal["length"] | None = None) -> Ruling:
    """The natural log of the probability that the model gives to the reference. 0 is certain."""
    rights, choices = answers(sample.reference), sample.columns.get("choices")
    if isinstance(choices, dict) and len(choices) == len(reply.logprobs):
        options = zip(choices.items(), reply.logprobs, strict=True)
        scored = [(as_text(text), one) for (letter, text), one in options if letter in rights]
    else:
        scored = list(zip(rights, reply.logprobs, strict=False))
    if not scored:
        return Ruling(None, "it holds no log-likelihood of the reference")
    best = max(one / max(len(text), 1) if normalise else one for text, one in scored)
    return Ruling(min(best, 0.0))
