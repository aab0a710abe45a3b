"""Real sockets, all on loopback."""

import asyncio
import base64
import gzip
import json
import os
import ssl
import subprocess
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from evenhand.core.errors import InputError, Outage
from evenhand.models.backends.routes import url_of
from evenhand.models.backends.servers import Unreachable
from evenhand.models.backends.transport import Transport, proxy_for
from evenhand.models.wire.base import WireRequest
from support.calling import real_run
from support.faults import FAULTS
from support.scripted import Scripted, chat_reply
from support.servers import free_port, program

pytestmark = pytest.mark.usefixtures("short_waits")

OK = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\nconnection: close\r\n\r\n{}"


def on(server, **keys):
    return {"model": {"base_url": f"{server.url}/v1", **keys}}


@asynccontextmanager
async def listening(reply=OK, tls=None, tunnel_to=None):
    """Yields its port, and the heads that it has read. As a proxy it reaches `tunnel_to` alone."""
    heads = []

    async def pipe(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)

    async def serve(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        if tunnel_to:
            inner_reader, inner_writer = await asyncio.open_connection("127.0.0.1", tunnel_to)
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            upstream = asyncio.create_task(pipe(reader, inner_writer))
            await pipe(inner_reader, writer)
            upstream.cancel()
            inner_writer.close()
        else:
            writer.write(reply)
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls) as server:
        yield server.sockets[0].getsockname()[1], heads


async def get(url):
    transport = Transport(url, "planted-key", {"authorization": "Bearer planted-key"})
    try:
        return await transport.exchange(WireRequest("/models"), None, 30)
    finally:
        await transport.close()


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """The file of a self-signed certificate, and a server's context that presents it."""
    folder = tmp_path_factory.mktemp("tls")
    command = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -keyout key -out cert"
    names = ["-addext", "subjectAltName=IP:127.0.0.1,DNS:model.invalid"]
    run = [program("openssl"), *command.split(), *names]
    subprocess.run(run, cwd=folder, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(folder / "cert", folder / "key")
    return str(folder / "cert"), context


@pytest.mark.parametrize("fault", FAULTS)
def test_each_kind_of_fault_is_retried(tmp_path, fault):
    with Scripted(lambda call: FAULTS[fault](call) if len(server.calls) == 1 else "yes") as server:
        [got] = real_run(tmp_path, 1, on(server), calls={"timeout_s": 0.5})
    assert (got.status, got.output) == ("ok", "yes")
    assert got.attempts > 1


def test_the_deadline_is_for_the_whole_reply_however_it_drips(tmp_path):
    with Scripted(lambda call: FAULTS["drip"](call) if call.text == "q0" else "yes") as server:
        keys = {"calls": {"timeout_s": 0.5}, "failures": {"max_retries": 0}}
        got, _ = real_run(tmp_path, 2, on(server), **keys)
    assert (got.status, got.reason) == ("timeout", "no whole reply within calls.timeout_s (0.5)")


def test_blank_lines_ahead_of_a_reply_are_no_fault(tmp_path):
    body = b'\n\n\n{"choices": [{"message": {"content": "yes"}, "finish_reason": "stop"}]}'
    with Scripted(lambda call: web.Response(body=body)) as server:
        assert real_run(tmp_path, 1, on(server))[0].output == "yes"


@pytest.mark.parametrize(
    "reply",
    [b"", b"SSH-2.0\r\n", OK[:-1], OK.replace(b"OK", b"Tr\xe8s bien")],
    ids=["nothing", "no HTTP", "cut short", "Latin-1"],
)
def test_a_reply_that_is_no_http_is_a_fault_and_no_crash(reply):
    async def run():
        async with listening(reply) as (port, _):
            return await get(f"http://127.0.0.1:{port}")

    assert asyncio.run(run()).then == "retry"


@pytest.mark.parametrize(
    ("provider", "said"), [("openai", "the server"), ("ollama", "ollama serve")]
)
def test_no_server_says_what_to_start(tmp_path, provider, said):
    model = {"provider": provider, "base_url": f"http://127.0.0.1:{free_port()}"}
    with pytest.raises(Outage, match=f"no connection.*Start .*{said}"):
        real_run(tmp_path, 3, {"model": model})


def test_a_reply_that_is_compressed_unasked_is_read(tmp_path):
    def script(call):
        body = gzip.compress(json.dumps(chat_reply(call, "yes")).encode())
        return web.Response(body=body, headers={"content-encoding": "gzip"})

    with Scripted(script) as server:
        assert real_run(tmp_path, 1, on(server))[0].output == "yes"


def test_a_low_limit_on_open_files_is_raised():
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, before[1]))
    try:
        Transport("http://127.0.0.1:1", None, {})
        assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] > 256
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_connections_are_kept_alive(tmp_path):
    with Scripted(lambda call: ports.add(call.http.transport) or "yes") as server:
        ports = set()
        real_run(tmp_path, 40, on(server), calls={"concurrency": 2})
    assert len(ports) == 2


