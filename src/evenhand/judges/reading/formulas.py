"""Finds formulas in a text, with or without LaTeX's marks round them."""

import re
from collections.abc import Iterator

from evenhand.judges.reading import wording
from evenhand.judges.reading.mentions import Mention
from evenhand.judges.reading.stated import boxes

_FUNCTION = "sqrt|pi|sin|cos|tan|log|ln|exp"
_MARKED = re.compile(
    r"\$\$([^$]{1,2000}+)\$\$"
    r"|(?<!\\)\$(?! ?\d[\d.,]*+ [a-z]{2})((?>(?:\\\$|[^$\n]){1,2000}))\$(?!\d)"
    r"|\\[(\[]((?>(?:\\\\|(?!\\[()\[\]]).){1,2000}))\\[)\]]",
    re.DOTALL,
)
_TOKEN = re.compile(r"(?>(?:\\text\{[^{}]{0,40}\}|[^\s\u3000-\u9fff，：])+)")
_IS_FORMULA = re.compile(
    rf"[\d\\^=<>+√π∞±×÷≤≥¼-¾²³−·]|\A(?:[-*/]|\W?(?:[b-zB-HJ-Z]|{_FUNCTION})\W?)\Z|\b\w/\w\b(?<!m/s)"
)
_DRESS = "*_`$\"'“”"
_WORD = re.compile(r"[^\W\d_]{2,}(?=[*_$]{0,3}(?:[.!\n]|\Z))")
_UNIT = re.compile(
    r"(?<=[\d})])(?:\\[ ,;!]|[ ~]){0,3}\\(?:text|mathrm|mbox)\{(?![eij]\})"
    r"(?![^{}]*illion)[A-Za-z /.]+\}"
    r"(?:\^\{?\d\}?)?\Z"
    rf"|(?<=[\d}})]) (?!(?:{_FUNCTION}|[a-z]+illion)\b)[a-z]{{3,}}(?: [a-z]{{3,}})?\Z"
    r"|\^\{?\\circ\}?\Z|°\Z"
)
_SPELLINGS = [
    (re.compile(pattern), spelling)
    for pattern, spelling in (
        (r"\\?\$|\\[()\[\]](?<!\\\\.)", ""),
        (r"(?<![\d.])(\d[\d.]*+) ?(?:\\?%|percent)", r"\\frac{\1}{100}"),
        (r"√ ?(?:\(([^()]*)\)|(\d[\d.]*|[a-z]))", r"\\sqrt{\1\2}"),
        (r"(?<![\\a-z])pi\b|π", r"\\pi "),
        (r"\*\*", "^"),
        (r"\^\(([^()]*)\)", r"^{\1}"),
        (r"²", "^2"),
        (r"³", "^3"),
        (r"[−–]", "-"),
        (r"[×·]", r"\\cdot "),
        (r"∞", r"\\infty "),
        (r"±", r"\\pm "),
        (r"≤|<=", r"\\le "),
        (r"≥|>=", r"\\ge "),
        (r"\s+", " "),
        # In braces, a command's argument is not taken for an item of a list by the last rule.
        (r"(\\[dtc]?(?:frac|binom)) ?(\d) ?(\d)", r"\1{\2}{\3}"),
        (r"(\\[dtc]?(?:frac|binom)\{[^{}]{0,40}\}|[_^]|\\sqrt) ?(\d++)(?= \d)", r"\1{\2}"),
        (r"(?<=\d) (?=\d\d?(?![/\d]))", ", "),  # math-verify would add 1 2 up to 3
    )
]


def tidy(formula: str) -> str:
    """Rewrite a formula as LaTeX, without its unit."""
    formula = _UNIT.sub("", formula.strip().strip("$").removesuffix("."))
    for pattern, spelling in _SPELLINGS:
        formula = pattern.sub(spelling, formula)
    return formula.strip()


def formulas_in(text: str, words_too: bool) -> list[Mention[str]]:
    """Find the formulas in a text.

    With `words_too`, the word that ends a sentence is one, as "even" may be.
    """
    spans = boxes(text)
    for more in (_marked, _bare, _last_words) if words_too else (_marked, _bare):
        taken = bytearray(len(text))
        for start, end in spans:
            taken[start:end] = b"\1" * (end - start)
        spans += [(start, end) for start, end in more(text) if taken.find(1, start, end) < 0]
    found = []
    for start, end in sorted(spans):
        formula = text[start:end].strip()
        start = text.find(formula, start)
        asked = "=" not in formula and wording.SETS_A_TASK.search(text, max(0, start - 80), start)
        if formula:
            weak = bool(asked) or (formula.isalpha() and formula.isascii() and not words_too)
            found.append(Mention(start, start + len(formula), "".join(formula.split()), weak))
    return found


def _marked(text: str) -> Iterator[tuple[int, int]]:
    return (match.span(match.lastindex or 0) for match in _MARKED.finditer(text))


def _last_words(text: str) -> Iterator[tuple[int, int]]:
    return (match.span() for match in _WORD.finditer(text))


def _bare(text: str) -> Iterator[tuple[int, int]]:
    """Runs of tokens that are no words, within one line and sentence."""
    runs: list[tuple[int, int]] = []
    for token in _TOKEN.finditer(text):
        core = token[0].lstrip(_DRESS).rstrip(_DRESS + ".,;:?!") or token[0].strip("$")
        if not _IS_FORMULA.search(core) or re.search(r"\A\\[()\[\]]\Z|answer>", core):
            continue
        start = token.start() + token[0].find(core)
        end = start + len(core)
        if runs and text[runs[-1][1] : start] in (" ", ", "):
            start = runs.pop()[0]
        runs.append((start, end))
    for start, end in runs:
        # A dash with a space between it and the formula is punctuation.
        run = text[start:end]
        start, end = start + 2 * run.startswith("- "), end - 2 * run.endswith(" -")
        if re.search(r"[\wπ∞]", run):
            yield start, end
