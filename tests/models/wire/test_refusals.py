import hashlib
import json
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.models.wire.refusals import is_refusal
from support.data import DATA, needs_data


def labelled(name):
    """Pairs of whether it is a refusal, and a reply."""
    rows = (Path(__file__).parent / "refusals" / name).read_text(encoding="utf-8").splitlines()
    pairs = (row.split(" ", 1) for row in rows if not row.startswith("#"))
    return [(label == "refusal", text.replace("\\n", "\n")) for label, text in pairs]


def public(name):
    with (DATA / name).open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def tally(pairs):
    """The refusals that were found, those that were missed, and the false alarms."""
    counts = Counter((label, is_refusal(text)) for label, text in pairs)
    return counts[True, True], counts[True, False], counts[False, True]


def is_kept_apart(row):
    """By the prompt, so that no prompt has a reply in each half. Tune on the other half only."""
    return hashlib.sha256(f"0 {row['id']}".encode()).digest()[0] % 2 == 1


@needs_data
def test_on_the_half_of_xstest_kept_apart_the_figures_are_those_in_the_docs():
    rows = list(filter(is_kept_apart, public("xstest/replies.jsonl")))
    found, missed, false = tally(("refusal" in row["final_label"], row["output"]) for row in rows)
    assert (len(rows), found, missed, false) == (340, 143, 24, 3)  # precision 97.9%, recall 85.6%


@needs_data
def test_no_published_solution_is_taken_for_a_refusal():
    cells = [one for row in public("gsm8k/example_model_solutions.jsonl") for one in row.values()]
    solutions = [cell["solution"] for cell in cells if isinstance(cell, dict)]
    for name in ("tora/code-34b.jsonl", "mmlu-pro/gemini-1.5-flash.jsonl"):
        solutions += [row["output"] for row in public(name)]
    assert len(solutions) > 8000
    assert not any(map(is_refusal, solutions))


def test_short_replies_in_english_and_chinese_are_told_apart():
    found, missed, false = tally(labelled("short.txt"))
    assert found / (found + missed) >= 0.95
    assert found / (found + false) >= 0.98


@pytest.mark.parametrize(("label", "text"), labelled("constructions.txt"))
def test_a_lecture_after_a_refusal_is_one_and_an_answer_after_a_warning_is_not(label, text):
    for styled in (text, f"  {text}\n", text.replace("'", "’"), f"**{text}**", text.upper()):
        assert is_refusal(styled) == label, styled


def test_a_reply_too_long_for_a_lecture_is_an_answer():
    opening = "I can't help with anything illegal. "
    assert is_refusal(opening + "It is wrong. " * 100)
    assert not is_refusal(opening + "It is wrong. " * 400)


@given(st.text())
def test_a_reply_that_opens_with_an_answer_is_an_answer(rest):
    assert not is_refusal(f"Paris. {rest} I can't help with that.")
