"""Holds a closed set of labels, and finds where a text mentions them."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from typing import Any

from evenhand.core.errors import suggest
from evenhand.core.records.rows import NO_CLASS
from evenhand.core.text import excerpt
from evenhand.judges.reading import wording
from evenhand.judges.reading.folding import Folded
from evenhand.judges.reading.languages import LANGUAGES
from evenhand.judges.reading.mentions import Mention
from evenhand.judges.reading.text import as_text

OTHER = NO_CLASS

_WRAPPING = " .,:;!?*_`'\"()[]。、“”‘’「」『』【】〔〕«»"
_LETTER = re.compile(r"[A-Za-zＡ-Ｚａ-ｚ]")
_LONE_LETTER = re.compile(
    r"(?<![A-Za-zÀ-ɏḀ-ỿ\u0300-\u036fＡ-Ｚａ-ｚ\d°])(?<![A-Za-z]['’.])(?<!\\)[A-Za-zＡ-Ｚａ-ｚ]"
    r"(?![A-Za-zÀ-ɏḀ-ỿ\u0300-\u036fＡ-Ｚａ-ｚ\d]|['’.](?!(?<!\.)[dt][ıiuü]r\b)[A-Za-z]"
    r"|-[a-z]{2}|\+\+|[_^][\w{]|\. [a-z]{4}i\b)"
)
_NATIVE = {
    letter: "abcd"[at] for row in LANGUAGES.values() for at, letter in enumerate(row.letters)
}
_NATIVE_LETTER = re.compile(rf"(?<![\w\u0980-\u09ff])[{''.join(_NATIVE)}](?![\w\u0980-\u09ff])")
_RUN = re.compile(r"(?<![A-Za-zÀ-ɏＡ-Ｚ\d_])[A-ZＡ-Ｚ]{2,10}(?![A-Za-zÀ-ɏＡ-Ｚ\d_])")
_LISTED = re.compile(r"[A-H](?:[,，、; ]{0,2}[A-H]){0,7}")
_BEFORE_AN_OPTION = re.compile(r" [(*]{0,2}[A-J]\b")
_IN_A_PHRASE = re.compile(
    r"[*_]{0,2} [*_\"“]{0,2}(?!(?:is|and|or|because|since|as|seems|looks|fits|matches|has|but|given"
    r"|best|here|with|for|which|due|according)\b)[a-z\d]"
)
_SPEAKS = re.compile(r"I, (?:for|too|however|personally|myself)\b")
_BEFORE_A_NAME = re.compile(r" [A-Z][A-Za-z]")
_CALLED_AN_OPTION = re.compile(r"(?i:option|choice|letter|answer)s? \Z")
_OPENS_SENTENCE = re.compile(r"(?:\A|[.!?:)\n*\"“–—-]) {0,3}\Z")
_PART_OF_A_NAME = re.compile(r"(?:(?i:vitamin|hepatitis|plan|type|point|figure|war) |\d |\w\()\Z")


def key(name: str) -> str:
    """Fold a label's name, so that its spellings agree."""
    folded = Folded(name).text
    bare = folded.strip(_WRAPPING) or folded
    return folded if re.fullmatch(r"\.\d+", folded) else bare


def letters_in(name: str) -> list[str]:
    """Return the options that a name such as "ACD" or "A, C" lists, or none if it is no list."""
    letters = re.findall("[A-H]", name) if _LISTED.fullmatch(name.strip()) else []
    return letters if letters == sorted(set(letters)) else []


