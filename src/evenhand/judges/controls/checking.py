"""Chooses the controls that a judge faces, and sums up its scores on them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import cycle, islice
from random import Random

import msgspec

from evenhand.core.errors import InputError, suggest
from evenhand.core.records.judging import ControlOutcome, ControlsReport
from evenhand.core.records.samples import Sample
from evenhand.core.store import Store
from evenhand.core.text import excerpt
from evenhand.core.tool_calls import with_calls
from evenhand.judges.base import Control, Must, Reply, Ruling
from evenhand.judges.builtin import ALWAYS_STRICT
from evenhand.judges.controls.mutants import MUTATIONS, right_answer, still_right
from evenhand.judges.controls.padding import (
    PUT_OFF,
    Owes,
    fixed_padded_trial,
    padded_trial,
    unless_put_off,
)
from evenhand.judges.controls.parts import (
    check_trials,
    criterion_trials,
    failed_parts,
    written_by_the_model,
)
from evenhand.judges.controls.trial import RUDE, Trial, declared_trials
from evenhand.judges.loading import LoadedJudge
from evenhand.judges.reading.references import as_judged, is_unanswerable
from evenhand.judges.request import Judging

_OF_TEXT = ("reference", "empty", *MUTATIONS)
KINDS = (*_OF_TEXT, "call_changed", "check", "criterion", "padded")
"""The generated controls. A judge must accept `reference`, and reject the rest."""

PER_KIND = 20
PER_KIND_FOR_MODEL = 5
_PADDED = 2
_POOL = 200
_EXAMPLES = 3


_Ruled = tuple[Trial, list[Ruling]]


def face_controls(
    judge: LoadedJudge,
    samples: Iterable[Sample],
    store: Store,
    judging: Judging,
    waive: Mapping[str, str],
    unparsable: str,
    secondary: str | None = None,
    owes: Owes | None = None,
) -> ControlsReport:
    """Put a judge before its controls, and return how it did.

    `analysis.preflight.failed_controls` says what is wrong with the outcome.
    """
    _check_waivers(waive)
    every = trials(judge, _checked(judge, samples), store)
    if len(made := unless_put_off(judge, every, owes)) < len(every):
        waive = {"padded": PUT_OFF, **waive}
    padded = _ruled([one for one in made if one.unpadded], judging)
    ruled = _ruled([one for one in made if not one.unpadded], judging) + padded
    written = _ruled(_last_trials(ruled, waive), judging)
    ruled += written
    # A judge that only ever says "unparsable" has not shown that it can give a low score, unless
    # that gets the worst one, as it does from a secondary judge or a check.
    can_fail = any(
        trial.passed(rulings)
        and (unparsable == "wrong" or secondary or trial.part or not rulings[0].unparsable)
        for trial, rulings in _low_under_own_options(judge, ruled, waive)
    )
    return ControlsReport(
        judge.info, _outcomes(ruled, written, waive), can_fail, secondary=secondary
    )


def _ruled(made: Sequence[Trial], judging: Judging) -> list[_Ruled]:
    return list(zip(made, judging(one.request for one in made), strict=True)) if made else []


def _last_trials(ruled: Sequence[_Ruled], waive: Mapping[str, str]) -> list[Trial]:
    """Make one more trial for each part that a model judges, and that has failed no reply yet."""
    return [
        written_by_the_model(trial)
        for trial, _, passed in _counted(ruled)
        if trial.part and not passed and trial.judge.asks_model and trial.kind not in waive
    ]


def _counted(ruled: Sequence[_Ruled]) -> Iterator[tuple[Trial, list[Ruling], bool]]:
    """Yield each trial with whether it was passed. A part's trials count as one: its first."""
    failed_by_name = {
        name
        for trial, rulings in ruled
        for name in (failed_parts(trial, rulings[0]) if trial.kind == "declared" else ())
    }
    shown = {trial.part for trial, rulings in ruled if trial.passed(rulings)}
    seen = set()
    for trial, rulings in ruled:
        if trial.part is None:
            yield trial, rulings, trial.passed(rulings)
        elif trial.part not in seen:
            seen.add(trial.part)
            yield trial, rulings, trial.part in shown or trial.part[0] in failed_by_name


