"""Turns a result into its Score, by the study's rules. Every score is made here."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import tee
from math import isclose
from operator import attrgetter
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from evenhand.config.extract import extractor
from evenhand.config.study import Failures
from evenhand.core.errors import InputError
from evenhand.core.records.calls import Status
from evenhand.core.records.results import Result, Score, breaks_schema
from evenhand.core.records.samples import Sample
from evenhand.core.store import Store
from evenhand.judges.base import Reply, Ruling
from evenhand.judges.builtin.contains import holds_reference
from evenhand.judges.loading import LoadedJudge
from evenhand.judges.refusals import guess_stands
from evenhand.judges.request import JudgeRequest, Judging, Opinion, in_this_process
from evenhand.judges.rulings import RIGHT, WRONG
from evenhand.models.wire.status import is_guessed, without_guess

T = TypeVar("T")

VERSION = 2
"""Of the rules for scores and controls. The next number has stored outputs scored again."""

_NO_REFUSAL = "judged as an answer, though it reads like a refusal"
_DEFAULT_FAILURES = Failures()

SCORE_MISFITS = (
    "To score a reply that breaks decoding.json_schema as wrong, set failures.unparsable=wrong, "
    "which takes no new call."
)

NO_MATCH = Ruling(None, "the output holds no match for `extract`")
# Against a baseline that failed, and so gets 0 in the full set, a tie makes the same gap as a
# failure of this arm makes against the baseline's 0.5.
TIE = Ruling(0.5)
SHOWN_TWICE = 40
"""How many of each arm's replies are ruled on again, to see that the judge is steady."""

Slot = Reply | Ruling | None
"""A reply to rule on, a ruling that needs no judge, or None where the call failed."""


class PendingScore(msgspec.Struct, frozen=True, gc=False):
    """A result on its way to the judge. The replies among `slots` are the request's."""

    scorer: "Scorer"
    result: Result
    slots: Sequence[Slot]
    request: JudgeRequest


def score_all(pending: Iterable[PendingScore], judging: Judging) -> Generator[Score]:
    """Yield each pending row's score, in order, holding no more than `judging` reads ahead."""
    if judging is in_this_process:  # It reads nothing ahead, and the queue would cost a twentieth.
        for one in pending:
            yield one.scorer.score(one, one.request.rulings())
        return
    sent, waiting = tee(pending)
    with closing(judging(map(attrgetter("request"), sent))) as ruled:
        for rulings, one in zip(ruled, waiting, strict=True):
            yield one.scorer.score(one, rulings)


