"""A case is what `evenhand review` puts before a reader: an output and the judge's ruling on it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from heapq import nsmallest

from evenhand.analysis.phrases import number
from evenhand.batching import batched
from evenhand.judges.text import as_text
from evenhand.records.files import sha256_json
from evenhand.records.judging import JudgeInfo
from evenhand.records.results import Result, Score, Step
from evenhand.records.reviews import Review
from evenhand.records.samples import Sample
from evenhand.records.store import File

Key = tuple[str, str, int, str]
Locate = Callable[[File], str]
"""Gives the path at which the reader can open a file."""

_BATCH = 1000


@dataclass(frozen=True)
class Case:
    arm: str
    sample: Sample
    result: Result
    score: Score
    rival: Result | None = None
    """The baseline's result, which a pairwise judge compared this one with."""

    @cached_property
    def seen_sha256(self) -> str:
        """It leaves out times and tokens, so a fresh call with the same output keeps its review."""
        replies = [
            (one.output, one.files, [(s.output, s.tool_calls) for s in _trajectory(one)])
            for one in filter(None, (self.result, self.rival))
        ]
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
        arm, sample_id, repeat, seen = self.key
        return Review(
            arm=arm, sample_id=sample_id, repeat=repeat, seen_sha256=seen, agrees=agrees, note=note
        )


def key_of(review: Review) -> Key:
    return review.arm, review.sample_id, review.repeat, review.seen_sha256


def picked(cases: Iterable[Case], n: int, judge: JudgeInfo) -> list[Case]:
    """Of one arm's cases, `n` at random, and of the others the `n` worst and the `n` best."""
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
    return sorted(cases, key=lambda case: case.lot[24:40])


def case_text(case: Case, judge: JudgeInfo, locate: Locate) -> str:
    """It leaves out what would give the arm away: its name, its prompt and its thinking."""
    sample, score = case.sample, case.score
    fields = [
        *((turn.role.capitalize(), turn.content) for turn in sample.messages),
        ("Prompt", sample.prompt),
        *((name, as_text(value)) for name, value in sample.columns.items()),
        *((f"File {file.name}", locate(file)) for file in _inputs(sample)),
        ("Reference", None if sample.reference is None else as_text(sample.reference)),
    ]
    if case.rival is None:
        fields += [*_reply("Output", case.result, locate), ("Answer taken", score.answer)]
        fields += [("Ruling", _ruling(score, judge)), ("Reason", score.reason)]
    else:
        # The judge's reason is left out, since it names the replies by other letters.
        ours, theirs = "AB" if int(case.lot[20], 16) % 2 else "BA"
        for letter, result in sorted({ours: case.result, theirs: case.rival}.items()):
            fields += _reply(f"Output {letter}", result, locate)
        lead = (score.score or 0) - 0.5
        fields.append(("Ruling", f"{ours if lead > 0 else theirs} is better" if lead else "a tie"))
    return "\n".join(_field(label, text) for label, text in fields if text is not None)


def _inputs(sample: Sample) -> list[File]:
    return [*sample.files, *(file for turn in sample.messages for file in turn.files)]


def _trajectory(result: Result) -> list[Step]:
    """An agent's steps, which its judge may read. Other strategies are judged on the answer."""
    return [step for step in result.steps if step.kind in ("action", "tool")]


def _reply(label: str, result: Result, locate: Locate) -> Iterator[tuple[str, str]]:
    for step in _trajectory(result):
        calls = (f"{call.name} {as_text(call.arguments)}" for call in step.tool_calls)
        yield step.kind.capitalize(), "\n".join(filter(None, (*calls, step.output)))
    if result.output or not result.files:
        yield label, result.output
    for file in result.files:
        yield f"{label}, file {file.name}", locate(file)


def _ruling(score: Score, judge: JudgeInfo) -> str:
    if score.score is None:
        return "no score"
    scale = judge.scale
    ends = (scale.low, scale.high) if scale.better == "higher" else (scale.high, scale.low)
    words = dict(zip(ends, ("the worst", "the best"), strict=True))
    return f"score {number(score.score, 4)} ({words.get(score.score, f'{scale.better} is better')})"


def _field(label: str, text: str) -> str:
    """Every line of the text is set off, so that none can pass for a line of ours."""
    lines = (f"  | {line}" for line in text.splitlines() or [""])
    return "\n".join([f"{' '.join(label.split())}:", *lines])
