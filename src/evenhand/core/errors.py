"""Defines the errors that stop a run on purpose. Each names the cause and the remedy.

EvenhandError          could not run: exit 3
├── InputError         a file, key or flag is wrong
├── Outage             a server, key or quota was lost; the next run resumes
├── BudgetReached      the next call could pass calls.budget_usd
└── Unfair             a critical finding stops the run: exit 2
"""

from collections.abc import Iterable
from difflib import get_close_matches


class EvenhandError(Exception):
    """Shown to the user as its message alone, with no traceback."""

    exit_code = 3


class InputError(EvenhandError):
    pass


class Outage(EvenhandError):
    pass


class BudgetReached(EvenhandError):
    pass


class Unfair(EvenhandError):
    exit_code = 2


def suggest(word: str, known: Iterable[str]) -> str:
    """Word the advice for an unknown name: the nearest known one, or else all of them."""
    names = sorted(known)
    if nearest := get_close_matches(word, names, n=1):
        return f'Did you mean "{nearest[0]}"?'
    return f"Choose from: {', '.join(names)}." if names else ""
