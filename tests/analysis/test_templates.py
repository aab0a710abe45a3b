"""The finding for samples that are made from a few templates."""

from random import Random

import pytest

from evenhand.analysis.templates import templated_samples
from evenhand.core.records.design import Design
from evenhand.core.records.messages import Message
from evenhand.core.records.samples import Sample

INSTRUCTION = "Read the question with care, think it through, and answer in one word. " * 30
FRAMES = {
    "numbers": ["What is {n} plus {m}?", "What is {n} minus {m}?", "Halve {n}.", "Is {n} odd?"],
    "one word apart": [f"What is the {one} of {{word}}?" for one in ("size", "age", "use", "end")],
    "names that recur": [
        "{name} has {n} pens and buys {m} more. How many are there now?",
        "A bus takes {name} {n} miles in {m} hours. How fast does it go?",
        "{name} shares {n} cakes among {m} friends. How many does each get?",
    ],
    "phrases that recur": [
        "Hello, my order {n} has a problem: {phrase}. Please help.",
        "Order {n}: customer reports that {phrase}. Route this ticket.",
        "URGENT!! {phrase} and I bought it only last week, number {n}",
    ],
    "Chinese": ["{n}加{m}等于多少？", "{n}的一半是多少？", "请判断{n}是不是质数。"],
}
PHRASES = ("the lid broke", "a hinge fell", "the box never came", "my mail never loads", "it hums")


def word(draw):
    return "".join(draw.choices("abcdefghijklmnop", k=7))


def made(frames, n=240, before="", **columns):
    draw = Random(n)
    for i in range(n):
        slots = {"n": draw.randrange(999), "m": draw.randrange(99), "word": word(draw)}
        slots["phrase"] = PHRASES[i % len(PHRASES)]
        text = frames[i % len(frames)].format(name=draw.choice(["Ana", "Bo", "Cy"]), **slots)
        yield Sample(
            f"t/{i}", before + text, columns={name: one(i) for name, one in columns.items()}
        )


def free(n, seed, before=""):
    """Words with the frequencies of a language, in no pattern."""
    draw = Random(seed)
    words = [word(draw) for _ in range(3_000)]
    weights = [1 / rank for rank in range(1, 3_001)]
    every = iter(draw.choices(words, weights, k=30 * n))
    texts = (" ".join(next(every) for _ in range(draw.randint(4, 6 + 4 * seed))) for _ in range(n))
    return [Sample(str(i), f"{before}{text}?") for i, text in enumerate(texts)]


@pytest.mark.parametrize("before", ["", INSTRUCTION])
@pytest.mark.parametrize("kind", FRAMES)
def test_a_few_templates_are_found_and_counted(kind, before):
    [found] = templated_samples(made(FRAMES[kind], before=before), Design())
    assert f"made from {len(FRAMES[kind])} templates" in found.message


def test_the_pattern_is_named_where_no_column_tells_the_templates_apart():
    [found] = templated_samples(made(FRAMES["numbers"], level=lambda i: i % 3, row=str), Design())
    assert '"What is … plus …?"' in found.message and "Add a column" in found.message


def test_the_column_that_tells_them_apart_is_named_in_a_large_file_too():
    samples = made(FRAMES["numbers"], 8_000, level=lambda i: i % 3, kind=lambda i: i % 4, row=str)
    assert "samples.cluster=kind" in templated_samples(samples, Design())[0].message


def test_a_column_that_says_so_is_believed():
    samples = [
        Sample(str(i), one.prompt, columns={"template_id": i % 9})
        for i, one in enumerate(free(90, 3))
    ]
    assert "samples.cluster=template_id" in templated_samples(samples, Design())[0].message


def test_conversations_and_tasks_are_read_too():
    samples = (
        Sample(one.sample_id, messages=(Message("user", one.prompt),))
        for one in made(FRAMES["numbers"])
    )
    assert "in the task t " in templated_samples(samples, Design(("t", "u")))[0].message


@pytest.mark.parametrize("seed", range(6))
def test_free_text_is_left_alone_even_under_one_instruction(seed):
    assert templated_samples(free(40 * 2**seed, seed, INSTRUCTION * (seed % 2)), Design()) == []


def test_one_template_and_samples_in_groups_are_left_alone():
    assert templated_samples(made(FRAMES["numbers"][:1]), Design()) == []
    assert templated_samples(made(FRAMES["numbers"]), Design(cluster="kind")) == []
