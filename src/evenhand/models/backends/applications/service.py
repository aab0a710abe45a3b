"""The backend for `provider: http`: a web service, in whatever shape of JSON it has."""

import base64
import re
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import jinja2
import msgspec

from evenhand.config.secrets import PLACEHOLDER
from evenhand.core.deadlines import OutOfTime, within
from evenhand.core.errors import suggest
from evenhand.core.records.calls import Completion, Request
from evenhand.core.store import File
from evenhand.core.text import excerpt
from evenhand.data.samples.prompts import MOST_RENDER_S
from evenhand.models.backends.applications.base import ApplicationBackend
from evenhand.models.backends.applications.bodies import Body
from evenhand.models.backends.base import Call, Place
from evenhand.models.backends.fleet import Fleet
from evenhand.models.wire.base import Fault, Json, WireReply, WireRequest
from evenhand.models.wire.faults import opened

if TYPE_CHECKING:
    from evenhand.models.backends.transport import Transport

_POST = WireRequest("")
# An application may well answer 403 or 404 for one sample alone. If for all, the caller sees it.
_NOT_BY_SAMPLE = (401, 402, 405, 408, 429)


class ServiceBackend(ApplicationBackend):
    _transport: "Transport | None" = None

    @property
    def route(self) -> str:
        return f"http {self._url}"

    @property
    def addresses(self) -> tuple[str, ...]:
        return (self._url,)

    def body(self, request: Request, asked: Json) -> Any:
        if self._body is None:
            return super().body(request, asked)
        return self._rendered(self._body, request, asked)

    def described(self, file: File) -> Json:
        return {"base64": base64.b64encode(self._store.read(file)).decode()}

    async def place(self, call: Call, fleet: Fleet) -> Place:
        if self._transport is None:
            from evenhand.models.backends.transport import Transport

            self._transport = Transport(self._url, self.key, self._headers())
            fleet.at_close(self._transport.close)
        return Place(self._url)

    async def attempt(self, call: Call, place: Place, timeout_s: float) -> Completion | Fault:
        assert self._transport
        data, request = call.body, call.request
        if self._body and self._body.holds_key and self.key:
            whole = self._rendered(self._body, request, self._asked(request), self.key)
            data = msgspec.json.encode(whole)
        reply = await self._transport.exchange(_POST, data, timeout_s)
        if isinstance(reply, Fault):
            return reply
        if reply.status // 100 != 2:
            return self._fault(reply)
        kind = reply.headers.get("content-type", "")
        if "html" in kind and reply.body.lstrip().startswith(b"<"):
            return self.answers.wrong_shape("a web page came", reply.body)
        if "event-stream" in kind:
            return self.answers.wrong_shape("a stream came. Ask for one whole reply in model.body")
        return self.answers.of_bytes(reply.body, is_json="json" in kind)

    def _fault(self, reply: WireReply) -> Fault:
        said = self.answers.shown(reply.body.decode(errors="replace")) or "an empty body"
        reason = f"HTTP {reply.status}: {said}"
        if reply.status in _NOT_BY_SAMPLE or reply.status >= 500:
            # By the status and headers alone: its words are not a vendor's.
            fault = opened(self.model, replace(reply, body=b""))
            if isinstance(fault, Fault):
                return replace(fault, reason=reason)
        return Fault("give_up", reason)

    def _rendered(self, body: Body, request: Request, asked: Json, key: str = PLACEHOLDER) -> Any:
        own = {"sample_id": request.sample_id, "options": self.model.options}
        values = asked["columns"] | own | asked
        try:
            return within(MOST_RENDER_S, body.render, values, key)
        except OutOfTime:
            problem = f"rendering takes over {MOST_RENDER_S:g} seconds, which is the limit."
        except Exception as error:  # A template is code, and may fail in any way.
            problem = f"{error}. Correct the body or the sample."
            for name in body.variables - values.keys():
                if f"'{name}'" in str(error):
                    problem = f'there is no column "{name}". {suggest(name, values)}'
                    if name == "reference":
                        problem = "an arm never sees the reference. Take it out of the body."
        raise self.fault_in("body", f"sample {excerpt(request.sample_id)}: {problem}")

    def _headers(self) -> dict[str, str]:
        headers = {name.lower(): value for name, value in self.model.headers.items()}
        for name, value in headers.items():
            if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and re.fullmatch("[ -~]*", value)):
                raise self.fault_in("headers", f"{name!r} must be one line of ASCII, as its value.")
        texts = (self._url, *headers.values())
        placed = any(PLACEHOLDER in text for text in texts) or (self._body and self._body.holds_key)
        if placed and not self.key:
            raise self.fault_in("api_key_env", f"name the variable that {PLACEHOLDER} stands for.")
        if self.key and not placed:
            headers.setdefault("authorization", f"Bearer {PLACEHOLDER}")
        return {name: text.replace(PLACEHOLDER, self.key or "") for name, text in headers.items()}

    @cached_property
    def _body(self) -> Body | None:
        if self.model.body is None:
            return None
        try:
            return Body(self.model.body)
        except jinja2.TemplateSyntaxError as error:
            raise self.fault_in("body", f"{error.message}. Correct the template.") from None

    @property
    def _url(self) -> str:
        if not isinstance(url := self.model.base_url, str):
            raise self.fault_in("base_url", "give one address, like http://localhost:8000/ask.")
        return url
