import asyncio
import socket
from collections import Counter
from contextlib import ExitStack

import pytest

from evenhand.config.study import Job, Study
from evenhand.core.errors import InputError, Outage
from evenhand.core.records.calls import Request
from evenhand.core.records.messages import Message
from evenhand.core.workspace import Workspace
from evenhand.models.calls import Caller
from support import wire
from support.scripted import Scripted


@pytest.fixture
def replica():
    """Starts a scripted Ollama that holds the given weights."""

    def start(digest="aaaa", quantisation="F16", template="{{ .Prompt }}", version="1.0"):
        pages = {
            "/api/tags": {"models": [{"name": "m", "digest": digest}]},
            "/api/version": {"version": version},
            "/api/show": {"template": template, "details": {"quantization_level": quantisation}},
        }
        return stack.enter_context(Scripted(lambda _: wire.ollama("stop", "Lima"), pages))

    with ExitStack() as stack:
        yield start


def answers(root, urls, arms=("a",), samples=40, repeats=1, **model):
    """For each arm, its completions."""
    model = {"provider": "ollama", "id": "m", "base_url": urls, **model}
    arms = [{"name": name, "model": model} for name in arms]
    study = Study(name="t", samples={}, arms=arms, judge={"name": "exact"})

    async def of_arm(caller, arm):
        ask = caller.connect(Job(arm=arm))
        requests = [
            Request(f"s{n}", (Message("user", f"{arm.name} {n}"),), repeat)
            for n in range(samples)
            for repeat in range(repeats)
        ]
        return await asyncio.gather(*map(ask, requests))

    async def of_all():
        async with Caller(Workspace(root), study) as caller:
            return await asyncio.gather(*(of_arm(caller, arm) for arm in study.arms))

    return asyncio.run(of_all())


def test_a_sample_goes_to_the_same_replica_in_every_arm(tmp_path, replica):
    servers = [replica(), replica(), replica()]
    a, b = answers(tmp_path, [server.url for server in servers], arms="ab", samples=60)
    assert [one.worker for one in a] == [one.worker for one in b]
    named = Counter(one.worker for one in a + b)
    assert named == {server.url: len(server.calls) for server in servers}
    assert min(named.values()) >= 20


def test_the_repeats_of_a_sample_go_round_the_replicas(tmp_path, replica):
    urls = [replica().url, replica().url]
    [rows] = answers(tmp_path, urls, samples=1, repeats=4)
    assert Counter(one.worker for one in rows) == dict.fromkeys(urls, 2)


def test_a_single_server_is_named_as_no_worker(tmp_path, replica):
    [rows] = answers(tmp_path, [replica().url], samples=2)
    assert [one.worker for one in rows] == [None, None]


@pytest.mark.parametrize("odd", ["digest", "quantisation", "template"])
def test_replicas_with_other_weights_stop_the_run_before_any_call(tmp_path, replica, odd):
    servers = [replica(), replica(), replica(**{odd: "bbbb"})]
    with pytest.raises(InputError, match=f"same weights: the {odd}.* at {servers[2].url}"):
        answers(tmp_path, [server.url for server in servers])
    assert not any(server.calls for server in servers)


@pytest.mark.parametrize("digest", ["", "aaaa"])
def test_the_user_is_told_where_replicas_give_no_digest(tmp_path, replica, capsys, digest):
    answers(tmp_path, [replica(digest).url, replica(digest).url], samples=2)
    assert ("cannot confirm" in capsys.readouterr().err) == (not digest)


def test_every_replica_is_held_to_the_pinned_digest(tmp_path, replica):
    urls = [replica().url, replica(digest="bbbb").url]
    with pytest.raises(InputError, match=f"pinned to the digest aaaa, but {urls[1]} serves bbbb"):
        answers(tmp_path, urls, digest="aaaa")


def test_each_row_records_the_version_of_its_own_replica(tmp_path, replica):
    old, new = replica(version="1.0"), replica(version="2.0")
    [rows] = answers(tmp_path, [old.url, new.url])
    served = {(one.worker, one.identity.server) for one in rows}
    assert served == {(old.url, "Ollama 1.0"), (new.url, "Ollama 2.0")}


def test_adding_a_replica_calls_nothing_again(tmp_path, replica):
    first, added = replica(), replica()
    before = answers(tmp_path, first.url)
    assert answers(tmp_path, [first.url, added.url]) == before
    assert (len(first.calls), len(added.calls)) == (40, 0)


def test_a_replica_that_is_down_is_an_outage_and_its_share_goes_to_no_other(tmp_path, replica):
    up = replica()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(Outage, match=f"{down} is not serving m"):
            answers(tmp_path, [up.url, down])
    assert not up.calls
