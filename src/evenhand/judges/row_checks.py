"""Reads the checks that a sample lists. A row is data, so it can make no code run of its own."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace
from pydantic import TypeAdapter, ValidationError

from evenhand.config.judge import Judge
from evenhand.config.validation import validated
from evenhand.core.errors import InputError, suggest
from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.judges.builtin import NAMES
from evenhand.judges.loading import LoadedJudge, load_judge
from evenhand.judges.reading.text import as_text, column, structure_in

_NOT_IN_PLACE = ("llm", "derived", "python_tests", "checks")
_NEVER_SET = ("_target_", "target", "function", "model", "sandbox")
_OF_ANY = ("name", "reference", "negate", "label")
_OF_A_MODEL = ("criteria", "rubric", "shows", "controls")
"""What a row may tell a model judge. The rest decides how the model is called."""
_FILE_NAME = re.compile(r"\w[\w-]{0,99}")
_LIKE = 'Write it like [{"name": "contains", "reference": "refund"}].'
_YES_OR_NO = TypeAdapter(bool)


class Check(NamedTuple):
    """One check of one sample."""

    name: str
    judge: LoadedJudge
    sample: Sample
    """With the check's own reference, where it has one."""
    negate: bool
    about: str
    """What the row gave it, in words."""
    label: str = ""
    """The name of its part, if not its kind."""

    @property
    def kind(self) -> str:
        """What its controls are made for."""
        return f"not {self.name}" if self.negate else self.name


def checks_of(sample: Sample, name: str, named: Mapping[str, LoadedJudge]) -> list[Check]:
    """Return the checks in a sample's column, or raise ValueError with the remedy."""
    checks = []
    for number, entry in enumerate(_entries(sample, name), 1):
        try:
            checks.append(_check(entry, sample, named))
        except (ValueError, InputError) as error:
            raise ValueError(f'in its column "{name}", check {number}: {error}') from None
    return checks


def files_named(samples: Iterable[Sample], name: str) -> list[str]:
    """Return the names in these samples' checks that could be files of conf/judge/."""
    names = set()
    for sample in samples:
        with suppress(ValueError):  # The judge says what is wrong with the row.
            names |= {str(entry["name"]) for entry in _entries(sample, name)}
    return sorted(filter(_FILE_NAME.fullmatch, names - set(NAMES)))


def _entries(sample: Sample, name: str) -> list[dict[str, Any]]:
    cell = structure_in(column(sample, name))
    listed = [cell] if isinstance(cell, dict) else cell
    if not isinstance(listed, list):
        raise ValueError(
            f'its column "{name}" holds {excerpt(as_text(cell))}, which is no JSON list. {_LIKE} '
            "In JSON, a pattern's \\d is written \\\\d."
        )
    if not listed:
        raise ValueError(f'its column "{name}" lists no check, so any reply would pass. {_LIKE}')
    entries = [one if isinstance(one, dict) else {"name": one} for one in listed]
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry.get("name"), str) and not entry.keys() & _NEVER_SET:
            raise ValueError(f'in its column "{name}", check {number} has no name. {_LIKE}')
    # Parquet gives every check the keys of all the others, as nulls.
    return [{"name": ""} | {k: v for k, v in one.items() if v is not None} for one in entries]


def _check(entry: dict[str, Any], sample: Sample, named: Mapping[str, LoadedJudge]) -> Check:
    options = {key: one for key, one in entry.items() if key not in _OF_ANY}
    for key in options.keys() & _NEVER_SET:
        raise ValueError(
            f"a row is data, and cannot set `{key}`. Put that in a file of conf/judge/, and let "
            "the row name the file."
        )
    try:
        negate = _YES_OR_NO.validate_python(entry.get("negate", False))
    except ValidationError:
        raise ValueError("`negate` is true or false.") from None
    if "\b" in str(options.get("pattern", "")):
        raise ValueError("its pattern holds a backspace. In JSON, \\b is written \\\\b.")
    if (reference := entry.get("reference")) is not None:
        is_text = not isinstance(reference, list | dict)
        sample = replace(sample, reference=as_text(reference) if is_text else reference)
    judge = _judge(entry["name"], options, named).for_samples([sample])
    label = " ".join(as_text(entry.get("label", "")).split())
    given = (entry[key] for key in ("reference", "pattern", "criteria") if key in entry)
    return Check(entry["name"], judge, sample, negate, as_text(next(given, "")), label)


def _judge(name: str, options: dict[str, Any], named: Mapping[str, LoadedJudge]) -> LoadedJudge:
    if (own := named.get(name)) is None:
        if name in _NOT_IN_PLACE:
            raise ValueError(
                f"a row is data, and cannot name {name}, which can run code or call a model. Set "
                "that judge up in a file of conf/judge/ with another name, and name the file."
            )
        if name not in NAMES:
            known = {*NAMES, *named} - set(_NOT_IN_PLACE)
            raise ValueError(
                f"{excerpt(name)} is no built-in judge, and was no file of conf/judge/ when the "
                f"study was composed. {suggest(name, known)}"
            )
        return _built_in(msgspec.json.encode({"name": name} | options))
    if own.pairwise or own.name == "checks":
        raise ValueError(f"{name} is pairwise or `checks`, which no check can be. Name another.")
    for key in sorted(options.keys() - set(_OF_A_MODEL)) if own.asks_model else ():
        raise ValueError(f"a row cannot set `{key}` of a model judge. Set it in the judge's file.")
    if not options:
        return own
    tree = own.config.model_dump(exclude_unset=True) | options
    config = validated(Judge, tree, name)
    # The columns that are kept from the arms are known from the config, before any row is read.
    for kept in config.kept_columns - own.config.kept_columns:
        if isinstance(structure_in(kept), str):  # and not a rubric that is written out as JSON
            raise ValueError(
                f"a row cannot name {excerpt(kept)} as the column of its rubric or tests, since "
                f"the arms could read it. Name that column in the file of {name}."
            )
    return load_judge(config, own.key, own.timeout_s)


@lru_cache(maxsize=4096)
def _built_in(written: bytes) -> LoadedJudge:
    tree = msgspec.json.decode(written)
    return load_judge(validated(Judge, tree, tree["name"]), tree["name"])
