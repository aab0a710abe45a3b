"""Past a limit the refusal is quick and names the cause. Each command runs under a cap."""

import pytest

from support.comparing import answers, sums

CAPPED = ("bash", "-c", 'ulimit -v 4000000 -t 40; exec timeout 90 evenhand "$@"', "--")
LOOPS = "{% for a in range(99999) %}{% for b in range(99999) %}BODY{% endfor %}{% endfor %}"
BACKTRACKS = "(a+)+b"


def comparing(study, *flags, output="1", **fields):
    study.write_rows("samples.jsonl", sums())
    study.write_rows("old.jsonl", answers(20))
    study.write_rows(
        "new.jsonl", [*answers(30)[1:], {"sample_id": "q1", "output": output, **fields}]
    )
    files = ("--samples=samples.jsonl", "--arm=old=old.jsonl", "--arm=new=new.jsonl")
    return study.call(*CAPPED, "compare", *files, "--out-dir=report", *flags)


@pytest.mark.parametrize(
    ("template", "said"),
    [
        (LOOPS.replace("BODY", ""), "takes over 5 seconds"),
        (LOOPS.replace("BODY", "x" * 500), "over 64,000,000 characters"),
        ("{{ 'x' * 10**11 }}", "over 64,000,000 characters"),
        ("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", "nested too deeply"),
    ],
    ids=["time", "length", "product", "nesting"],
)
def test_a_template_that_runs_away(study, template, said):
    study.write("conf/prompts/few-shot.j2", template + "{{ prompt }}")
    text = study.call(*CAPPED, "plan").exits(3).text
    assert "few-shot.j2" in text
    assert said in text


@pytest.mark.parametrize(
    "flags",
    [("--extract", BACKTRACKS), ("--judge=regex", f"--judge-option=pattern={BACKTRACKS}")],
    ids=["extract", "judge"],
)
def test_a_regex_that_backtracks(study, flags):
    text = comparing(study, *flags, output="a" * 60).exits(3).text
    assert f'"{BACKTRACKS}" took over 5 seconds' in text


@pytest.mark.parametrize(
    "stuck",
    ["time.sleep(999)", "while True:\n            with suppress(Exception):\n                pass"],
    ids=["waiting", "spinning"],
)
def test_a_judge_that_never_returns(study, stuck):
    study.write(
        "src/study/own.py",
        "import time\nfrom contextlib import suppress\ndef mine(sample, reply):\n"
        f"    if 'It is' in reply.text:\n        {stuck}\n"
        "    return reply.text == sample.reference",
    )
    study.write("conf/judge/own.yaml", "_target_: study.own.mine")
    text = study.call(*CAPPED, "run", "judge=own", "calls.judge_timeout_s=2").exits(3).text
    assert 'study.own.mine took over 2 seconds on sample "place-02"' in text


def test_compare_has_the_same_limit_on_a_judge(study):
    study.write("stuck.py", "import time\ndef mine(sample, reply):\n    time.sleep(999)")
    text = comparing(study, "--judge=stuck.mine", "--judge-timeout=1").exits(3).text
    assert "took over 1 seconds" in text


@pytest.mark.parametrize("column", ["output", "status", "model", "error", "sample_id", "params"])
def test_one_huge_cell_leaves_the_report_small(study, column):
    huge = "_*" * 10_000_000
    ran = comparing(study, **{column: {"stop": huge} if column == "params" else huge}).exits(
        0, 1, 2
    )
    assert len(ran.text) < 50_000
    for name in ("report.html", "report.md", "report.json"):
        assert (study.root / "report" / name).stat().st_size < 300_000, name
