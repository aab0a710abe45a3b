import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.config.study import Failures
from evenhand.core.records.calls import Completion
from evenhand.core.records.messages import ToolCall
from evenhand.core.records.rows import Row
from evenhand.models.wire.status import as_kept, as_recorded, under_policy
from evenhand.models.wire.thinking import set_aside
from support.calling import Pretend, pretend_run
from support.comparing import answers, sums
from support.wire import openai, parse

TO_FINAL = "<|end|><|start|>assistant<|channel|>final<|message|>"
ANALYSIS = "<|channel|>analysis<|message|>"
# What stands before the thinking, between it and the answer, and after the answer.
MARKS = [
    ("<think>", "</think>", ""),
    ("\n<thinking>\n", "\n</thinking>\n\n", ""),
    ("<Thought>", "</Thought>", ""),
    ("<reasoning>", "</reasoning>", ""),
    ("<seed:think>", "</seed:think>", ""),
    ("<mm:think>", "</mm:think>", ""),
    ("[THINK]", "[/THINK]", ""),
    ("◁think▷", "◁/think▷", ""),
    ("<|channel>thought\n", "<channel|>", "<turn|>\n"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>\n<|begin_of_solution|>", "\n<|end_of_solution|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>", ""),
    (ANALYSIS, TO_FINAL, "<|return|>"),
    (f"<|start|>assistant{ANALYSIS}", TO_FINAL, ""),
    (ANALYSIS, TO_FINAL.replace("final", "final <|constrain|>json"), ""),
    ("analysis", "assistantfinal", ""),
    (" to=self<|message|>", "<|eom|><|start|>assistant to=user<|message|>", "<|eot|>"),
]
NEED_BOTH_ENDS = [
    (ANALYSIS, "<|end|>", ""),
    ("<unused94>thought\n", "<unused95>", ""),
    ("Here is my thought process:\n", "\nHere is my response:\n", ""),
    ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]", "[END FINAL RESPONSE]<|end|>"),
]
THOUGHT = "Twelve, or else thirteen."


def by_every_way(text, truncated=False):
    """Live, recorded, and from a journal that kept the text whole."""
    replies = [
        parse("generic", openai("length" if truncated else "stop", text)).completion,
        as_recorded(Row(sample_id="s", output=text, truncated=truncated)),
        as_kept(Completion(status="ok", output=text, truncated=truncated)),
    ]
    [same] = {(one.status, one.reason, one.output, one.thinking) for one in replies}
    assert all(as_kept(one) == one for one in replies)
    return same


@pytest.mark.parametrize(("before", "between", "after"), MARKS + NEED_BOTH_ENDS)
def test_thinking_is_set_aside_under_each_mark(before, between, after):
    assert by_every_way(f"{before}{THOUGHT}{between}14{after}") == ("ok", None, "14", THOUGHT)
    assert by_every_way(f"{before}{between}14{after}") == ("ok", None, "14", "")


@pytest.mark.parametrize(("before", "between", "after"), MARKS)
def test_thinking_may_have_opened_in_the_prompt_or_be_cut_off(before, between, after):
    assert by_every_way(f"{THOUGHT}{between}14{after}") == ("ok", None, "14", THOUGHT)
    status, reason, output, thinking = by_every_way(before + THOUGHT, truncated=True)
    assert (status, output, thinking) == ("invalid_output", "", THOUGHT)
    assert reason.startswith("thinking_only")


def test_several_thoughts_before_the_answer_are_all_set_aside():
    aside = "<|end|><|start|>assistant<|channel|>commentary<|message|>"
    assert set_aside(f"{ANALYSIS}a{aside}b{TO_FINAL}14") == ("14", "a\nb")
    assert set_aside("<think>b</think>\n[THINK]c[/THINK]14", "a") == ("14", "a\nb\nc")


@pytest.mark.parametrize(
    "text",
    [
        "analysis of variance",
        "analysisResult = run()",
        "The token assistantfinal starts its answer.",
        "Here is my thought process: 7 and 7 make 14.",
        "Sure. Here is my response: 14",
        "Write <thinking>first</thinking>, then answer.",
        "Mistral ends it with `[/THINK]`.",
        'Close with "</thought>".',
        "<p>14</p>",
        "14<|end|>",
    ],
)
def test_an_answer_that_only_looks_like_it_is_untouched(text):
    assert by_every_way(text) == ("ok", None, text, "")


def test_tags_that_a_prompt_may_ask_for_stay_for_the_judge():
    assert set_aside("<think>a</think><answer>14</answer>")[0] == "<answer>14</answer>"


def test_a_kept_turn_with_tool_calls_keeps_the_text_that_was_sent_back():
    turn = Completion(status="ok", output="[THINK]a[/THINK]", tool_calls=(ToolCall("c", "f", {}),))
    assert as_kept(turn) == turn


PIECES = sorted({piece for mark in MARKS + NEED_BOTH_ENDS for piece in mark} | set("a \n`"))


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=6).map("".join), min_size=20))
def test_a_second_pass_changes_nothing(texts):
    for text in texts:
        once = set_aside(text)
        assert once[0] in text
        assert set_aside(*once) == once


def test_a_journal_that_holds_the_marks_replays_without_them(tmp_path, monkeypatch):
    server = Pretend(lambda call: "[THINK]Say 5.[/THINK]14")
    with monkeypatch.context() as earlier:
        earlier.setattr("evenhand.models.wire.status.set_aside", lambda *both: both)
        assert pretend_run(tmp_path, server, 1)[0].thinking == ""
    done = under_policy(pretend_run(tmp_path, server, 1)[0], Failures())
    assert (done.output, done.thinking, len(server.calls)) == ("14", "Say 5.", 1)


def test_compare_scores_the_answer_and_not_the_thinking(compare):
    marks = MARKS + NEED_BOTH_ENDS
    plain = answers(len(marks), len(marks))
    marked = [
        row | {"output": f"{before}Say 5.{between}{row['output']}{after}"}
        for row, (before, between, after) in zip(plain, marks, strict=True)
    ]
    ran = compare("--judge=exact", samples=sums(len(marks)), plain=plain, marked=marked)
    assert ran.scores == [1, 1]
