"""promptfoo's results, batch outputs, and files that hold several arms or key rows by id."""

import json

import pytest

from evenhand.config.samples import Source
from evenhand.data.results.recording import Wanted
from evenhand.models.backends.logs import read_results
from support.comparing import FIXTURES, scores, sums, write_rows


def saved(path, value):
    path.write_text(json.dumps(value, indent=2), encoding="utf-8")
    return path


def result(test, passed, column=0, provider="openai:small", **more):
    return {
        "testIdx": test,
        "promptIdx": column,
        "success": passed,
        "score": 1 if passed else 0.5,
        "failureReason": 0 if passed else 1,
        "error": None if passed else "Expected output to contain a greeting",
        "provider": {"id": provider, "label": "", "config": {"apiKey": "sk-planted"}},
        "prompt": {"raw": f"Greet {test}", "label": "Greet {{name}}"},
        "response": {"output": f"Hello {test}", "tokenUsage": {"prompt": 3, "completion": 2}},
        "testCase": {"vars": {"name": f"n{test}", "model": "T"}, "metadata": {"odd": test % 2}},
        "namedScores": {"warmth": 0.25},
        "latencyMs": 1500,
    } | more


def promptfoo(path, rows):
    return saved(path, {"evalId": "e", "results": {"version": 3, "results": rows}})


def column(right, number=0, provider="openai:small"):
    return [result(i, i < right, number, provider) for i in range(10)]


def test_a_failed_assertion_is_a_wrong_answer_and_a_failed_call_is_not(compare, tmp_path):
    old = promptfoo(tmp_path / "old.json", column(10))
    new = promptfoo(tmp_path / "new.json", column(7))
    ran = compare("--breakdown=odd", old=old, new=new)
    assert (ran.scores, ran.counts("new")) == ([1, 0.7], {"ok": 10})
    assert "sk-planted" not in (ran.folder / "report.html").read_text(encoding="utf-8")
    assert compare("--score=score", old=old, new=new).scores == [1, 0.85]
    assert compare("--score=warmth", old=old, new=new).scores == [0.25, 0.25]
    lost = result(9, False, failureReason=2, error="Rate limit", response=None)
    ran = compare(old=old, new=promptfoo(new, [*column(7)[:9], lost]))
    assert ran.counts("new") == {"ok": 9, "error": 1}


def test_promptfoos_lines_and_its_older_layout_are_read(compare, tmp_path):
    unnumbered = [
        {key: value for key, value in row.items() if not key.endswith(("Idx", "Reason"))}
        for row in column(6)
    ]
    old = saved(tmp_path / "old.json", {"version": 2, "results": unnumbered})
    ran = compare(old=old, new=column(8)[::-1])
    assert (ran.scores, ran.report["n_common"]) == ([0.6, 0.8], 10)


