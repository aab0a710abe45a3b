import re

import pytest

from support.scripted import Scripted
from support.sums import Adder, sums_study


@pytest.mark.slow
def test_a_priced_run_asks_first_keeps_its_budget_and_resumes(project):
    adder = Adder()
    with Scripted(adder) as server:
        # A call may cost 4 cents, and costs 2.
        run = sums_study(project, server, 30, price={"output_per_million": 10_000})
        run.append("decoding.max_tokens=4")

        unanswered = project.evenhand(*run).exits(3).text
        assert re.search(r"(?s)Smoke, few-shot.*54 calls, up to about \$2\.16.*--yes", unanswered)
        assert len(adder.answers) == 6

        stopped = project.evenhand(*run, "calls.budget_usd=0.51", typed="y\n").exits(3).text
        assert "Raise calls.budget_usd" in stopped
        assert len(adder.answers) == 24

        resumed = project.evenhand(*run, "calls.budget_usd=2", "--yes").exits(0).text
        assert "Still to pay: 36 calls" in resumed
        assert "Go on?" not in resumed
        assert len(adder.answers) == 60
    assert "$0.60" in project.read("out/report/report.md")


@pytest.mark.parametrize(
    ("strategy", "dollars"),
    [
        # Three calls carry 0, 1 and 2 replies, of a dollar each. The prompts are under $0.50.
        (["strategy.name=self_critique"], 3),
        (["strategy.name=agent", "+strategy.tools=[read_file]", "+strategy.max_steps=4"], 6),
        (["strategy.name=best_of_n", "+strategy.checker={name:regex,pattern:a}"], 0),
    ],
)
def test_plan_prices_the_replies_that_later_calls_carry(study, server, here, strategy, dollars):
    study.add_model("priced", server, price={"input_per_million": 100})
    one_row = ["model=priced", "arms=[plain]", "samples.limit=1", "decoding.temperature=1"]
    text = here("plan", *one_row, "decoding.max_tokens=10000", *strategy).exits(0, 1).text
    assert round(float(re.search(r"In all, up to about \$(\d+\.\d+)", text)[1])) == dollars
    assert ("What the tools return" in text) == ("agent" in strategy[0])
