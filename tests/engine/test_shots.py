"""Worked examples that are drawn from a training table."""

from collections import Counter

import pytest

from evenhand.core.errors import InputError
from evenhand.core.records.samples import Sample
from evenhand.data.samples.shots import Pool
from support.comparing import sums
from support.freezing import Freezer

TRAIN = [{"prompt": f"What is {i} times two?", "reference": str(2 * i)} for i in range(30)]
ANSWERS = {row["prompt"]: row["reference"] for row in TRAIN}
SHOTS = {"path": "train.jsonl", "k": 3}
LONG = "Which river runs through the middle of Paris?"


@pytest.fixture
def freeze(tmp_path, server):
    freezer = Freezer(tmp_path, server, sums(6))
    freezer.rows("train", TRAIN)
    return freezer


def test_examples_are_turns_between_the_system_message_and_the_question(freeze):
    freeze.templates(asks="--- system ---\nBe brief.\n--- user ---\nQ: {{ prompt }}")
    assert freeze.codes(shots=SHOTS, prompt="asks") == []
    for sample, (system, *turns, question) in zip(sums(6), freeze.sent(), strict=True):
        assert (system, question, len(turns)) == ("Be brief.", f"Q: {sample['prompt']}", 6)
        assert [ANSWERS[one.removeprefix("Q: ")] for one in turns[::2]] == turns[1::2]
    assert len({tuple(one[:-1]) for one in freeze.sent()}) == 6


def test_a_larger_k_keeps_the_smaller_draw_in_any_order_of_the_rows(freeze):
    freeze(shots=SHOTS, grid={"shots.k": [0, 2, 5]}, varies=["shots.k"])
    none, two, five = (freeze.sent(f"k-{k}") for k in (0, 2, 5))
    assert [len(one[0]) for one in (none, two, five)] == [1, 5, 11]
    assert [one[:4] for one in two] == [one[:4] for one in five]
    freeze.rows("train", TRAIN[::-1])
    freeze(shots=SHOTS | {"k": 5})
    assert freeze.sent() == five
    freeze(shots=SHOTS | {"k": 5, "seed": 1})
    assert freeze.sent() != five


def test_every_example_is_as_likely_and_none_is_drawn_twice():
    pool = Pool([Sample(str(i), f"q{i}", "a") for i in range(10)], (), "shots")
    draws = [[one.prompt for one in pool.draw(Sample(str(i), "x"), 4, 0)] for i in range(2000)]
    assert {len(set(draw)) for draw in draws} == {4}
    for place in range(4):
        assert all(150 < n < 250 for n in Counter(draw[place] for draw in draws).values())


@pytest.mark.parametrize(
    ("own", "item"), [({"k": 1}, "shots.k"), ({"seed": 1}, "shots.seed"), (None, "shots.k")]
)
def test_arms_get_the_same_examples_unless_the_study_says_otherwise(freeze, own, item):
    keys = {"shots": SHOTS, "arms": {"a": {}, "b": {"shots": own}}}
    (found,) = freeze(**keys, varies=["prompt"]).findings
    assert found.code == "undeclared_difference" and f"declare {item} " in found.message
    assert freeze.codes(**keys, varies=[item]) == freeze.codes(**keys, varies=["shots"]) == []


def test_neither_a_sample_nor_a_copy_of_it_is_drawn(freeze):
    copies = [{"prompt": f" {row['prompt'].upper()}", "reference": "0"} for row in sums(6)]
    freeze.rows("train", copies + copies)
    for path in ("samples.jsonl", "train.jsonl"):
        assert freeze.codes(shots={"path": path}) == []
        assert all(len({one.upper().strip() for one in sent[::2]}) == 6 for sent in freeze.sent())
    with pytest.raises(InputError, match="k is 6, but the table has only 5"):
        freeze(shots=SHOTS | {"k": 6})


def test_no_held_out_sample_is_drawn(freeze):
    parts = [row | {"split": "test" if i % 2 else "dev"} for i, row in enumerate(sums(20))]
    freeze.rows("samples", parts)
    freeze.rows("train", [row | {"prompt": row["prompt"].lower()} for row in parts])
    for path in ("samples.jsonl", "train.jsonl"):
        freeze(samples={"holdout": {"split": "test"}}, shots={"path": path, "k": 9})
        asked = {one.lower() for sent in freeze.sent() for one in sent[::2]}
        assert asked == {row["prompt"].lower() for row in parts[::2]}


