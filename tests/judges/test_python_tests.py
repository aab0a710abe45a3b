import json

import pytest

import evenhand
from evenhand.core.errors import InputError, Unfair
from evenhand.engine import controls, score
from evenhand.judges import Sample
from evenhand.judges.reading import programs
from evenhand.judges.reading.programs import code_in, stub_in
from support.data import DATA, needs_data
from support.judging import builtin, frozen, needs_sandbox, rule, scores_of

STUB = 'import math\n\n\ndef area(r):\n    """Of a circle, rounded."""\n'
CHECK = "def check(candidate):\n    assert candidate(2) == 13\n    assert candidate(0) == 0\n"
WHOLE = "def area(r):\n    return round(math.pi * r * r)\n"
LOOP = "for _ in [1]:\n        r = r * r\n    return round(math.pi * r)"
ADD = "def add(a, b):\n    return a + b\n"


def passes(reply, prompt, cell):
    """Runs the tests' own texts here, which is far quicker than a sandbox."""
    stub, names = stub_in(prompt), {"__name__": "solution"}
    tests = programs.tests_in(cell, stub and stub.name)
    if (pieces := code_in(reply, stub, tests)) is None:
        return None
    try:
        for piece in (*pieces, tests):
            exec(compile(piece, "piece", "exec"), names)
    except Exception:
        return False
    return True


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "reply",
    [
        WHOLE,
        STUB + "    return round(math.pi * r * r)",
        "    return round(math.pi * r * r)\n",
        "return round(math.pi * r * r)",
        f"    {LOOP}",
        LOOP,
        f"    {LOOP}\n```\nThat is all.",
        f"```python\n    {LOOP}\n```",
        f"Sure.\n```python\n{WHOLE}```\nUse it so:\n```python\nprint(area(input()))\n```",
        f"```bash\npip install x\n```\n~~~Python\n{WHOLE}~~~\n```\n13\n```",
        "1. Write:\n   ```py\n   def area(r):\n       return round(math.pi * r * r)\n   ```",
        f"```python\ndef area(r):\n    return r\n```\nNo, wait:\n```python\n{WHOLE}",
        "```\ndef sq(r): return r * r\n```\n```\ndef area(r): return round(math.pi * sq(r))```",
        f"Here it is:\n\n{WHOLE}\nIt's rounded, as you asked.",
        f"from __future__ import annotations\n{WHOLE}if __name__ == '__main__':\n    input()",
    ],
)
def test_code_is_taken_from_a_fence_a_whole_function_or_a_body(reply, ending):
    assert passes(reply.replace("\n", ending), STUB.replace("\n", ending), CHECK)
    assert not passes(reply.replace("math.pi", "3").replace("\n", ending), STUB, CHECK)


@pytest.mark.parametrize("reply", ["", "I can't do that, sorry.", "def add(a, b:\n  x", "(" * 9999])
def test_a_reply_with_no_valid_code_has_none(reply):
    assert passes(reply, "Write add.", "assert add(1, 2) == 3") is None


def test_a_prompts_finished_function_is_never_the_answer():
    assert not passes("x = 1", f"Make this faster:\n```python\n{ADD}```", "assert add(1, 2) == 3")


@pytest.mark.parametrize(
    "cell",
    [
        ["assert add(1, 2) == 3", "assert add(0, 0) == 0"],
        '["assert add(1, 2) == 3"]',
        "['assert add(1, 2) == 3']",
        "def test_add():\n    assert add(1, 2) == 3",
        "def check(f):\n    assert f(1, 2) == 3\ncheck(add)",
    ],
)
def test_tests_are_run_in_each_usual_form(cell):
    assert passes(ADD, "Write add.", cell)
    assert passes(ADD.replace("+", "-"), "Write add.", cell) is False


