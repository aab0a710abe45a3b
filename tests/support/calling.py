"""The calling layer in process: against a pretend server on a pretend clock, or a Scripted one."""

import asyncio
import inspect
import json
import random
import selectors
from dataclasses import dataclass

from evenhand.config.study import Job, Study
from evenhand.core.records.calls import Identity, Request
from evenhand.core.records.messages import Message
from evenhand.core.workspace import Workspace
from evenhand.models.backends.fleet import Fleet
from evenhand.models.backends.servers import Delivery
from evenhand.models.calls import Caller
from evenhand.models.calls.pool import in_order
from evenhand.models.wire.base import Fault, WireReply
from support.scripted import chat_reply

MODEL = {"provider": "openai", "id": "m", "base_url": "http://127.0.0.1:1/v1"}


class JumpingLoop(asyncio.SelectorEventLoop):
    """Its clock jumps to the next timer, so that an hour of waiting takes no time."""

    def __init__(self):
        self.now = 0.0
        loop = self

        class Selector(selectors.DefaultSelector):
            def select(self, timeout=None):
                assert timeout is not None, "every task waits, and nothing will wake one"
                loop.now += timeout
                return []

        super().__init__(Selector())

    def time(self):
        return self.now


def at_once(coroutine):
    random.seed(0)
    with asyncio.Runner(loop_factory=JumpingLoop) as runner:
        return runner.run(coroutine)


def now():
    return asyncio.get_running_loop().time()


def http(status, message="no", headers=None, **error):
    body = json.dumps({"error": {"message": message, **error}}).encode()
    return WireReply(status, headers or {}, body)


@dataclass
class Seen:
    body: dict
    at: float
    beside: int
    """The calls in flight as it arrived, itself included."""
    answered: bool = False

    @property
    def text(self):
        return self.body["messages"][-1]["content"]


class Pretend:
    """A server that takes `latency_s` over `script(call)`: text, a dict, `http(...)` or a Fault."""

    slots = None

    def __init__(self, script=lambda call: "yes", latency_s=0.1, identity=None):
        self.script, self.latency_s, self.identity = script, latency_s, identity or Identity()
        self.address, self.calls, self._in_flight = MODEL["base_url"], [], 0

    @property
    def answered(self):
        return [call.text for call in self.calls if call.answered]

    def times_of(self, text):
        return [call.at for call in self.calls if call.text == text]

    async def identify(self):
        return self.identity

    async def send(self, wire, body, timeout_s):
        self._in_flight += 1
        self.calls.append(call := Seen(json.loads(body), now(), self._in_flight))
        try:
            async with asyncio.timeout(timeout_s):
                reply = self.script(call)
                reply = await reply if inspect.isawaitable(reply) else reply
                await asyncio.sleep(self.latency_s)
        except TimeoutError:
            return Fault("retry", "no whole reply", "timeout")
        finally:
            self._in_flight -= 1
        if isinstance(reply, str):
            reply = chat_reply(call, reply)
        if isinstance(reply, dict):
            reply, call.answered = WireReply(200, {}, json.dumps(reply).encode()), True
        return reply if isinstance(reply, Fault) else Delivery(reply, self.identity)

    async def close(self):
        pass


class _FleetOf(Fleet):
    def __init__(self, root, server):
        super().__init__(root)
        self._server = server

    async def servers(self, model, make):
        return await super().servers(model, lambda: [self._server])


def study_of(*arms, **keys):
    """Each arm is a dict of what differs from a plain one."""
    whole = [
        {"name": f"arm{number}", **arm, "model": MODEL | arm.get("model", {})}
        for number, arm in enumerate(arms or [{}])
    ]
    plain = {"name": "study", "samples": {"path": "unused"}, "judge": {"name": "exact"}}
    return Study.model_validate(plain | keys | {"arms": whole})


def question(number, **fields):
    return Request(f"q{number}", (Message("user", f"q{number}"),), **fields)


async def _ask_all(root, study, requests, fleet, since):
    requests = [question(n) for n in range(requests)] if isinstance(requests, int) else requests
    async with Caller(Workspace(root), study, fleet) as caller:
        jobs = [Job(arm=arm, failures=study.failures) for arm in study.arms]
        asks = [caller.connect(job, since) for job in jobs]
        rows = [(ask, request) for request in requests for ask in asks]
        limit = study.calls.concurrency + 16
        return [one async for one in in_order(rows, lambda row: row[0](row[1]), limit)]


def pretend_run(root, server, requests, *arms, since=0, **keys):
    """Every arm's completion of each request, or of so many questions, as `generate` asks them."""
    study = study_of(*arms, **keys)
    return at_once(_ask_all(root, study, requests, _FleetOf(root, server), since))


def real_run(root, requests, *arms, **keys):
    """The same over real sockets, to each arm's base_url."""
    return asyncio.run(_ask_all(root, study_of(*arms, **keys), requests, None, 0))