def test_a_test_that_promptfoo_repeated_is_one_sample(compare, tmp_path):
    rows = [result(i // 2, i % 4 > 0) | {"testIdx": i} for i in range(8)]
    ran = compare(a=promptfoo(tmp_path / "a.json", rows), b=rows)
    assert (ran.report["n_common"], ran.scores[0]) == (4, 0.75)


def test_other_tests_under_the_same_numbers_are_a_mismatch(compare):
    moved = [row | {"testIdx": 9 - row["testIdx"]} for row in column(5)]
    assert "input_mismatch" in compare(a=column(5), b=moved).codes
    named = compare("--columns=sample_id=testCase.vars.name", a=column(5), b=moved)
    assert named.counts("b") == {"ok": 10}


def test_each_provider_and_prompt_of_one_file_can_be_an_arm(compare, tmp_path):
    rows = [*column(9, 1, "openai:large"), *column(4, 0)]
    path = promptfoo(tmp_path / "all.json", rows)
    in_turn = compare(old=path, new=path)
    assert in_turn.scores == [0.4, 0.9] and "new is openai:large" in in_turn.out
    assert compare(large=path, small=path).scores == [0.9, 0.4]
    flags = ("--where=a:promptIdx=1", "--where=b:provider.id=openai:small")
    assert compare(*flags, a=path, b=path).scores == [0.9, 0.4]
    assert compare(large=path, other=path).refused("--where large:promptIdx=", "openai:small")
    promptfoo(path, [*rows, *column(1, 2, "echo")])
    assert compare(old=path, new=path).refused("3 pairs", "promptIdx=2: echo")


def chat(text, ending="stop", **message):
    choice = {"message": {"role": "assistant", "content": text} | message, "finish_reason": ending}
    usage = {"prompt_tokens": 9, "completion_tokens": 2}
    return openai({"model": "m", "created": 1_700_000_000, "choices": [choice], "usage": usage})


def openai(body, status=200):
    return {"response": {"status_code": status, "body": body}, "error": None}


def responses(text, cut=None, part="output_text"):
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Maybe 5."}]}
    content = {"type": part, "refusal" if part == "refusal" else "text": text}
    return openai(
        {
            "output": [thought, {"type": "message", "content": [content]}],
            "incomplete_details": cut and {"reason": cut},
            "usage": {"input_tokens": 9, "output_tokens": 2},
            "error": None,
        }
    )


def anthropic(text, ending="end_turn"):
    searched = {"type": "web_search_tool_result", "content": {"error_code": "unavailable"}}
    message = {
        "content": [
            {"type": "thinking", "thinking": "Maybe 5."},
            searched,
            {"type": "text", "text": text},
        ],
        "stop_reason": ending,
        "usage": {"input_tokens": 4, "cache_read_input_tokens": 5, "output_tokens": 2},
    }
    return {"result": {"type": "succeeded", "message": message}}


def batch(make, **odd):
    rows = {each["sample_id"]: make(each["reference"]) for each in sums(4)} | odd
    return [{"custom_id": name} | row for name, row in rows.items()]


@pytest.mark.parametrize("make", [responses, anthropic])
def test_a_batch_needs_no_columns(compare, make):
    ran = compare(samples=sums(4), a=batch(chat), b=batch(make)[::-1])
    assert ran.scores == [1, 1]
    assert [arm["cost"]["usage"]["input_tokens"] for arm in ran.report["arms"].values()] == [36, 36]


@pytest.mark.parametrize(
    ("row", "status"),
    [
        (chat("First, add 1", "length"), "invalid_output"),
        (chat(None, refusal="No."), "refused"),
        (chat("", "content_filter"), "content_filter"),
        (openai({"error": {"message": "Too long."}}, 400), "error"),
        (openai(None, "500"), "error"),
        ({"response": None, "error": {"code": "batch_expired"}}, "error"),
        (responses("First, add 1", "max_output_tokens"), "invalid_output"),
        (responses("No.", part="refusal"), "refused"),
        (anthropic("First, add 1", "max_tokens"), "invalid_output"),
        (anthropic("Searching for 11", "pause_turn"), "error"),
        (anthropic("", "refusal"), "content_filter"),
        (openai({"error": {"code": "content_filter"}}, 400), "content_filter"),
        ({"result": {"type": "errored", "error": {"error": {"message": "Busy."}}}}, "error"),
        ({"result": {"type": "expired"}}, "error"),
    ],
)
def test_a_request_of_a_batch_that_gave_no_answer_is_not_a_wrong_one(compare, row, status):
    ran = compare("--judge=number", samples=sums(4), a=batch(chat), b=batch(chat, q1=row))
    assert ran.counts("b") == {"ok": 3, status: 1}


def test_columns_that_lead_into_a_batch_still_do(compare):
    flags = ("results:sample_id=custom_id", "output=response.body.choices.0.message.content")
    cut = batch(chat, q2=chat("22 or", "length"))
    ran = compare(*(f"--columns={flag}" for flag in flags), samples=sums(4), a=batch(chat), b=cut)
    assert (ran.scores, ran.counts("b")) == ([1, 1], {"ok": 3, "invalid_output": 1})


def test_several_choices_of_a_request_are_repeats(compare):
    def twice(text):
        return openai({"choices": [{"text": text}, {"text": "0"}]})

    assert compare(samples=sums(4), a=batch(chat), b=batch(twice)).scores == [1, 0.5]


def test_a_batchs_requests_are_not_its_output(compare):
    asked = batch(lambda _: {"method": "POST", "body": {"model": "m"}})
    assert compare(samples=sums(4), a=batch(chat), b=asked).refused("batch's requests")


@pytest.fixture
def long_table(tmp_path):
    rows = [("old", "1100"), ("new", "1110"), ("third", "0000")]
    lines = (f"{arm};{i};{mark}" for arm, marks in rows for i, mark in enumerate(marks))
    path = tmp_path / "all.csv"
    path.write_text("\n".join(["Model Name;sample_id;score", *lines]), encoding="utf-8")
    return path


def test_arms_in_one_table_are_found_by_their_names_or_chosen(compare, long_table):
    ran = compare(new=long_table, old=long_table)
    assert ran.scores == [0.75, 0.5] and "whose Model Name is its name" in ran.out
    flags = ("--where=a:model_name=third", "--where=b:Model Name=old")
    assert compare(*flags, a=long_table, b=long_table).scores == [0, 0.5]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["a:modell=old"], ['no column "modell"']),
        (["a:Model Name=olde"], ['Did you mean "old"']),
        (["a:Model Name=third", "score=1"], ["all these values"]),
        (["c:score=1"], ['"c" names no file']),
        (["samples:score=1"], ['"samples" names no file']),
    ],
)
def test_rows_that_cannot_be_chosen_are_named(compare, long_table, flags, words):
    flags = [f"--where={flag}" for flag in flags]
    assert compare(*flags, a=long_table, b=long_table).refused(*words)


