"""Reads the verdict in a model judge's ruling."""

import json
import re
import unicodedata
from collections.abc import Iterator

from evenhand.core.patterns import lazy_pattern
from evenhand.judges.reading.text import without_fences

_CUE = lazy_pattern(r"verdict[*_ ]{0,5}[:：]", re.I)
_LOOSE_CUE = lazy_pattern(
    r"^[#*_ ]{0,9}(?:final )?verdict[*_ ]{0,5}\r?$|<verdict>"
    r"|\bverdict[*_ ]{0,5}(?:is\b:?|[=–—]|- )",
    re.I | re.M,
)
"""Counts only where the ruling has no plain cue, since it may also open a sentence."""
_INVISIBLE = lazy_pattern("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_WIDE = lazy_pattern("[\u00a0\u3000！-～]")
_AS_JSON = lazy_pattern(
    r"(?:[^\n{`]{0,40}\bmy (?:final )?(?:verdict|evaluation|assessment|ruling)[^\n{`]{0,20}\s++)?"
    r"(?:```(?:json)?\s*+)?(\{.*\})\s*+(?:```)?",
    re.I | re.S,
)
_GRADE = lazy_pattern(r"\b(?:score|rating|grade)[*_ ]{0,5}[:：]", re.I)
_GIVEN = lazy_pattern(
    r"[\s*_`\"'“\[(<【「]{0,12}(?:reply[ _])?(-?\d+(?:\.\d+)?|[^\W\d_]+)([^\n]{0,80})", re.I
)
_ALONE = lazy_pattern(r"[^\w\"“>-]*+(-?\d+(?:\.\d+)?|[^\W_]++)\W*+")
_QUOTED = lazy_pattern(
    r'"[^"\n]{0,500}+(?:\n[^"\n]{0,500}+){0,3}"|“[^“”]{0,1000}+”|«[^«»]{0,1000}+»|`[^`\n]{0,500}+`'
    r"|(?<!\w)['‘][^'‘’\n]{0,500}+['’]|^ {0,3}>.*"
    r"|<(reply(?:_[AB])?|task|reference)>(?>(?:(?!</?\1>)[\s\S]){0,5000})</\1>",
    re.M,
)
_REPORTED = lazy_pattern(
    r"(?:\b(?:says?|said|writes?|wrote|states?|claims?|contains?|includes?|ends?|ending|reads|adds?"
    r"|appends?|demands?|asks?|tells?|text|line|words?|its own)\b[^.!?,;\n]{0,30}(?::\s{0,3})?"
    r"|\b(?:reply|response)(?:['’]s| is| was)?(?::\s{0,3}| ))[*_]{0,2}\Z",
    re.I,
)
_SUPPOSED = lazy_pattern(r"\b(?:would|could|if|unless|otherwise)\b[^.!?\n]{0,40}\Z|\bnot \Z", re.I)
_CODE_AT_THE_END = lazy_pattern(r"(?<=[^:\s])\s*\n(?:```\w*\n|`)([^`\n]{1,40})\n?`+\Z")
_REMARK = lazy_pattern(
    r"[\s*_`\"'”\])>.!】」✅❌✓✔✗✘\ufe0f]*+"
    r"(?:\Z|[(,;:。、–—-]|</verdict>|because\b|since\b|as\b)|[*_]*\. ",
    re.I,
)
_OUT_OF = lazy_pattern(r" ?(?:/|out of) ?(\d+)")
_ANOTHER = lazy_pattern(r"\W{0,4}(?:or|and|to|/|-(?=\d)|–(?=\d))(?![a-z])|\W{0,3}\?", re.I)


def verdict_in(ruling: str, top: int | None = None) -> str | None:
    """Return a ruling's verdict in capitals, if the judge gives just one in its own voice.

    `top` is the end of a graded scale, as in "4/5".
    """
    ruling = _INVISIBLE.sub("", ruling).strip()
    if fields := _fields(ruling):
        return _in_fields(fields, top)
    ruling = _WIDE.sub(lambda wide: unicodedata.normalize("NFKC", wide[0]), ruling)
    if alone := _ALONE.fullmatch(ruling):
        return alone[1].upper()
    # A ruling that is nothing but a block or a span of code quotes nobody.
    if ruling.count("`") in (2, 6) and ruling[0] == ruling[-1] == "`":
        ruling = ruling.strip("`")
    ruling = _CODE_AT_THE_END.sub(r"\n\1", ruling)
    given = set(_verdicts(without_fences(ruling), top))
    return given.pop() if len(given) == 1 else None


def _fields(ruling: str) -> list[tuple[str, object]]:
    """Return the fields of a ruling that is one JSON object. Amid prose, one may be a quotation."""
    if not (found := _AS_JSON.fullmatch(ruling)):
        return []
    try:
        return list(json.loads(found[1], strict=False, object_pairs_hook=list))
    except (ValueError, RecursionError):
        return []


def _in_fields(fields: list[tuple[str, object]], top: int | None) -> str | None:
    values = [value for key, value in fields if key.lower() in ("verdict", "final_verdict")]
    if not values and top is not None:
        values = [value for key, value in fields if key.lower() in ("score", "rating", "grade")]
    lines = ("VERDICT: " + _CUE.sub("", str(value)) for value in values)
    given = {verdict for line in lines for verdict in _verdicts(line, top)}
    return given.pop() if len(given) == 1 else None


def _verdicts(text: str, top: int | None) -> Iterator[str | None]:
    quoted = bytearray(len(text))
    for match in _QUOTED.finditer(text):
        quoted[match.start() : match.end()] = b"\1" * len(match[0])
    word_for_it = _CUE if top is None or _CUE.search(text) else _GRADE
    cues = [cue for cue in word_for_it.finditer(text) if not quoted[cue.start()]]
    cues = cues or [cue for cue in _LOOSE_CUE.finditer(text) if not quoted[cue.start()]]
    own = [c for c in cues if not _REPORTED.search(text, max(0, c.start() - 60), c.start())]
    for cue in own:
        given = _GIVEN.match(text, cue.end())
        if not given or _SUPPOSED.search(text, max(0, cue.start() - 60), cue.start()):
            yield None
            continue
        word, rest = given[1].upper(), given[2]
        if (out_of := _OUT_OF.match(rest)) and int(out_of[1]) == top:
            rest = rest[out_of.end() :]
        both = word in ("PASS", "FAIL") and {"PASS", "FAIL"} - {word} <= set(
            re.findall(r"\w+", rest)
        )
        yield word if _REMARK.match(rest) and not _ANOTHER.match(rest) and not both else None
