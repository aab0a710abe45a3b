"""Chooses the controls that a judge faces, and sums up its scores on them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle, islice
from random import Random

import msgspec

from evenhand.core.errors import InputError, suggest
from evenhand.core.records.judging import ControlOutcome, ControlsReport
from evenhand.core.records.samples import Sample
from evenhand.core.store import Store
from evenhand.core.text import excerpt
from evenhand.judges.base import Control, Must, Options, Reply, Ruling
from evenhand.judges.builtin import ALWAYS_STRICT
from evenhand.judges.controls.mutants import MUTATIONS, right_answer
from evenhand.judges.loading import LoadedJudge
from evenhand.judges.reading.numbers import amounts_in, numbers_in
from evenhand.judges.reading.references import as_judged, is_unanswerable
from evenhand.judges.reading.text import UNSPACED, answers, plain, qa_tokens
from evenhand.judges.request import JudgeRequest, Judging

KINDS = ("reference", "empty", *MUTATIONS)
"""The generated controls. A judge must accept `reference`, and reject the rest."""

PER_KIND = 20
PER_KIND_FOR_MODEL = 5
_POOL = 200
_EXAMPLES = 3
_WORD = re.compile(f"[{UNSPACED}]|[^\\W_{UNSPACED}]+")


@dataclass(frozen=True)
class Trial:
    """A control, and the judge with the options that it was written for.

    `kind` is `declared` for the user's own, `built_in` for those that come with a built-in judge,
    and else one of KINDS.
    """

    kind: str
    control: Control
    judge: LoadedJudge

    @property
    def request(self) -> JudgeRequest:
        return JudgeRequest(
            self.judge, self.control.sample, [self.control.reply], self.control.against
        )

    def passed(self, ruling: Ruling) -> bool:
        """Return whether the judge ruled on this control as it must."""
        accept = self.control.must == "accept"
        if self.judge.asks_model and ruling.score is None:
            return False
        if self.judge.pairwise and not accept:
            return ruling.score is not None and ruling.score < 0.5
        return self.judge.declared.accepts(ruling.score) == accept


def face_controls(
    judge: LoadedJudge,
    samples: Iterable[Sample],
    store: Store,
    judging: Judging,
    waive: Mapping[str, str],
    unparsable: str,
    secondary: str | None = None,
) -> ControlsReport:
    """Put a judge before its controls, and return how it did.

    `analysis.preflight.failed_controls` says what is wrong with the outcome.
    """
    _check_waivers(waive)
    made = trials(judge, _checked(judge, samples), store)
    rulings = [ruling for (ruling,) in judging(trial.request for trial in made)]
    ruled = list(zip(made, rulings, strict=True))
    must_reject = [
        (trial, ruling)
        for trial, ruling in ruled
        if trial.control.must == "reject" and trial.kind not in waive
    ]
    # A judge that only ever says "unparsable" has not shown that it can give a low score, unless
    # that gets the worst one, as it does from a secondary judge.
    can_fail = any(
        trial.passed(ruling) and (unparsable == "wrong" or secondary or not ruling.unparsable)
        for trial, ruling in _under_own_options(judge, must_reject)
    )
    return ControlsReport(judge.info, _outcomes(ruled, waive), can_fail, secondary=secondary)


def _under_own_options(
    judge: LoadedJudge, ruled: Iterable[tuple[Trial, Ruling]]
) -> Iterator[tuple[Trial, Ruling]]:
    """Give the rulings on these controls under the study's options, where they can be had.

    That a judge rejects a reply under one pattern does not show that it can under another.
    """
    for trial, ruling in ruled:
        if trial.judge.options == judge.options or judge.config.name in ALWAYS_STRICT:
            yield trial, ruling
        elif not judge.asks_model:
            # The study's options may need a column or a file that this control lacks.
            with suppress(InputError):
                judge.check_sample(trial.control.sample)
                yield trial, judge.rule(trial.control.sample, trial.control.reply)


def _checked(judge: LoadedJudge, samples: Iterable[Sample]) -> Iterator[Sample]:
    for sample in samples:
        judge.check_sample(sample)
        yield sample


def _check_waivers(waive: Mapping[str, str]) -> None:
    for kind, reason in waive.items():
        if kind not in KINDS:
            raise InputError(
                f'controls.waive: "{kind}" is no kind of generated control. {suggest(kind, KINDS)}'
            )
        if not reason.strip():
            raise InputError(f"controls.waive.{kind} is blank. Give the reason, for the report.")


def trials(judge: LoadedJudge, samples: Iterable[Sample], store: Store) -> list[Trial]:
    """Make the trials that a judge faces. The same samples always give the same trials."""
    declared = judge.declared.controls
    own = list(declared() if callable(declared) else declared)
    if not all(isinstance(control, Control) for control in own):
        raise InputError(f"{judge.key}: make each control of {judge.name} by accept() or reject().")
    written = list(_written(judge))
    as_declared = judge.with_options(judge.declared.control_options)
    own_kind = "declared" if judge.config.target else "built_in"
    made = [Trial(own_kind, control, as_declared) for control in own]
    made += [Trial("declared", control, judge) for control in written]

    kinds = ["empty"] if judge.declared.form_only else list(KINDS)
    # A judge whose author shows what it accepts may want more than the bare reference.
    shown = written + own if judge.config.target or judge.asks_model else written
    # To a pairwise judge, `empty` already shows the reference as the better reply.
    if "reference" in kinds and (judge.pairwise or any(one.must == "accept" for one in shown)):
        kinds.remove("reference")
    pool = _draw(samples)
    if not judge.config.target:
        pool = [as_judged(sample, judge.options) for sample in pool]
    limit = PER_KIND_FOR_MODEL if judge.asks_model else PER_KIND
    for kind in kinds:
        controls = _generated(kind, pool, judge, store)
        made += [Trial(kind, control, judge) for control in islice(controls, limit)]
    return made


def _written(judge: LoadedJudge) -> Iterator[Control]:
    for index, each in enumerate(judge.config.controls):
        place = f"{judge.key}.controls.{index}"
        if judge.pairwise and each.against is None:
            raise InputError(f"{place}: add `against`, the reply that this one is compared with.")
        sample = Sample(place, each.prompt, each.reference, columns=each.columns)
        judge.check_sample(sample)
        rival = None if each.against is None else Reply(each.against)
        yield Control(sample, Reply(each.reply), each.must, rival)


def _draw(samples: Iterable[Sample]) -> list[Sample]:
    random = Random(0)
    pool: list[Sample] = []
    for index, sample in enumerate(samples):
        if index < _POOL:
            pool.append(sample)
        elif (slot := random.randrange(index + 1)) < _POOL:
            pool[slot] = sample
    random.shuffle(pool)
    return pool


def _generated(
    kind: str, pool: Sequence[Sample], judge: LoadedJudge, store: Store
) -> Iterator[Control]:
    random, seen = Random(kind), set()
    # Round and round, since one long table gives many mutants.
    for sample in islice(cycle(pool), _POOL):
        right = right_answer(sample)
        if kind == "empty":
            may_be_right = right is None and (judge.pairwise or is_unanswerable(sample, None))
            text = None if may_be_right else ""
        elif right is None:
            continue
        elif kind == "reference":
            # Only text says how a right reply is written; an object may be a test to pass.
            text = right if isinstance(sample.reference, str) else None
        else:
            text = MUTATIONS[kind](sample, pool, random)
        if text is None or (sample.sample_id, text) in seen:
            continue
        seen.add((sample.sample_id, text))
        if kind not in MUTATIONS or not still_right(text, sample, judge.options):
            rival = Reply(right or "", store=store)
            yield Control(sample, Reply(text, store=store), _must(kind), rival)


def _must(kind: str) -> Must:
    return "accept" if kind == "reference" else "reject"


def _outcomes(
    ruled: Iterable[tuple[Trial, Ruling]], waive: Mapping[str, str]
) -> tuple[ControlOutcome, ...]:
    found: dict[tuple[str, Must], ControlOutcome] = {}
    for trial, ruling in ruled:
        kind, must = trial.kind, trial.control.must
        so_far = found.get((kind, must)) or ControlOutcome(kind, must, 0, 0, (), waive.get(kind))
        passed, examples = trial.passed(ruling), so_far.examples
        if not passed and len(examples) < _EXAMPLES:
            examples += (_example(trial.control, ruling),)
        found[kind, must] = msgspec.structs.replace(
            so_far,
            total=so_far.total + 1,
            passed=so_far.passed + passed,
            examples=examples,
            unreadable=so_far.unreadable + (trial.judge.asks_model and ruling.score is None),
        )
    # A waiver is a blind spot even where these samples gave no control of its kind.
    for kind, reason in waive.items():
        found.setdefault((kind, _must(kind)), ControlOutcome(kind, _must(kind), 0, 0, (), reason))
    return tuple(found.values())


def _example(control: Control, ruling: Ruling) -> str:
    sample, reply = control.sample, control.reply
    text = ", ".join(file.name for file in reply.files) or excerpt(reply.text, 60)
    if sample.sample_id != "control":
        text += f" on sample {excerpt(sample.sample_id, 40)}"
    if right := right_answer(sample):
        text += f" (reference {excerpt(right, 60)})"
        if len(right) > 60 and (line := _first_difference(reply.text, right)):
            text += f", which differs from line {line},"
    text += " got no score" if ruling.score is None else f" scored {ruling.score:g}"
    return f"{text}: {excerpt(ruling.reason, 120)}" if ruling.reason else text


def _first_difference(text: str, right: str) -> int | None:
    pairs = zip([*text.splitlines(), None], [*right.splitlines(), None], strict=False)
    return next((number for number, (a, b) in enumerate(pairs, 1) if a != b), None)


def still_right(mutant: str, sample: Sample, options: Options) -> bool:
    """Return whether an altered answer is still a right one.

    `options` are the judge's, for the aliases and tolerances that the config declares.
    """
    rights = answers(sample.reference)
    if options.keys() >= {"labels", "whole_set"}:
        # Imported late, since its reader is slow to compile.
        from evenhand.judges.builtin.label import labels_of

        labels, right_ones = labels_of(sample, options)
        rights += [name for label in right_ones for name in labels.names_of(label)]
    return any(_holds(mutant, right) or _near(mutant, right, options) for right in rights)


def _holds(text: str, right: str) -> bool:
    """In a table, punctuation and order count. In one line, they may not."""
    is_table = "\n" in right.strip()
    text, right = plain(text).casefold(), plain(right).casefold()
    given, words = _WORD.findall(text), _WORD.findall(right)
    if is_table or not words:
        return right in text
    if sorted(qa_tokens(text)) == sorted(qa_tokens(right)):
        return True
    return f" {' '.join(words)} " in f" {' '.join(given)} " or sorted(given) == sorted(words)


def _near(text: str, right: str, options: Options) -> bool:
    targets = amounts_in(right)
    targets = [each for each in targets if not each.weak] or targets
    if len(targets) != 1:
        return False
    absolute, relative = (
        value if isinstance(value := options.get(name), int | float) else 0
        for name in ("tolerance", "relative_tolerance")
    )
    return any(
        each.value.is_near(targets[0].value, absolute, relative) for each in numbers_in(text)
    )
