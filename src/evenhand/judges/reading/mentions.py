"""Defines a mention: a possible answer, and its place in a reply."""

from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Mention(NamedTuple, Generic[T]):
    start: int
    end: int
    value: T
    weak: bool = False
    """It may be an ordinary word, and so counts only where it is stated or stands alone."""
