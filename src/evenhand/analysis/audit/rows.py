"""Checks of each arm's rows by themselves."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from evenhand.analysis.align import Aligned, AlignedArm, Mask, tally
from evenhand.analysis.findings import SHOWN, finding
from evenhand.analysis.params import differing_keys, parse_params
from evenhand.analysis.phrases import count, listed, setting, short
from evenhand.analysis.preflight import single_draw
from evenhand.core.records.findings import Finding

MOST_CHARS_A_TOKEN = 12
"""Prose has about 4, and code and most other scripts have fewer."""


def input_mismatch(study: Aligned) -> Iterator[Finding]:
    """Find an arm whose rows were made from other inputs than the manifest's."""
    for arm in study.arms:
        samples = arm.having((arm.rows["status"] == "input_mismatch").to_numpy())
        if samples.any():
            message = (
                f"In {count(samples.sum(), 'sample')}, {arm.name} was given another input than the "
                "manifest's, so the arms did not get the same question. Run it again on the "
                "frozen inputs."
            )
            yield finding("input_mismatch", arm.name, message, study.first_ids(samples))


def params_vary_within_arm(study: Aligned) -> Iterator[Finding]:
    """Find an arm whose rows were sent with different parameters."""
    for arm in study.arms:
        if len(arm.params) < 2:
            continue
        keys = differing_keys(arm.params)
        seen = [f"{short(key)} ({_values_of(key, arm)})" for key in keys]
        unusual = [
            text
            for text in tally(arm.rows["params"])
            if any(parse_params(text).get(key) != arm.params[0].get(key) for key in keys)
        ]
        message = (
            f"{arm.name} sent {len(arm.params):,} sets of parameters, which differ in "
            f"{listed(seen)}. Its score mixes several set-ups. Run all its samples with one."
        )
        samples = arm.having(arm.rows["params"].isin(unusual).to_numpy())
        yield finding("params_vary_within_arm", arm.name, message, study.first_ids(samples))


def _values_of(key: str, arm: AlignedArm) -> str:
    return listed(dict.fromkeys(setting(params.get(key)) for params in arm.params))


def served_model_changed(study: Aligned) -> Iterator[Finding]:
    """Find an arm that was answered by more than one model."""
    for arm in study.arms:
        digests = arm.identified("digest")
        if len(arm.served_models) > 1:
            column, seen = arm.rows["served_model"], listed(arm.served_models)
        elif len(digests) > 1:
            column, seen = arm.rows["identity"], f"the digests {listed(digests)}"
        else:
            continue
        message = (
            f"{arm.name} was answered by {seen}, so its score mixes several models. Pin a dated "
            "model id or a digest, and run the arm again with fresh calls."
        )
        unusual = column.notna() & (column != next(iter(tally(column))))
        samples = arm.having(unusual.to_numpy())
        yield finding("served_model_changed", arm.name, message, study.first_ids(samples))


def prompt_truncated(study: Aligned) -> Iterator[Finding]:
    """Find prompts whose token counts are so low that the server must have cut them."""
    for arm in _not_applications(study):
        chars, tokens = (arm.rows[name].to_numpy() for name in ("prompt_chars", "prompt_tokens"))
        too_few = (tokens > 0) & (chars >= 1_000) & (chars > MOST_CHARS_A_TOKEN * tokens)
        cut = too_few | _plateau(chars, tokens)
        if cut.any():
            samples, longest = arm.having(cut), np.argmax(np.where(cut, chars, 0))
            message = (
                f"The server cut the prompt of {count(samples.sum(), 'sample')} in {arm.name}: it "
                f"counted {tokens[longest]:,.0f} tokens for {chars[longest]:,.0f} characters. The "
                "arm never saw the whole question, which lowers its score. Raise the context "
                "window (model.context), or shorten the prompts."
            )
            yield finding("prompt_truncated", arm.name, message, study.first_ids(samples))


