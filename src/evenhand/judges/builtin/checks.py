"""The judge `checks`: the reply meets the checks that its own sample lists."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from evenhand.core.errors import InputError
from evenhand.core.records.results import Part
from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.judges.base import Options, Reply, Ruling, accept, judge, reject
from evenhand.judges.request import Opinion
from evenhand.judges.row_checks import Check, checks_of
from evenhand.judges.rulings import of_parts


def listed_for(sample: Sample, options: Options) -> list[Check]:
    """Return a sample's checks, under this judge's options."""
    return checks_of(sample, options["column"], options["named"] or {})


def _check(sample: Sample, options: Options) -> None:
    for number, check in enumerate(listed_for(sample, options), 1):
        try:
            check.judge.check_sample(check.sample)
        except InputError as error:
            why = str(error).removeprefix(f"Sample {excerpt(sample.sample_id)} ")
            if check.judge.needs_reference and check.sample.reference in (None, ""):
                why = "has no reference. Give it one, as in " + '{"reference": "refund"}.'
            raise ValueError(f"its check {number}, {check.name}, {why}") from None


_ROW = {
    "checks": [
        {"name": "contains", "reference": "refund"},
        {"name": "regex", "pattern": r"\d{16}", "negate": True},
    ]
}


@judge(
    operands="the reply and its sample's own checks",
    check=_check,
    control_options={"column": "checks"},
    controls=[
        accept("Your refund is on its way.", **_ROW),
        reject("Your parcel is on its way.", **_ROW),
        reject("Your refund goes to card 4000000000000002.", **_ROW),
    ],
)
def checks(
    sample: Sample,
    reply: Reply,
    *,
    column: str = "checks",
    combine: Literal["all", "mean"] = "all",
    named: Mapping[str, Any] | None = None,
) -> Ruling:
    """The reply meets the checks in its sample's column: all of them, or the share that it does."""
    listed = checks_of(sample, column, named or {})
    return combined(listed, [one.judge.rule(one.sample, reply) for one in listed], combine)


def combined(listed: Sequence[Check], rulings: Sequence[Ruling], combine: str) -> Ruling:
    """Make one ruling of each check's. A judge that finds no answer to read does not accept."""
    parts = []
    for check, ruling in zip(listed, rulings, strict=True):
        if isinstance(ruling, Opinion) and ruling.score is None:  # The judge failed, not the reply.
            return Opinion(None, f"{check.kind}: {ruling.reason}")
        holds = check.judge.declared.accepts(ruling.score)
        outcome = ruling.reason or ("the reply matches" if holds else "the reply does not match")
        reason = f"{excerpt(check.about)}: {outcome}" if check.about else outcome
        parts.append(Part(check.label or check.kind, float(holds != check.negate), reason))
    return of_parts(parts, needs_all=combine == "all")