@pytest.mark.parametrize(
    ("row", "why"),
    [
        ({}, 'no column "tests"'),
        ({"tests": ""}, "nothing in the column"),
        ({"tests": "It should add."}, "are not Python"),
        ({"tests": "x = 1"}, "assert nothing"),
        ({"tests": CHECK}, "never call it"),
        ({"tests": "def test_it(fixture):\n    assert 0"}, "nothing runs test_it"),
    ],
)
def test_tests_that_could_not_fail_are_refused_by_their_sample(row, why):
    with pytest.raises(InputError, match=f'Sample "q7" .*{why}'):
        builtin("python_tests").check_sample(Sample("q7", "Write add.", columns=row))


@needs_sandbox
def test_unittests_classes_are_run_and_its_main_is_no_early_exit():
    tests = (
        "import unittest\nclass Adds(unittest.TestCase):\n    def test_it(self):\n"
        "        self.assertEqual(add(1, 2), 3)\nif __name__ == '__main__':\n    unittest.main()"
    )
    assert rule("python_tests", ADD, row={"tests": tests}).score == 1
    wrong = rule("python_tests", ADD.replace("+", "-"), row={"tests": tests})
    assert wrong.score == 0 and "-1 != 3" in wrong.reason


@needs_sandbox
def test_a_class_that_inherits_from_one_of_the_tests_own_is_run():
    tests = (
        "import unittest\nclass Base(unittest.TestCase):\n    def test_zero(self):\n"
        "        assert add(0, 0) == 0\nclass More(Base):\n    def test_sum(self):\n"
        "        assert add(1, 2) == 3"
    )
    scores = [
        rule("python_tests", one, row={"tests": tests}).score
        for one in (ADD, ADD.replace("+", "-"))
    ]
    assert scores == [1, 0]


@needs_sandbox
def test_a_study_scores_code_in_order_and_says_which_test_failed(tmp_path):
    row = {"tests": CHECK, "entry_point": "area"}
    samples = [Sample(f"s{n}", "Write area.", columns=row) for n in range(2)]
    outputs = {"a": ["def area(r):\n    return r", f"import math\n{WHOLE}"]}
    workspace, study = frozen(tmp_path, {"name": "python_tests"}, samples, outputs)
    assert controls.run(workspace, study).can_fail
    score.run(workspace, study)
    assert [(one.score, one.reason) for one in scores_of(workspace)] == [
        (0, "AssertionError, in the tests at: assert candidate(2) == 13"),
        (1, None),
    ]


@needs_sandbox
def test_tests_that_pass_code_which_does_nothing_stop_the_run(tmp_path):
    samples = [Sample("s1", STUB, columns={"tests": "area(2)"})]
    with pytest.raises(Unfair, match=r'\(empty\).*sample "s1"'):
        controls.run(*frozen(tmp_path, {"name": "python_tests"}, samples))


@pytest.mark.slow
@needs_data
@needs_sandbox
def test_humanevals_canonical_solutions_all_pass_and_140_of_gpt_4s(tmp_path):
    lines = (DATA / "humaneval/gpt-4.jsonl").read_text(encoding="utf-8").splitlines()
    rows = [json.loads(line) | {"none": "No idea, sorry."} for line in lines]

    def table(name, *columns):
        kept = ("sample_id", "prompt", "tests")
        (path := tmp_path / f"{name}.jsonl").write_text(
            "".join(
                json.dumps({key: row[key] for key in kept} | {"repeat": n, "output": row[column]})
                + "\n"
                for row in rows
                for n, column in enumerate(columns)
            )
        )
        return path

    # Each arm's second draw is wrong, so its pass@2 is the share of its first that pass.
    arms = {name: table(name, name, "none") for name in ("canonical", "output")}
    out = tmp_path / "out"
    evenhand.compare(arms=arms, judge="python_tests", aggregate="pass_at_k", k=2, out_dir=out)
    scores = json.loads((out / "report.json").read_text())["arms"]
    assert [scores[name]["score"] * 164 for name in arms] == pytest.approx([164, 140])
