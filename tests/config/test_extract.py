import re

from hypothesis import given
from hypothesis import strategies as st

from evenhand.config.extract import extractor, first_match

PATTERNS = ["a+", "(?i)A(b*)", r"(?m)^(a|b)$", r"(a)\1", "(?x) a (b) # a comment", "b(a)|(#)"]


@given(st.sampled_from(PATTERNS), st.text("abA#\n", max_size=12))
def test_the_first_match_is_what_a_search_finds(pattern, text):
    found = re.search(pattern, text)
    expected = found and next(one for one in (*found.groups(), found[0]) if one is not None)
    assert extractor(first_match(pattern), "extract")(text) == expected


def test_a_study_can_take_the_first_match(here, study, server):
    server.script = lambda call: "A: Vienna\nA: Rome"
    here("run", "samples.limit=3", "extract=A: (.*)", "extract_match=first").exits(0, 1)
    assert {row["answer"] for row in study.rows("out/scores/few-shot.jsonl")} == {"Vienna"}
    assert "first or last" in here("plan", "extract_match=second").exits(3).text
