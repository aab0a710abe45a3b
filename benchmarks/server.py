"""A keep-alive OpenAI chat server on loopback that adds two numbers, after a set delay.

    python benchmarks/server.py --delay 0.2 --port 8099

It is written on bare asyncio, so that it leaves the cores to the client that is being measured.
`GET /stats` gives the times of the calls since it was last asked, and that of the last reply.
Other benchmarks start it in a process of its own with `serving`.
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_SUM = re.compile(rb"(\d+) \+ (\d+)")


@dataclass
class Tally:
    calls: list[float] = field(default_factory=list)
    last_reply: float = 0.0

    def take(self) -> dict[str, object]:
        calls, self.calls = self.calls, []
        return {"calls": calls, "last_reply": self.last_reply}


class Connection(asyncio.Protocol):
    def __init__(self, delay_s: float, tally: Tally) -> None:
        self._delay_s, self._tally, self._buffer = delay_s, tally, b""

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        while b"\r\n\r\n" in self._buffer:
            head, _, rest = self._buffer.partition(b"\r\n\r\n")
            length = int(found[1]) if (found := _LENGTH.search(head)) else 0
            if len(rest) < length:
                return
            self._buffer = rest[length:]
            self._route(head, rest[:length])

    def _route(self, head: bytes, body: bytes) -> None:
        if head.startswith(b"POST /v1/chat/completions"):
            self._tally.calls.append(time.monotonic())
            asyncio.get_running_loop().call_later(self._delay_s, self._answer, body)
        elif head.startswith(b"GET /stats"):
            self._send(b"200 OK", self._tally.take())
        else:
            self._send(b"404 Not Found", {"error": "no such page"})

    def _answer(self, body: bytes) -> None:
        left, right = (_SUM.findall(body) or [(0, 0)])[-1]
        message = {"role": "assistant", "content": str(int(left) + int(right))}
        reply = {"id": "sum", "object": "chat.completion", "created": 0, "model": "sums"}
        reply["choices"] = [{"index": 0, "message": message, "finish_reason": "stop"}]
        reply["usage"] = {"prompt_tokens": 12, "completion_tokens": 2, "total_tokens": 14}
        self._send(b"200 OK", reply)
        self._tally.last_reply = time.monotonic()

    def _send(self, status: bytes, value: object) -> None:
        body = json.dumps(value).encode()
        head = b"HTTP/1.1 %s\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
        self._transport.write(head % (status, len(body)) + body)


async def serve(delay_s: float, port: int) -> None:
    tally, loop = Tally(), asyncio.get_running_loop()
    server = await loop.create_server(
        lambda: Connection(delay_s, tally), "127.0.0.1", port, backlog=4096
    )
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await server.serve_forever()


@contextmanager
def serving(delay_s: float) -> Iterator[str]:
    """Yields the base URL of a server in a process of its own."""
    command = [sys.executable, __file__, "--delay", str(delay_s)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def stats(base_url: str, skip: int) -> dict[str, float]:
    """The `calls` since it was last asked, and the `seconds` that all but the first `skip` took."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(base_url.removesuffix("/v1") + "/stats") as reply:
        seen = json.load(reply)
    return {"calls": len(seen["calls"]), "seconds": seen["last_reply"] - seen["calls"][skip]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--delay", type=float, default=0.2, help="seconds before each reply")
    parser.add_argument("--port", type=int, default=0, help="by default, any free one")
    options = parser.parse_args()
    with suppress(KeyboardInterrupt):
        asyncio.run(serve(options.delay, options.port))