def test_a_log_has_no_rows_to_choose(compare):
    log = FIXTURES / "inspect" / "steady.eval"
    assert compare("--where=odd=1", a=log, b=log).refused("a tool's log")


def test_rows_keyed_by_id_and_bare_answers_keyed_by_id(compare, tmp_path):
    keyed = saved(tmp_path / "a.json", {f"k{i}": {"n": f"q{i}", "ok": i > 1} for i in range(1, 5)})
    other = write_rows(tmp_path / "b.jsonl", scores([1, 0, 0, 0]))
    flags = ("--columns=a:sample_id=n", "--columns=a:score=ok")
    assert compare(*flags, a=keyed, b=other).scores == [0.75, 0.25]
    bare = saved(tmp_path / "c.json", {"q1": "11", "q2": "22", "q3": "33", "q4": "0"})
    assert compare(samples=sums(4), a=bare, b=batch(chat)).scores == [0.75, 1]


def test_results_with_no_header_are_read_by_position(compare, tmp_path):
    (path := tmp_path / "a.csv").write_text("q1,1\nq2,0\nq3,0\nq4,0\n", encoding="utf-8")
    assert compare(a=path, b=path).refused("no header", "sample_id=column_1")
    flags = ("--columns=sample_id=column_1", "--score=column_2")
    assert compare(*flags, a=path, b=path).scores == [0.25, 0.25]


def test_a_cached_or_unpriced_reply_has_no_known_cost(tmp_path):
    cached = {"output": "Hello", "cached": True}
    rows = [result(0, True, cost=0.5), result(1, True, cost=0)]
    rows += [result(2, True, cost=0, response=cached), result(3, True, cost=1, response=cached)]
    assert [row.cost_usd for row in rows_of(tmp_path, rows)] == [0.5, None, None, None]


def rows_of(folder, rows, **options):
    source = Source(path=str(write_rows(folder / "rows.jsonl", rows)))
    return list(read_results(Wanted(source=source, **options)).rows())


