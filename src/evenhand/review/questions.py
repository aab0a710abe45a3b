"""A question is what `evenhand label` asks: the score of one output of a sample in the draw."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from evenhand.records.files import read_lines, sha256_json
from evenhand.records.judging import JudgeInfo
from evenhand.records.labels import Label
from evenhand.records.protocol import Protocol
from evenhand.records.results import Result, Score
from evenhand.records.samples import Sample
from evenhand.records.workspace import Workspace
from evenhand.review.cases import ruled_on
from evenhand.review.shown import Field, Locate, reply_fields, seen_of


@dataclass(frozen=True)
class Question:
    arm: str
    sample: Sample
    replies: tuple[Result, ...]
    """One, or for a pairwise judge the arm's and the baseline's, in an order that tells nothing."""
    is_second: bool
    """The arm's own reply is the second of the two."""
    seen_sha256: str
    """Equal outputs of one sample share it, and so are asked about once."""
    criteria: str | None
    """What a model judge was told to look for, so that people score the same thing."""

    def outputs(self, locate: Locate) -> dict[str, list[Field]]:
        headings = ["Output"] if len(self.replies) == 1 else ["Output 1", "Output 2"]
        return {
            heading: list(reply_fields(heading, reply, locate))
            for heading, reply in zip(headings, self.replies, strict=True)
        }

    def label(self, score: float | None) -> Label:
        return Label(sample_id=self.sample.sample_id, seen_sha256=self.seen_sha256, score=score)

    def own_score(self, label: Label | None) -> float | None:
        """What the label gives this question's arm."""
        if label is None or label.score is None:
            return None
        return 1 - label.score if self.is_second else label.score


def draw(workspace: Workspace, protocol: Protocol) -> list[str]:
    """The samples that were run, in a shuffle that rests on their ids alone.

    So any start of it is a random draw, the same on every machine and after every run.
    """
    ids = {one.sample_id for one in read_lines(workspace.scores(protocol.arms[0].name), Score)}
    return sorted(ids, key=lambda sample_id: sha256_json(["labels", sample_id]))


def questions(
    workspace: Workspace, protocol: Protocol, sample_ids: Collection[str]
) -> Iterator[Question]:
    """One for each output of these samples that the judge ruled on, arm after arm."""
    for arm in protocol.arms:
        for case in ruled_on(workspace, protocol, arm.name):
            if case.sample.sample_id not in sample_ids:
                continue
            judge = _judge_of(case.sample, protocol)
            replies = [case.result, *filter(None, [case.rival])]
            lots = [sha256_json([case.sample, seen_of(reply)]) for reply in replies]
            is_second = lots[0] > lots[-1]
            yield Question(
                arm.name,
                case.sample,
                tuple(reversed(replies) if is_second else replies),
                is_second,
                seen_sha256=sha256_json([sorted(lots), judge.scale]),
                criteria=judge.criteria or None,
            )


def _judge_of(sample: Sample, protocol: Protocol) -> JudgeInfo:
    assert protocol.judge is not None
    own = (t.judge for t in protocol.tasks or () if sample.sample_id.startswith(f"{t.name}/"))
    return next(own, None) or protocol.judge
