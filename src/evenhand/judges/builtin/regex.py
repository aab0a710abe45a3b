"""The judge `regex`: the answer matches the config's pattern, or else the sample's reference."""

import re

from evenhand.config.extract import MOST_REGEX_S, too_slow
from evenhand.core.deadlines import OutOfTime, within
from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.judges.base import Options, Reply, accept, judge, reject
from evenhand.judges.reading.text import answers


def patterns_of(sample: Sample, options: Options) -> list[re.Pattern[str]]:
    """Return the config's pattern, or else those of the sample's reference."""
    if options["pattern"] is not None:
        return [options["pattern"]]
    try:
        return [re.compile(pattern) for pattern in answers(sample.reference)]
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"its reference is no regular expression: {error}. Correct it.") from None


@judge(
    operands="the answer and a pattern",
    form_only=True,
    needs_reference=lambda options: options["pattern"] is None,
    check=patterns_of,
    control_options={"pattern": None},
    controls=[
        accept("2031-04-09", reference=r"\d{4}-\d\d-\d\d"),
        reject("9 April 2031", reference=r"\d{4}-\d\d-\d\d"),
    ],
)
def regex(
    sample: Sample, reply: Reply, *, pattern: re.Pattern[str] | None = None, whole: bool = False
) -> bool:
    """The answer matches a pattern."""
    match = re.fullmatch if whole else re.search
    for each in patterns_of(sample, {"pattern": pattern}):
        try:
            if within(MOST_REGEX_S, match, each, reply.text.strip()):
                return True
        except OutOfTime:
            raise too_slow(
                f"Sample {excerpt(sample.sample_id)}", each.pattern, reply.text
            ) from None
    return False
