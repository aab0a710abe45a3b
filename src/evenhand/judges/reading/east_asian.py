"""Reads numbers in Chinese, Japanese and Korean numerals and units, such as 4万5000 and 二十四."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from evenhand.core.patterns import lazy_pattern

_ZERO_TO_NINE = "零〇 一壹일 二两兩贰貳이 三叁參삼 四肆사 五伍오 六陆陸육 七柒칠 八捌팔 九玖구"
_UNITS = {1: "十拾십", 2: "百佰백", 3: "千仟천", 4: "万萬만", 8: "亿億억", 12: "兆조"}
_DIGITS = {sign: value for value, signs in enumerate(_ZERO_TO_NINE.split()) for sign in signs}
_POWERS = {sign: power for power, signs in _UNITS.items() for sign in signs}
_HAN_DIGIT = f"[{''.join(sign for sign in _DIGITS if sign < '가')}]"
_UNIT = f"[{''.join(_POWERS)}]"
_FIGURES = r"\d{1,20}+(?:,\d{3}(?!\d)){0,6}(?:\.\d{1,20}+)?"
# 千克 is a kilogram, 百分点 a percentage point, and 조각 a piece.
_HAN_UNIT = (
    r"(?:[十拾佰仟万萬亿億]|千(?![克米瓦卡焦帕赫伏字])|百(?!分[之点點比率])|兆(?![字瓦帕赫]))"
)
_HANGUL_UNIT = r"(?:[십백천억]|만(?![큼약들드])|조(?![각건]))"
_ANY_UNIT = f"(?:{_HAN_UNIT}|{_HANGUL_UNIT})"
_DECIMALS = rf"[点點]{_HAN_DIGIT}{{1,20}}+(?![十刻])"
_IN_FIGURES = (
    rf"(?<![\d.]){_FIGURES}(?:[ ]?{_HAN_UNIT}|{_HANGUL_UNIT}){_ANY_UNIT}{{0,2}}"
    rf"(?:[ 零]?{_FIGURES}(?:[ ](?={_HAN_UNIT}))?{_ANY_UNIT}{{1,2}}){{0,8}}"
    r"(?:(?:零|(?<=[가-힣])[ ](?=\d{3}|\d,))?(?:\d,\d{3}|\d{1,4})(?![\d/%]|[.,]\d))?"
)
_IN_HAN = (
    rf"(?:{_HAN_DIGIT}|十|[百千](?!万[不别要])(?={_HAN_DIGIT}|{_UNIT}|円))"
    rf"(?:{_HAN_DIGIT}|{_HAN_UNIT}){{0,30}}+(?:{_DECIMALS}{_HAN_UNIT}{{0,2}})?"
)
# Each of these syllables is also a word, so a number needs two and a counter or an ending.
_IN_HANGUL = (
    r"(?<![가-힣])(?=[가-힣]{2})(?!만일|이만 [^원명개])"
    r"(?:[일이삼사오육칠팔구]?[십백천만억](?:(?<=[만억])[ ](?=.[십백천]))?){1,12}"
    r"[일이삼사오육칠팔구]??(?<=[가-힣]{2})(?![가-힣](?<![원명개입이]))(?!이(?![다에며고]))"
)
_PART = rf"(?:{_FIGURES}|{_IN_HAN})"
_NUMBER = lazy_pattern(
    r"(?P<minus>[负負]|零下|マイナス|마이너스[ ]?|(?<![A-Za-z\d)%}-])-)?"
    rf"(?:百分之[ ]?(?P<percent>{_PART})"
    rf"|(?<![\d.])(?:(?P<whole>{_PART})[又と])?"
    rf"(?P<under>{_PART}|[百千万])[ ]?(?:分之|分の|분의)[ ]?(?P<over>{_PART})"
    rf"|(?P<figures>{_IN_FIGURES})|(?P<words>{_IN_HAN}|{_IN_HANGUL}))"
)
_ANY_SIGN = lazy_pattern(f"{_HAN_DIGIT}|{_UNIT}|分[之の]|분의")
_TOKEN = lazy_pattern(rf"{_FIGURES}|{_HAN_DIGIT}+(?:{_DECIMALS})?|{_DECIMALS}|\S")
_SCALED = lazy_pattern(rf"({_FIGURES}) ?({_UNIT}+)")
_IN_A_WORD = lazy_pattern(
    r"(?<=[第周週期统統唯之同这這那每哪])|(?<=[进進万])一|一[共些样樣定起直般下致切旦半緒番方边邊]"
    r"|十分(?![钟鐘間])|十字|零[食件钱錢售花用]|[两兩]者|[三四][角边邊]形|[陆陸參拾伍肆](?![十拾佰仟万萬])"
)
_BEFORE_FIGURES = lazy_pattern(r"(?![^\d]{0,6}因[为為])[^\W\d][^\d。！？.\n]{0,40}\d")
_OPENS_A_PHRASE = lazy_pattern(r"\w(?:[\u4e00-\u9fff]{3}|、)")


class Found(NamedTuple):
    start: int
    end: int
    written: Decimal | None
    power: int
    in_words: bool


def east_asian_numbers(text: str) -> Iterator[Found]:
    """Yield each number that is written with such a numeral or unit."""
    if not _ANY_SIGN.search(text):
        return
    has_figures = bool(re.search(r"\d", text))
    for match in _NUMBER.finditer(text):
        in_words = bool(match["words"])
        if in_words and (
            _IN_A_WORD.match(text, match.start()) or (has_figures and _is_wording(match))
        ):
            continue
        written, power = _read(match)
        if written and match["minus"]:
            written = written.copy_negate()
        yield Found(*match.span(), written, power, in_words)


def _is_wording(match: re.Match[str]) -> bool:
    """In "两人共有18个", the 两 only counts the people."""
    text, (start, end) = match.string, match.span()
    opens = end - start == 1 and _OPENS_A_PHRASE.match(text, start)
    return bool(opens or _BEFORE_FIGURES.match(text, end))


def _read(match: re.Match[str]) -> tuple[Decimal | None, int]:
    if match["percent"]:
        return _value(match["percent"]), -2
    if match["under"]:
        whole, over, under = (_value(match[part] or "0") for part in ("whole", "over", "under"))
        return ((whole * under + over) / under if under else None), 0
    if scaled := _SCALED.fullmatch(match["figures"] or ""):
        return _value(scaled[1]), sum(_POWERS[unit] for unit in scaled[2])
    return _value(match["figures"] or match["words"]), 0


def _value(numeral: str) -> Decimal:
    tokens = _TOKEN.findall(numeral)
    terms: list[tuple[Decimal, int]] = []
    pending = None
    for token in tokens:
        if (power := _POWERS.get(token)) is None:
            pending = (pending or 0) + _digits(token)
            continue
        # A unit multiplies all the smaller terms before it, as the 万 of 三千五百万 does.
        count = pending or Decimal(0)
        while terms and terms[-1][1] <= power:
            count += terms.pop()[0]
        terms.append(((count or 1) * Decimal(10**power), power))
        pending = None
    # 一万二 is short for 一万二千. Japanese and Korean have no such form, but seldom need 10,002.
    if pending and terms and len(tokens[-1]) == 1 and tokens[-2] in "百千万萬亿":
        pending *= 10 ** (terms[-1][1] - 1)
    return sum((term for term, _ in terms), pending or Decimal(0))


def _digits(token: str) -> Decimal:
    signs = ("." if sign in "点點" else str(_DIGITS.get(sign, sign)) for sign in token)
    return Decimal("".join(signs).replace(",", ""))
