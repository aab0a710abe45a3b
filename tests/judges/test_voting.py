import pytest

from evenhand.config.judge import Judge
from evenhand.core.errors import InputError
from evenhand.core.records.messages import ToolCall
from evenhand.judges import Reply, Sample
from evenhand.judges.voting import load_reader


@pytest.mark.parametrize(
    ("judge", "texts", "answers"),
    [
        (
            {"name": "number"},
            ["It is $18.00.", "17", "So 18", "Hm."],
            ["18.00", "17", "18.00", None],
        ),
        ({"name": "label", "labels": ["spam", "ham"]}, ["It is Ham.", "x"], ["ham", None]),
        ({"name": "qa_f1"}, ["The Andes.", "andes", ""], ["andes", "andes", None]),
        ({"name": "exact", "ignore_case": True}, ['{"answer": "Lima"}', " LIMA"], ["lima"] * 2),
        (
            {"name": "exact"},
            ['{"b": [7.0], "a": 1}', '```json\n{"a":1,\n"b":[7]}\n```', '{"a": true, "b": [7.5]}'],
            ['{"a":1,"b":[7]}', '{"a":1,"b":[7]}', '{"a":true,"b":[7.5]}'],
        ),
        ({"_target_": "study.judges.mine"}, ["a  b", "A b"], ["a b", "A b"]),
    ],
)
def test_answers_that_the_judge_holds_equal_are_one_whatever_the_reference(judge, texts, answers):
    read = load_reader(Judge.model_validate(judge))
    for reference in (None, "17"):
        assert read(Sample("s", reference=reference), list(map(Reply, texts))) == answers


@pytest.mark.parametrize("ordered", [False, True])
def test_tool_calls_are_one_answer_where_the_judge_takes_either(ordered):
    find, as_float, stop = (
        ToolCall("", *one) for one in [("f", {"n": 7}), ("f", {"n": 7.0}), ("s", {})]
    )
    replies = [Reply(tool_calls=one) for one in [(find, stop), (as_float, stop), (stop, find)]]
    first, same, turned = load_reader(Judge(name="tool_call", ordered=ordered))(Sample(), replies)
    assert first == same and (first != turned) == ordered


def test_labels_come_from_the_choices_or_must_be_listed():
    read = load_reader(Judge(name="label"))
    exam = Sample("s", columns={"choices": {"A": "red", "B": "green"}})
    assert read(exam, [Reply("green"), Reply("Answer: B")]) == ["B", "B"]
    with pytest.raises(InputError, match="labels is missing"):
        read(Sample("s"), [Reply("green")])
