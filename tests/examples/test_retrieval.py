"""The retrieval example, on the real model."""

import pytest


@pytest.mark.slow
@pytest.mark.model
def test_two_retrievers_are_compared_under_their_guardrails(project):
    project.evenhand("run", "+study=retrieval", "samples.limit=3").exits(0, 1)
    handbook = project.read("data/retrieval/handbook.txt")
    for arm in ("words", "trigrams"):
        rows = project.results(arm)
        assert [row["status"] for row in rows] == ["ok"] * 3
        assert all(row["extras"]["passage"] in handbook for row in rows)
        assert all(0 < row["usage"]["output_tokens"] <= 24 for row in rows)
    measures = project.report["secondary"]
    assert set(measures) == {"slow", "broken"}
    assert all(one["comparisons"][0]["guardrail"] for one in measures.values())
    assert not project.findings & {"identical_arms", "undeclared_difference"}
