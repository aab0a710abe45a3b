"""The sitting in which a reader is shown cases and answers for each."""

import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from evenhand.errors import InputError
from evenhand.records.files import append_line
from evenhand.records.protocol import Protocol
from evenhand.records.workspace import Workspace
from evenhand.review.cases import Case, case_text
from evenhand.review.reviews import reviews_file
from evenhand.review.shown import copying_to
from evenhand.terminal import complain, excerpt, say

_WORDS = ("yes", "no", "skip", "quit")
_HOW = "Answer y, n, s to skip or q to stop. A note may follow: n the reference is wrong"


def sit(workspace: Workspace, protocol: Protocol, cases: Sequence[Case]) -> int:
    """Saves each answer as it is given, and returns how many there were."""
    assert protocol.judge is not None
    saved = 0
    say(f"The arms' names are hidden. {_HOW}")
    with TemporaryDirectory(prefix="evenhand-") as folder:
        locate = copying_to(Path(folder), workspace, protocol)
        for number, case in enumerate(cases, 1):
            say(f"\n--- {number} of {len(cases)}: sample {excerpt(case.sample.sample_id)} ---")
            say(case_text(case, protocol.judge, locate))
            word, note = _answer()
            if word == "quit":
                break
            if word != "skip":
                append_line(reviews_file(workspace, protocol), case.review(word == "yes", note))
                saved += 1
    return saved


def _answer() -> tuple[str, str]:
    """One of _WORDS, and a note. The end of the input and Ctrl-C are both `quit`."""
    while True:
        try:
            line = input("Do you agree with the ruling? [y/n/s/q] ") if sys.stdin else "quit"
        except (EOFError, KeyboardInterrupt):
            say()
            return "quit", ""
        except UnicodeDecodeError:
            raise InputError("The answers cannot be decoded. Save them as UTF-8.") from None
        typed, _, note = " ".join(line.removeprefix("\ufeff").split()).partition(" ")
        for word in _WORDS:
            if typed.lower().rstrip(",.:") in (word, word[0]):
                return word, note.encode(errors="replace").decode()
        if not sys.stdin.isatty():
            # Asking again would give each later answer to the wrong output.
            raise InputError(f"{excerpt(line)} is no answer; those before it are saved. {_HOW}")
        complain(_HOW)
