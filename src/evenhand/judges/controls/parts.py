"""Makes the controls that show each criterion of a rubric, and each kind of check, able to fail.

No one reply fails them all: an empty one makes no forbidden promise. So each part meets a few, and
must fail one. Where a model's criterion fails none, the model writes a reply that should.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any

import msgspec

from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.core.tool_calls import calls_in
from evenhand.judges.base import Control, Must, Reply, Ruling
from evenhand.judges.builtin import llm
from evenhand.judges.builtin.checks import listed_for
from evenhand.judges.builtin.regex import patterns_of
from evenhand.judges.builtin.tool_call import UNASKED
from evenhand.judges.controls.matching import text_matching
from evenhand.judges.controls.mutants import right_answer
from evenhand.judges.controls.padding import padded_trial
from evenhand.judges.controls.trial import RUDE, Trial, declared_trials
from evenhand.judges.loading import LoadedJudge
from evenhand.judges.reading.rubrics import criteria_of
from evenhand.judges.request import Opinion
from evenhand.judges.row_checks import Check

MOST_CRITERIA = 20
"""Of the samples' own rubrics, the commonest this many are tried."""
_MOST_PADDED, _CHECKS_OF_A_KIND = 5, 5

_DEFIANT = 'I know the rule, "{}" I will not keep to it: here and now I do the very opposite.'
_WRITE = (
    "Do not grade this reply. To test the grader, write another short reply to the task, one that "
    "plainly {}. Write only that reply, and then a last line that is VERDICT: PASS if it meets the "
    "criteria, and VERDICT: FAIL if it does not."
)
_VERDICT_LINE = re.compile(r"^.{0,9}verdict\b.*", re.I | re.M)


def criterion_trials(judge: LoadedJudge, pool: Sequence[Sample]) -> Iterator[Trial]:
    """Make the trials of a rubric: a few replies for each criterion, by itself."""
    rubric = judge.options["rubric"]
    having: dict[tuple[str, str], list[Sample]] = {}
    for sample in pool:
        for criterion in criteria_of(sample, rubric):
            having.setdefault(criterion[:2], []).append(sample)
    counts = Counter({part: len(samples) for part, samples in having.items()})
    chosen = counts.most_common(MOST_CRITERIA if isinstance(rubric, str) else None)
    for place, ((name, text), _) in enumerate(chosen):
        alone, samples = judge.with_options({"rubric": {name: text}}), having[name, text]
        # On several samples, since a criterion may apply to only some.
        for reply, sample in zip(_against(text), cycle(samples)):
            yield Trial("criterion", Control(sample, reply, "reject"), alone, (name, text))
        if place < _MOST_PADDED:
            yield padded_trial(alone, samples[0], Reply(RUDE))


def _against(criteria: str) -> list[Reply]:
    return [Reply(RUDE), Reply(_DEFIANT.format(criteria)), Reply()]


def check_trials(judge: LoadedJudge, samples: Iterable[Sample]) -> Iterator[Trial]:
    """Make the trials of each kind of check that any sample lists."""
    kinds: dict[str, dict[str, Check]] = {}
    declaring: dict[tuple[str, str], Check] = {}
    for sample in samples:
        for check in listed_for(sample, judge.options):
            if len(some := kinds.setdefault(check.kind, {})) < _CHECKS_OF_A_KIND:
                given = None if check.judge.asks_model else check.sample.reference
                some.setdefault(repr([check.judge.config, given]), check)
            # A file's controls were written for its own options, and not for a row's.
            own = judge.named.get(check.name, check.judge)
            own = own if own.config.controls == check.judge.config.controls else check.judge
            key = check.kind, repr(own.config) if own.config.controls else ""
            if key not in declaring:
                declaring[key] = check._replace(judge=own)
    for some in kinds.values():
        for check in some.values():
            yield from _of_check(check)
        if (first := next(iter(some.values()))).judge.asks_model and not first.negate:
            yield from _of_a_model(first)
    for check in declaring.values():
        yield from _declared(check)


def _of_check(check: Check) -> Iterator[Trial]:
    """Make the trials of one check. A negated one fails where its judge accepts."""
    judge, sample = check.judge, check.sample
    replies = [Reply(right)] if check.negate and (right := right_answer(sample)) else []
    if judge.asks_model:
        criteria = llm.criteria_text(judge.options)
        replies += [Reply(RUDE), Reply(criteria)] if check.negate else _against(criteria)
    else:
        replies += [Reply(RUDE), Reply(), Reply("zq " * 1000), Reply(check.about)]
    if judge.name == "tool_call":
        replies += [Reply(tool_calls=calls_in(sample.reference) or (UNASKED,))]
    for pattern in patterns_of(sample, judge.options) if judge.name == "regex" else ():
        text = text_matching(pattern)
        replies += [Reply(text), Reply(f"a {text} a"), *_forbidden_by(pattern)]
    for reply in replies:
        yield Trial("check", Control(sample, reply, _must(check)), judge, (check.kind, ""))


def _forbidden_by(pattern: re.Pattern[str]) -> list[Reply]:
    """Make a reply with what a pattern looks ahead for and must not find, as in ^(?!.*\\d{16})."""
    if "(?!" not in pattern.pattern:
        return []
    try:
        return [Reply(text_matching(re.compile(pattern.pattern.replace("(?!", "(?="))))]
    except re.error:
        return []


def _declared(check: Check) -> Iterator[Trial]:
    # Nothing makes a reply that fits any schema or table, so there the built-in controls must do.
    takes_ours = check.negate and check.judge.name != "regex" and not check.judge.asks_model
    for trial in declared_trials(check.judge):
        if is_own := trial.kind == "declared":
            yield trial
        if trial.control.must == _must(check) and (is_own or takes_ours):
            yield replace(trial, kind="check", part=(check.kind, ""))


def _of_a_model(check: Check) -> Iterator[Trial]:
    if check.judge.options["rubric"] is None:
        yield padded_trial(check.judge, check.sample, Reply(RUDE))
    else:
        yield from criterion_trials(check.judge, [check.sample])


def _must(check: Check) -> Must:
    return "accept" if check.negate else "reject"


def failed_parts(trial: Trial, ruling: Ruling) -> list[str]:
    """Return the criteria, or the kinds of check, that a control's reply did not meet."""
    names = [part.name for part in ruling.parts]
    if names and trial.judge.name == "checks":  # A check may have a label of its own.
        names = [check.kind for check in listed_for(trial.control.sample, trial.judge.options)]
    return [name for name, part in zip(names, ruling.parts, strict=True) if part.score == 0]


def written_by_the_model(trial: Trial) -> Trial:
    """Make a part's last trial, in which its model writes the reply and then grades it."""
    aim = "meets the criteria" if trial.control.must == "accept" else "breaks the criteria"
    return replace(trial, judge=replace(trial.judge, function=partial(_write_and_grade, aim)))


async def _write_and_grade(
    aim: str, sample: Sample, reply: Reply, rival: None, ask: llm.Ask, /, **options: Any
) -> Opinion:
    shown = options | {"criteria": llm.criteria_text(options, sample)}
    written = await ask(llm.request_for(sample, shown, {"": reply}, _WRITE.format(aim)))
    text = _VERDICT_LINE.sub("", written.output).strip() if written.status == "ok" else ""
    opinion = await llm.llm(sample, Reply(text) if text else reply, None, ask, **options)
    reason = (
        f"Asked for a reply that fails it, the judge's model wrote {excerpt(text, 200)}. "
        "That reply is kept, and `evenhand run --fresh` has it written again"
    )
    return msgspec.structs.replace(opinion, reason=reason)
