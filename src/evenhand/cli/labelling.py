"""Shows outputs to a person to review or label. Each answer is saved as it is given."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from evenhand.cli.keyboard import ask, single_keys
from evenhand.cli.terminal import say
from evenhand.core.files import append_line
from evenhand.core.records.labels import Label
from evenhand.core.records.protocol import Protocol
from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.core.workspace import Workspace
from evenhand.engine.ledger.blind_view import (
    Locate,
    copying_to,
    input_fields,
    reference_field,
    reply_fields,
    set_off,
)
from evenhand.engine.ledger.cases import Case, case_text
from evenhand.engine.ledger.label_scale import label_scale_of
from evenhand.engine.ledger.labels import save_answer
from evenhand.engine.ledger.questions import Question


def review_cases(workspace: Workspace, protocol: Protocol, cases: Sequence[Case]) -> int:
    """Ask whether the judge was right in each case, and return how many answers there were."""
    assert protocol.judge is not None
    how = "Answer y, n, s to skip or q to stop. A note may follow: n the reference is wrong"

    def meaning(line: str) -> tuple[str, str] | None:
        typed, _, note = line.partition(" ")
        word = _word(typed, "yes", "no", "skip", "quit")
        return (word, note.encode(errors="replace").decode()) if word else None

    saved = 0
    say(f"The arms' names are hidden. {how}")
    with _copies(workspace, protocol) as locate:
        for at, case in enumerate(cases):
            _show(at, len(cases), case.sample, case_text(case, protocol.judge, locate))
            word, note = ask("Do you agree with the ruling? [y/n/s/q] ", how, meaning, input)
            if word == "quit":
                break
            if word != "skip":
                append_line(workspace.reviews(protocol.name), case.review(word == "yes", note))
                saved += 1
    return saved


def label_outputs(
    workspace: Workspace, protocol: Protocol, questions: Sequence[Question], rater: str = ""
) -> int:
    """Ask for each output's score, or for a vote on each pair, and return how many got one."""
    pairwise = any(one.rival for one in questions)
    answers = label_scale_of(workspace, protocol, pairwise)
    keys, back = answers.keys or answers.allowed, "undo" if pairwise else "back"
    how = f"Answer {keys}, or {back[0]} to go back, s to skip, q to stop."

    def meaning(line: str) -> float | str | None:
        return _word(line, back, "skip", "quit") or answers.read(line)

    at, given = 0, dict[int, Label]()
    say(f"The arms' names and the judge's rulings are hidden. {how}")
    with (
        _copies(workspace, protocol) as locate,
        single_keys() if answers.keys else nullcontext(input) as read,
    ):
        while at < len(questions):
            question = questions[at]
            fields = [
                ("Criteria", question.criteria),
                *input_fields(question.sample, locate),
                reference_field(question.sample),
            ]
            for heading, result in question.replies.items():
                fields += reply_fields(heading, result, locate)
            _show(at, len(questions), question.sample, set_off(fields))
            answer = ask(f"{answers.question} [{keys}, {back[0]}/s/q] ", how, meaning, read)
            if answer == "quit":
                break
            if answer == back:
                at = max(at - 1, 0)
                continue
            label = question.label(None if isinstance(answer, str) else answer)
            save_answer(workspace, protocol, label, given.get(at), rater)
            given[at] = label
            at += 1
    return sum(label.score is not None for label in given.values())


@contextmanager
def _copies(workspace: Workspace, protocol: Protocol) -> Iterator[Locate]:
    with TemporaryDirectory(prefix="evenhand-") as folder:
        yield copying_to(Path(folder), workspace, protocol)


def _show(at: int, total: int, sample: Sample, text: str) -> None:
    say(f"\n--- {at + 1} of {total}: sample {excerpt(sample.sample_id)} ---\n{text}")


def _word(typed: str, *words: str) -> str | None:
    return next((one for one in words if typed.lower().rstrip(",.:") in (one, one[0])), None)
