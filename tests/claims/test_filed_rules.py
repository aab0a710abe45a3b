"""The rules that `claim new` writes are those that the study's evidence upholds."""

from evenhand.claims.filing import _verdict_rules
from evenhand.core.records.protocol import Secondary
from support.analysed import rows
from support.measured import measured


def test_an_arm_is_not_filed_as_not_worse_by_the_baselines_outages():
    old, new = [None] * 30 + [1] * 170, [1] * 197 + [0] * 3
    report = measured(
        {"old": rows(old, cost_usd=2), "new": rows(new, cost_usd=1)},
        secondary=(Secondary(name="price", measure="cost", max_ratio=0.8),),
        metric={"margin": 0.02},
    )
    _, said, outcome = _verdict_rules(report)
    assert ("not worse" in said, outcome) == (False, "inconclusive")


def test_a_filed_rule_counts_failures_as_the_decision_does():
    """On the samples that both answered, `new` is far ahead. It fails on all the others."""
    report = measured({"old": rows([0] * 40 + [1] * 60), "new": rows([1] * 40 + [None] * 60)})
    assert report.comparisons[0].verdict == "better"
    rules, _, outcome = _verdict_rules(report)
    assert (rules[0]["verdict"]["view"], outcome) == ("full_set", "inconclusive")
