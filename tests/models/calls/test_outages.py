"""An outage never becomes rows of errors, and a sample that always fails never stops a run."""

import asyncio
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.core.errors import Outage
from evenhand.models.backends.servers import Unreachable
from evenhand.models.wire.base import Fault
from support.calling import Pretend, http, now, pretend_run

WAYS_DOWN = {
    "refused": lambda: Unreachable("retry", "no connection"),
    "reset": lambda: Fault("retry", "the connection broke"),
    "500": lambda: http(500),
    "502": lambda: http(502),
    "stalled": lambda: asyncio.sleep(9999),
}


def down_after(answers, way):
    server = Pretend(lambda call: way() if len(server.calls) > answers else "yes")
    return server


def statuses(done):
    return Counter(got.status for got in done)


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (http(401, "Incorrect API key"), "Check the key"),
        (http(429, code="insufficient_quota"), "quota or credit is spent"),
        (http(402), "quota or credit is spent"),
    ],
)
def test_a_bad_key_or_spent_quota_stops_at_once_and_the_next_run_resumes(tmp_path, reply, said):
    server = down_after(20, lambda: reply)
    with pytest.raises(Outage, match=f"{said}.*finished calls are kept"):
        pretend_run(tmp_path, server, 100)
    assert len(server.calls) <= 20 + 2 * 8
    again = Pretend()
    assert statuses(pretend_run(tmp_path, again, 100)) == {"ok": 100}
    assert sorted(server.answered + again.answered) == sorted(f"q{n}" for n in range(100))


def test_calls_on_their_way_are_kept_when_the_run_stops(tmp_path):
    server = Pretend(lambda call: http(401) if call.text == "q3" else asyncio.sleep(2, "yes"))
    with pytest.raises(Outage):
        pretend_run(tmp_path, server, 4)
    pretend_run(tmp_path, again := Pretend(), 4)
    assert again.answered == ["q3"]


@pytest.mark.parametrize("way", WAYS_DOWN)
@pytest.mark.parametrize("answers", [0, 50, 198, 199])
@pytest.mark.parametrize("retries", [0, 2])
def test_a_lost_server_stops_the_run_however_few_calls_are_left(tmp_path, way, answers, retries):
    server = down_after(answers, WAYS_DOWN[way])
    with pytest.raises(Outage, match="is not serving m"):
        pretend_run(tmp_path, server, 200, failures={"max_retries": retries})
    assert len(server.calls) < answers + 100


def test_running_again_and_again_during_an_outage_never_gives_errors(tmp_path):
    pretend_run(tmp_path, Pretend(), 3)
    for _ in range(5):
        with pytest.raises(Outage):
            pretend_run(tmp_path, Pretend(lambda call: http(503)), 6)


def test_an_outage_is_seen_when_many_arms_share_each_sample(tmp_path):
    arms = [{"decoding": {"seed": seed}} for seed in range(40)]
    with pytest.raises(Outage):
        pretend_run(tmp_path, down_after(45, WAYS_DOWN["500"]), 2, *arms)


def test_a_gateway_that_loses_one_model_stops_the_run(tmp_path):
    server = Pretend(lambda call: http(502) if call.body["model"] == "b" and call.at > 1 else "yes")
    with pytest.raises(Outage, match="is not serving b"):
        pretend_run(tmp_path, server, 200, {}, {"model": {"id": "b"}})


def test_slow_calls_that_the_server_drops_as_it_dies_are_no_results(tmp_path):
    def script(call):
        if call.at > 4:
            return http(502)
        return asyncio.sleep(5, WAYS_DOWN["reset"]()) if call.text in ("q1", "q2") else "yes"

    with pytest.raises(Outage):
        pretend_run(tmp_path, Pretend(script), 20)


def test_a_server_that_rejects_every_call_in_unknown_words_stops_the_run(tmp_path):
    with pytest.raises(Outage, match="account is on hold"):
        pretend_run(tmp_path, down_after(50, lambda: http(400, "This account is on hold")), 200)


@given(
    way=st.sampled_from(sorted(WAYS_DOWN)),
    start=st.floats(0, 1.2),
    length=st.floats(0, 4) | st.floats(4, 90),
    retries=st.integers(0, 2),
    concurrency=st.sampled_from([1, 8, 64]),
)
def test_an_outage_of_any_length_is_ridden_out_or_stops_the_run(
    way, start, length, retries, concurrency
):
    server = Pretend(lambda call: WAYS_DOWN[way]() if start < now() < start + length else "yes")
    keys = {"calls": {"concurrency": concurrency, "timeout_s": 10}}
    done = []
    with TemporaryDirectory() as folder, suppress(Outage):
        done = pretend_run(Path(folder), server, 80, failures={"max_retries": retries}, **keys)
    # One sample that fails alone cannot be told from a sample that the server fails on.
    assert statuses(done)["ok"] >= len(done) - 1


@pytest.mark.parametrize(("way", "status"), [("500", "error"), ("stalled", "timeout")])
@pytest.mark.parametrize(
    "bad", [[0], [40], [99], [97, 98, 99], range(3, 60), range(40, 100)], ids=str
)
def test_samples_that_always_fail_are_results(tmp_path, way, status, bad):
    texts = {f"q{number}" for number in bad}
    server = Pretend(lambda call: WAYS_DOWN[way]() if call.text in texts else "yes")
    done = pretend_run(tmp_path, server, 100)
    assert [got.status for got in done] == [status if n in bad else "ok" for n in range(100)]
    assert all(count == 1 for _, count in Counter(server.answered).most_common()[1:])


def test_a_run_of_overlong_prompts_is_results(tmp_path):
    too_long = http(400, code="context_length_exceeded")
    server = Pretend(lambda call: too_long if int(call.text[1:]) >= 20 else "yes")
    assert statuses(pretend_run(tmp_path, server, 100)) == {"ok": 20, "error": 80}
    assert len(server.calls) < 105


def test_a_sample_that_fails_among_answered_ones_costs_no_further_call(tmp_path):
    server = Pretend(lambda call: http(500) if call.text == "q5" else "yes")
    pretend_run(tmp_path, server, 20)
    assert len(server.calls) == 19 + 3


def test_a_failure_is_never_taken_from_the_journal(tmp_path):
    pretend_run(tmp_path, Pretend(lambda call: http(500) if call.text == "q5" else "yes"), 20)
    assert statuses(pretend_run(tmp_path, again := Pretend(), 20)) == {"ok": 20}
    assert again.answered == ["q5"]


@pytest.mark.parametrize(
    "words",
    [
        "Rate limit reached on tokens per day (TPD): Limit 100000.",
        "Rate limit exceeded: free-models-per-day",
        "You have used your daily quota.",
        "Monthly usage limit hit",
        "今日额度已用完",
    ],
)
def test_a_spent_quota_that_is_told_in_words_stops_the_run_at_once(tmp_path, words):
    server = Pretend(lambda call: http(429, words))
    with pytest.raises(Outage, match="quota or credit is spent"):
        pretend_run(tmp_path, server, 1)
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    "words", ["Limit: 20 per minute and 200 per day", "Happy Friday, slow down"]
)
def test_a_limit_that_soon_lifts_is_waited_for(tmp_path, words):
    server = Pretend(lambda call: http(429, words) if len(server.calls) == 1 else "yes")
    assert pretend_run(tmp_path, server, 1)[0].output == "yes"
