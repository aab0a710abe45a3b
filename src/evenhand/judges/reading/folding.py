"""Finds a phrase in a text whatever its case, width and spacing, and quotes what was found."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

import regex

from evenhand.judges.reading.text import UNSPACED

_IN_WORD = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}\ufe0f]]"
_NUMERAL = "[〇零一二三四五六七八九十百千万亿两]"
_INSIDE = regex.compile(
    rf"""(?<={_IN_WORD}){_IN_WORD} | (?<=\p{{L}})[\p{{M}}--\ufe0f] | (?<={_NUMERAL}){_NUMERAL}
    | (?<=\d)[.,/⁄:^]\d | (?<=\d[.,/⁄:^])\d | (?<=\d)[ ]\d\d?[/⁄]\d""",
    regex.V1 | regex.VERBOSE,
)
# The hyphen of "COVID-19" or "3-5" is no sign.
_SIGNED = regex.compile(
    rf"(?<=(?<!{_IN_WORD}|[-)])[-−–][$€£¥]?|[±负]|(?<![\w.])\.)[$€£¥]?\d|(?<={_IN_WORD})-\d",
    regex.V1,
)
# Not the vowel signs of Indic scripts or Thai, which are letters of the word.
_MARKS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u064b-\u065f\u0670\u0640]")
_PREFIXES = regex.compile(r"(?<=(?<!\w)(?:[وف]?[بلك]|[وف]|ו?[בהכלמש]|ו))[\p{Arabic}\p{Hebrew}]")
_ODD = regex.compile(r"\s{2,}|[^\S ]|[\x00-\x7f]\p{M}+|[^\x00-\x7f][\p{M}\u1160-\u11ffﾞﾟ]*")


class Folded:
    """A text with its case, width and spacing folded. `text` is the form that is compared."""

    def __init__(self, original: str, ignore_case: bool = True, ignore_marks: bool = False) -> None:
        self._original, self._ignore_case, self._ignore_marks = original, ignore_case, ignore_marks
        self.text = " ".join(self._fold(original).split())

    def _fold(self, text: str) -> str:
        if not text.isascii():
            # The space keeps 4½ from becoming 41⁄2.
            text = re.sub("(?=[¼-¾⅐-⅞])", " ", text).replace("−", "-").replace("’", "'")
            if self._ignore_marks:
                text = _MARKS.sub("", unicodedata.normalize("NFKD", text))
            text = unicodedata.normalize("NFKC", text)
        return text.casefold() if self._ignore_case else text

    def find(self, phrase: str) -> Iterator[tuple[int, int]]:
        """Yield each place where a folded phrase stands, outside any longer word or number."""
        text = self.text
        start = text.find(phrase) if phrase else -1
        while start >= 0:
            end = start + len(phrase)
            # Arabic and Hebrew join "in", "to" and "and" to the next word.
            opens = not _INSIDE.match(text, start) or (
                self._ignore_marks and _PREFIXES.match(text, start)
            )
            if opens and not _SIGNED.match(text, start) and not _INSIDE.match(text, end):
                yield start, end
            start = text.find(phrase, start + 1)

    def in_original(self, start: int, end: int) -> tuple[int, int]:
        """Return where a span of the folded text lies in the original."""
        if len(self.text) == len(self._original) and self._original.isascii():
            return start, end
        folded, spans = self._places
        first, last = bisect_right(folded, start) - 1, bisect_right(folded, end - 1) - 1
        (a, a_end, a_kept), (b, b_end, b_kept) = spans[first], spans[last]
        return (
            min(a + start - folded[first], a_end) if a_kept else a,
            b + end - folded[last] if b_kept else b_end,
        )

    @cached_property
    def _places(self) -> tuple[list[int], list[tuple[int, int, bool]]]:
        """Where each piece starts in `text`; its span in the original, and if it kept its size."""
        folded, spans = [], []
        at, spaced = 0, True
        for start, end, kept in self._pieces():
            piece = re.sub(r"\s+", " ", self._fold(self._original[start:end]))
            if spaced and piece.startswith(" "):
                piece, start = piece[1:], start + kept
            if piece:
                folded.append(at)
                spans.append((start, end, kept))
                at, spaced = at + len(piece), piece.endswith(" ")
        return folded, spans

    def _pieces(self) -> Iterator[tuple[int, int, bool]]:
        at = 0
        for odd in _ODD.finditer(self._original):
            if at < odd.start():
                yield at, odd.start(), True
            yield odd.start(), (at := odd.end()), False
        yield at, len(self._original), True
