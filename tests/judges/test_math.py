from concurrent.futures import ThreadPoolExecutor

import pytest

from evenhand.config.study import Failures
from evenhand.core.errors import InputError
from evenhand.judges import Sample
from evenhand.judges.scoring import Scorer
from support.controlled import failed_controls
from support.judging import builtin, rule, samples_of, scored

pytest.importorskip("math_verify", reason="the extra `math` is not installed")

STYLES = [
    "@",
    "$@$",
    "The answer is @.",
    r"With $n = 9$ we find \[ \boxed{@} \] after 2 steps.",
    r"First $y = 8$. So the value is \(@\).",
    "The answer is $77$. Wait, no, it is $@$.",
    "Final Answer: The final answer is $@$. I hope it is correct.",
]


@pytest.mark.parametrize(
    ("reference", "right", "wrong"),
    [
        (r"\sqrt{7}", ["sqrt(7)", "√7", r"\frac{7}{\sqrt{7}}"], ["7", "2.6"]),
        (r"4\pi", ["4π", "4*pi", r"\pi \cdot 4"], ["4", r"\frac{\pi}{4}"]),
        ("3^{50}", ["9^{25}", "3**50"], ["3^{51}"]),
        ("5", ["5.0", "x = 5", r"5\text{ cm}", r"5^\circ"], [r"2\sqrt{5}", r"\pm 5", "5t", "5i"]),
        ("10", ["1e1"], [r"10\%", "10%", r"\frac{\pi}{10}"]),
        ("0.1", [r"10\%", r"\frac{1}{10}"], ["0.1000001"]),
        (r"\frac{7}{3}", ["2 1/3", "2.333333"], ["2.33"]),
        ("1200", ["1,200", "1{,}200"], ["1.2"]),
        ("x^2 - 1", ["(x - 1)(x + 1)", "x² − 1"], ["x^2 + 1"]),
        ("(1, 2]", [r"\left(1,2\right]"], ["[1, 2]"]),
        ("1, 2", ["2, 1"], ["1", "1.2"]),
    ],
)
def test_no_style_moves_the_score_of_a_formula(reference, right, wrong):
    for style in STYLES:
        for formula in right + wrong:
            ruling = rule("math", text := style.replace("@", formula), reference)
            assert (ruling.score, ruling.read) == (formula in right, formula), text


@pytest.mark.parametrize(
    ("text", "reference", "score"),
    [
        ("The answer is $2$ or $3$.", "3", None),
        ("The answer is 2 or 3.", "3", None),
        (r"\boxed{2} \boxed{3}", "3", None),
        ("The roots are $x = 3$ or $x = 2$.", "2, 3", 1),
        (r"The answer is $\frac{1}{2}$ or $0.5$.", "1/2", 1),
        ("It costs $5 now and $3 later, so the answer is $8.", "8", 1),
        ("The function is even.", r"\text{even}", 1),
        ("The function is odd.", r"\text{even}", 0),
        ("3", r"Add them: $1 + 2 = \boxed{3}$.", 1),
        (r"\boxed{1 2}", "3", 0),
        ("0.00000009", r"\sqrt{3}/10^{8}", 0),
        ("I cannot tell.", "3", None),
        (r"\boxed{" + "1+" * 600 + "1}", "3", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_it_reads_what_the_reply_commits_to(text, reference, score):
    assert rule("math", text, reference).score == score


def test_a_question_that_holds_its_own_answer_fails_no_control(tmp_path):
    asked = [(r"Compute $\binom{5}{2}$.", "10"), (r"What is $\sqrt{8}$?", r"2\sqrt{2}")]
    assert failed_controls(builtin("math"), samples_of(asked), tmp_path) == []


def test_a_timeout_is_the_judges_failure_even_off_the_main_thread():
    scorer = Scorer(builtin("math", timeout_s=0.3), failures=Failures(unparsable="wrong"))
    with ThreadPoolExecutor(1) as pool:
        row = pool.submit(scored, scorer, Sample("s", None, "2"), "9^{9^{9^{9}}} + 1").result()
        assert (row.status, row.score) == ("error", None) and "timeout_s" in row.reason
        assert pool.submit(rule, "math", r"\sqrt{4}", "2").result().score == 1


def test_it_says_what_it_needs(monkeypatch):
    with pytest.raises(InputError, match=r"samples\.extract"):
        rule("math", "1", "Add one. " * 200)
    monkeypatch.setattr("evenhand.judges.builtin.math.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"evenhand\[math\]"):
        rule("math", "1", "1")
