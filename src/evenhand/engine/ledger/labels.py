"""Works out which of a study's labels count for today's outputs, and which are still wanted."""

from collections.abc import Collection, Iterable, Mapping
from itertools import takewhile
from statistics import mean

from msgspec.structs import replace

from evenhand.core.files import append_line, read_log, write_lines
from evenhand.core.records.labels import Label, Labels, Scores, has_pairwise_judge
from evenhand.core.records.protocol import Protocol
from evenhand.core.workspace import Workspace
from evenhand.engine.ledger.label_lines import LabelLedger, labels_file, raters_of
from evenhand.engine.ledger.questions import (
    Drawn,
    Question,
    draw,
    drawn_outputs,
    questions,
    questions_about,
    with_decoys,
)

_TIE = 0.5


def current_labels(workspace: Workspace, protocol: Protocol) -> Labels | None:
    """Return the labels and votes that count for today's outputs, or None where there are none."""
    takes_scores = protocol.judge is not None and not has_pairwise_judge(protocol)
    scores = _current(workspace, protocol, pairwise=False) if takes_scores else None
    votes = _current(workspace, protocol, pairwise=True)
    return replace(scores or Labels(scores={}, drawn=()), votes=votes) if votes else scores


def _current(workspace: Workspace, protocol: Protocol, pairwise: bool) -> Labels | None:
    ledgers = {
        rater: ledger
        for rater in raters_of(workspace, protocol)
        if (ledger := LabelLedger(workspace, protocol, rater, pairwise)).is_begun
    }
    if not ledgers:
        return None
    answers = {rater: ledger.answers for rater, ledger in ledgers.items()}
    labels = [label for own in answers.values() for label in own.values()]
    touched = {label.sample_id for label in labels}
    order = _as_far_as(touched, draw(workspace, protocol))
    outputs = list(drawn_outputs(workspace, protocol, set(order), pairwise))
    asked = list(questions_about(outputs))
    recorded = {label.seen_sha256 for label in labels}
    unanswered = {one.sample.sample_id for one in asked if one.seen_sha256 not in recorded}

    # Samples that joined the study later fall between the labelled ones, and nobody skipped them.
    unseen = unanswered - touched
    drawn = _as_far_as(touched, list(takewhile(lambda one: one not in unseen, order)))
    if drawn and drawn[-1] in unanswered:  # To stop within a sample is to skip nothing.
        drawn.pop()

    current = {one.seen_sha256 for one in with_decoys(asked)}
    n_outdated = sum(one.score is not None and one.seen_sha256 not in current for one in labels)
    n_outdated += sum(len(one.scored_under_other_criteria()) for one in ledgers.values())
    arms = [arm.name for arm in protocol.arms[1 if pairwise else 0 :]]
    return replace(_gathered(arms, drawn, outputs, answers), n_outdated=n_outdated)


def _gathered(
    arms: list[str],
    drawn: list[str],
    outputs: Iterable[Drawn],
    answers: Mapping[str, Mapping[str, Label]],
) -> Labels:
    """Gather the labels of the drawn outputs. `answers` has each rater's by `seen_sha256`."""
    scores: Scores = {arm: {} for arm in arms}
    raters: dict[str, Scores] = {}
    repeats: dict[str, dict[str, int]] = {}
    counted, read, copies = set(drawn), set[str](), set[tuple[str, str]]()
    for one in (one for one in outputs if one.sample_id in counted):
        if one.repeat is not None:
            repeats.setdefault(one.arm, {})[one.sample_id] = one.repeat
        if (question := one.question) is None:
            continue
        seen = question.seen_sha256
        given = {
            rater: question.for_arm(score)
            for rater, own in answers.items()
            if seen in own and (score := own[seen].score) is not None
        }
        if given or question.is_tie:
            scores[one.arm][one.sample_id] = mean(given.values()) if given else _TIE
        for rater, score in given.items():
            raters.setdefault(rater, {}).setdefault(one.arm, {})[one.sample_id] = score
        if seen in read:
            copies.add((one.arm, one.sample_id))
        read.add(seen)
    return Labels(
        scores=scores,
        drawn=tuple(drawn),
        raters=dict(sorted(raters.items())),
        copies=tuple(sorted(copies)),
        repeats=repeats,
    )


def open_questions(
    workspace: Workspace, protocol: Protocol, n: int, rater: str = "", pairwise: bool = False
) -> list[Question]:
    """Return a rater's open questions, of the draw's first `n` samples and any that was begun.

    They come in the order of the draw, so that to stop at any point leaves a random set. Those
    that were skipped come again at the end.
    """
    recorded = LabelLedger(workspace, protocol, rater, pairwise).answers
    touched = {label.sample_id for label in recorded.values()}
    order = enumerate(draw(workspace, protocol))
    place = {sample_id: at for at, sample_id in order if at < n or sample_id in touched}
    scored = {seen for seen, label in recorded.items() if label.score is not None}
    wanted = {
        question.seen_sha256: question
        for question in questions(workspace, protocol, place, pairwise)
        if question.seen_sha256 not in scored
    }
    return sorted(
        wanted.values(),
        key=lambda one: (one.seen_sha256 in recorded, place[one.sample.sample_id], one.seen_sha256),
    )


def add_labels(
    workspace: Workspace, protocol: Protocol, labels: Iterable[Label], rater: str = ""
) -> int:
    """Save all of one rater's labels, or votes, or none of them, and return how many are new.

    An output that was passed over is saved as a skip.
    """
    labels = list(labels)
    pairwise = any(one.vote for one in labels)
    ledger = LabelLedger(workspace, protocol, rater, pairwise)
    recorded = {seen: label.score for seen, label in ledger.answers.items()}
    new = {one.seen_sha256: one for one in labels if recorded.get(one.seen_sha256) != one.score}
    passed = _as_far_as({one.sample_id for one in new.values()}, draw(workspace, protocol))[:-1]
    skipped = {
        question.seen_sha256: question.label(None)
        for question in questions(workspace, protocol, set(passed), pairwise)
        if question.seen_sha256 not in recorded
    }
    if new:
        write_lines(ledger.path, [*ledger.rows, *(skipped | new).values()])
    return len(new)


def save_answer(
    workspace: Workspace, protocol: Protocol, label: Label, old: Label | None, rater: str = ""
) -> None:
    """Save one answer. `old` is what the same person gave before going back, and is removed."""
    path = labels_file(workspace, protocol, rater)
    if old is None:
        append_line(path, label)
    else:
        write_lines(path, [*(row for row in read_log(path, Label) if row != old), label])


def _as_far_as(sample_ids: Collection[str], order: list[str]) -> list[str]:
    return order[: max((at for at, one in enumerate(order, 1) if one in sample_ids), default=0)]
