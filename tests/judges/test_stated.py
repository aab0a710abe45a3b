from random import Random

from evenhand.judges import Reply, Sample
from evenhand.judges.reading.formulas import formulas_in
from evenhand.judges.reading.stated import boxes, stated
from support.judging import builtin

PIECES = [
    *("The answer is ", "Answer:", "\\boxed{", "}", "<answer>", "</answer>", "#### ", "Question: "),
    *(
        "1",
        "2",
        "1/2",
        "one",
        "0",
        "%",
        "\\frac",
        "{",
        "^",
        "=",
        "+",
        "-",
        "$",
        "e9",
        "½",
        "İ",
        "ß",
    ),
    *("A", "B", "(A)", "AB", " or ", " and ", "not ", " so ", " is correct", " is wrong", " if "),
    *("Wait, no, ", "it's ", "Let me redo ", "Note: ", "maybe ", " ", " ", ", ", ". ", "\n", "?"),
    *("**", " (", ")", "1. ", "I cannot decide"),
]


def test_whatever_the_wording_what_was_read_stands_in_the_reply():
    random = Random(0)
    judges = [builtin("number"), builtin("label", labels=["1", "A", "B"], whole_set=True)]
    for _ in range(1500):
        text = "".join(random.choices(PIECES, k=random.randint(1, 14)))
        for judge in judges:
            ruling = judge.rule(Sample("s", None, "1"), Reply(text))
            assert ruling.read in text if ruling.read else ruling.score != 1, text
        formulas = formulas_in(text, words_too=True)
        assert set(stated(text, formulas, working=True)) <= set(formulas)


def test_a_box_ends_at_its_own_brace():
    text = r"\boxed{\frac{1}{2}}, \boxed{\{1\}}, \boxed{\boxed{3}}, \boxed{4"
    assert [text[start:end] for start, end in boxes(text)] == [r"\frac{1}{2}", r"\{1\}", "3"]