def test_a_private_certificate_needs_ssl_cert_file(certificate, monkeypatch):
    async def run():
        async with listening(tls=certificate[1]) as (port, heads):
            return await get(f"https://127.0.0.1:{port}"), heads

    fault, heads = asyncio.run(run())
    assert (fault.then, heads) == ("stop", [])
    assert "set SSL_CERT_FILE" in fault.reason
    monkeypatch.setenv("SSL_CERT_FILE", certificate[0])
    assert asyncio.run(run())[0].status == 200


def test_a_missing_certificate_file_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
    with pytest.raises(InputError, match="SSL_CERT_FILE"):
        Transport("https://127.0.0.1:1", None, {})


def test_plain_http_goes_through_the_environment_s_proxy(monkeypatch):
    async def run():
        async with listening() as (port, heads):
            monkeypatch.setenv("HTTP_PROXY", f"user:word@127.0.0.1:{port}")
            assert (await get("http://model.invalid/v1")).status == 200
            return heads

    [head] = asyncio.run(run())
    assert head.startswith("GET http://model.invalid/v1/models ")
    assert base64.b64encode(b"user:word").decode() in head


def test_https_is_tunnelled_so_the_proxy_never_sees_the_key(certificate, monkeypatch):
    async def run():
        async with (
            listening(tls=certificate[1]) as (port, at_server),
            listening(tunnel_to=port) as (proxy, at_proxy),
        ):
            monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{proxy}")
            assert (await get("https://model.invalid")).status == 200
            return *at_proxy, *at_server

    monkeypatch.setenv("SSL_CERT_FILE", certificate[0])
    at_proxy, at_server = asyncio.run(run())
    assert at_proxy.startswith("CONNECT model.invalid:443 ")
    assert ("planted-key" in at_proxy, "planted-key" in at_server) == (False, True)


def test_a_proxy_that_refuses_is_no_sample_s_fault(monkeypatch):
    async def run():
        async with listening(OK.replace(b"200 OK", b"407 Who")) as (port, _):
            monkeypatch.setenv("HTTPS_PROXY", f"http://user:password@127.0.0.1:{port}")
            return await get("https://model.invalid")

    assert isinstance(fault := asyncio.run(run()), Unreachable)
    assert "proxy" in fault.reason
    assert "password" not in fault.reason


def test_this_machine_and_no_proxy_hosts_are_reached_directly(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", "inside.invalid")
    hosts = ["localhost:1", "127.0.0.1", "[::1]:1", "a.inside.invalid", "outside.invalid"]
    assert [bool(proxy_for(f"http://{host}")) for host in hosts] == [False] * 4 + [True]


@pytest.mark.parametrize("scheme", ["socks5", "ftp"])
def test_a_proxy_that_is_not_http_is_refused_without_its_password(monkeypatch, scheme):
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://user:password@127.0.0.1:1")
    with pytest.raises(InputError, match="no HTTP proxy") as raised:
        proxy_for("https://model.invalid")
    assert "password" not in str(raised.value)


def test_an_address_that_cannot_be_sent_to_is_refused():
    with pytest.raises(InputError, match="is no address"):
        Transport("http://127.0.0.1:1/\x7f", None, {})


def test_a_path_joins_the_base_url_and_both_keep_their_query():
    assert url_of("http://h/v1/?a=1", "/chat?b=2") == "http://h/v1/chat?a=1&b=2"
    assert url_of("http://h/v1", "../props") == "http://h/props"


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def test_a_reply_past_the_limit_fails_its_sample(tmp_path, monkeypatch):
    monkeypatch.setattr("evenhand.models.backends.transport.MOST_REPLY_BYTES", 1000)
    with Scripted(lambda call: "a" * 2000 if call.text == "q1" else "yes") as server:
        done = real_run(tmp_path, 2, {"model": {"base_url": f"{server.url}/v1"}})
    assert [got.status for got in done] == ["ok", "error"]
    assert "over 1,000 bytes" in done[1].reason