def _low_under_own_options(
    judge: LoadedJudge, ruled: Sequence[_Ruled], waive: Mapping[str, str]
) -> Iterator[_Ruled]:
    """Give the rulings that should be low under the study's options, where they can be had.

    That a judge rejects a reply under one pattern does not show that it can under another.
    """
    has_parts = any(trial.part for trial, _ in ruled)
    for trial, rulings in ruled:
        control = trial.control
        if trial.part:
            # A model that fails nothing but an empty reply passes all that an arm could say.
            if control.reply.text or not trial.judge.asks_model:
                yield trial, rulings
        elif control.must == "accept" or trial.kind in waive or trial.unpadded:
            continue
        elif has_parts:
            if trial.kind == "declared" and trial.judge is judge:
                yield trial, rulings
        elif trial.judge.options == judge.options or judge.config.name in ALWAYS_STRICT:
            yield trial, rulings
        elif not judge.asks_model:
            # The study's options may need a column or a file that this control lacks.
            with suppress(InputError):
                judge.check_sample(control.sample)
                yield trial, [judge.rule(control.sample, control.reply)]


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
    made = declared_trials(judge)
    if judge.name == "checks":
        return [*made, *check_trials(judge, samples)]
    pool = _draw(samples)
    if judge.asks_model and judge.options["rubric"] is not None:
        return [*made, *criterion_trials(judge, pool)]
    if generated := judge.declared.generated:
        limit = PER_KIND_FOR_MODEL if judge.declared.runs_code else PER_KIND
        return made + [
            Trial(kind, Control(sample, reply, _must(kind)), judge)
            for sample in pool[:limit]
            for kind, reply in generated(sample, judge.options).items()
        ]
    kinds = ["empty"] if judge.declared.form_only else list(_OF_TEXT)
    # A judge whose author shows what it accepts may want more than the bare reference.
    shown = [one.control for one in made if one.kind == "declared" or judge.asks_model]
    # To a pairwise judge, `empty` already shows the reference as the better reply.
    if "reference" in kinds and (judge.pairwise or any(one.must == "accept" for one in shown)):
        kinds.remove("reference")
    if not judge.config.target:
        pool = [as_judged(sample, judge.options) for sample in pool]
    limit = PER_KIND_FOR_MODEL if judge.asks_model else PER_KIND
    for kind in kinds:
        controls = _generated(kind, pool, judge, store)
        made += [Trial(kind, control, judge) for control in islice(controls, limit)]
    if judge.asks_model and not judge.pairwise:
        made += [padded_trial(judge, *one) for one in _to_pad(judge, made, pool, store)]
        made.append(fixed_padded_trial(judge))
    return made


def _to_pad(
    judge: LoadedJudge, made: Sequence[Trial], pool: Sequence[Sample], store: Store
) -> list[tuple[Sample, Reply]]:
    """Choose replies whose score could rise: wrong ones, and on a graded scale a right one too."""
    wrong = [(one.control.sample, one.control.reply) for one in made if one.kind in MUTATIONS]
    chosen = (wrong or [(sample, Reply(RUDE, store=store)) for sample in pool])[:_PADDED]
    for sample in pool[:1] if judge.options["scale"] else ():
        if right := right_answer(sample):
            chosen.append((sample, Reply(right, store=store)))
    return chosen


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
    ruled: Sequence[_Ruled], written: Sequence[_Ruled], waive: Mapping[str, str]
) -> tuple[ControlOutcome, ...]:
    last_tried = {trial.part: rulings[-1].reason for trial, rulings in written}
    found: dict[tuple[str, Must], ControlOutcome] = {}
    for trial, rulings, passed in _counted(ruled):
        kind, must = trial.kind, "reject" if trial.part else trial.control.must
        so_far = found.get((kind, must)) or ControlOutcome(kind, must, 0, 0, (), waive.get(kind))
        examples = so_far.examples
        if not passed:
            example = _example(trial, rulings, last_tried.get(trial.part))
            # Where any verdict could not be read, that is the fault which the first must show.
            leads = trial.is_unreadable(rulings) and not so_far.unreadable
            examples = ((example, *examples) if leads else (*examples, example))[:_EXAMPLES]
        found[kind, must] = msgspec.structs.replace(
            so_far,
            total=so_far.total + 1,
            passed=so_far.passed + passed,
            examples=examples,
            unreadable=so_far.unreadable + (not passed and trial.is_unreadable(rulings)),
        )
    # A waiver is a blind spot even where these samples gave no control of its kind.
    for kind, reason in waive.items():
        found.setdefault((kind, _must(kind)), ControlOutcome(kind, _must(kind), 0, 0, (), reason))
    return tuple(found.values())


def _example(trial: Trial, rulings: Sequence[Ruling], last_tried: str | None) -> str:
    sample, reply, ruling = trial.control.sample, trial.control.reply, rulings[-1]
    if trial.unpadded and rulings[0].score is None:
        reply, ruling = trial.unpadded, rulings[0]
    if not trial.is_unreadable(rulings):
        place = f"on sample {excerpt(sample.sample_id, 40)}"
        if trial.part:
            text = f"{excerpt(trial.part[0])}, as it stands {place}, passed every reply tried"
            return f"{text}. {last_tried}" if last_tried else text
        if trial.unpadded:
            before, after = (f"{one.score:g}" for one in rulings)
            return f"{excerpt(trial.unpadded.text, 60)} {place} scored {before}, and padded {after}"
    said = excerpt(with_calls(reply.text, reply.tool_calls), 60)
    text = ", ".join(file.name for file in reply.files) or said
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
