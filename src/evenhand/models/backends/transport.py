"""Makes one HTTP exchange, with a total deadline and the key hidden from all that comes back."""

import asyncio
import base64
import ssl
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from typing import cast
from urllib.parse import quote, urlsplit

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from evenhand.config.secrets import PLACEHOLDER, hide
from evenhand.core.errors import InputError
from evenhand.core.files import allow_many_open_files
from evenhand.models.backends.routes import is_loopback, url_of
from evenhand.models.backends.servers import Unreachable
from evenhand.models.wire.base import Fault, WireReply, WireRequest

_HEADERS = {"content-type": "application/json", "user-agent": "evenhand"}
_TIMEOUTS = {"timeout": {"connect": 10.0}}
MOST_REPLY_BYTES = 500_000_000


class Transport:
    """httpx's own pool slows down badly past some tens of calls, so aiohttp's is used."""

    def __init__(self, base_url: str, key: str | None, auth: Mapping[str, str]) -> None:
        self._base_url = base_url.replace(PLACEHOLDER, quote(key or "", safe=""))
        self._secrets = [key] if key else []
        self._headers = {**_HEADERS, **auth}
        self._heads: dict[object, tuple[httpx.URL, httpx.Headers]] = {}
        try:
            url = httpx.URL(self._base_url)
        except httpx.InvalidURL:
            raise InputError(f"base_url: {base_url} is no address. Correct it.") from None
        if url.userinfo:
            login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
            self._headers = {**_HEADERS, "authorization": f"Basic {login}"}
            self._base_url = str(url.copy_with(userinfo=b""))
            self._secrets.append(login)
        allow_many_open_files()
        self._pool = AiohttpTransport(
            # Loading the certificates takes a while, and plain HTTP has no use for them.
            verify=url.scheme == "https" and _certificates(),
            limits=httpx.Limits(max_connections=None, keepalive_expiry=4),
            proxy=proxy_for(self._base_url),
        )

    async def exchange(
        self, wire: WireRequest, body: bytes | None, timeout_s: float
    ) -> WireReply | Fault:
        """Send one request, and return the whole reply or what went wrong."""
        request = self._request(wire, body)
        try:
            async with asyncio.timeout(timeout_s):
                response = await self._pool.handle_async_request(request)
                try:
                    content = await _body_of(response)
                finally:
                    await response.aclose()
        except (httpx.HTTPError, aiohttp.ClientError, OSError, UnicodeError) as error:
            return self._fault(error, timeout_s)
        if content is None:
            return Fault("give_up", f"the reply has over {MOST_REPLY_BYTES:,} bytes, the limit")
        if response.is_redirect:
            host = urlsplit(self._hidden(response.headers.get("location", ""))).hostname
            return Fault(
                "stop",
                f"it redirects to {host or 'another path'}, and a key never follows a redirect. "
                "Set base_url to the final address",
            )
        return WireReply(response.status_code, response.headers, hide(content, self._secrets))

    async def close(self) -> None:
        """Close the connections."""
        await self._pool.aclose()

    def _request(self, wire: WireRequest, body: bytes | None) -> httpx.Request:
        """Its address and headers are parsed once, since that costs more than all the rest."""
        if (name := (wire.path, *wire.headers.items())) not in self._heads:
            headers = httpx.Headers({**self._headers, **wire.headers})
            self._heads[name] = httpx.URL(url_of(self._base_url, wire.path)), headers
        url, headers = self._heads[name]
        if wire.form:
            form, headers = httpx.Request("POST", url, files=wire.form), headers.copy()
            body, headers["content-type"] = form.read(), form.headers["content-type"]
        method, stream = "GET" if body is None else "POST", httpx.ByteStream(body or b"")
        request = httpx.Request(method, url, stream=stream, extensions=_TIMEOUTS)
        request.headers = headers
        request.read()
        return request

    def _fault(self, error: Exception, timeout_s: float) -> Fault:
        if isinstance(error, TimeoutError):
            return Fault(
                "retry", f"no whole reply within calls.timeout_s ({timeout_s:g})", "timeout"
            )
        cause = error.__cause__ or error
        said = self._hidden(str(cause))[:300] or type(cause).__name__
        if isinstance(cause, aiohttp.ClientSSLError):
            return Fault("stop", f"{said}. For a private certificate, set SSL_CERT_FILE")
        if isinstance(cause, aiohttp.ClientHttpProxyError):
            return Unreachable("retry", f"no connection (the proxy answered {cause.status})")
        if isinstance(cause, aiohttp.ClientConnectorError):
            to = " to the proxy" * isinstance(cause, aiohttp.ClientProxyConnectionError)
            return Unreachable("retry", f"no connection{to} ({cause.os_error.strerror or said})")
        if isinstance(error, httpx.ConnectTimeout):
            return Unreachable("retry", f"no connection ({type(cause).__name__})")
        return Fault("retry", f"the connection broke ({said})")

    def _hidden(self, text: str) -> str:
        return hide(text.encode(errors="replace"), self._secrets).decode()


async def _body_of(response: httpx.Response) -> bytes | None:
    """None where it is too large."""
    # httpx's decoding layers are a cost on every call, and we ask for no compression.
    packed = "content-encoding" in response.headers
    body = bytearray()
    async for chunk in (
        response.aiter_bytes() if packed else cast(httpx.AsyncByteStream, response.stream)
    ):
        body += chunk
        if len(body) > MOST_REPLY_BYTES:
            return None
    return bytes(body)


def _certificates() -> ssl.SSLContext:
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise InputError(
            f"The certificates that SSL_CERT_FILE names cannot be read ({error.strerror}). "
            "Name a PEM file, or unset it."
        ) from None


def proxy_for(url: str) -> httpx.Proxy | None:
    """Return the environment's proxy, which a server on this machine never goes through."""
    parts = urlsplit(url)
    if is_loopback(url) or urllib.request.proxy_bypass(parts.netloc):
        return None
    proxies = urllib.request.getproxies()
    address = proxies.get(parts.scheme) or proxies.get("all")
    if not address:
        return None
    with suppress(ValueError, httpx.InvalidURL):
        proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
        if proxy.url.scheme in ("http", "https"):
            return proxy
    # Its address may hold a password, so it is not repeated.
    raise InputError(
        f"The proxy in {parts.scheme.upper()}_PROXY or ALL_PROXY is no HTTP proxy. Write it like "
        f"http://proxy:3128, or add {parts.hostname} to NO_PROXY."
    )
