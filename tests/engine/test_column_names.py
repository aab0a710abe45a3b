"""A name in `samples.columns` that was meant as one of ours stops the run, unless it is read."""

import pytest

from support.drafts import in_repo


@pytest.fixture
def plan(study, server, here):
    rows = [{"Ticket": f"t{n}", "prompt": f"What is {n}?", "reference": str(n)} for n in range(3)]
    in_repo(study, server, rows)
    return lambda name, *more: here(
        "plan", "+study=sums", f"++samples.columns={{{name}:Ticket}}", *more
    )


@pytest.mark.parametrize("name", ["id", "sampleid"])
def test_a_near_miss_that_nothing_reads_stops_with_the_suggestion(plan, name):
    assert "Write {sample_id: Ticket}" in plan(name).exits(3).text


def test_a_column_that_is_read_or_stands_beside_ours_is_taken(plan, study):
    plan("answer").exits(0)
    plan("id", "++metric.breakdown=[id]").exits(0)
    study.write("conf/prompts/new.j2", "{{ id }}: {{ prompt }}")
    plan("id").exits(0)


def test_an_application_may_read_any_column(plan, study, server):
    study.write("conf/model/app.yaml", f"{{provider: http, id: app, base_url: '{server.url}'}}")
    assert "nothing reads" not in plan("id", "model=app").exits(0, 1).text
