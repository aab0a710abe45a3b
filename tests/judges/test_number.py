import json
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenhand.core.errors import InputError
from evenhand.judges import Reply, Sample
from support.data import DATA, needs_data
from support.judging import builtin, rule

NUMBER = builtin("number")


def ruled(text, reference):
    return NUMBER.rule(Sample("s", None, reference), Reply(text))


WRITTEN = {
    "18": ["It costs $18.00.", "- 18", "eighteen", "١٨", "१८", "１８。", r"\$18", "18kg", "+18"],
    "-18": ["−18", "a loss of -$18", "$-18", "温度是-18度", "negative 18", "It is minus 18 °C."],
    "24": ["24 m²", "24 cm^2 of CO2", r"$24^\circ$", r"24\text{ cm}^{2}", "twenty-four", "24th"],
    "1250": ["1,250", "1 250", "1\u202f250", r"\$1{,}250", r"1,\!250", r"1\,250", "1'250", "1.25k"],
    "1250000": ["12,50,000", "1.250.000", "1.25 million", "125万", "1.25e6", "1.25 × 10⁶"],
    "1250.5": ["1.250,50 €", "1,250.5", "1 250,5", "١٬٢٥٠٫٥"],
    "0.5": ["so .5", "1/2", "½", r"\frac12", r"\dfrac{1}{2}", "0,5", "50%", "1/2 or 0.5"],
    "-0.75": [r"-\frac{3}{4}", r"\frac{-3}{4}", "-3/4", r"$-7.5 \times 10^{-1}$"],
    "6.25": ["It weighs 6 1/4 pounds.", r"$6\frac{1}{4}$", "6¼", "6 ¼", "6 and 1/4"],
    "7/3": ["2 1/3", r"\boxed{\tfrac{14}{6}}"],
    "40": ["40%", r"\boxed{40.0\%}", "forty percent"],
    "40%": ["40", "0.4", "40 per cent"],
    "305": ["three hundred and five"],
}


@pytest.mark.parametrize(("text", "value"), [(t, v) for v, ts in WRITTEN.items() for t in ts])
def test_numbers_are_read_as_people_write_them(text, value):
    assert ruled(text, value).score == 1


STATES_12 = [
    r"The crate holds $\boxed{12}$ jars after 5 trips.",
    r"\boxed{3 \times 4 = 12}",
    r"\boxed{\text{12 jars}} and so 5 are left",
    "<answer>12</answer> in 5 steps",
    '{"answer": 12, "confidence": 0.5}',
    "The answer is 12, since 5 + 7 = 12 and 5 are red.",
    "The answer is 12 (5 red and 7 blue).",
    "The answer is 12, not 5.",
    "The answer is not 5; it is 12.",
    "Thus the result is 12 [1].",
    "It comes to 12. 15 is too high.",
    "The answer is 5 + 7 = 12.",
    "The answer is 12 = 5 + 7.",
    "The answer is x = 12.",
    "The answer is 12, 5 more than before.",
    "The answer is 12 months, or 1 year.",
    "The answer to question 5 is 12.",
    "The answer is that she keeps 12 jars. Ask me 5 more!",
    "**Final Answer:**\n\n$$12$$\n\nThat took 5 steps.",
    "## Answer\n12\n## Working\n7 and then 5",
    "Answer: 3 bags of 4 make 12.",
    "Answer: She starts with 5. She gains 7. She ends with 12.",
    "Answer: She has 12 jars.\nExplanation: she had 7 and got 5.",
    "答案是12，因为还有5个。",
    "La respuesta es 12, tras 5 días.",
    "5 + 7 = <<5+7=12>>12\n#### 12",
    "#### 12\n\nQuestion: How many toes has a foot?\n#### 5",
    "The answer is 12.\n\nQ: And toes?\nA: The answer is 5.",
    "Question: What is 5 + 7?\nThe answer is 12.",
    "#### 5. Add them\nThat makes 12.",
    "The answer is 5. Wait, I forgot the blue ones. The answer is 12.",
    "The answer is 5. Actually, it's 12.",
    "The answer is 5... no, sorry, 12.",
    r"\boxed{5}. Oops, I miscounted: 5 + 7 = 12.",
    "Answer: 5\nFinal answer: 12",
    "5. Correction: 12",
    "The answer is 12. Wait, let me check: 12 - 7 = 5. Good.",
    "The answer is 12. A common wrong answer is 5.",
    "The answer is 12. If the blue ones did not count, the answer would be 5.",
    r"\boxed{12}. To check the answer: 12 - 7 = 5.",
    "You might think the answer is 5, but it is 12.",
    "12 is the answer, with 5 to spare.",
    "12\n\nShe had 7 and was given 5.",
    "12, because she had 7 and was given 5.",
    "She had 7 and was given 5.\n\n12",
    "She had 7 and was given 5, so she has 12 jars.",
    "She has 12 jars after 5 days.",
    "She has **12** jars. Her brother has 5.",
    "She has 12 jars (5 + 7 = 12).",
    "She has 12 jars (7 old, 5 new).",
    "The total for the 5 days is 12.",
    "The cost of 5 jars is $12.",
    "It is 12 out of 20.",
    "It is 12 rather than 5.",
    "1. Take 5.\n2. Add 7 to get 12.\n3. Done.",
    "She has 12 jars.\n\nNote: I assumed that a week has 5 days.",
    "She has 12 jars. Shall I do 5 more of these?",
    "5 + 7 = 12 jars in 2 crates.",
    "She needs 12 jars to make 5 batches.",
    "She has 12 jars, I am 5% sure.",
    "12 jars. (That is 7 and then 5.)",
    "The result is 12. That took 5 steps.",
    "The result is 5. Adding 7 gives 12.",
    "The answer is 5. Let me recount: 3 * 4 = 12.",
    "The answer is 12. Let me recount: 12 - 7 = 5.",
    "The answer is 12, and 5 lids are left.",
    "Answer: 12\nThe answer to the first part was 5.",
]


