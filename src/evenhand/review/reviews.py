"""A study's cases, and the reviews of them in its ledger."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import msgspec

from evenhand.errors import InputError
from evenhand.judges.scoring import rival_of
from evenhand.records.files import read_lines
from evenhand.records.join import judged, out_of_step
from evenhand.records.protocol import Protocol
from evenhand.records.results import Result, Score
from evenhand.records.reviews import Review, Reviews
from evenhand.records.samples import Sample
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
    path, recorded = reviews_file(workspace, protocol), {}
    for number, line in enumerate(path.read_bytes().splitlines() if path.exists() else (), 1):
        try:
            if line.strip():
                review = msgspec.json.decode(line, type=Review)
                recorded[key_of(review)] = review
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{path}, row {number}: {error}. Correct or delete it.") from None
    return recorded


def _cases(workspace: Workspace, protocol: Protocol, arm: str) -> Iterator[Case]:
    """The outputs that the judge ruled on, those that it found unparsable among them."""
    baseline = protocol.arms[0].name
    pairwise = protocol.judge is not None and protocol.judge.pairwise
    theirs = _by_sample(workspace, baseline)
    for sample, rows in () if pairwise and arm == baseline else _by_sample(workspace, arm):
        rivals = _answered(next(theirs)[1]) if pairwise else {}
        for result, score in rows:
            rival = rival_of(result.repeat, rivals)
            ruled = result.status == "ok" and score.status in ("ok", "invalid_output")
            if ruled and (not pairwise or (rival and _answered([(result, score)]))):
                yield Case(arm, sample, result, score, rival)


def _answered(rows: list[tuple[Result, Score]]) -> dict[int, Result]:
    return {
        result.repeat: result
        for result, score in rows
        if score.status == "ok" and not (score.reason or "").startswith("unparsable")
    }


def _by_sample(
    workspace: Workspace, arm: str
) -> Iterator[tuple[Sample, list[tuple[Result, Score]]]]:
    groups = groupby(judged(workspace, arm), lambda row: row[0].sample_id)
    for sample in read_lines(workspace.samples, Sample):
        sample_id, rows = next(groups, (None, iter(())))
        if sample_id != sample.sample_id:
            raise out_of_step(workspace.results(arm), workspace.samples)
        yield sample, [(result, score) for _, result, score in rows]
