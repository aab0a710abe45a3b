import json

import pytest

from evenhand.core.errors import InputError
from evenhand.core.records.results import Result, Step
from evenhand.core.tool_calls import calls_in
from evenhand.engine import controls, score
from evenhand.judges import Reply, Sample
from support.judging import builtin, frozen, rule, scores_of

FIND = {"name": "find", "arguments": {"order": 7, "all": True}}
REFUND = {"name": "refund", "arguments": {"order": 7}}
OPENAI = {"type": "function", "function": {"name": "refund", "arguments": '{"order": 7}'}}


@pytest.mark.parametrize(
    ("made", "reference", "options", "right"),
    [
        ([REFUND, FIND], [FIND, REFUND], {}, True),
        ([REFUND, FIND], [FIND, REFUND], {"ordered": True}, False),
        ([FIND, REFUND], [REFUND], {}, False),
        ([FIND, REFUND], [REFUND], {"allow_extra": True}, True),
        ([REFUND, FIND, REFUND], [FIND, REFUND], {"allow_extra": True, "ordered": True}, True),
        ([REFUND], [REFUND, REFUND], {}, False),
        ([REFUND], json.dumps([OPENAI]), {}, True),
        ([REFUND], repr([REFUND]), {}, True),
        ([REFUND], {"type": "tool_use", "name": "refund", "input": {"order": 7}}, {}, True),
        ([{"name": "refund", "arguments": {"order": "7"}}], [REFUND], {}, False),
        ([{"name": "find", "arguments": {"order": 7, "all": 1}}], [FIND], {}, False),
        ([{"name": "ping", "arguments": "{"}], [{"name": "ping"}], {}, False),
        ([], "Which order?", {}, True),
        ([], None, {}, True),
        ([FIND], [], {"allow_extra": True}, False),
        ([], [FIND], {}, False),
    ],
)
def test_calls_are_compared_by_name_and_parsed_arguments(made, reference, options, right):
    reply = Reply(tool_calls=calls_in(made))
    ruling = builtin("tool_call", **options).rule(Sample("s", reference=reference), reply)
    assert (ruling.score, bool(ruling.reason)) == (right, not right)


def test_an_agent_is_judged_by_the_calls_that_it_ran():
    reply = Reply("Done.", steps=(Step("action", tool_calls=calls_in([REFUND])),))
    assert builtin("tool_call").rule(Sample("s", reference=[REFUND]), reply).score == 1


@pytest.mark.parametrize(
    "reference", [json.dumps([REFUND])[:-3], [{"name": "refund", "arguments": "{order"}]]
)
def test_a_broken_reference_is_not_taken_to_ask_for_no_call(reference):
    with pytest.raises(InputError, match='Sample "s" cannot be judged'):
        rule("tool_call", "", reference)


def test_samples_that_all_lack_a_reference_are_refused():
    with pytest.raises(InputError, match="needs references"):
        builtin("tool_call").for_samples([Sample("s", "Hi")])


def test_a_reply_of_only_calls_is_judged_by_every_judge_whatever_extract_says(tmp_path):
    samples = [Sample("s1", "Refund 7.", [REFUND]), Sample("s2", "Hi.", "Hello.")]
    calls = calls_in([REFUND])
    rows = [Result(sample_id=one.sample_id, status="ok", tool_calls=calls) for one in samples]
    also = {"again": {"judge": {"name": "tool_call", "ordered": True}}}
    made = frozen(tmp_path, {"name": "tool_call"}, samples, {"a": rows}, "A: (.*)", secondary=also)
    kinds = {(one.kind, one.total) for one in controls.run(*made).outcomes}
    assert kinds >= {("reference", 2), ("call_changed", 2), ("empty", 1)}
    score.run(*made)
    first, second = scores_of(made[0])
    assert (first.score, first.secondary, second.score) == (1, {"again": 1}, 0)
    assert second.secondary_reasons == {"again": 'refund({"order":7}) was not asked for'}
