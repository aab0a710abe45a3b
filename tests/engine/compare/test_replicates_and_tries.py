"""`compare` with replicates, tries, corpus metrics and tool calls."""

import json

import pytest

from support.comparing import answers, scores, sums, write_rows
from support.logged import assistant, user


def table(right, column="seed", values=(0, 1, 2)):
    return [
        {"sample_id": f"q{i}", column: value, "score": int(right(i, k))}
        for k, value in enumerate(values)
        for i in range(60)
    ]


def old(i, k):
    return (7 * i + 3 * k) % 11 < 6


def new(i, k):
    return (7 * i + 2 * k) % 11 < 7 + k


@pytest.mark.parametrize("column", ["seed", "repeat", "prompt", "model"])
@pytest.mark.parametrize(
    ("flag", "interval"),
    [("--replicates", [-0.0413, 0.4079]), ("--shared-replicates", [-0.0237, 0.3903])],
)
def test_known_answers_whatever_the_column_is_called(compare, flag, interval, column):
    ran = compare(flag, column, old=table(old, column), new=table(new, column)[::-1])
    (found,) = ran.report["comparisons"]
    assert found["interval"] == pytest.approx(interval, abs=1e-4) and ran.codes == set()
    assert ran.report["arms"]["new"]["replicates"]["n"] == 3


@pytest.mark.parametrize(
    ("column", "values"),
    [("seed", (13, 42, 7)), ("Run", (1, 2)), ("checkpoint", "abc"), ("Variante", ("kurz", "lang"))],
)
def test_a_column_that_tells_rows_apart_must_be_named(compare, column, values):
    arms = {"old": table(old, column, values), "new": table(new, column, values)}
    arms["old"].append(arms["old"][0])
    ways = (f"--replicates {column}", f"--shared-replicates {column}", f"repeat={column}")
    compare(**arms).refused(*ways)
    assert compare("--where", f"{column}={values[0]}", **arms).codes == set()


@pytest.mark.parametrize("column", ["seed", "Seed", "run"])
def test_such_rows_may_be_repeats(compare, column):
    arms = {"old": table(old, column, (13, 42, 7)), "new": table(new, column, (13, 42, 7))}
    ran = compare("--columns", f"repeat={column}", **arms)
    means = [sum(row["score"] for row in rows) / 180 for rows in arms.values()]
    assert ran.scores == pytest.approx(means) and ran.codes == set()


def test_a_second_such_column_is_not_lost_either(compare):
    rows = [row | {"wording": word} for word in "ab" for row in table(old if word < "b" else new)]
    compare(old=rows, new=rows).refused('"seed" tells apart')
    compare("--replicates", "seed", old=rows, new=rows).refused('"wording"', "holds both")


@pytest.mark.parametrize(("column", "n"), [("attempt", 120), ("finished_at", 120), ("run", 75)])
def test_of_rows_that_were_run_again_the_last_counts(compare, column, n):
    rows = [row | {"model": "m", "took": i} for i, row in enumerate(table(new, column)[:n])]
    ran = compare(old=scores([0, 1] * 30), new=rows[1:60] + rows[61:])
    assert "conflicting_rows" in ran.codes


def test_a_logs_last_turn_is_the_reference(compare):
    logs = [
        {
            "sample_id": row["sample_id"],
            "messages": [user(row["prompt"]), assistant(row["reference"])],
        }
        for row in sums()
    ]
    flags, arms = ("--last-turn", "reference"), {"old": answers(20), "new": answers(30)}
    assert compare(*flags, "--judge", "exact", samples=logs, **arms).scores == [0.5, 0.75]
    compare(*flags, **arms).refused("Give that file too")


def test_one_file_may_hold_all_arms_and_one_of_them_no_replicates(compare, tmp_path):
    rows = [row | {"arm": "old"} for row in table(old, values=[None])]
    rows += [row | {"arm": "new"} for row in table(new, values=(10, 9, 2))]
    path = write_rows(tmp_path / "all.jsonl", rows)
    ran = compare("--replicates", "seed", old=path, new=path)
    assert ran.report["arms"]["new"]["replicates"]["names"] == ["2", "9", "10"]
    assert 'no replicates by "seed" in old' in ran.out and ran.codes == set()


@pytest.mark.parametrize(
    ("values", "flags", "said"),
    [
        ((0, 1, 2), ["--replicates", "sed"], 'a column "sed" with two values'),
        ((0, 1, None), ["--replicates", "seed"], '"seed" is blank'),
        ((0, 1, 5), ["--shared-replicates", "seed"], 'new has the seed "5", and old does not'),
        (range(101), ["--replicates", "seed"], "over 100 values"),
        ((0, 1), ["--replicates", "seed", "--shared-replicates", "seed"], "not both"),
        ((0, 1), ["--tries", "0"], "--tries 0"),
        ((0, 1), ["--length-counts"], "is for a pairwise judge"),
        ((0, 1), ["--aggregate", "bleu", "--score", "score"], "worked out from the outputs"),
    ],
)
def test_what_cannot_work_is_refused(compare, values, flags, said):
    compare(*flags, old=table(old), new=table(new, values=values)).refused(said)


def test_a_win_that_one_try_shows_may_not_stand_after_twenty(compare):
    arms = {"old": scores([0] * 7 + [1] * 33), "new": scores([1] * 40)}
    assert compare(**arms).report["decision"]["choose"] == "new"
    report = compare("--tries", "20", **arms).report
    assert report["tries"] == 20 and report["decision"]["choose"] != "new"


def test_macro_f1_needs_no_judge_to_be_named(compare):
    names = ["cat", "dog", "owl"]
    samples = [{"sample_id": f"q{i}", "reference": names[i % 3]} for i in range(60)]
    arms = {
        arm: [{"sample_id": f"q{i}", "output": names[i % 3 if i % n else 0]} for i in range(60)]
        for arm, n in (("old", 2), ("new", 5))
    }
    ran = compare("--aggregate", "macro_f1", samples=samples, **arms)
    assert ran.scores == pytest.approx([0.6667, 0.8704], abs=1e-4)


def openai_call(n):
    arguments = json.dumps({"n": n})
    return [{"id": "c", "type": "function", "function": {"name": "pay", "arguments": arguments}}]


@pytest.mark.parametrize(
    "reply",
    [
        lambda n: {"tool_calls": openai_call(n)},
        lambda n: {"output": "", "tool_calls": json.dumps(openai_call(n))},
        lambda n: {"output": None, "tool_calls": [{"name": "pay", "input": {"n": n}}]},
        lambda n: {"output": {"role": "assistant", "content": None, "tool_calls": openai_call(n)}},
    ],
)
def test_tool_calls_are_an_answer_in_any_form(compare, reply):
    samples = [
        row | {"reference": [{"name": "pay", "arguments": {"n": n}}]}
        for n, row in enumerate(sums(8))
    ]
    rows = [{"sample_id": f"q{n + 1}", **reply(min(n, 5))} for n in range(8)]
    ran = compare("--judge", "tool_call", samples=samples, new=rows)
    assert ran.scores == [0.75] and ran.counts("new")["ok"] == 8


def test_a_column_of_that_name_with_no_calls_matters_only_where_it_is_all_that_a_row_has(compare):
    assert compare(samples=sums(), new=answers(30, tool_calls=2)).scores == [0.75]
    broken = [{"sample_id": "q1", "tool_calls": '[{"name": "pay"'}]
    compare(samples=sums(), new=broken).refused("holds no calls")
