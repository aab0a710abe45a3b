"""How a run speaks to whoever started it: news, progress, and the question whether to pay.

Nothing below `cli` prints or prompts. It asks `context()`, which the caller sets with `using`.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar


class Context:
    """The caller of a run. This one hears nothing and agrees to no cost."""

    def tell(self, text: str = "") -> None:
        """Report what the run has done."""

    def warn(self, text: str) -> None:
        """Report a delay or a surprise that does not stop the run."""

    def progress(self, label: str, total: int) -> AbstractContextManager[Callable[[], None]]:
        """Begin a job of `total` items, and give a function to call after each."""
        return nullcontext(lambda: None)

    def confirm(self) -> bool:
        """Return whether the cost that was just reported may be paid."""
        return False

    def objects_to(self, question: str) -> bool:
        """Put a question to a person who is there, and return whether the answer was no."""
        return False


_current: ContextVar[Context | None] = ContextVar("context", default=None)


def context() -> Context:
    """Return the context of the run that this thread or task belongs to."""
    return _current.get() or Context()


@contextmanager
def using(chosen: Context) -> Iterator[None]:
    """Make `chosen` the context of all that runs inside the block."""
    token = _current.set(chosen)
    try:
        yield
    finally:
        _current.reset(token)