class Scorer:
    """The rules by which one judge scores one arm. `key` names `extract` in errors.

    The judge that decides rules on answers and on guessed refusals, and gives the row its status.
    A `secondary` one rules on any text, whatever the status.
    """

    def __init__(
        self,
        judge: LoadedJudge,
        extract: str | None = None,
        failures: Failures = _DEFAULT_FAILURES,
        store: Store | None = None,
        key: str = "extract",
        secondary: bool = False,
    ) -> None:
        if failures.unparsable == "wrong" and judge.declared.worst is None:
            raise InputError(
                f"failures.unparsable is `wrong`, but the range of {judge.name} has no worst "
                "score. Declare one, or set failures.unparsable to invalid_output."
            )
        self.judge, self.store, self._pairwise = judge, store, judge.pairwise
        self._extract, self._extracts = extractor(extract, key), extract is not None
        self._is_exact = judge.declared.wants_only_the_answer
        self._failures, self._secondary = failures, secondary
        self._unparsable = judge.declared.worst if failures.unparsable == "wrong" else None
        # A model would be paid for twice.
        self._left_to_repeat = 0 if judge.asks_model else SHOWN_TWICE

    def reply(self, result: Result) -> Reply | None:
        """Return what the judge is shown, or None where the call failed or `extract` finds none."""
        is_shown = result.status == "ok" or self._is_shown(result)
        if not is_shown:
            return None
        if (answer := self._extract(result.output)) is None and not (
            result.tool_calls or result.logprobs
        ):
            return None
        return Reply(
            answer or "",
            result.thinking,
            result.files,
            result.steps,
            self.store,
            result.extras or {},
            result.tool_calls or (),
            result.transcript or (),
            result.logprobs or (),
        )

    def rival(self, result: Result) -> Reply | None:
        """Return the baseline's reply for a pairwise judge, or None where it is not whole."""
        return self.reply(without_guess(result, self._failures))

    def submit(self, sample: Sample, result: Result, rival: Reply | None = None) -> PendingScore:
        """Prepare a result for the judge.

        `rival` is the baseline's reply, for a pairwise judge. Its own rows have none.
        """
        reply = self.reply(result)
        slots: Sequence[Slot]
        if reply and not (self._pairwise or self._left_to_repeat or result.steps):
            slots = replies = [reply]
        else:
            slots = self._slots(sample, result, reply, rival)
            replies = [slot for slot in slots if isinstance(slot, Reply)]
        return PendingScore(self, result, slots, JudgeRequest(self.judge, sample, replies, rival))

    def score(self, one: PendingScore, rulings: list[Ruling]) -> Score:
        """Make a pending row's score from the judge's rulings on its request."""
        result, slots = one.result, one.slots
        if not slots:
            return unscored(result, result.status, result.reason)
        reply = slots[0]
        more: list[Ruling | None] = []
        if len(slots) == len(rulings) == 1:  # nearly every row
            ruling: Ruling | None = rulings[0]
        else:
            given = iter(rulings)
            ruling, *more = [next(given) if isinstance(slot, Reply) else slot for slot in slots]
        assert ruling is not None
        again = more.pop() if more and isinstance(reply, Reply) and slots[-1] is reply else None
        opinion = ruling if type(ruling) is Opinion else None
        if opinion and opinion.score is None:
            return unscored(result, "error", opinion.reason)
        score, reason = ruling.score, ruling.reason
        if result.status == "refused" and not self._secondary:  # by a guess
            if guess_stands(self.judge, one.request.sample, score, self._failures):
                return unscored(result, result.status, result.reason)
            if (answer := without_guess(result, self._failures)).status != "ok":
                return unscored(result, answer.status, answer.reason)
            reason = reason or _NO_REFUSAL
        if score is None:
            score = self._value(ruling)
            reason = f"unparsable: {reason}" if reason else "unparsable"
        shown = self.reply(result) if reply is TIE else reply
        # What few rows have is added below, since a call with many keywords is much slower.
        scored = Score(
            sample_id=result.sample_id,
            repeat=result.repeat,
            status="invalid_output" if score is None else "ok",
            score=score,
            reason=reason,
            answer=shown.text if self._extracts and type(shown) is Reply else None,
            holds_reference=self._is_exact and not score and _holds_reference(one.request, reply),
        )
        if not (more or again) and (ruling is RIGHT or ruling is WRONG):
            return scored
        return replace(
            scored,
            label=ruling.label,
            true_label=ruling.true_label,
            read=ruling.read,
            step_scores=tuple(self._step_scores(one, more)) if more else (),
            by_order=opinion.by_order if opinion else None,
            judged_by=opinion.served if opinion else None,
            parts=ruling.parts,
            counts=ruling.counts,
            unsteady=again is not None and _differ(again.score, ruling.score),
        )

    def _is_shown(self, result: Result) -> bool:
        if result.status == "ok":
            return True
        if self._secondary:
            return bool(result.output.strip() or result.tool_calls)
        return is_guessed(result)

    def _slots(
        self, sample: Sample, result: Result, reply: Reply | None, rival: Reply | None
    ) -> list[Slot]:
        """The answer, each `answer` step, and last the answer again if it is to be shown twice."""
        if self._unparsable is not None and breaks_schema(result):
            ruling = replace(self._no_match(sample), reason=result.reason)
            return [ruling] if self._pairwise else [ruling, *self._steps(result)]
        if not self._is_shown(result):
            return []
        if self._pairwise:
            return [NO_MATCH if reply is None else reply if rival else TIE]
        slots = [reply or self._no_match(sample), *self._steps(result)]
        if reply and self._left_to_repeat:
            self._left_to_repeat -= 1
            slots.append(reply)
        return slots

    def _steps(self, result: Result) -> Iterator[Slot]:
        for index, step in enumerate(result.steps):
            if step.kind != "answer":
                continue
            if step.status != "ok" and not is_guessed(step):
                yield Ruling(None) if breaks_schema(step) else None
            elif (answer := self._extract(step.output)) is None and not step.tool_calls:
                yield NO_MATCH
            else:
                so_far, extras = result.steps[: index + 1], result.extras or {}
                yield Reply(
                    answer or "",
                    step.thinking,
                    step.files,
                    so_far,
                    self.store,
                    extras,
                    step.tool_calls,
                )

    def _step_scores(
        self, one: PendingScore, rulings: list[Ruling | None]
    ) -> Iterator[float | None]:
        steps = (step for step in one.result.steps if step.kind == "answer")
        for step, ruling in zip(steps, rulings, strict=True):
            score, sample = ruling.score if ruling else None, one.request.sample
            refused = is_guessed(step) and guess_stands(self.judge, sample, score, self._failures)
            yield None if refused else self._value(ruling)

    def _no_match(self, sample: Sample) -> Ruling:
        if not self.judge.declared.gives_labels:
            return NO_MATCH
        # A sample with no answer still belongs in its class's recall.
        return replace(self.judge.rule(sample, Reply()), score=None, reason=NO_MATCH.reason)

    def _value(self, ruling: Ruling | None) -> float | None:
        """The ruling's score once `failures.unparsable` is applied."""
        if ruling is None:
            return None
        if ruling.score is None and not isinstance(ruling, Opinion):
            return self._unparsable
        return ruling.score


def unscored(result: Result, status: Status, reason: str | None) -> Score:
    """Make the Score of a result on which no judge has ruled."""
    return Score(sample_id=result.sample_id, repeat=result.repeat, status=status, reason=reason)


def _holds_reference(request: JudgeRequest, reply: Slot) -> bool:
    return isinstance(reply, Reply) and holds_reference(request.sample, reply.text)


def _differ(one: float | None, other: float | None) -> bool:
    """Return whether two scores differ by more than a library's rounding does between calls."""
    if one is None or other is None:
        return one is not other
    return not isclose(one, other, rel_tol=1e-4, abs_tol=1e-6)


def rival_of(repeat: int, answered: Mapping[int, T]) -> T | None:
    """Pick what a pairwise judge compares with: the baseline's same repeat, or else its first."""
    return answered.get(repeat) or next(iter(answered.values()), None)


class Rivals:
    """Pairs results for a pairwise judge. A sample's must come together, the baseline's first."""

    def __init__(self) -> None:
        self._sample_id: str | None = None
        self._answered: dict[int, Reply] = {}

    def submit(
        self, scorer: Scorer, is_baseline: bool, sample: Sample, result: Result
    ) -> PendingScore:
        """Submit a result beside the baseline's, or note it if it is the baseline's own."""
        if sample.sample_id != self._sample_id:
            self._sample_id, self._answered = sample.sample_id, {}
        if not is_baseline:
            return scorer.submit(sample, result, rival_of(result.repeat, self._answered))
        if reply := scorer.rival(result):
            self._answered[result.repeat] = reply
        return scorer.submit(sample, result)