def _plateau(chars: np.ndarray, tokens: np.ndarray) -> Mask:
    """Mark the longest prompts, if they have one token count though their lengths are far apart.

    A small count that never changes is a stand-in from a server that does not count.
    """
    counted = (tokens > 0) & (chars > 0)
    if counted.any():
        longest = np.argmax(np.where(counted, chars, 0))
        limit = tokens[longest]
        level: Mask = counted & (chars > chars[counted & (tokens != limit)].max(initial=0))
        lengths = np.unique(chars[level])
        if len(lengths) >= 3 and limit >= 64 and lengths[-1] >= max(1.25 * lengths[0], 2 * limit):
            return level
    return np.zeros(len(chars), dtype=bool)


def unknown_ids(study: Aligned) -> Iterator[Finding]:
    """Find results whose ids the manifest lacks."""
    for arm in study.arms:
        if arm.unknown_ids:
            message = (
                f"The results of {arm.name} hold {count(len(arm.unknown_ids), 'id')} that the "
                "manifest lacks, which are left out. Check that the arm ran on these samples, and "
                "that ids are spelt alike."
            )
            yield finding("unknown_ids", arm.name, message, arm.unknown_ids)


def conflicting_rows(study: Aligned) -> Iterator[Finding]:
    """Find samples that have several ok rows which disagree."""
    for arm in study.arms:
        if len(arm.replaced) and len(positions := _conflicts(arm)):
            message = (
                f"{arm.name} has several ok rows that disagree for "
                f"{count(len(positions), 'sample')}. The last counts, which favours the arm if "
                "bad answers were run again. Keep one row for each, or number them in `repeat`."
            )
            yield finding("conflicting_rows", arm.name, message, study.ids(positions[:SHOWN]))


def _conflicts(arm: AlignedArm) -> np.ndarray:
    key, answer = ["position", "repeat"], ["output", "score"]
    again = np.isin(arm.positions, arm.replaced["position"])
    rows = pd.concat([arm.replaced, arm.rows[again]])
    rows = rows[rows["status"] == "ok"]
    # A row with no output is known by its score.
    answers = rows.assign(score=rows["score"].where(rows["output"] == 0))[key + answer]
    answers = answers.drop_duplicates()
    return np.unique(answers["position"][answers.duplicated(key)])


def params_missing(study: Aligned) -> Iterator[Finding]:
    """Report the arms that record no parameters or no input hashes."""
    arms = [
        arm
        for arm in _not_applications(study)
        if len(arm.rows) and arm.spec.strategy != "resize_only"
    ]
    decoding = (arm for arm in arms if arm.spec.strategy != "likelihood")
    lacking = {
        "parameters": [arm.name for arm in decoding if not arm.params],
        "input hashes": [arm.name for arm in arms if not arm.rows["input"].any()],
    }
    gaps = [f"no {what} for {listed(names)}" for what, names in lacking.items() if names]
    if gaps:
        message = (
            f"The results record {', and '.join(gaps)}, so a difference there would go unseen. "
            "Record `params` and `input_sha256` in each row."
        )
        yield finding("params_missing", None, message)


def drawn_once(study: Aligned) -> Iterator[Finding]:
    """Find arms that were sampled at random and only once, in results that were made elsewhere."""

    def is_random(arm: AlignedArm) -> bool:
        temperature = arm.params[0].get("temperature") if arm.params else None
        return isinstance(temperature, int | float) and temperature > 0

    arms = [arm for arm in _not_applications(study) if not arm.spec.decoding and is_random(arm)]
    yield from single_draw([arm.name for arm in arms if arm.rows["repeat"].nunique() == 1])


def _not_applications(study: Aligned) -> list[AlignedArm]:
    """Return the arms that are no applications, whose requests to a model cannot be seen."""
    return [arm for arm in study.arms if not arm.spec.is_application]


CHECKS = (
    input_mismatch,
    params_vary_within_arm,
    served_model_changed,
    prompt_truncated,
    unknown_ids,
    conflicting_rows,
    params_missing,
    drawn_once,
)
