"""What a server says about its weights, and what follows from it."""

import pytest
from aiohttp import web
from msgspec.structs import replace

from evenhand.core.errors import InputError, Outage
from evenhand.core.records.calls import Identity
from evenhand.core.workspace import Workspace
from support.calling import Pretend, pretend_run, question, real_run
from support.faults import reset
from support.scripted import Scripted

TAGS = {"/api/tags": {"models": [{"name": "m:latest", "digest": "abc123"}]}}
CHAT = {"message": {"content": "yes"}, "done": True, "done_reason": "stop"}


def pinned(digest):
    return {"model": {"digest": digest}}


def ollama(server):
    return {"model": {"provider": "ollama", "base_url": server.url}}


@pytest.mark.parametrize("pin", ["abc123", "ABC", "sha256:abc1"])
def test_a_digest_is_pinned_by_its_start(tmp_path, pin):
    [got] = pretend_run(tmp_path, Pretend(identity=Identity("sha256:abc123")), 1, pinned(pin))
    assert got.identity.digest == "sha256:abc123"


@pytest.mark.parametrize(("served", "said"), [("def456", "serves def456"), (None, "does not say")])
def test_other_weights_than_the_pinned_ones_get_no_call(tmp_path, served, said):
    with pytest.raises(InputError, match=f"pinned to the digest abc.*{said}"):
        pretend_run(tmp_path, server := Pretend(identity=Identity(served)), 3, pinned("abc"))
    assert not server.calls


def test_a_pin_takes_only_its_own_weights_replies_from_the_journal(tmp_path):
    pretend_run(tmp_path, old := Pretend(identity=Identity("abc")), 2)
    pretend_run(tmp_path, old, 2, pinned("abc"))
    pretend_run(tmp_path, new := Pretend(identity=Identity("def")), 2, pinned("def"))
    assert (len(old.calls), len(new.calls)) == (2, 2)


@pytest.mark.parametrize("able", [["completion"], ["completion", "vision"]])
def test_an_image_for_an_ollama_model_without_vision_stops_the_run(tmp_path, able):
    image = Workspace(tmp_path).call_store().put(b"pixels", "a.png", "image/png", (1, 1))
    request = replace(question(0), messages=(replace(question(0).messages[0], files=(image,)),))
    with Scripted(lambda call: CHAT, TAGS | {"/api/show": {"capabilities": able}}) as server:
        assert real_run(tmp_path, 1, ollama(server))[0].status == "ok"
        if "vision" in able:
            assert real_run(tmp_path, [request], ollama(server))[0].status == "ok"
        else:
            with pytest.raises(Outage, match="has no vision"):
                real_run(tmp_path, [request], ollama(server))


@pytest.mark.parametrize("hiccup", [reset, lambda call: web.Response(status=500)])
def test_one_failed_question_does_not_hide_what_a_server_is(tmp_path, hiccup):
    def script(call):
        if call.path == "/api/chat":
            return CHAT
        return hiccup(call) if len(server.calls) == 1 else {"capabilities": ["completion"]}

    with Scripted(script, TAGS) as server:
        [got] = real_run(tmp_path, 1, ollama(server))
    assert (got.identity.digest, got.identity.blind) == ("abc123", True)


def test_a_server_that_is_still_loading_is_waited_for(tmp_path):
    def script(call):
        return web.Response(status=503) if len(server.calls) == 1 else CHAT

    with Scripted(script, TAGS) as server:
        assert real_run(tmp_path, 1, ollama(server))[0].status == "ok"


def test_a_model_that_ollama_lacks_says_what_to_pull(tmp_path):
    with (
        Scripted(lambda call: web.Response(status=404), {"/api/tags": {"models": []}}) as server,
        pytest.raises(Outage, match="ollama pull m"),
    ):
        real_run(tmp_path, 1, ollama(server))
