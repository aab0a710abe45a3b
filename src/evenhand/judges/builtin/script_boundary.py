"""The judge `script_boundary`: the answer keeps the space where two scripts meet."""

from functools import cache
from typing import Annotated

import regex
from pydantic import AfterValidator

from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.judges.base import Options, Reply, accept, judge, reject
from evenhand.judges.reading.text import answers, column, plain

# Direction marks, zero-width characters, vowel signs and the Arabic tatweel part no words.
_UNSEEN = regex.compile(r"[\p{Cf}\p{M}\u0640]")


def _known(script: str) -> str:
    try:
        if script.replace("_", "").isalpha():
            regex.compile(rf"\p{{Script={script}}}")
            return script
    except regex.error:
        pass
    raise ValueError(f'"{script}" is no Unicode script. Write it like Latin, Arabic or Han')


def _different(scripts: tuple[str, str]) -> tuple[str, str]:
    if scripts[0].casefold() == scripts[1].casefold():
        raise ValueError("name two different scripts")
    return scripts


Script = Annotated[str, AfterValidator(_known)]


def _letter(script: str) -> str:
    return rf"[\p{{Script={script}}}&&\p{{L}}]"


@cache
def _boundary(first: str, second: str) -> regex.Pattern[str]:
    """Finds what stands between a letter of one script and the next letter, if of the other."""
    a, b = _letter(first), _letter(second)
    return regex.compile(rf"(?V1)(?<={a})\P{{L}}*+(?={b})|(?<={b})\P{{L}}*+(?={a})")


def _normal(text: str) -> str:
    return _UNSEEN.sub("", plain(text))


def _words(sample: Sample, options: Options) -> list[str]:
    """The words in either script of the sample's phrase, where it has one."""
    given = column(sample, options["column"]) if options["column"] else sample.reference
    phrase = _normal(" ".join(answers(given))).casefold()
    words: list[str] = []
    for script in options["scripts"] if phrase else ():
        if not (found := regex.findall(f"(?V1){_letter(script)}+", phrase)):
            raise ValueError(
                f"{excerpt(phrase)} has no {script} word. Give both words, or set judge.scripts."
            )
        words += found
    return words


@judge(
    operands="the answer, where its two scripts meet",
    form_only=True,
    check=_words,
    control_options={"scripts": ["Latin", "Arabic"], "column": None},
    controls=[
        accept("hello مرحبا", reference="hello مرحبا"),
        accept("hello \u200fمرحبا", reference="hello مرحبا"),
        reject("helloمرحبا", reference="hello مرحبا"),
        reject("مرحباhello", reference="مرحبا hello"),
        reject("hello\u200fمرحبا", reference="hello مرحبا"),
        reject("hello\u200bمرحبا", reference="hello مرحبا"),
        reject("hello", reference="hello مرحبا"),
    ],
)
def script_boundary(
    sample: Sample,
    reply: Reply,
    *,
    scripts: Annotated[tuple[Script, Script], AfterValidator(_different)] = ("Latin", "Arabic"),
    column: str | None = None,
) -> bool | tuple[bool | str, str]:
    """The answer keeps the space where two scripts meet."""
    text = _normal(reply.text)
    for word in _words(sample, {"scripts": scripts, "column": column}):
        if word not in text.casefold():
            return "unparsable", "the answer lacks one of the words, so it shows no boundary"
    gaps = list(_boundary(*scripts).finditer(text))
    for gap in gaps:
        if not gap[0]:
            return False, f"no space in {excerpt(text[max(0, gap.start() - 10) : gap.end() + 10])}"
    if any(" " in gap[0] for gap in gaps):
        return True
    return "unparsable", f"the answer shows no boundary between {scripts[0]} and {scripts[1]} words"
