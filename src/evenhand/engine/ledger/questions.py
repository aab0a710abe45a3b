"""Makes the questions of `evenhand label`: the score of one drawn output, or a vote between two."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from evenhand.core.files import read_lines
from evenhand.core.hashing import sha256_json
from evenhand.core.records.design import Design
from evenhand.core.records.labels import Label
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.results import Result, Score
from evenhand.core.records.samples import Sample
from evenhand.core.workspace import Workspace
from evenhand.engine.ledger.blind_view import seen_of
from evenhand.engine.ledger.cases import Case, cases_by_sample


@dataclass(frozen=True)
class Question:
    arm: str
    sample: Sample
    result: Result
    seen_sha256: str
    """Equal outputs of one sample share it, and so are asked about once."""
    criteria: str | None
    """What a model judge was told to look for, so that people score the same thing."""
    rival: Result | None = None
    """In a vote, the baseline's reply."""
    rival_first: bool = False

    @property
    def replies(self) -> dict[str, Result]:
        """What is shown, under its heading."""
        if self.rival is None:
            return {"Output": self.result}
        pair = (self.rival, self.result) if self.rival_first else (self.result, self.rival)
        return dict(zip(("Reply A", "Reply B"), pair, strict=True))

    @property
    def is_tie(self) -> bool:
        """Whether it is a vote between equal replies, which nobody need give."""
        return self.rival is not None and _hashed(self.rival) == _hashed(self.result)

    def label(self, score: float | None) -> Label:
        """Make the ledger's row for this answer. None is a skip."""
        return Label(
            sample_id=self.sample.sample_id,
            seen_sha256=self.seen_sha256,
            score=score,
            criteria_sha256=criteria_sha256(self.criteria),
            vote=self.rival is not None,
        )

    def for_arm(self, score: float) -> float:
        """Turn an answer into the arm's score. A vote is stored as reply A's."""
        return 1 - score if self.rival_first else score


@dataclass(frozen=True)
class Drawn:
    """The one output of an arm that is drawn for a sample."""

    arm: str
    sample_id: str
    repeat: int | None
    """None where there was only one."""
    question: Question | None
    """None where it failed."""


def criteria_by_sample(protocol: Protocol) -> Callable[[str], str | None]:
    """Make a function from a sample's id to what its judge is told to look for, if anything."""
    design, judges = Design.of(protocol), {task.name: task.judge for task in protocol.tasks or ()}

    def criteria(sample_id: str) -> str | None:
        judge = judges.get(design.task_of(sample_id)) or protocol.judge
        return (judge and judge.criteria) or None

    return criteria


def criteria_sha256(criteria: str | None) -> str:
    """Hash the criteria, or their absence. Spacing and line breaks make no difference."""
    return sha256_json((criteria or "").split())[:16]


def draw(workspace: Workspace, protocol: Protocol) -> list[str]:
    """Return the ids of the samples that were called, in a shuffle that rests on the ids alone.

    So any start of it is a random draw, the same on every machine and after every run. A suite's
    tasks take turns, since each counts alike in its score.
    """
    ids = {one.sample_id for one in read_lines(workspace.scores(protocol.arms[0].name), Score)}
    design, taken = Design.of(protocol), Counter[str]()

    def turn(sample_id: str) -> int:
        taken[task := design.task_of(sample_id)] += 1
        return taken[task]

    return sorted(sorted(ids, key=lambda sample_id: sha256_json(["labels", sample_id])), key=turn)


def drawn_outputs(
    workspace: Workspace, protocol: Protocol, sample_ids: Collection[str], pairwise: bool = False
) -> Iterator[Drawn]:
    """Yield each arm's output for these samples, arm after arm.

    Of a sample's repeats, one is drawn by its id alone, so a repeat that failed is as likely.
    """
    criteria = criteria_by_sample(protocol)
    for arm in protocol.arms:
        for cases in cases_by_sample(workspace, protocol, arm.name, pairwise, sample_ids):
            sample_id = cases[0].sample.sample_id
            case = cases[int(sha256_json(["repeat", sample_id]), 16) % len(cases)]
            asked = _question(case, protocol, criteria(sample_id)) if case.is_ruled else None
            yield Drawn(arm.name, sample_id, case.result.repeat if cases[1:] else None, asked)


def questions(
    workspace: Workspace, protocol: Protocol, sample_ids: Collection[str], pairwise: bool = False
) -> Iterator[Question]:
    """Yield the questions that people are asked about these samples, arm after arm."""
    asked = questions_about(drawn_outputs(workspace, protocol, sample_ids, pairwise))
    return with_decoys(asked) if pairwise and len(protocol.arms) > 2 else asked


def questions_about(outputs: Iterable[Drawn]) -> Iterator[Question]:
    """Yield the question about each output, unless it failed or is a vote between equal replies."""
    return (one.question for one in outputs if one.question and not one.question.is_tie)


def with_decoys(asked: Iterable[Question]) -> Iterator[Question]:
    """Yield these questions, and then votes that count for nothing and hide the baseline.

    Its reply would be the one that is in all of a sample's pairs. So a second reply, drawn by its
    hash, is paired with all the others too.
    """
    against: dict[tuple[str, str], dict[str, Question]] = {}
    for one in asked:
        yield one
        if one.rival:
            key = one.sample.sample_id, _hashed(one.rival)
            against.setdefault(key, {})[sha256_json(["decoy", one.seen_sha256])] = one
    for votes in against.values():
        second, *others = (votes[lot] for lot in sorted(votes))
        for one in others:
            yield _vote(one.arm, one.sample, one.result, second.result, one.criteria)


def _question(case: Case, protocol: Protocol, criteria: str | None) -> Question:
    sample, result, rival = case.sample, case.result, case.rival
    if rival is None:
        seen = sha256_json([sample, seen_of(result), protocol.judge and protocol.judge.scale])
        return Question(case.arm, sample, result, seen, criteria)
    return _vote(case.arm, sample, result, rival, criteria)


def _vote(
    arm: str, sample: Sample, result: Result, rival: Result, criteria: str | None
) -> Question:
    # The order rests on the sample and the two replies, and not on whose they are.
    ours, theirs = (sha256_json([sample.sample_id, _hashed(one)]) for one in (result, rival))
    seen = sha256_json(["vote", sample, sorted((ours, theirs))])
    return Question(arm, sample, result, seen, criteria, rival, rival_first=theirs < ours)


def _hashed(result: Result) -> str:
    return sha256_json(seen_of(result))
