"""Finds the answer field of a reply that is written as JSON, even if slightly invalid."""

import re
from collections.abc import Iterator

from evenhand.judges.reading import wording as w

_FINAL = re.compile(r"(?:the)?(?:final(?:answer|result)|answerfinal)|最[终終]答案")
_ANSWER = re.compile(
    r"(?:correct|best|my)?answers?(?:letter|choice|option)?|答案|答え|정답|respuesta|réponse"
    r"|resposta|risposta|antwort|ответ|jawaban|cevap|odpowiedź|đápán"
)
_STAND_IN = re.compile(r"(?:correct|selected)?(?:choice|option)|ans|label|prediction|result")
_RANKED = (_FINAL, _ANSWER, _STAND_IN)

_OPENS = re.compile(r"""(?:^|```(?:json)?|:)[ \t]{0,8}(\{)\s*+["']""", re.M | re.I)
_TOKEN = re.compile(r"""["'{}\[\],:]|[^\s"'{}\[\],:](?>(?:[^\n"{}\[\],:]|,(?=\d{3}\b))*)""")
# A quote ends a string only where JSON can go on, so that a stray one stays part of the text.
_CLOSES = re.compile(r"""\\.|["'](?=\s*+(?:[:}\]]|,\s*+["'{}\[\]\d]|\Z)|[ ]*+\n\s*+")""", re.S)
# \frac, \times and \neq are LaTeX here, though JSON has \f, \t and \n.
_ESCAPE = re.compile(
    r"""(?:\\u[0-9a-fA-F]{4})+|\\(?:["'\\/]|n(?!(?:eq?|u|ot|otin|abla|eg)\b)|[tr](?![a-z]))"""
)


def answer_field(text: str) -> str | None:
    """Return the text of a JSON reply's answer, or None where the reply has no such field.

    A null gives "", a list its items with commas, and a field given twice both values with "or".
    """
    if "{" not in text:
        return None
    answer, after, at = None, 0, 0
    while opened := _OPENS.search(text, at):
        start = opened.start(1)
        fields, at = _fields(text, start)
        for name in _RANKED:
            if found := [(depth, value) for depth, key, value in fields if name.fullmatch(key)]:
                top = min(depth for depth, _ in found)
                values = list(dict.fromkeys(value for depth, value in found if depth == top))
                if answer is not None and not text[after:start].strip(" \n,"):
                    return None
                answer, after = " or ".join(values), at
                break
    rest = text[after:].lower() if answer is not None else ""
    return None if w.HESITATES.search(rest) or w.STATES.search(rest) else answer


def _fields(text: str, start: int) -> tuple[list[tuple[int, str, str]], int]:
    """The depth, folded key and value of each field outside lists, and where the object ends."""
    fields: list[tuple[int, str, str]] = []
    opened: list[str] = []
    lists = 0
    key, items = "", list[str]()
    for token, end, quoted in _tokens(text, start):
        if quoted or token[0] not in "{}[],:":
            items.append(token.strip())
        elif token in "[{":
            opened.append(token)
            lists += token == "["
            if token == "{":
                key, items = "", []
        elif token == ":" and not lists and not key:
            key, items = re.sub(r"[\s_-]", "", "".join(items[-1:]).lower()), []
        elif token != ":":
            if token != "," and opened:
                lists -= opened.pop() == "["
            if not lists and token != "]":
                if key:
                    value = ", ".join(items)
                    fields.append((len(opened) + (token == "}"), key, value * (value != "null")))
                key, items = "", []
            if not opened:
                return fields, end
    if key and items and not lists and quoted:
        fields.append((len(opened), key, ", ".join(items)))
    return fields, len(text)


def _tokens(text: str, at: int) -> Iterator[tuple[str, int, bool]]:
    """Each token, where it ends, and whether it is a string. One that is cut off is left out."""
    while token := _TOKEN.search(text, at):
        if token[0] not in "\"'":
            yield token[0], (at := token.end()), False
            continue
        closes = (each for each in _CLOSES.finditer(text, token.end()) if each[0] == token[0])
        if not (close := next(closes, None)):
            return
        yield _ESCAPE.sub(_unescaped, text[token.end() : close.start()]), (at := close.end()), True


def _unescaped(escape: re.Match[str]) -> str:
    if escape[0][1] == "u":
        return bytes.fromhex(escape[0].replace("\\u", "")).decode("utf-16-be", "replace")
    return {"n": "\n", "t": "\t", "r": "\r"}.get(escape[0][1], escape[0][1])
