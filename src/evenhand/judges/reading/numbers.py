"""Reads numbers as people and models write them."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise

from evenhand.core.patterns import lazy_pattern
from evenhand.judges.reading.east_asian import east_asian_numbers
from evenhand.judges.reading.languages import LANGUAGES
from evenhand.judges.reading.mentions import Mention

_MOST_DIGITS = 4000
# One character for one, so that places hold. NFKC would also make a number of the ² in m².
_SIGNS = str.maketrans("−－–﹣．٫٬／⁄＄％٪\u00a0\u2009\u202f’", "----..,//$%%   '")
_WIDE_COMMA = lazy_pattern("(?<=[０-９])，(?=[０-９]{3}(?![０-９]))")
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_SMALL.split())} | {
    word: 10 * n for n, word in enumerate(_TENS.split(), 2)
}
_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_OTHER_SCALES = {
    word: power
    for row in LANGUAGES.values()
    for power, words in row.scales.items()
    for word in words.split("|")
}
_OTHER_SCALE = "|".join(map(re.escape, sorted(_OTHER_SCALES, key=len, reverse=True)))
_SUFFIXES = _SCALES | _OTHER_SCALES | {"k": 3, "bn": 9, "lakh": 5, "crore": 7}
_WORD = "|".join(sorted(_WORDS, key=len, reverse=True))
_OPENINGS = "|".join(
    sorted(
        {
            case(word[:3])
            for word in (*_WORDS, "negative", "minus", "a ")
            for case in (str.lower, str.title, str.upper)
        }
    )
)

_COMMA = r"(?:,(?:\\!)?|\{,\})"
_THIN = r"(?:\\[,;:! ]|~)"
_TERM = r"[ ]{0,3}(?:[-+][ ]?)?(?:[1-9]\d{0,2}(?:(?:,|\{,\})\d{3}){1,9}|\d++)(?:\.\d++)?[ ]{0,3}"
_NUMBER = lazy_pattern(
    rf"""
    (?=[-\d.\\¼-¾⅐-⅞π∞负負マ마零]|(?<![A-Za-z])(?:{_OPENINGS}))  # only for speed
    (?P<minus>(?<![A-Za-z\d)%}}-])-  # a hyphen after a word or number is no minus
            (?:[ ]?{_THIN}{{1,3}}[ ]?|\*{{1,2}}|\\(?:text|math)bf\{{)?(?:\\?[$€£¥₹])?
        |(?:(?<=[$={{≈])|(?<=[={{≈][ ])|(?<=\\[(\[])|(?<=\\[(\[][ ]))-[ ](?:\*\*|\\?[$€£¥₹])?
        |\\text\{{-\}}|(?:[负負]|零下|マイナス|마이너스)[ ]?
        |(?<![a-z])negative[ ]|(?:(?<=is[ ])|^)minus[ ])?
    (?:
        (?<![A-Za-z\d^_])(?<![\^_]\{{)(?<!\^-)(?<!\^\{{-)  # nor is the 2 of CO2 or cm^2 a number
        (?:
            (?:(?P<whole>\d++)(?:[ -]|[ ]and[ ])(?=\d{{1,2}}/))?
                (?P<over>\d++(?:\.\d++)?)[ ]?/[ ]?(?P<under>\d++(?:\.\d++)?)(?![,/]\d)
            |(?:(?P<whole_tex>\d++)(?:[ ]|\\,)?)?\\(?:[dtcs]|nice)?frac[ ]?
                (?:\{{(?P<over_tex>{_TERM})\}}|(?P<over_digit>\d))[ ]?
                (?:\{{(?P<under_tex>{_TERM})\}}|(?P<under_digit>\d))
            |(?P<over_plain>\d++)[ ]?\\over[ ]?(?P<under_plain>\d++)(?!\.\d)
            |(?:(?P<whole_sign>\d++)[ ]?)?(?P<vulgar>[¼-¾⅐-⅞])
            |(?:
                (?<!\d[.,])(?:
                    (?P<european>(?!0)\d{{1,3}}(?:(?:\.\d{{3}}){{2,9}}(?:,\d++)?|[. ]\d{{3}},\d++))
                    |(?P<grouped>(?!0)\d{{1,3}}(?:(?:,\d\d){{0,9}}(?>(?:{_COMMA}\d{{3}})+)
                        |(?:(?:[ ']|\\[, ])\d{{3}}){{1,9}})(?:\.\d++)?)
                    |(?P<comma>\d++{_COMMA}\d++)(?![.,]\d)
                )(?!\d)
                |(?P<digits>\d++(?:\.\d++)?|(?<![\w.])\.\d++)
            )
            (?:[eE](?P<power>[-+]?\d{{1,3}})(?!\d)
                |[ ]?(?:[x×*·]|\\times|\\cdot)[ ]?10
                (?:\^[{{(]?(?P<power_of>[-+]?\d{{1,3}})(?!\d)[}})]?|(?P<raised>⁻?[⁰¹²³⁴-⁹]{{1,3}}))
            )?
        )
        |\b(?P<words>(?i:(?!one[ ]of)(?:{_WORD}|a(?=[ ]hundred|[ ]thousand))
            (?:[ -](?:{_WORD}|(?:{"|".join(_SCALES)})(?:[ ]and(?=[ ](?:{_WORD})))?)\b){{0,12}}))\b
        |(?P<constant>\\(?:pi|infty)(?![a-z])|[π∞])
    )
    (?:(?:[ ]|\\,)?(?P<percent>\\?%|per[ ]?cent\b)
        |(?:[ ]?\\text\{{)?[ ]?(?P<scale>(?i:{"|".join(_SCALES)}|lakh|crore|bn)\b
        |(?<=\d)k\b|(?i:{_OTHER_SCALE})(?![^\W\u0e00-\u0e7f])))?  # Thai has no spaces
    """,
    re.VERBOSE,
)
_OPERATOR = lazy_pattern(
    r"[)}]{0,3}(?:[ ]?(?:[+×÷·/^±]|\*(?!\*)|\\(?:times|cdot|div|pm))[ ]?"
    r"|[ ][-x][ ]|[x:]|\*\*|\}\{|)"
    r"(?:[({]|\\?\$|\\[dt]?frac\{|\\?sqrt|√){0,4}"
)
_SYMBOL_BEFORE = lazy_pattern(
    r"(?:(?:\\?sqrt(?:\[\d\])?|[√∛]|\\?(?<![a-z])(?:log|ln|sin|cos|tan|exp)"
    r"|±|\+/-|\\pm|\\mp)[ ]?[({]?"
    r"|\\[dt]?frac\{|\}\{|(?<![A-Za-z])[a-z][ ]?[+/])[ ]?\Z"
)
_SYMBOL_AFTER = lazy_pattern(
    r"\^(?!\{?\\circ|\{?\\text)(?:\{[^{}]{0,20}\}|-?\w{1,9})|[⁰¹²³⁴-⁹]++|[ ]?\\?sqrt|[ ]?√|[xyi]\b"
    r"|[ ]?pi\b|!(?=[}$])"
)
_NUMBERING = lazy_pattern(
    r"^[ *]{0,6}(?P<item>\d{1,2})[.)][* ]{1,3}\S|^#{1,6} (\d{1,2})[.)] \S|\b[Ss]tep (\d{1,2})\b"
    r"|\d%?\.? ?\[(\d{1,2})\]",  # a footnote's mark
    re.M,
)
_IS = lazy_pattern(r"[^\d\n.]{0,20}=[ $(\\]{0,4}")


@dataclass(eq=False, slots=True)
class Number:
    written: Decimal | None
    """None for a formula, such as 8√3 or 3 + 4, which is equal to no number."""
    power: int = 0
    """Of ten, from a percent sign or a word such as million."""

    @property
    def value(self) -> Decimal | None:
        return self.written.scaleb(self.power) if self.power and self.written else self.written

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Number) and (self is other or self.is_near(other))

    def is_near(self, target: "Number", tolerance: float = 0, relative: float = 0) -> bool:
        """Return whether this number is within the tolerance of another.

        40% is 0.4, and is 40 too, since the question may have asked for a percentage.
        """
        if self.power == target.power:
            return _close(self.written, target.written, tolerance, relative)
        # A tolerance is in the reference's own unit.
        if _close(self.value, target.value, 0 if target.power else tolerance, relative):
            return True
        one_is_bare = not self.power or not target.power
        return one_is_bare and _close(self.written, target.written, tolerance, relative)


def _close(value: Decimal | None, target: Decimal | None, absolute: float, relative: float) -> bool:
    if value is None or target is None:
        return False
    if not absolute and not relative:
        return value == target
    return abs(value - target) <= max(Decimal(str(absolute)), Decimal(str(relative)) * abs(target))


def numbers_in(text: str) -> list[Mention[Number]]:
    """Find every number in a text, whatever stands round it. One in words is weak."""
    if text.isascii():
        return _western(text)
    text = _WIDE_COMMA.sub(",", text.translate(_SIGNS))
    western, eastern = _western(text), []
    covering = {at: each for each in western for at in range(each.start, each.end)}
    for start, end, written, power, in_words in east_asian_numbers(text):
        # The other reader knows more ways to write a minus, such as that of "-$3万".
        head = covering.get(start)
        if head and head.start < start and written and (head.value.written or 0) < 0:
            start, written = head.start, written.copy_abs().copy_negate()
        eastern.append(Mention(start, end, Number(written, power), in_words))
    taken = {at for each in eastern for at in range(each.start, each.end)}
    rest = [each for each in western if taken.isdisjoint(range(each.start, each.end))]
    return sorted(eastern + rest, key=lambda each: each.start)


def _western(text: str) -> list[Mention[Number]]:
    return [
        Mention(*match.span(), _number(match), bool(match["words"]))
        for match in _NUMBER.finditer(text)
    ]


def amounts_in(text: str) -> list[Mention[Number]]:
    """Find the numbers that could be an answer. A formula counts as one, a list's numbering not."""
    numbering = list(_NUMBERING.finditer(text))
    # Where nothing is item 1, "12. She had 7" opens with the answer.
    is_list = any(match["item"] == "1" for match in numbering)
    skipped = {m.start(m.lastindex or 0) for m in numbering if is_list or not m["item"]}
    numbers = [each for each in numbers_in(text) if each.start not in skipped]
    in_words = all(each.weak for each in numbers)
    text = text if text.isascii() else text.translate(_SIGNS)
    found: list[Mention[Number]] = []
    for start, end, number, weak in numbers:
        if weak:
            weak = not in_words or text[start:end].lower() in ("one", "一")
        elif found and not found[-1].weak and _OPERATOR.fullmatch(text, found[-1].end, start):
            start, number = found.pop().start, Number(None)
        elif before := _SYMBOL_BEFORE.search(
            text, max(found[-1].end if found else 0, start - 12), start
        ):
            start, number = before.start(), Number(None)
        if found and start < found[-1].end:
            start, number = found.pop().start, Number(None)
        if after := _SYMBOL_AFTER.match(text, end):
            end, number = after.end(), Number(None)
        found.append(Mention(start, end, number, weak))
    # In "12 = 3 × 4" the formula only explains.
    for index, (left, right) in enumerate(pairwise(found), 1):
        explains = right.value.written is None and left.value.written is not None
        if explains and _IS.fullmatch(text, left.end, right.start):
            found[index] = right._replace(weak=True)
    return found


def _number(match: re.Match[str]) -> Number:
    # Turkish writes %40. In "17%5" the sign is an operator.
    is_share = match.string[match.start() - 1 : match.start()] == "%" and not (
        match.string[match.start() - 2 : match.start() - 1].isdigit()
    )
    if match.lastgroup == "digits" and not match["minus"] and len(match[0]) <= _MOST_DIGITS:
        return Number(Decimal(match[0]), -2 if is_share else 0)
    part = match.groupdict()
    written = None if len(match[0]) > _MOST_DIGITS else _unsigned(part)
    if written is not None and part["minus"]:
        written = written.copy_negate()
    return Number(
        written,
        -2 if part["percent"] or is_share else _SUFFIXES.get((part["scale"] or "").lower(), 0),
    )


def _unsigned(part: dict[str, str]) -> Decimal | None:
    if part["constant"]:
        return None
    if part["words"]:
        return _spelt(part["words"])
    if decimal := part["european"] or part["comma"]:
        digits = re.sub(r"[^\d,]", "", decimal).replace(",", ".")
    else:
        digits = part["digits"] or re.sub(r"[^\d.]", "", part["grouped"] or "")
    if digits:
        power = part["power"] or part["power_of"] or (part["raised"] or "0").translate(_RAISED)
        return Decimal(f"{digits}e{power}")
    over = part["over"] or part["over_tex"] or part["over_digit"] or part["over_plain"]
    under = part["under"] or part["under_tex"] or part["under_digit"] or part["under_plain"]
    if part["vulgar"]:
        over, under = unicodedata.normalize("NFKC", part["vulgar"]).split("⁄")
    over, under = (re.sub("[ ,{}]", "", term) for term in (over, under))
    whole = Decimal(part["whole"] or part["whole_tex"] or part["whole_sign"] or 0)
    if not Decimal(under) or (whole and Decimal(over) >= Decimal(under)):
        return None
    return (whole * Decimal(under) + Decimal(over)) / Decimal(under)


def _spelt(words: str) -> Decimal:
    total = group = 0
    for word in re.split("[ -]", words.casefold()):
        if word == "hundred":
            group = (group or 1) * 100
        elif word in _SCALES:
            total, group = total + (group or 1) * 10 ** _SCALES[word], 0
        else:
            group += _WORDS.get(word, 0)
    return Decimal(total + group)
