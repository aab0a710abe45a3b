"""Works out what a reply commits to, among all the answers that it mentions.

A judge finds the mentions of its own kind: numbers, labels or formulas. This picks among them, and
never sees the reference.
"""

import re
from bisect import bisect_left, bisect_right
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

from evenhand.core.text import excerpt
from evenhand.judges.reading import wording as w
from evenhand.judges.reading.mentions import Mention

T = TypeVar("T")

_REACH = 300
"""How far a cue or a sentence is followed, which keeps the time linear."""
_NEAR = 60


def stated(text: str, mentions: list[Mention[T]], working: bool) -> list[Mention[T]]:
    """Return the mentions that make the answer: none, one, or several that are left standing.

    With `working`, earlier mentions are steps on the way, as numbers are, and not rival answers.
    """
    return _Reader(text, mentions, working).answer() if mentions else []


def span(text: str, mentions: list[Mention[T]]) -> str:
    """Return the text from the first of these mentions to the last."""
    return text[mentions[0].start : mentions[-1].end]


def is_one(mentions: list[Mention[T]]) -> bool:
    """Return whether all these mentions are of one answer."""
    return all(each.value == mentions[0].value for each in mentions)


def offers_a_choice(text: str, mentions: list[Mention[T]]) -> bool:
    """Return whether the mentions are offered as alternatives, as in "A or C" and not "A and C"."""
    return any(
        w.OR.search(text, max(a.end, b.start - _NEAR), b.start) for a, b in pairwise(mentions)
    )


def undecided(text: str, mentions: list[Mention[T]]) -> str:
    """Word the reason for a reply that commits to none of the answers that it names."""
    return f"it names several answers and commits to none: {excerpt(span(text, mentions))}"


def boxes(text: str) -> list[tuple[int, int]]:
    """Return where the content of each box or answer tag starts and ends. Of nested, the inner."""
    if "box" not in text and "<" not in text:
        return []
    found = [match.span(1) for match in w.TAGGED.finditer(text) if "box" not in match[1]]
    opened: list[int | None] = []
    last = -1
    for match in w.BOX.finditer(text) if "box" in text else ():
        if match[0] == "}":
            if opened and (start := opened.pop()) is not None and start > last:
                found.append((last := start, match.start()))
        elif match[0] not in ("\\{", "\\}"):
            opened.append(None if match[0] == "{" else match.end())
    return sorted(found)


class _Statement(NamedTuple, Generic[T]):
    start: int
    answer: list[Mention[T]]
    final: bool = False


