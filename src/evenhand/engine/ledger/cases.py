"""Picks the cases for `evenhand review`. A case is an output and the judge's ruling on it."""

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from heapq import nsmallest

from evenhand.analysis.phrases import number
from evenhand.core.batching import batched
from evenhand.core.hashing import sha256_json
from evenhand.core.join import Joined, joined
from evenhand.core.logged_system import Replaced
from evenhand.core.records.judging import JudgeInfo
from evenhand.core.records.labels import has_pairwise_judge
from evenhand.core.records.protocol import ArmProtocol, Protocol
from evenhand.core.records.results import Result, Score
from evenhand.core.records.reviews import Review
from evenhand.core.records.samples import Sample
from evenhand.core.workspace import Workspace
from evenhand.engine.ledger.blind_view import (
    Locate,
    input_fields,
    reference_field,
    reply_fields,
    seen_of,
    set_off,
    without_opening,
)
from evenhand.judges.scoring import rival_of

Key = tuple[str, str, int, str]

_BATCH = 1000


@dataclass(frozen=True)
class Case:
    arm: str
    sample: Sample
    result: Result
    score: Score
    rival: Result | None = None
    """The baseline's result, which this one is compared with."""
    is_ruled: bool = True
    """The judge ruled on it, if only that it is unparsable. So it did on the rival, if any."""

    @cached_property
    def seen_sha256(self) -> str:
        replies = [seen_of(one) for one in filter(None, (self.result, self.rival))]
        score = self.score
        return sha256_json([self.sample, replies, score.score, score.answer, score.reason])

    @property
    def key(self) -> Key:
        return self.arm, self.sample.sample_id, self.result.repeat, self.seen_sha256

    @cached_property
    def lot(self) -> str:
        """Its place in a shuffle that is the same on every machine."""
        return sha256_json(self.key)

    def review(self, agrees: bool, note: str) -> Review:
        """Make the ledger's row for a reader's view of this case."""
        arm, sample_id, repeat, seen = self.key
        return Review(
            arm=arm, sample_id=sample_id, repeat=repeat, seen_sha256=seen, agrees=agrees, note=note
        )


def ruled_on(workspace: Workspace, protocol: Protocol, arm: str) -> Iterator[Case]:
    """Yield the outputs that the judge ruled on, those that it found unparsable among them."""
    for cases in cases_by_sample(workspace, protocol, arm, has_pairwise_judge(protocol)):
        yield from (case for case in cases if case.is_ruled)


def cases_by_sample(
    workspace: Workspace,
    protocol: Protocol,
    arm: str,
    paired: bool,
    only: Container[str] | None = None,
) -> Iterator[list[Case]]:
    """Yield an arm's cases for each sample that was called, with one for each repeat.

    Where they are `paired`, each has the baseline's reply beside it, and the baseline has none.
    """
    protocol = protocol.unfolded()
    own = next(one for one in protocol.arms if one.name == arm)
    baselines = protocol.folded().arms[0].runs
    if paired and own in baselines:
        return
    baseline = baselines[own.replicate.index % len(baselines) if own.replicate else 0]
    answered = _was_compared if has_pairwise_judge(protocol) else _was_ruled_on
    theirs = _rows(workspace, baseline)
    for ours in _rows(workspace, own):
        other = next(theirs) if paired else None
        if not ours.results or (only is not None and ours.sample.sample_id not in only):
            continue
        rivals = {one[0].repeat: one[0] for one in other.judged if answered(*one)} if other else {}
        cases = []
        for result, score in ours.judged:
            rival = rival_of(result.repeat, rivals)
            is_ruled = answered(result, score) and (rival is not None or not paired)
            cases.append(Case(arm, ours.sample, result, score, rival, is_ruled))
        yield cases


def _rows(workspace: Workspace, arm: ArmProtocol) -> Iterator[Joined]:
    shown = Replaced.of(workspace).for_people
    for row in joined(workspace, arm.name, scores=True):
        results = [without_opening(one, row.sample) for one in row.results]
        yield row._replace(sample=shown(row.sample), results=results)


def _was_ruled_on(result: Result, score: Score) -> bool:
    return score.status == "ok" or (result.status == "ok" and score.status == "invalid_output")


def _was_compared(_: Result, score: Score) -> bool:
    return score.status == "ok" and not (score.reason or "").startswith("unparsable")


def key_of(review: Review) -> Key:
    """Return the key of the case that a review is about."""
    return review.arm, review.sample_id, review.repeat, review.seen_sha256


def picked(cases: Iterable[Case], n: int, judge: JudgeInfo) -> list[Case]:
    """Pick of one arm's cases `n` at random, and of the others the `n` worst and the `n` best."""
    sign = 1 if judge.scale.better == "higher" else -1

    def merit(case: Case) -> float:
        return float("-inf") if case.score.score is None else sign * case.score.score

    orders: list[Callable[[Case], tuple[float, str]]] = [
        lambda case: (0, case.lot),
        # Ties go by the other end of the lot, so that the final shuffle does not give them away.
        lambda case: (merit(case), case.lot[::-1]),
        lambda case: (-merit(case), case.lot[::-1]),
    ]
    leaders: list[list[Case]] = [[] for _ in orders]
    for batch in batched(cases, _BATCH):
        for kept, order in zip(leaders, orders, strict=True):
            kept[:] = nsmallest(len(orders) * n, kept + batch, order)
    chosen: dict[Key, Case] = {}
    for kept in leaders:
        chosen |= [(case.key, case) for case in kept if case.key not in chosen][:n]
    return list(chosen.values())


def shuffled(cases: Iterable[Case]) -> list[Case]:
    """Shuffle cases, in an order that is the same each time."""
    return sorted(cases, key=lambda case: case.lot[24:40])


def case_text(case: Case, judge: JudgeInfo, locate: Locate) -> str:
    """Lay a case out for the terminal: the input, the output and the judge's ruling."""
    sample, score = case.sample, case.score
    fields = [*input_fields(sample, locate), reference_field(sample)]
    if case.rival is None:
        fields += [*reply_fields("Output", case.result, locate), ("Answer taken", score.answer)]
        fields += [("Ruling", _ruling(score, judge)), ("Reason", score.reason)]
    else:
        # The judge's reason is left out, since it names the replies by other letters.
        ours, theirs = "AB" if int(case.lot[20], 16) % 2 else "BA"
        for letter, result in sorted({ours: case.result, theirs: case.rival}.items()):
            fields += reply_fields(f"Output {letter}", result, locate)
        lead = (score.score or 0) - 0.5
        fields.append(("Ruling", f"{ours if lead > 0 else theirs} is better" if lead else "a tie"))
    return set_off(fields)


def _ruling(score: Score, judge: JudgeInfo) -> str:
    if score.score is None:
        return "no score"
    scale = judge.scale
    ends = (scale.low, scale.high) if scale.better == "higher" else (scale.high, scale.low)
    words = dict(zip(ends, ("the worst", "the best"), strict=True))
    return f"score {number(score.score, 4)} ({words.get(score.score, f'{scale.better} is better')})"
