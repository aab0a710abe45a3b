"""Makes the questions of `evenhand label`. Each asks for the score of one drawn output."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from evenhand.core.files import read_lines
from evenhand.core.hashing import sha256_json
from evenhand.core.records.labels import Label
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.results import Result, Score
from evenhand.core.records.samples import Sample
from evenhand.core.workspace import Workspace
from evenhand.engine.ledger.blind_view import seen_of
from evenhand.engine.ledger.cases import ruled_on


@dataclass(frozen=True)
class Question:
    arm: str
    sample: Sample
    result: Result
    seen_sha256: str
    """Equal outputs of one sample share it, and so are asked about once."""
    criteria: str | None
    """What a model judge was told to look for, so that people score the same thing."""

    def label(self, score: float | None) -> Label:
        """Make the ledger's row for this answer. None is a skip."""
        return Label(
            sample_id=self.sample.sample_id,
            seen_sha256=self.seen_sha256,
            score=score,
            criteria_sha256=criteria_sha256(self.criteria),
        )


def criteria_of(protocol: Protocol) -> str | None:
    """Return what the study's judge is told to look for, where it is a model."""
    return (protocol.judge and protocol.judge.criteria) or None


def criteria_sha256(criteria: str | None) -> str:
    """Hash the criteria, or their absence. Spacing and line breaks make no difference."""
    return sha256_json((criteria or "").split())[:16]


def draw(workspace: Workspace, protocol: Protocol) -> list[str]:
    """Return the samples' ids, in a shuffle that rests on the ids alone.

    So any start of it is a random draw, the same on every machine and after every run.
    """
    ids = {one.sample_id for one in read_lines(workspace.scores(protocol.arms[0].name), Score)}
    return sorted(ids, key=lambda sample_id: sha256_json(["labels", sample_id]))


def questions(
    workspace: Workspace, protocol: Protocol, sample_ids: Collection[str]
) -> Iterator[Question]:
    """Yield a question for each output of these samples that the judge ruled on, arm after arm."""
    judge = protocol.judge
    assert judge is not None
    for arm in protocol.arms:
        for case in ruled_on(workspace, protocol, arm.name):
            if case.sample.sample_id in sample_ids:
                seen = sha256_json([case.sample, seen_of(case.result), judge.scale])
                yield Question(arm.name, case.sample, case.result, seen, criteria_of(protocol))
