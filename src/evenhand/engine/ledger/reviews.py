"""Reads the reviews in a study's ledger, and finds the cases that have none."""

from evenhand.core.files import read_log
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.reviews import Review, Reviews
from evenhand.core.workspace import Workspace
from evenhand.engine.ledger.cases import Case, Key, key_of, picked, ruled_on, shuffled


def current_reviews(workspace: Workspace, protocol: Protocol) -> Reviews:
    """Return the reviews that are of today's outputs and rulings, and count the others."""
    recorded = _recorded(workspace, protocol)
    places = {key[:2] for key in recorded}
    current = [
        recorded[case.key]
        for arm in protocol.arms
        if any(name == arm.name for name, _ in places)
        for case in ruled_on(workspace, protocol, arm.name)
        if (case.arm, case.sample.sample_id) in places and case.key in recorded
    ]
    return Reviews(current=tuple(current), n_outdated=len(recorded) - len(current))


def unread_cases(workspace: Workspace, protocol: Protocol, n: int) -> list[Case]:
    """Return up to `n` random, `n` worst and `n` best of each arm, shuffled."""
    assert protocol.judge is not None
    recorded, chosen = _recorded(workspace, protocol), []
    for arm in protocol.arms:
        cases = ruled_on(workspace, protocol, arm.name)
        chosen += picked((case for case in cases if case.key not in recorded), n, protocol.judge)
    return shuffled(chosen)


def _recorded(workspace: Workspace, protocol: Protocol) -> dict[Key, Review]:
    return {key_of(one): one for one in read_log(workspace.reviews(protocol.name), Review)}
