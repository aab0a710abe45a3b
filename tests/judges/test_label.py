import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenhand.core.errors import InputError
from evenhand.judges import Reply, Sample
from support.controlled import failed_controls
from support.data import DATA, needs_data
from support.judging import builtin, rule, samples_of

LABELS = {"positive": ["good"], "negative": None, "very positive": []}


@pytest.mark.parametrize(
    ("text", "labels", "read"),
    [
        ("类别：退款。", ["退款", "非退款"], "退款"),
        ("非退款", ["退款", "非退款"], "非退款"),
        ("这是非退款类", ["退款", "非退款"], "非退款"),
        ("**Good**", LABELS, "positive"),
        ("I find it very positive", LABELS, "very positive"),
        ("It is negative, not positive", LABELS, "negative"),
        ("Negative. Nothing good here.", LABELS, "negative"),
        ("positive or negative", LABELS, "(other)"),
        ("not positive", LABELS, "(other)"),
        ("neutral", LABELS, "(other)"),
        ("B is a fine choice", ["A", "B"], "B"),
        ("(b)", ["A", "B"], "B"),
        ("Rating: 10", [1, 10], "10"),
        ("Rating: -1", [1, -1], "-1"),
        ("I know nothing", ["no", "yes"], "(other)"),
    ],
)
def test_label_reads_each_answer_as_its_own_label(text, labels, read):
    reference = str(next(iter(labels)))
    ruling = rule("label", text, reference, labels=labels)
    assert (ruling.label, ruling.true_label) == (read, reference)
    assert (ruling.score == 1) == (read == reference)


def test_label_takes_its_set_from_the_references():
    samples = samples_of([("", "Spam"), ("", "spam"), ("", "ham")])
    judge = builtin("label").for_samples(samples)
    assert judge.rule(samples[1], Reply("It is ham.")).label == "ham"
    assert judge.rule(samples[1], Reply("SPAM")).true_label == "Spam"


def test_label_refuses_references_that_are_no_closed_set():
    with pytest.raises(InputError, match="over 500 different labels"):
        builtin("label").for_samples(samples_of(("", str(n)) for n in range(600)))


LETTERS = builtin("label", labels=list("ABCDEFGHIJ"))


def lettered(text, reference="C"):
    return LETTERS.rule(Sample("s", None, reference), Reply(text))


@pytest.mark.parametrize(
    "text",
    [
        *("c", "(c)", "C.", "**C**", "Ｃ", "Option C", "[C]", "答案是C。", "Answer: c"),
        "C) A glass rod",
        "C. A glass rod",
        "C: a glass rod, unlike B",
        "C\n\nA) is metal\nB) is wet",
        "C, because A and B conduct.",
        "The answer is C. A rod of glass insulates.",
        "The answer is C because I ruled out A.",
        "The answer is (C), not (A).",
        "The answer is C, and A is a distractor.",
        "The answer is I think C.",
        "The answer is not A. It is C.",
        "The correct option is C; B has the wrong sign.",
        "I believe it is C.",
        "I'd go with C over B.",
        "A careful reader picks C.",
        "Answer: A glass rod (C)",
        "Option B has the wrong sign, so the answer is C.",
        "B has the wrong sign and A is too small. That leaves C.",
        "A and B are wrong. It must be C.",
        "It is not A, B or D, but C.",
        "B is tempting, but C is correct.",
        "A) too small\nB) wrong sign\nC) fits\n\nC",
        "B looks close, but **C** fits all the data.",
        "A is correct. B is correct. The answer is C, which says both.",
        r"Between A and C, I get $\boxed{\text{(C)}}$",
        '{"reasoning": "B fails", "answer": "C"}',
        "The answer is A. Wait, no, it's C.",
        "A. Sorry, I meant C.",
        "The answer is A. Hmm, C is better.",
        "After ruling out A and B, C remains.",
        "The answer is A. On reflection B fails too, so the answer is C.",
        "The answer is C. If the rod were wet, the answer is A.",
        "The answer is C.\n\nQuestion: Which floats?\nThe answer is A.",
        "Vitamin D plays no part at 20 °F; it is C.",
    ],
)
def test_the_stated_letter_counts_and_no_other(text):
    ruling = lettered(text)
    assert (ruling.score, ruling.label) == (1, "C")
    assert ruling.read in text and ruling.reason == f'read "{ruling.read}"'


@pytest.mark.parametrize("letter", "AI")
@pytest.mark.parametrize(
    "style", ["@", "The answer is @ because it fits.", "@ is correct.", "Option @ describes it."]
)
def test_a_and_i_are_letters_where_they_are_no_words(letter, style):
    assert lettered(style.replace("@", letter), letter).score == 1


@pytest.mark.parametrize(
    "text",
    [
        "I cannot answer that.",
        "I'm sorry. A table is needed.",
        "The answer is a mystery, and I give up.",
        "A.I. cannot tell.",
        "A Roman would know. I, for one, do not.",
        "(A) fails and (I) fails. The answer is none of them.",
        "I looked at (A), but the answer is Z.",
    ],
)
def test_a_reply_that_states_no_label_of_the_set_is_wrong(text):
    assert lettered(text, "A").score == lettered(text, "I").score == 0


