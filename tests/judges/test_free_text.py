import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenhand.core.errors import InputError
from evenhand.judges import Sample
from evenhand.judges.builtin.contains import holds_reference
from evenhand.judges.reading.folding import Folded
from support.controlled import failed_controls
from support.judging import builtin, rule, samples_of


@pytest.mark.parametrize(
    ("text", "reference", "read"),
    [
        ("NO, never", "no", "NO"),
        ("It  is in New\nYork.", "new york", "New\nYork"),
        ("答案是４２元", "42", "４２"),
        ("Große ﬁsche: STRASSE", "straße", "STRASSE"),
        ("a cafe\u0301 here", "café", "cafe\u0301"),
        ("I use C++.", "C++", "C++"),
        ("it is Bombay", ["Mumbai", "Bombay"], "Bombay"),
        ("It fell to −4.", "-4", "−4"),
        ("- 4", "4", "4"),
        ("pages 3-4", "4", "4"),
        ("有九个", "九", "九"),
        ("वह नल है", "नल", "नल"),
        *((text, "4", None) for text in ("14", "3.4", "4,000", ".4", "-4", "−4", "-$4", "±4")),
        *((text, "4", None) for text in ("1/4", "4/5", "4:30", "2^4", "4²", "4½", "¼")),
        ("3-4", "-4", None),
        ("I know", "no", None),
        ("十九", "九", None),
        ("नलिका", "नल", None),
        ("कमीनल", "नल", None),
    ],
)
def test_contains_finds_whole_words_and_numbers_with_their_signs(text, reference, read):
    ruling = rule("contains", text, reference)
    assert (ruling.score, ruling.read) == (read is not None, read)
    assert holds_reference(Sample(reference=reference), text) == (read is not None)


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("إنها دِمَشْق", "دمشق"),
        ("دمـــشق", "دمشق"),
        ("يسكن بدمشق", "دمشق"),
        ("שָׁלוֹם", "שלום"),
        ("in Bogota", "Bogotá"),
    ],
)
def test_contains_ignores_marks_on_request(text, reference):
    assert rule("contains", text, reference).score == 0
    assert rule("contains", text, reference, ignore_marks=True).score == 1


@pytest.mark.parametrize(("text", "reference"), [("مصدر", "صدر"), ("काम", "कम")])
def test_ignoring_marks_joins_no_different_words(text, reference):
    assert rule("contains", text, reference, ignore_marks=True).score == 0


AROUND = st.text("aß ﬁİ\n\t½é\u0301ｶﾞ。漢\u00a0´\u064e\u0640", max_size=12)


@settings(derandomize=True)
@given(AROUND, AROUND, st.booleans())
def test_what_was_found_is_quoted_as_it_was_written(before, after, ignore_marks):
    text = f"{before} Ｏld  Tōwn {after}"
    folded = Folded(text, ignore_marks=ignore_marks)
    (found,) = folded.find(Folded("old tōwn", ignore_marks=ignore_marks).text)
    assert text[slice(*folded.in_original(*found))] == "Ｏld  Tōwn"


@pytest.mark.parametrize(
    ("text", "reference", "same", "f1"),
    [
        ("The  Blue Nile!", "blue nile", 1, 1),
        ("“U.S.”", "US", 1, 1),
        ("Nile, Blue", "Blue Nile", 0, 1),
        ("the Nile", "Blue Nile", 0, 2 / 3),
        ("Nile Nile Nile", "Blue Nile", 0, 0.4),
        ("Abay river", ["Blue Nile", "the Abay"], 0, 2 / 3),
        ("Abay", '["Blue Nile", "Abay"]', 1, 1),
        ("Abay", "['Blue Nile', 'Abay']", 1, 1),
        ("尼罗河。", "青尼罗河", 0, 6 / 7),
        ("", "The The", 0, 0),
        ("the the", "The The", 1, 1),
    ],
)
def test_question_answering_scores_are_the_usual_ones(text, reference, same, f1):
    assert rule("qa_exact", text, reference).score == same
    assert rule("qa_f1", text, reference).score == pytest.approx(f1)


@pytest.mark.parametrize("name", ["exact", "contains"])
def test_a_cell_that_looks_like_a_list_stops_until_the_user_says_what_it_is(name):
    cell = '["Blue Nile", "Abay"]'
    with pytest.raises(InputError, match="split_reference"):
        rule(name, "Abay", cell)
    assert rule(name, "Abay", cell, split_reference=True).score == 1
    assert rule(name, "Abay", cell, split_reference=False).score == 0
    assert rule(name, cell, cell, split_reference=False).score == 1
    assert rule(name, "Abay", "Blue Nile | Abay", split_reference="|").score == 1
    assert rule(name, "[1, 2]", "[1, 2]").score == 1
    with pytest.raises(InputError, match="lists no answer"):
        rule(name, "", "[]", split_reference=True)


@pytest.mark.parametrize("name", ["exact", "contains", "qa_exact", "qa_f1"])
def test_answers_that_two_cells_share_fail_no_control(name, tmp_path):
    samples = samples_of(("Which?", cell) for cell in ("Nile|Abay", "Abay", "the Nile", "Po|7"))
    assert failed_controls(builtin(name, split_reference="|"), samples, tmp_path) == []
