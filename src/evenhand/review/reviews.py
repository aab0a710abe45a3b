"""A study's cases, and the reviews of them in its ledger."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from evenhand.judges.scoring import rival_of
from evenhand.records.files import read_log
from evenhand.records.join import joined
from evenhand.records.protocol import Protocol
from evenhand.records.results import Result, Score
from evenhand.records.reviews import Review, Reviews
from evenhand.records.workspace import Workspace
from evenhand.review.cases import Case, Key, key_of, picked, shuffled


def reviews_file(workspace: Workspace, protocol: Protocol) -> Path:
    return workspace.ledger / f"{protocol.name}.reviews.jsonl"


def current_reviews(workspace: Workspace, protocol: Protocol) -> Reviews:
    recorded = _recorded(workspace, protocol)
    places = {key[:2] for key in recorded}
    current = [
        recorded[case.key]
        for arm in protocol.arms
        if any(name == arm.name for name, _ in places)
        for case in _cases(workspace, protocol, arm.name)
        if (case.arm, case.sample.sample_id) in places and case.key in recorded
    ]
    return Reviews(current=tuple(current), n_outdated=len(recorded) - len(current))


def unread_cases(workspace: Workspace, protocol: Protocol, n: int) -> list[Case]:
    """Up to `n` random, `n` worst and `n` best of each arm, shuffled."""
    assert protocol.judge is not None
    recorded, chosen = _recorded(workspace, protocol), []
    for arm in protocol.arms:
        cases = _cases(workspace, protocol, arm.name)
        chosen += picked((case for case in cases if case.key not in recorded), n, protocol.judge)
    return shuffled(chosen)


def _recorded(workspace: Workspace, protocol: Protocol) -> dict[Key, Review]:
    return {key_of(one): one for one in read_log(reviews_file(workspace, protocol), Review)}


def _cases(workspace: Workspace, protocol: Protocol, arm: str) -> Iterator[Case]:
    """The outputs that the judge ruled on, those that it found unparsable among them."""
    baseline = protocol.arms[0].name
    pairwise = protocol.judge is not None and protocol.judge.pairwise
    theirs = joined(workspace, baseline, scores=True)
    for ours in () if pairwise and arm == baseline else joined(workspace, arm, scores=True):
        rivals = _answered(next(theirs).judged) if pairwise else {}
        for result, score in ours.judged:
            rival = rival_of(result.repeat, rivals)
            ruled = result.status == "ok" and score.status in ("ok", "invalid_output")
            if ruled and (not pairwise or (rival and _answered([(result, score)]))):
                yield Case(arm, ours.sample, result, score, rival)


def _answered(rows: Iterable[tuple[Result, Score]]) -> dict[int, Result]:
    return {
        result.repeat: result
        for result, score in rows
        if score.status == "ok" and not (score.reason or "").startswith("unparsable")
    }
