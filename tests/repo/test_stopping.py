"""metric.stop_early, against a server that counts."""

import json
import time

import pytest

from support.graded import by_whom, graded_study, is_judges, sum_in
from support.released import answer
from support.studies import new_calls

EARLY = ("metric.stop_early=true", "judge=number", "arms=[plain,step-by-step]")


def with_gap(study, server, samples):
    """The first arm is right on half of the samples, and the second on four fifths."""

    def script(call):
        number = int("".join(filter(str.isdigit, call.text)))
        return f"{number + (number % 10 >= (5 if call.text.strip().isdigit() else 8))}"

    server.script = script
    study.write_rows(
        "data/samples.jsonl", ({"prompt": f"{n}", "reference": n} for n in range(samples))
    )


def outcome(study):
    report = study.report
    return report["stopped"], report["comparisons"], study.read("out/report/table.csv")


@pytest.mark.slow
def test_a_wide_gap_ends_at_the_first_look_however_it_is_run(here, study, server, tmp_path):
    with_gap(study, server, 2000)
    assert "250, 500, 1,000, 1,500, 2,000 samples" in here("plan", *EARLY).exits(0).text
    assert "Look at 250 of 2,000" in here("run", *EARLY).exits(0).text
    assert (study.report["stopped"]["n"], study.report["stopped"]["of"]) == (250, 2000)
    assert len(new_calls(server)) == 500
    first = outcome(study)

    study.commit()
    other = study.clone(tmp_path / "other")
    other.evenhand("compose", *EARLY, "calls.concurrency=3").exits(0)
    script = server.script
    server.script = lambda call: (len(server.calls) > 200 and time.sleep(0.05)) or script(call)
    with other.start("evenhand", "run", *EARLY, "calls.concurrency=3") as process:
        while len(server.calls) <= 200 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    server.script = script
    assert len(server.calls) < 500
    other.call("dvc", "repro").exits(0)
    assert 500 <= len(server.calls) <= 503
    assert outcome(other) == first


def test_turning_it_off_goes_on_from_the_journal_and_is_an_amendment(here, study, server):
    with_gap(study, server, 400)
    here("run", *EARLY).exits(0)
    assert study.report["stopped"]["n"] < 400
    here("run", *EARLY[1:]).exits(0, 1)
    assert len(server.calls) == 800
    assert (study.report.get("stopped"), study.report["n_common"]) == (None, 400)
    assert "metric.stop_early" in json.dumps(study.report["amendments"])


def test_a_model_judge_is_asked_only_as_far_as_the_stop(here, study, server):
    graded_study(study, server)
    sums = ({"prompt": f"{n} + 100?", "reference": n + 100} for n in range(240))
    study.write_rows("data/samples.jsonl", sums)
    server.script = lambda call: (
        answer(call)
        if is_judges(call)
        else f"{sum_in(call) + 100 + (len(call.body['messages']) < 3 and sum_in(call) % 4 > 0)}!"
    )
    here("run", EARLY[0]).exits(0, 1)
    assert study.report["stopped"]["n"] == 30
    arms, judges = by_whom(server.calls)
    assert arms == 60
    assert judges == study.report["judge_cost"]["calls"] < 120


@pytest.mark.parametrize("override", ["metric.aggregate=median", "arms=[plain]"])
def test_it_is_refused_where_it_cannot_be_sound(here, study, server, override):
    with_gap(study, server, 200)
    assert "stop_early" in here("plan", *EARLY[:2], override).exits(3).text


def test_copies_of_a_sample_are_called_together_and_stop_no_study_sooner(here, study, server):
    with_gap(study, server, 0)
    copies = ({"prompt": f"{n % 10}", "reference": n % 10} for n in range(80))
    study.write_rows("data/samples.jsonl", copies)
    planned = here("plan", *EARLY).exits(1).text
    assert "decides: 40, 64, 80 samples" in planned and "10 groups" in planned
    here("run", *EARLY).exits(1)
    assert study.report["stopped"] is None
    assert study.report["comparisons"][0]["verdict"] == "inconclusive"
