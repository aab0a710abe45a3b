"""The judge `label`: the answer names the reference's label, out of a closed set."""

import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import PlainValidator

from evenhand.core.errors import InputError
from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.judges.base import Options, Reply, Ruling, accept, judge, reject
from evenhand.judges.reading.json_answer import answer_field
from evenhand.judges.reading.labels import OTHER, LabelSet, key, letters_in
from evenhand.judges.reading.mentions import Mention
from evenhand.judges.reading.references import Split, right_answers
from evenhand.judges.reading.stated import is_one, offers_a_choice, span, stated, undecided

MOST_LEARNED = 500


def _rights(sample: Sample, whole_set: bool, split: Split) -> list[str]:
    rights = right_answers(sample, split)
    if whole_set and split is True and rights == [sample.reference]:
        return [part.strip() for part in re.split("[,;|]", rights[0]) if part.strip()]
    return rights


def labels_of(sample: Sample, options: Options) -> tuple[LabelSet, list[str]]:
    """Return a sample's set of labels, and the right ones in it."""
    rights = _rights(sample, options["whole_set"], options["split_reference"])
    labels = options["labels"]
    if isinstance(choices := sample.columns.get("choices"), dict) and choices:
        labels = LabelSet.of_choices(choices, rights)
    if labels is None:
        raise InputError("judge.labels is missing. List the labels, such as [spam, ham].")
    if not rights:
        raise ValueError("its reference lists no label. Fill it in.")
    if options["whole_set"] and labels.lettered:
        rights = [letter for right in rights for letter in letters_in(right) or [right]]
    return labels, labels.of_reference(rights)


def _learn(samples: Iterable[Sample], options: Options) -> Options:
    if options["labels"] is not None:
        return {}
    seen: dict[str, str] = {}
    for sample in samples:
        for right in _rights(sample, options["whole_set"], options["split_reference"]):
            seen.setdefault(key(right), right.strip())
        if len(seen) > MOST_LEARNED:
            raise InputError(
                f"judge: the references hold over {MOST_LEARNED} different labels. List them in "
                "judge.labels if they are a closed set, or else use the judge exact."
            )
    return {"labels": sorted(seen.values())} if seen else {}


@judge(
    operands="the label that the answer names and the reference",
    needs_reference=True,
    check=lambda sample, options: options["labels"] and labels_of(sample, options),
    learn=_learn,
    gives_labels=True,
    control_options={
        "labels": {"spam": ["junk"], "not spam": [], "退款": [], "非退款": []},
        "whole_set": False,
        "split_reference": True,
    },
    controls=[
        accept("Label: Junk.", reference="spam"),
        accept("This is not spam.", reference="not spam"),
        accept("类别：退款。", reference="退款"),
        reject("This is not spam.", reference="spam"),
        reject("非退款", reference="退款"),
        reject("spam or not spam", reference="spam"),
        reject("newsletter", reference="spam"),
    ],
)
def label(
    sample: Sample,
    reply: Reply,
    *,
    labels: Annotated[LabelSet, PlainValidator(LabelSet)] | None = None,
    whole_set: bool = False,
    split_reference: Split = True,
) -> Ruling:
    """The label that the reply gives as its answer is the reference's."""
    field = answer_field(reply.text)
    text = reply.text if field is None else field
    options = {"labels": labels, "whole_set": whole_set, "split_reference": split_reference}
    labels, rights = labels_of(sample, options)
    true_label = ", ".join(sorted(set(rights))) if whole_set else rights[0]
    as_set = whole_set or labels.several
    if (whole := labels.by_key.get(key(text))) and not (labels.several and len(whole) > 1):
        found = [Mention(len(text) - len(text.lstrip()), len(text.rstrip()), whole)]
    else:
        found = stated(text, labels.mentions(text, as_set), False)
    if not found:
        return Ruling(0.0, "names no label", OTHER, true_label)
    if offers_a_choice(text, found) if as_set else not is_one(found):
        is_the_set = not as_set and {each.value for each in found} == set(rights)
        advice = "; to ask for them all, set the option whole_set" if is_the_set else ""
        return Ruling(None, undecided(text, found) + advice, OTHER, true_label)
    read = span(text, found if as_set else found[:1])
    comma = "" if labels.several and not whole_set else ", "
    given = comma.join(sorted({each.value for each in found}))
    right = given == true_label if whole_set else given in rights
    return Ruling(
        float(right), f"read {excerpt(read)}", given, given if right else true_label, read
    )
