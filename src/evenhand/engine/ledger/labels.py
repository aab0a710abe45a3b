"""Works out which of a study's labels count for today's outputs, and which are still wanted."""

from collections.abc import Collection, Iterable
from itertools import takewhile

from evenhand.core.files import append_line, read_log, write_lines
from evenhand.core.records.labels import Label, Labels
from evenhand.core.records.protocol import Protocol
from evenhand.core.workspace import Workspace
from evenhand.engine.ledger.label_lines import LabelLedger, labels_file
from evenhand.engine.ledger.questions import Question, draw, questions


def current_labels(workspace: Workspace, protocol: Protocol) -> Labels | None:
    """Return the labels that count for today's outputs, or None where the study has none."""
    ledger = LabelLedger(workspace, protocol)
    if not ledger.rows:
        return None
    recorded = ledger.answers
    touched = {label.sample_id for label in recorded.values()}
    drawn = _as_far_as(touched, draw(workspace, protocol))
    given: list[tuple[str, str, float]] = []
    gone, unanswered = dict(recorded), set[str]()
    for question in questions(workspace, protocol, set(drawn)):
        label, sample_id = recorded.get(question.seen_sha256), question.sample.sample_id
        gone.pop(question.seen_sha256, None)
        if label is None:
            unanswered.add(sample_id)
        elif label.score is not None:
            given.append((question.arm, sample_id, label.score))

    # Samples that joined the study later fall between the labelled ones, and nobody skipped them.
    unseen = unanswered - touched
    drawn = _as_far_as(touched, list(takewhile(lambda one: one not in unseen, drawn)))
    if drawn and drawn[-1] in unanswered:  # To stop within a sample is to skip nothing.
        drawn.pop()

    counted = set(drawn)
    scores: dict[str, dict[str, float]] = {arm.name: {} for arm in protocol.arms}
    for arm, sample_id, score in given:
        if sample_id in counted:
            scores[arm][sample_id] = score
    n_outdated = sum(label.score is not None for label in gone.values())
    n_outdated += len(ledger.scored_under_other_criteria())
    return Labels(scores=scores, drawn=tuple(drawn), n_outdated=n_outdated)


def open_questions(workspace: Workspace, protocol: Protocol, n: int) -> list[Question]:
    """Return the questions with no score, of the draw's first `n` samples and any that was begun.

    They come in the order of the draw, so that to stop at any point leaves a random set. Those
    that were skipped come again at the end.
    """
    recorded = LabelLedger(workspace, protocol).answers
    touched = {label.sample_id for label in recorded.values()}
    order = enumerate(draw(workspace, protocol))
    place = {sample_id: at for at, sample_id in order if at < n or sample_id in touched}
    scored = {seen for seen, label in recorded.items() if label.score is not None}
    wanted = {
        question.seen_sha256: question
        for question in questions(workspace, protocol, place)
        if question.seen_sha256 not in scored
    }
    return sorted(
        wanted.values(),
        key=lambda one: (one.seen_sha256 in recorded, place[one.sample.sample_id], one.seen_sha256),
    )


def add_labels(workspace: Workspace, protocol: Protocol, labels: Iterable[Label]) -> int:
    """Save all these labels or none, and return how many are new. One passed over is a skip."""
    ledger = LabelLedger(workspace, protocol)
    recorded = {seen: label.score for seen, label in ledger.answers.items()}
    new = {one.seen_sha256: one for one in labels if recorded.get(one.seen_sha256) != one.score}
    passed = _as_far_as({one.sample_id for one in new.values()}, draw(workspace, protocol))[:-1]
    skipped = {
        question.seen_sha256: question.label(None)
        for question in questions(workspace, protocol, set(passed))
        if question.seen_sha256 not in recorded
    }
    if new:
        write_lines(ledger.path, [*ledger.rows, *(skipped | new).values()])
    return len(new)


def save_answer(workspace: Workspace, protocol: Protocol, label: Label, old: Label | None) -> None:
    """Save one answer. `old` is what the same person gave before going back, and is removed."""
    path = labels_file(workspace, protocol)
    if old is None:
        append_line(path, label)
    else:
        write_lines(path, [*(row for row in read_log(path, Label) if row != old), label])


def _as_far_as(sample_ids: Collection[str], order: list[str]) -> list[str]:
    return order[: max((at for at, one in enumerate(order, 1) if one in sample_ids), default=0)]
