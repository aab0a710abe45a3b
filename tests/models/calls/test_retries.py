from itertools import pairwise

import pytest

from evenhand.core.errors import Outage
from evenhand.models.calls.endpoint import wait_before_retry
from support.calling import Pretend, http, pretend_run


def failing(text, *replies):
    """A server that gives these replies to `text`, and then answers it."""
    rest = iter(replies)
    return Pretend(lambda call: next(rest, "yes") if call.text == text else "yes")


def gaps(times):
    return [later - earlier for earlier, later in pairwise(times)]


def test_a_call_is_retried_until_it_is_answered(tmp_path):
    [got] = pretend_run(tmp_path, failing("q0", http(500), http(408)), 1)
    assert (got.status, got.attempts, got.latency_s) == ("ok", 3, 0.1)


@pytest.mark.parametrize("retries", [0, 1, 4])
def test_max_retries_bounds_the_attempts(tmp_path, retries):
    server = failing("q0", *[http(500, "fell over")] * 9)
    got = pretend_run(tmp_path, server, 20, failures={"max_retries": retries})[0]
    assert (got.status, got.attempts) == ("error", retries + 1)
    assert "fell over" in got.reason
    assert got.request_sha256 and got.called_at


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (http(400, code="context_length_exceeded"), "error"),
        (http(400, code="content_filter"), "content_filter"),
        (http(500, headers={"x-should-retry": "false"}), "error"),
        (http(429, "Request too large for m on tokens per min"), "error"),
    ],
)
def test_a_final_reply_is_not_retried(tmp_path, reply, status):
    server = failing("q0", reply)
    assert [got.status for got in pretend_run(tmp_path, server, 1)] == [status]
    assert len(server.calls) == 1


def test_waits_double_up_to_a_ceiling_and_are_jittered():
    for attempts, most in [(1, 0.5), (2, 1), (3, 2), (7, 20), (5000, 20)]:
        waits = {wait_before_retry(attempts, None) for _ in range(50)}
        assert len(waits) == 50
        assert most / 2 <= min(waits) < max(waits) <= most


def test_a_wait_hint_is_a_floor_and_is_jittered():
    waits = {wait_before_retry(1, 30) for _ in range(50)}
    assert 30 <= min(waits) < max(waits) <= 31


@pytest.mark.parametrize("status", [429, 503])
def test_the_server_s_wait_hint_is_kept(tmp_path, status):
    server = failing("q0", http(status, headers={"retry-after": "40"}))
    pretend_run(tmp_path, server, 1)
    assert 40 < gaps(server.times_of("q0"))[0] < 42


def test_a_hint_of_an_hour_stops_the_run(tmp_path):
    server = failing("q0", http(429, "come back later", {"retry-after": "3600"}))
    with pytest.raises(Outage, match="come back later"):
        pretend_run(tmp_path, server, 1)
    assert len(server.calls) == 1


def test_being_throttled_uses_up_no_retry(tmp_path):
    [got] = pretend_run(tmp_path, failing("q0", *[http(429)] * 5), 1, failures={"max_retries": 0})
    assert (got.status, got.attempts) == ("ok", 6)


def test_a_limit_that_lifts_after_a_minute_is_waited_out(tmp_path):
    server = Pretend(lambda call: http(429) if 1 < call.at < 61 else "yes")
    assert {got.status for got in pretend_run(tmp_path, server, 200)} == {"ok"}


def test_a_limit_that_never_lifts_stops_the_run(tmp_path):
    server = Pretend(lambda call: http(429, "slow down") if call.at > 1 else "yes")
    with pytest.raises(Outage, match="slow down"):
        pretend_run(tmp_path, server, 200)
    assert server.calls[-1].at < 100


def test_concurrency_backs_off_under_429_and_recovers(tmp_path):
    server = Pretend(lambda call: http(429) if call.at < 20 and call.beside > 4 else "yes")
    done = pretend_run(tmp_path, server, 2000, calls={"concurrency": 32})
    assert {got.status for got in done} == {"ok"}
    squeezed = [call for call in server.calls if 5 < call.at < 20]
    assert max(call.beside for call in squeezed) <= 8
    assert sum(call.answered for call in squeezed) > 0.75 * len(squeezed)
    assert max(call.beside for call in server.calls if call.at > 20) == 32


def test_arms_on_one_endpoint_share_its_concurrency(tmp_path):
    server = Pretend()
    pretend_run(tmp_path, server, 30, {}, {"model": {"id": "other"}}, calls={"concurrency": 3})
    assert len(server.calls) == 60
    assert max(call.beside for call in server.calls) == 3


def test_requests_per_minute_spaces_all_arms_and_their_retries(tmp_path):
    server = failing("q1", http(500), http(429))
    arms = {}, {"model": {"id": "other"}}
    pretend_run(tmp_path, server, 20, *arms, calls={"requests_per_minute": 30})
    assert gaps([call.at for call in server.calls]) == pytest.approx([2] * 41)
