"""Reads what a reviewer types, at a terminal or through a pipe."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from evenhand.cli.terminal import complain, say
from evenhand.core.errors import InputError
from evenhand.core.text import excerpt

T = TypeVar("T")
Read = Callable[[str], str]
"""Shows a prompt and waits, as `input` does."""

_END_OF_INPUT = b"\x04"


def ask(prompt: str, how: str, meaning: Callable[[str], T | None], read: Read) -> T:
    """Ask a question until it gets an answer that means something.

    Until `meaning` makes something of the answer. Ctrl-C and the end of the input are `quit`.
    """
    while True:
        try:
            line = read(prompt) if sys.stdin else "quit"
        except (EOFError, KeyboardInterrupt):
            say()
            line = "quit"
        except UnicodeDecodeError:
            raise InputError("The answers cannot be decoded. Save them as UTF-8.") from None
        if (meant := meaning(" ".join(line.removeprefix("\ufeff").split()))) is not None:
            return meant
        if not sys.stdin.isatty():
            # Asking again would give each later answer to the wrong output.
            raise InputError(f"{excerpt(line)} is no answer; those before it are saved. {how}")
        complain(how)


@contextmanager
def single_keys() -> Iterator[Read]:
    """Yield a reader of single keys where the terminal allows it, and else of lines."""
    if sys.platform == "win32" or not (sys.stdin and sys.stdin.isatty()):
        yield input
        return
    import termios
    import tty

    terminal, waiting = sys.stdin.fileno(), list[str]()

    def key(prompt: str) -> str:
        print(prompt, end="", flush=True)
        while not waiting:
            typed = os.read(terminal, 64)
            if typed[:1] in (b"", _END_OF_INPUT):
                raise EOFError
            # An arrow key sends Escape and letters, which must not pass for answers.
            waiting.extend("".join(typed.partition(b"\x1b")[0].decode(errors="replace").split()))
        say(waiting[0])
        return waiting.pop(0)

    before = termios.tcgetattr(terminal)
    try:
        tty.setcbreak(terminal, termios.TCSANOW)
        yield key
    finally:
        termios.tcsetattr(terminal, termios.TCSANOW, before)