@pytest.mark.parametrize("text", STATES_12)
def test_the_stated_number_counts_and_no_other(text):
    ruling = ruled(text, "12")
    assert (ruling.score, ruling.read, ruling.reason) == (1, "12", 'read "12"')
    assert ruled(text, "5").score == 0


@pytest.mark.parametrize(
    "text",
    [
        "5 or 12",
        "The answer is 5 or 12.",
        "The answer is either 5 jars or 12 jars.",
        "The answer is 12 (or maybe 5).",
        "The answer is 12, but it could also be 5.",
        "The answer is 12. Or perhaps 5.",
        "The answer is between 5 and 12.",
        "The answer is 5.\nThe answer is 12.",
        r"\boxed{5} or \boxed{12}",
        r"\boxed{5, 12}",
        "pages 5-12",
        "5 to 12",
        "1,5,12",
        "5 12",
        "- 5\n- 12",
        "It could be 5. It could be 12.",
        "Some say 5, while others say 12.",
        "It is not 12.",
        "I do not know. 12 is too low.",
        "It is more than 12.",
        "Candidates:\n1. 5\n2. 12",
        "The answer is 12 if they are full, and 5 otherwise.",
        "One way gives 5. Another gives 12. I cannot decide.",
        "With 12 jars and 5 lids, the answer is unknown.",
        "The answer is 12. Wait, that's wrong.",
        "How many of the 12 jars are there?",
        "No one knows.",
    ],
)
def test_a_reply_that_commits_to_no_number_is_unparsable(text):
    assert ruled(text, "12").unparsable and ruled(text, "5").unparsable


@pytest.mark.parametrize(
    "text",
    [
        *("30", "-3", "0.3", "1/3", "3/0", "3 + 4", "4 - 3", "2^3", "3^{2}", "3²", "3x", "3:15"),
        *(r"\boxed{5\sqrt{3}}", "3√2", "sqrt(3)", r"3\pi", "3π", r"\pm 3", "±3", r"\frac{\pi}{3}"),
        *(r"\frac{x}{3}", r"\frac{3}{x}", r"\ln 3", "x + 3", "3" * 5000),
    ],
    ids=lambda text: text[:20],
)
def test_a_number_inside_something_else_is_wrong(text):
    assert ruled(text, "3").score == 0


def test_long_numbers_are_compared_to_the_last_digit():
    assert ruled("1234567890" * 4 + "1", "1234567890" * 4 + "2").score == 0


@pytest.mark.parametrize("reference", [r"\sqrt{7}", r"4\pi", "3^{50}", "2 + 2", "1/0", "5, 6"])
def test_a_reference_that_is_a_formula_is_sent_to_math(reference):
    with pytest.raises(InputError, match="the judge math"):
        NUMBER.check_sample(Sample("s", None, reference))


def test_it_picks_and_tolerates_as_configured():
    assert rule("number", r"\boxed{7} after 9 days", "9", pick="last").score == 1
    assert rule("number", "7, and the answer is 9", "7", pick="first").score == 1
    assert rule("number", "7, not 9", "9", pick="only").unparsable
    assert rule("number", "0.4", "0.3", tolerance=0.1).score == 1
    assert rule("number", "104", "100", relative_tolerance=0.05).score == 1
    assert rule("number", "106", "100", relative_tolerance=0.05).score == 0
    assert rule("number", "0.9", "40%", tolerance=1).score == 0


def spellings(value):
    decimal = f"{float(value):,.2f}"
    sign, (whole, part) = "-" * (value < 0), divmod(abs(value), 1)
    yield from (decimal, decimal.replace(",", ""), decimal.replace(",", "{,}").replace("-", "−"))
    yield decimal.translate(str.maketrans("0123456789", "٠١٢٣٤٥٦٧٨٩"))
    yield rf"{sign}\frac{{{abs(value.numerator)}}}{{{value.denominator}}}"
    if whole and part:
        yield f"{sign}{whole} {part}"


STYLES = [
    "@",
    "**@**",
    "It comes to @ metres.",
    r"After 3 rounds it is $\boxed{@}$, in 2 parts.",
    "First 8, then 9.\nThe answer is @. That took 2 steps.",
    "Final answer: @\n\nQuestion: What is 1 + 1?\nFinal answer: 2",
    "The answer is 77. Wait, no, it is @.",
    "6 * 7 = 42\n#### @",
]


@settings(derandomize=True, deadline=None)
@given(st.integers(-(10**7), 10**7), st.integers(-2, 2), st.sampled_from(STYLES))
def test_restyling_an_answer_never_moves_its_score(quarters, off, style):
    for written in spellings(Fraction(quarters + off, 4)):
        ruling = ruled(style.replace("@", written), str(quarters / 4))
        assert (ruling.score, ruling.read) == (off == 0, written)


@needs_data
def test_it_gives_toras_published_figure():
    rows = list(map(json.loads, (DATA / "tora/code-34b.jsonl").read_bytes().splitlines()))
    right = sum(ruled(row["output"], row["reference"]).score == 1 for row in rows)
    assert 100 * right / len(rows) == pytest.approx(80.7, abs=0.5)
