"""Prints to the terminal or the notebook, and asks there before anything is paid."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evenhand.core.context import Context
from evenhand.core.text import visible


def say(text: str = "") -> None:
    """Print a text to standard output."""
    print(visible(text), flush=True)


def complain(text: str) -> None:
    """Print a text to standard error."""
    print(visible(text), file=sys.stderr, flush=True)


def _agrees(prompt: str) -> bool:
    try:
        answer = input(prompt) if sys.stdin else ""
    except (EOFError, KeyboardInterrupt, NotImplementedError):  # The last: a notebook in batch.
        return False
    return answer.strip().lower() in ("y", "yes")


class Terminal(Context):
    """The context of a run that a person watches. With `yes`, it asks nothing."""

    def __init__(self, yes: bool = False) -> None:
        self._yes = yes

    def tell(self, text: str = "") -> None:
        say(text)

    def warn(self, text: str) -> None:
        complain(text)

    def confirm(self) -> bool:
        return self._yes or _agrees("Go on? [y/N] ")

    def objects_to(self, question: str) -> bool:
        if self._yes or not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
            return False
        # Standard output may go to a file.
        print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
        return not _agrees("")

    @contextmanager
    def progress(self, label: str, total: int) -> Iterator[Callable[[], None]]:
        """Show a bar on a terminal, and nothing in a log."""
        if not sys.stderr.isatty():
            yield lambda: None
            return

        from rich import progress as bars
        from rich.console import Console

        columns = (
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeRemainingColumn(elapsed_when_finished=True),
        )
        with bars.Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as bar:
            task = bar.add_task(visible(label), total=total)
            yield lambda: bar.advance(task)