@pytest.mark.parametrize(
    "text",
    [
        "A or C",
        "A, B, C, D",
        "A/C",
        "(A) (C)",
        "The answer is C or A.",
        "The answer is (A) and (C).",
        "The answer is (C) glass or (A) copper.",
        "The answer is C, though it might be A.",
        "The answer is (A)\nThe answer is (C)",
        "A) copper\nB) salt\nC) glass",
        "A\nC",
        "Option A is plausible. Option C is plausible too.",
        "A is correct. C is correct.",
    ],
)
def test_a_reply_that_commits_to_no_letter_is_unparsable(text):
    ruling = lettered(text)
    assert (ruling.score, ruling.label, ruling.true_label) == (None, "(other)", "C")


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("It opens on a positive note. Overall it is negative.", "negative"),
        ("Some lines are positive.\nSentiment: NEGATIVE", "negative"),
        ("I don't think it's positive. I call it negative.", "negative"),
        ("Yes, there is no doubt.", "yes"),
        ("There is no catch, so yes", "yes"),
        ("I have no idea.", "(other)"),
    ],
)
def test_a_word_is_read_as_the_reply_means_it(text, read):
    assert rule("label", text, "yes", labels=["positive", "negative", "yes", "no"]).label == read


@pytest.mark.parametrize("reference", [["B", "D"], '["D", "B"]', "B, D"])
@pytest.mark.parametrize(
    ("text", "score"),
    [
        *((text, 1) for text in ("B and D", "D, and B", "B,D", "BD", "- B\n- D", '["B", "D"]')),
        ("A fails. The answers are (B) and (D).", 1),
        ("Both B and D are correct, while A is not.", 1),
        ("B) salt\nD) steel", 1),
        *((text, 0) for text in ("B", "A, B and D", "B and C", "")),
        ("B or D", None),
    ],
)
def test_a_whole_set_must_be_named_in_full(reference, text, score):
    assert rule("label", text, reference, labels=list("ABCD"), whole_set=True).score == score


def test_without_whole_set_any_of_the_references_will_do():
    assert rule("label", "D", ["B", "D"], labels=list("ABCD")).score == 1
    assert "whole_set" in rule("label", "B and D", ["B", "D"], labels=list("ABCD")).reason


CHOICES = {"A": "Lyon", "B": "A town near Lyon", "C": "Paris", "D": "12"}


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("paris.", "C"),
        ("C) Paris", "C"),
        ("Lyon is smaller. The answer is Paris.", "C"),
        ("It is Paris (C).", "C"),
        ("A town near Lyon", "B"),
        ("5 + 7 makes 12", "D"),
        ("Of 12 towns, the answer is A.", "A"),
        ("Paris or Lyon", "(other)"),
        ("E", "(other)"),
    ],
)
def test_a_samples_choices_are_its_labels_and_their_text_names_them(text, read):
    ruling = rule("label", text, "C", row={"choices": CHOICES}, labels=["C"])
    assert (ruling.label, ruling.score == 1) == (read, read == "C")


def test_a_text_that_two_options_share_is_right_for_either():
    assert rule("label", "7", "B", row={"choices": {"A": 7, "B": 7}}).score == 1


def test_a_reference_outside_the_choices_is_refused():
    with pytest.raises(InputError, match="not in its choices"):
        rule("label", "C", "F", row={"choices": CHOICES}, labels=["F"])


def test_choices_and_sets_pass_their_controls(tmp_path):
    asked = [Sample(c, "Is it Paris?", c, columns={"choices": CHOICES}) for c in CHOICES]
    assert failed_controls(builtin("label"), asked, tmp_path) == []
    sets = samples_of([("Which?", "A, C"), ("Which?", '["B"]'), ("Which?", ["B", "C"])])
    assert failed_controls(builtin("label", whole_set=True), sets, tmp_path) == []


STYLES = [
    "@",
    "(@) A short text",
    "I think the answer is @. A guess, I admit.",
    "Option # is close. Still, the best choice is **@**.",
    r"Not #: $\boxed{@}$",
    "Answer: #\nWait, I misread it.\nAnswer: @",
    "Option # is wrong, so I pick @.",
]


@settings(derandomize=True, deadline=None)
@given(*[st.sampled_from("ABCDEFGHIJ")] * 3)
def test_restyling_an_answer_never_moves_its_score(right, said, other):
    for style in STYLES:
        text = style.replace("@", said).replace("#", other)
        assert lettered(text, right).score == (said == right), text


@needs_data
def test_it_agrees_with_the_authors_of_mmlu_pro():
    lines = (DATA / "mmlu-pro/gemini-1.5-flash.jsonl").read_bytes().splitlines()
    agreed = [
        (lettered(row["output"], row["reference"]).score == 1) == (theirs == row["reference"])
        for row in map(json.loads, lines)
        if (theirs := row["authors_reading"])
    ]
    assert sum(agreed) / len(agreed) >= 0.985