@pytest.mark.parametrize(
    "part",
    [
        {"reason": "The grader is down", "metadata": {"graderError": True}},
        {"reason": "Custom function threw error: x is not defined"},
        {"componentResults": [{"reason": "Python code execution failed: no module"}]},
    ],
)
def test_a_grader_that_broke_gave_no_ruling(compare, tmp_path, part):
    broke = result(9, False, gradingResult={"componentResults": [{"reason": "Fine"}, part]})
    assert compare(a=column(5), b=[*column(5)[:9], broke]).counts("b") == {"ok": 9, "error": 1}
    assert rows_of(tmp_path, [broke], with_scores=False)[0].reason is None


@pytest.mark.parametrize(
    ("first", "second", "differs"),
    [
        ({"temperature": 0}, {"temperature": 1}, "temperature"),
        ({}, {"generationConfig": {"maxOutputTokens": 5}}, "max_tokens"),
        ({"seed": 1, "apiKey": "sk-one"}, {"seed": 1, "apiKey": "sk-two"}, None),
    ],
)
def test_the_parameters_of_promptfoos_providers_are_audited(
    compare, tmp_path, first, second, differs
):
    providers = [{"id": "openai:small", "config": first}, {"openai:chat:small": {"config": second}}]
    results = {"results": [*column(5), *column(5, 1)]}
    file = {"evalId": "e", "results": results, "config": {"providers": providers}}
    path = saved(tmp_path / "all.json", file)
    ran = compare(a=path, b=path)
    assert ("undeclared_difference" in ran.codes) == bool(differs)
    assert (differs or "") in ran.out and "sk-" not in json.dumps(ran.report)


def test_a_label_outranks_another_providers_id(compare, tmp_path):
    rows = [row | {"provider": {"id": "openai:new", "label": "old"}} for row in column(4)]
    rows += [row | {"provider": {"id": "openai:next", "label": "new"}} for row in column(9, 1)]
    path = promptfoo(tmp_path / "all.json", rows)
    assert compare(new=path, old=path).scores == [0.9, 0.4]


def test_a_run_with_no_assertions_has_no_scores(compare):
    rows = [row | {"gradingResult": {"reason": "No assertions"}} for row in column(10)]
    assert compare(a=rows, b=rows).refused("no assertions", "--judge")
    samples = [{"sample_id": n, "prompt": f"Greet {n}", "reference": str(n)} for n in range(10)]
    assert compare("--judge=number", samples=samples, a=rows, b=rows).scores == [1, 1]


def test_promptfoos_csv_is_refused_with_the_way_to_its_json(compare, tmp_path):
    (path := tmp_path / "a.csv").write_text("n,[echo] Say {{n}}\n1,[PASS] 1\n", encoding="utf-8")
    assert compare(a=path, b=path).refused("promptfoo's CSV", "--output results.json")


def test_a_batchs_reply_is_read_as_in_a_live_call(tmp_path):
    remarked, thought = responses("11"), anthropic("11")
    remark = {"type": "message", "phase": "commentary", "content": [{"text": "Adding 5."}]}
    remarked["response"]["body"]["output"].insert(0, remark)
    thought["result"]["message"]["usage"]["output_tokens_details"] = {"thinking_tokens": 1}
    rows = rows_of(tmp_path, [{"custom_id": "a"} | remarked, {"custom_id": "b"} | thought])
    assert [(row.output, row.thinking_tokens) for row in rows] == [("11", None), ("11", 1)]


def test_the_parameters_that_a_response_repeats_are_kept(tmp_path):
    row = {"custom_id": "a"} | responses("11")
    echoed = {"temperature": 1, "max_output_tokens": 50, "reasoning": {"effort": "low"}}
    row["response"]["body"] |= echoed | {"top_p": None}
    assert rows_of(tmp_path, [row])[0].params == {
        "temperature": 1,
        "max_tokens": 50,
        "think": "low",
    }