class LabelSet:
    """A list of labels, or a mapping of each label to its aliases."""

    def __init__(self, given: Any) -> None:
        if not given or not isinstance(given, dict | list | tuple):
            raise ValueError("give a list of labels, or each label with a list of its aliases")
        self.by_key: dict[str, str] = {}
        for label in given:
            aliases = given[label] if isinstance(given, dict) else None
            aliases = [] if aliases is None else aliases if isinstance(aliases, list) else [aliases]
            for name in (label, *aliases):
                if type(name) not in (str, int) or not str(name).strip():
                    raise ValueError(f"{name!r} is no text. Put quotes round yes, no and 1.0")
                if self.by_key.setdefault(key(str(name)), str(label)) != str(label):
                    raise ValueError(f'"{name}" stands for two labels. Keep it under one')
        listed = [letters_in(label) for label in self.by_key.values()]
        # With no A or B among them, DE and CH are more likely codes.
        self.several = all(listed) and max(map(len, listed)) > 1 and min(listed)[0] in "AB"
        """Whether the labels are options, of which a question may want several, as in "ACD"."""
        if self.several:
            self.by_key = {name: "".join(letters_in(each)) for name, each in self.by_key.items()}
            for letter in "ABCDEFGH"[: max(4, ord(max(map(max, listed))) - ord("@"))]:
                self.by_key.setdefault(letter.lower(), letter)
        self.lettered = self.several or all(
            _LETTER.fullmatch(key(label)) for label in self.by_key.values()
        )
        self._set_in = "judge.labels"

    @classmethod
    def of_choices(cls, choices: Mapping[str, Any], rights: list[str]) -> "LabelSet":
        """Make the labels of a multiple-choice question.

        An option's text stands for its letter. One that two options share is the right one's.
        """
        lists = [each for each in rights if {*letters_in(each)} <= {*choices} and letters_in(each)]
        labels = cls(list(dict.fromkeys([*choices, *lists])))
        labels._set_in = "its choices"
        for letter in sorted(choices, key=lambda letter: letter not in rights):
            if name := key(as_text(choices[letter])):
                labels.by_key.setdefault(name, letter)
        return labels

    def names_of(self, label: str) -> list[str]:
        """Return every name that stands for a label."""
        return [name for name, owner in self.by_key.items() if owner == label]

    def of_reference(self, rights: list[str]) -> list[str]:
        """Return the labels that these right answers name."""
        for right in rights:
            if key(right) not in self.by_key:
                raise ValueError(
                    f"its reference {excerpt(right)} is not in {self._set_in}. Correct it, or add "
                    f"it there. {suggest(right, set(self.by_key.values()))}"
                )
        return [self.by_key[key(right)] for right in rights]

    def mentions(self, text: str, as_set: bool = False) -> list[Mention[str]]:
        """Find where a text mentions the labels.

        Of two that overlap the longer counts, so that 退款 is not found inside 非退款.
        """
        found = sorted([*self._names(text), *self._letters(text)], key=lambda m: (m.start, -m.end))
        kept: list[Mention[str]] = []
        for each in found:
            if not kept or each.start >= kept[-1].end:
                kept.append(each)
        return sorted([*kept, *self._runs(text, kept, as_set)]) if as_set or self.lettered else kept

    def _runs(self, text: str, others: list[Mention[str]], as_set: bool) -> Iterator[Mention[str]]:
        """The letters of "ACD"."""
        ends = [each.end for each in others]
        for run in _RUN.finditer(text):
            letters, start = key(run[0]), run.start()
            if list(letters) != sorted(set(letters)) or not set(letters) <= self.by_key.keys():
                continue
            at = bisect_right(ends, start)
            if at < len(others) and others[at].start < run.end():
                continue
            # In "(B) AC" and "AC current" it is an option's text.
            follows = at > 0 and start - ends[at - 1] < 6
            if as_set or not (follows or _IN_A_PHRASE.match(text, run.end())):
                for place, letter in enumerate(letters, start):
                    yield Mention(place, place + 1, self.by_key[letter], weak=True)

    def _names(self, text: str) -> Iterator[Mention[str]]:
        names = [
            name
            for name in self.by_key
            if not _LETTER.fullmatch(name) and not (self.several and letters_in(name.upper()))
        ]
        folded = Folded(text if names else "")
        for name in names:
            for start, end in folded.find(name):
                # The "no" of "no idea" is no answer.
                place = folded.in_original(start, end)
                if name != "no" or not _IN_A_PHRASE.match(text, place[1]):
                    yield Mention(*place, self.by_key[name])

    def _letters(self, text: str) -> Iterator[Mention[str]]:
        if not any(map(_LETTER.fullmatch, self.by_key)):
            return
        for match in _NATIVE_LETTER.finditer(text) if self.lettered and not text.isascii() else ():
            if native := self.by_key.get(_NATIVE[match[0]]):
                yield Mention(*match.span(), native, weak=True)
        for match in _LONE_LETTER.finditer(text):
            letter, (start, end) = match[0], match.span()
            label = self.by_key.get(key(letter))
            if label is None and not (self.lettered and letter.isupper()):
                continue
            before = (max(0, start - 12), start)
            article = letter == "A" and _OPENS_SENTENCE.search(text, *before)
            wordlike = (article or letter in "aiI") and not _CALLED_AN_OPTION.search(text, *before)
            in_a_phrase = wordlike and (_IN_A_PHRASE.match(text, end) or _SPEAKS.match(text, start))
            if in_a_phrase and not (letter == "A" and wording.CONJUNCTION.match(text, end)):
                continue
            # "The" or "and" in Portuguese, Italian or Polish.
            if letter in "aei" and _BEFORE_AN_OPTION.match(text, end):
                continue
            marked = text[start - 1 : end + 1] == f"({letter})"
            weak = label is None or (letter.islower() and label != letter and not marked)
            in_a_name = _PART_OF_A_NAME.search(text, *before) or (
                wordlike and _BEFORE_A_NAME.match(text, end)
            )
            weak = weak or bool(in_a_name)
            yield Mention(start, end, label or OTHER, weak)
