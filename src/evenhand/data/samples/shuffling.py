"""Shuffles the options of a multiple choice by `choices_seed`, with the reference following."""

import hashlib
import re
from typing import Any

from msgspec.structs import replace

from evenhand.config.samples import Samples
from evenhand.core.errors import InputError
from evenhand.core.records.samples import Sample
from evenhand.core.text import excerpt
from evenhand.data.samples.choices import CHOICES, Options, option_columns

_SUMS_UP = re.compile(
    r"\b(?:all|none|both|neither|either|any) of (?:the )?(?:above|these|preceding|foregoing)\b",
    re.IGNORECASE,
)
_NAMES_LETTERS = re.compile(r"\b([A-Z])\)?(?:, ?| and | or | nor | & )\(?([A-Z])\b")


def shuffled(sample: Sample, seed: int, config: Samples) -> Sample:
    """Return a sample with its options in the order that this seed gives it.

    The columns that the options were read from follow, or are left out where they cannot.
    """
    options: Options = sample[CHOICES]
    _check_not_in_prompt(sample, options)
    order = _order(options, f"{seed}:{sample.sample_id}")
    new_letter = dict(zip(order, options, strict=True))
    now = {new_letter[letter]: options[letter] for letter in order}
    reference = sample.reference
    if isinstance(reference, list):
        reference = sorted(new_letter[letter] for letter in reference)
    elif reference is not None:
        reference = new_letter[reference]
    stale = source_columns(config)
    columns = {name: value for name, value in sample.columns.items() if name not in stale}
    columns |= _sources(sample, list(now.values()), config) | {CHOICES: now}
    return replace(sample, reference=reference, columns=columns)


def source_columns(config: Samples) -> set[str]:
    """Return the columns that the options are read from, beside `choices` itself."""
    paths = (
        path for name in option_columns(config) for path in (name, config.columns.get(name, name))
    )
    return {name for path in paths for name in (path, path.partition(".")[0])} - {CHOICES}


def _sources(sample: Sample, texts: list[str], config: Samples) -> dict[str, Any]:
    names = option_columns(config)
    values: list[Any] = [texts] if len(names) == 1 else [*texts, *[""] * len(names)]
    return {
        column: value
        for name, value in zip(names, values, strict=False)
        for column in (name, config.columns.get(name, name))
        if column in sample.columns and not isinstance(sample[column], dict)
    }


def _order(options: Options, salt: str) -> list[str]:
    """Return the letters in their shuffled order.

    A closing "none of the above" stays last. Where an option names others by letter, none moves.
    """
    moving, staying = list(options), list[str]()
    while moving and _SUMS_UP.search(options[moving[-1]]):
        staying.insert(0, moving.pop())
    named = (pair for text in options.values() for pair in _NAMES_LETTERS.findall(text))
    if any(set(pair) <= options.keys() for pair in named) or any(
        _SUMS_UP.search(options[letter]) for letter in moving
    ):
        return list(options)
    moving.sort(key=lambda letter: hashlib.sha256(f"{salt}:{letter}".encode()).digest())
    return moving + staying


def _check_not_in_prompt(sample: Sample, options: Options) -> None:
    asked = "\n".join([sample.prompt or "", *(turn.content for turn in sample.messages)])
    if all(
        any(f"{letter}{mark} {text}" in asked for mark in ".):") for letter, text in options.items()
    ):
        raise InputError(
            f"choices_seed: the prompt of sample {excerpt(sample.sample_id)} lists the options "
            "itself, where they cannot be shuffled. Leave only the question in it."
        )