class _Reader(Generic[T]):
    def __init__(self, text: str, mentions: list[Mention[T]], working: bool) -> None:
        # İ is the one letter whose lower case is longer, which would move every place after it.
        self.text, self.working = text.replace("İ", "i").lower(), working
        self._ends = [0, *(end.end() for end in w.SENTENCE_END.finditer(text)), len(text) + 1]
        self._keep(mentions)
        if denied := self._denied():
            self._keep([each for each in mentions if each.start not in denied])

    def _keep(self, mentions: list[Mention[T]]) -> None:
        self.mentions, self._starts = mentions, [each.start for each in mentions]

    def answer(self) -> list[Mention[T]]:
        firm, loose = self._statements()
        firsts = [one.start for one in firm] or [m.end for m in self.mentions if not m.weak]
        # A base model goes on to ask itself another question.
        if firsts and (run_on := w.NEXT_QUESTION.search(self.text, firsts[0])):
            self.text = self.text[: run_on.start()]
            self._keep(self._between(0, run_on.start()))
            firm, loose = self._statements()
        if self.working and loose and loose[-1].answer:
            worked_on = self._introduced(w.RESULT, loose[-1].answer[-1].end, len(self.text))
            loose = [] if worked_on else loose
        if firm or loose:
            answer = self._last_of(firm or loose)
        else:
            answer = self._endorsed(0) or self._unstated(0, len(self.text))
        return self._corrected(answer) if answer else []

    def _between(self, start: int, end: int) -> list[Mention[T]]:
        return self.mentions[bisect_left(self._starts, start) : bisect_left(self._starts, end)]

    def _after(self, at: int, gap: re.Pattern[str] = w.LEAD_IN) -> Mention[T] | None:
        """The mention that follows straight on."""
        for first in self._between(at, at + _NEAR):
            unknown = first.weak and self.text.startswith("=", first.end)
            if not unknown and gap.fullmatch(self.text, at, first.start):
                return first
        return None

    def _before(self, at: int) -> list[Mention[T]]:
        """The mentions, joined to one another, that lead straight up to here."""
        near = self._between(at - _NEAR, at)
        if near and w.MARKUP.fullmatch(self.text, near[-1].end, at):
            return self._group(near[-1])
        return []

    def _denied(self) -> set[int]:
        denied: set[int] = set()
        for match in w.DENIES.finditer(self.text):
            if first := self._after(match.end(), w.DENIED_LEAD_IN):
                group = self._group(first, back=False)
                # "not A, B or C" denies all three, and "not A, B" only the first.
                gaps = enumerate(pairwise(group), 1)
                tied = [n for n, (a, b) in gaps if w.TIES.search(self.text, a.end, b.start)]
                denied.update(each.start for each in group[: max(tied, default=0) + 1])
        for match in w.REJECTS.finditer(self.text):
            denied.update(each.start for each in self._subjects(match))
        return denied

    def _subjects(self, verdict: re.Match[str]) -> list[Mention[T]]:
        """The mentions of which a verdict such as "is wrong" is said."""
        group = self._before(verdict.start())
        if verdict[0].isascii():
            return group if verdict[0][0] == "a" else group[-1:]
        # Chinese has no plural to tell, so it covers those that are tied to the last.
        gaps = enumerate((self.text[a.end : b.start] for a, b in pairwise(group)), 1)
        return group[max((n for n, gap in gaps if gap and not w.TIES.search(gap)), default=0) :]

    def _joined(self, one: Mention[T], other: Mention[T]) -> bool:
        """Whether they are alternatives, the ends of a range, or items of a list."""
        text, gap = self.text, (one.end, other.start)
        if other.start - one.end > _NEAR:
            return False
        if one.end == other.start and one.weak and other.weak:
            return True
        goes_on = w.GOES_ON.match(text, other.end, other.end + _NEAR)
        if w.OR.search(text, *gap):
            unit = w.GOES_ON.match(text, *gap) if self.working else None
            # "150 minutes, or 2.5 hours" is one answer.
            return not (
                unit and goes_on and unit[1] != goes_on[1] and not w.DOUBTS.search(text, *gap)
            )
        if w.AND.fullmatch(text, *gap):
            new_clause = "," in text[one.end : other.start]
            return not (goes_on and (new_clause or w.VERB.fullmatch(goes_on[1])))
        if w.IF.match(text, *gap) and w.IF.match(text, other.end):
            return True
        if not w.LISTS.fullmatch(text, *gap):
            return False
        if one.value == other.value:
            return True
        if self._sentence_end(one.end) <= other.start:
            return self._is_alone(one) and self._is_alone(other)
        return not goes_on and not (self.working and w.OPENS_ASIDE.search(text, *gap))

    def _group(self, one: Mention[T], back: bool = True) -> list[Mention[T]]:
        group = [one]
        for other in self._between(one.start + 1, one.end + _REACH):
            if not self._joined(group[-1], other):
                break
            group.append(other)
        for other in reversed(self._between(one.start - _REACH, one.start) if back else []):
            if not self._joined(other, group[0]):
                break
            group.insert(0, other)
        return group

    def _sentence_end(self, at: int) -> int:
        return min(self._ends[bisect_right(self._ends, at)], at + _REACH)

    def _sentence_start(self, at: int) -> int:
        return max(self._ends[bisect_right(self._ends, at) - 1], at - _REACH)

    def _opens(self, one: Mention[T]) -> bool:
        return bool(w.LINE_OPENING.fullmatch(self.text, self._sentence_start(one.start), one.start))

    def _is_alone(self, one: Mention[T]) -> bool:
        return bool(w.CLOSES_SENTENCE.match(self.text, one.end)) and self._opens(one)

    def _statements(self) -> tuple[list[_Statement[T]], list[_Statement[T]]]:
        """Return the answers that are stated outright, and those that count only where none is."""
        text = self.text
        firm: list[_Statement[T]] = []
        loose: list[_Statement[T]] = []
        for start, end in boxes(text):
            if inside := self._between(start, end):
                group = self._from(inside[0], end)
                boxed = [each for each in group if each.start < end]
                firm.append(
                    _Statement(start, group if offers_a_choice(self.text, group) else boxed)
                )
        for cue in w.STATES_IN_A_LINE.finditer(text) if self.working else ():
            first = self._after(cue.end(), w.MARKUP)
            if first and w.ONLY_A_UNIT.match(text, first.end):
                firm.append(_Statement(cue.start(), [first]))
        for cue in w.STATES.finditer(text):
            if w.ANOTHERS.search(text, max(0, cue.start() - 20), cue.start()):
                continue
            answer = self._said_after(cue)
            if answer or w.NO_ANSWER.match(text, cue.end(), cue.end() + _NEAR):
                opening = self._sentence_start(cue.start())
                final = bool(w.FINAL.search(text, opening, cue.end()))
                supposed = not final and w.SUPPOSED.search(text, opening, cue.start())
                (loose if supposed else firm).append(_Statement(cue.start(), answer, final))
        for cue in () if firm else w.SUGGESTS.finditer(text):
            if first := self._after(cue.end()):
                loose.append(_Statement(cue.start(), self._from(first)))
        return sorted(firm, key=lambda one: one.start), sorted(loose, key=lambda one: one.start)

    def _said_after(self, cue: re.Match[str]) -> list[Mention[T]]:
        if first := self._after(cue.end()):
            return self._from(first)
        if w.NO_ANSWER.match(self.text, cue.end(), cue.end() + _NEAR):
            return []
        lead_in = w.LEAD_IN.match(self.text, cue.end(), cue.end() + _NEAR)
        start = lead_in.end() if lead_in else cue.end()
        end = self._sentence_end(start)
        if self.working and not cue[0][-1].isalpha():
            # A bare "Answer:" may head the whole working, whose first sentence is only a step.
            later = self._between(end, end + _REACH)
            if later and not w.ASIDE.search(self.text, end, later[0].start):
                return []
        return self._in_sentence(cue.end(), end)

    def _from(self, first: Mention[T], end: int | None = None) -> list[Mention[T]]:
        """The answer that starts here, or the result that it is worked out to."""
        end = end or self._sentence_end(first.end)
        if self.working and (
            stop := w.REASON.search(self.text, first.end, end)
            or w.OPENS_ASIDE.search(self.text, first.end, end)
        ):
            end = stop.start()
        results = self._introduced(w.RESULT, first.end, end) if self.working else []
        return self._group(results[-1] if results else first, back=False)

    def _introduced(self, by: re.Pattern[str], start: int, end: int) -> list[Mention[T]]:
        found = (self._after(match.end()) for match in by.finditer(self.text, start, end))
        return [each for each in found if each and not each.weak and each.start < end]

    def _last_of(self, statements: list[_Statement[T]]) -> list[Mention[T]]:
        """Return the last answer stated, with earlier ones beside it that nothing takes back."""
        answer = list(statements[-1].answer)
        for earlier, later in reversed(list(pairwise(statements[-20:]))):
            if later.final > earlier.final or not earlier.answer or not later.answer:
                break
            last, first = earlier.answer[-1], later.answer[0]
            beside = w.NOTHING_SAID.fullmatch(self.text, last.end, max(last.end, later.start))
            if not beside and not self._joined(last, first):
                break
            answer = sorted({m.start: m for m in earlier.answer + answer}.values())
        return answer

    def _endorsed(self, start: int) -> list[Mention[T]]:
        found = {
            each.start: each
            for match in w.ENDORSES.finditer(self.text, start)
            for each in self._subjects(match)
        }
        return list(found.values())

    def _corrected(self, answer: list[Mention[T]]) -> list[Mention[T]]:
        text, at = self.text, answer[-1].end
        revisions = []
        if hesitation := w.HESITATES.search(text, at):
            revisions = [self._after(m.end()) for m in w.REVISES.finditer(text, hesitation.start())]
            revisions += self._endorsed(hesitation.end())
        for match in w.OVERRULES.finditer(text, at):
            if (one := self._after(match.end())) and w.CLOSES_CLAUSE.match(text, one.end):
                revisions.append(one)
        last = max(filter(None, revisions), default=None)
        withdrawals = list(w.WITHDRAWS.finditer(text, last.end if last else at))
        if withdrawals:
            return self._unstated(withdrawals[-1].end(), len(text))
        if last:
            return self._from(last)
        if again := w.RECONSIDERS.search(text, at):
            redone = self._between(again.end(), len(text))
            confirmed = any(each.value == answer[0].value for each in redone) or (
                self.working and span(text, answer) in re.findall(r"\w+", text[again.end() :])
            )
            if not confirmed:
                return self._unstated(again.end(), len(text)) or answer
        return answer

    def _unstated(self, start: int, end: int) -> list[Mention[T]]:
        """What stands alone at the end or the start, or else what the last sentence comes to."""
        text = self.text
        named = [each for each in self._between(start, end) if not each.weak]
        if named and (aside := w.ASIDE.search(text, named[0].end, end)):
            concludes = w.CONCLUDES.search(text, self._sentence_start(named[-1].start), end)
            if not concludes or self._is_alone(named[0]):
                end = aside.start()
        if not (every := self._between(start, end)):
            return []
        closing = self._group(every[-1])
        if self._opens(closing[0]) and w.ENDS.fullmatch(text, closing[-1].end, end):
            return self._with_doubted(closing)
        if opening := self._opening(every, start):
            return opening
        named = [each for each in every if not each.weak]
        while named and self._is_asked(named[-1], only=len(named) == 1):
            named.pop()
        if not named:
            return []
        if w.UNDECIDED.search(text, named[-1].end, end):
            return named
        if self.working:
            named = [each for each in named if not self._is_bracketed(each)] or named
        opens, closes = self._sentence_start(named[-1].start), self._sentence_end(named[-1].end)
        last = self._with_doubted(self._in_sentence(max(start, opens), min(end, closes)))
        if w.CONCLUDES.search(text, opens, closes):
            return last
        if (bold := [each for each in named if self._is_bold(each)]) and is_one(bold):
            return self._group(bold[-1])
        return last if self.working or is_one(named) else named

    def _opening(self, every: list[Mention[T]], start: int) -> list[Mention[T]]:
        text = self.text
        if not w.LINE_OPENING.fullmatch(text[start : every[0].start].lstrip()):
            return []
        group = self._group(every[0])
        if self.working:
            return group if w.THEN_EXPLAINS.match(text, group[-1].end) else []
        if not w.CLOSES_CLAUSE.match(text, group[-1].end):
            return []
        # A list of all the options opens with one too.
        heads = [
            m for m in every[len(group) :] if w.ITEM.search(text, max(0, m.start - 8), m.start)
        ]
        listed = heads and not w.ENDS_LINE.match(text, group[-1].end)
        return [] if listed and not is_one([*group, *heads]) else group

    def _is_asked(self, one: Mention[T], only: bool) -> bool:
        end = self._sentence_end(one.end)
        if "?" not in self.text[max(one.end, end - 4) : end]:
            return False
        return not only or bool(w.ASKS.match(self.text, self._sentence_start(one.start)))

    def _is_bracketed(self, one: Mention[T]) -> bool:
        near = max(0, one.start - _NEAR), one.start
        return self.text.rfind(" (", *near) > self.text.rfind(")", *near)

    def _is_bold(self, one: Mention[T]) -> bool:
        opened = w.OPENS_BOLD.search(self.text, max(0, one.start - 12), one.start)
        return bool(opened and w.CLOSES_BOLD.match(self.text, one.end))

    def _with_doubted(self, answer: list[Mention[T]]) -> list[Mention[T]]:
        """Add an answer's rivals, as in "Maybe 12. Maybe 14." or in a list of candidates."""
        if not answer:
            return answer
        text, opens = self.text, self._sentence_start(answer[0].start)
        if (earlier := self._between(opens - _NEAR, opens)) and not earlier[-1].weak:
            doubted = w.DOUBTS.search(text, opens, self._sentence_end(answer[-1].end))
            if doubted and not w.CONCLUDES.search(text, opens, answer[0].start):
                return [earlier[-1], *answer]
        return answer

    def _in_sentence(self, start: int, end: int) -> list[Mention[T]]:
        text = self.text
        named = [each for each in self._between(start, end) if not each.weak]
        if not named:
            return []
        turns = [m.end() for m in w.CONCLUDES.finditer(text, start, named[-1].start)]
        if turns:
            start = turns[-1]
            named = [each for each in named if each.start >= start] or named
        worked = self._introduced(w.EQUALS, start, end) if self.working else []
        if len(worked) != 1 and not is_one(named) and w.DOUBTS.search(text, start, end):
            return named
        if (bold := [each for each in named if self._is_bold(each)]) and is_one(bold):
            return self._group(bold[-1])
        if worked := [each for each in worked if not self._is_bracketed(each)]:
            start = worked[-1].start
            named = [each for each in named if each.start >= start] or named
        for stop in (w.REASON, w.OPENS_ASIDE):
            if found := stop.search(text, named[0].end, end):
                named, end = [m for m in named if m.start < found.start()], found.start()
        if not self.working:
            return self._group(named[0]) if is_one(named) else named
        central = [
            m for m in named if not w.CIRCUMSTANCE.search(text, max(0, m.start - 16), m.start)
        ]
        ruled = self._introduced(w.RESULT, start, end) or self._introduced(w.COPULA, start, end)
        if named[0].start == start and not ruled:
            return self._group(named[0])
        return self._group((ruled or central or named)[-1])