def test_a_sample_inside_a_drawn_example_is_leakage(freeze):
    freeze.rows("samples", [{"sample_id": "seine", "prompt": LONG, "reference": "Seine"}, *sums(2)])
    freeze.rows("train", [{"prompt": f"Quiz night! {LONG}", "reference": "Seine"}])
    (found,) = freeze(shots=SHOTS | {"k": 1}).findings
    assert (found.code, found.arm, list(found.sample_ids)) == ("leakage", "a", ["seine"])


@pytest.mark.parametrize(
    ("cell", "leaks"),
    [
        ([{"q": "Is it wet?", "a": "Yes"}, {"q": LONG, "a": "Seine"}], True),
        (f"Q: Is it wet?\nA: Yes\nQ: {LONG}\nA: Seine", True),
        ([{"q": "Which river runs through the middle of Rome?", "a": "Tiber"}], False),
        (f"A visitor once asked: {LONG} Nobody knew.", False),
    ],
)
def test_a_sample_among_the_examples_of_its_column_is_leakage(freeze, cell, leaks):
    freeze.rows("samples", [{"prompt": LONG, "reference": "Seine", "examples": cell}])
    freeze.templates(shown="{{ examples }}\n{{ prompt }}")
    assert freeze.codes(prompt="shown") == ["leakage"] * leaks


def test_a_template_that_reads_them_lays_them_out_itself(freeze):
    freeze.templates(
        own="{% for s in shots %}{{ s.prompt }}={{ s.reference }};{% endfor %}{{ prompt }}"
    )
    freeze(shots=SHOTS)
    turns = freeze.sent()[0]
    freeze(shots=SHOTS, prompt="own", arms={"a": {}, "b": {"shots": None}}, varies=["shots"])
    assert freeze.sent()[0] == ["{}={};{}={};{}={};{}".format(*turns)]
    assert freeze.sent("b")[0] == turns[-1:]


def test_the_table_is_read_as_the_samples_are(freeze):
    freeze.rows("samples", [{"q": "Two and two?", "a": "Add. #### 4"}])
    (freeze.root / "train.csv").write_text("q,a\nOne and one?,Add. #### 2\n")
    samples = {"columns": {"prompt": "q", "reference": "a"}, "extract": r"#### (\d+)"}
    for worked, answer in ((False, "2"), (True, "Add. #### 2")):
        freeze(samples=samples, shots={"path": "train.csv", "k": 1, "worked": worked})
        assert freeze.sent() == [["One and one?", answer, "Two and two?"]]


def test_an_answer_is_a_letter_in_a_chat_and_the_options_text_for_likelihood(freeze):
    freeze.rows("samples", [{"prompt": "Snow is", "options": ["hot", "cold"], "reference": "cold"}])
    freeze.rows("train", [{"prompt": "Fire is", "options": ["wet", "hot"], "reference": "hot"}])
    keys = {"samples": {"choices": "options"}, "shots": SHOTS | {"k": 1}}
    freeze(**keys)
    assert freeze.sent() == [["Fire is\nA. wet\nB. hot", "B", "Snow is\nA. hot\nB. cold"]]
    freeze(**keys, strategy="likelihood", model=freeze.model | {"dialect": "vllm"})
    assert freeze.sent() == [["Fire is hot\n\nSnow is"]]


def test_a_task_may_have_its_own_table_and_k(freeze):
    freeze.rows("other", [{"prompt": "Up?", "reference": "Down"}])
    tasks = {
        "x": {"shots.k": 2},
        "y": {"shots": {"path": "other.jsonl", "k": 1}},
        "z": {"shots": None},
    }
    freeze(shots=SHOTS, tasks=tasks)
    x, y, z = freeze.sent()[::6]
    assert (len(x), y[:-1], len(z)) == (5, ["Up?", "Down"], 1)


@pytest.mark.parametrize(
    ("shots", "rows", "said"),
    [
        ({"k": 2}, TRAIN, "shots needs one table"),
        (SHOTS | {"where": {}}, TRAIN, "shots: where: give columns"),
        ({"split": "train"}, TRAIN, "shots.split is for samples on the `hub`"),
        ({"path": "gone.jsonl"}, TRAIN, "gone.jsonl"),
        (SHOTS | {"n": 2}, TRAIN, 'no key "shots.n"'),
        (SHOTS, [{"prompt": "Why?"}], "its examples have no answer"),
        (SHOTS | {"k": 1}, [{"q": "Why?", "reference": "So"}], 'in an example.*has no "prompt"'),
        (
            SHOTS | {"k": 1},
            [{"prompt": "Pay", "reference": [{"name": "pay", "arguments": {}}]}],
            "answers are tool calls",
        ),
    ],
)
def test_examples_that_cannot_be_shown_are_refused(freeze, shots, rows, said):
    freeze.rows("train", rows)
    with pytest.raises(InputError, match=said):
        freeze(shots=shots)
