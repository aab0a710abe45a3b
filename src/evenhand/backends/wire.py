"""A request as the bytes to send and the journal's key for them, and the reply as read."""

import hashlib
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from evenhand.backends.routes import route_of
from evenhand.backends.servers import Delivery
from evenhand.config.model import Model
from evenhand.config.study import Job
from evenhand.errors import Unfair
from evenhand.providers import provider_for
from evenhand.providers.base import Fault, ReadFile, WireRequest
from evenhand.records.calls import Completion, Request
from evenhand.records.files import sha256
from evenhand.records.store import Store

# Keeps the seeds of one repeat's tries apart from those of the next repeat.
_SEEDS_PER_DRAW = 10_000


@dataclass(frozen=True)
class Call:
    request: Request
    wire: WireRequest
    body: bytes
    sha256: str
    key: bytes


class Writer:
    """Writes one arm's calls."""

    def __init__(self, job: Job, read: ReadFile) -> None:
        self._arm, self._read = job.arm, read
        self._provider = provider_for(model := job.arm.model)
        weights = job.digests.get("weights") or [model.revision, model.file]
        own_calls = job.arm.name if job.arm.repeat_of else None
        self._scope: list[object] = [
            route_of(model),
            model.id,
            weights,
            model.quantisation,
            own_calls,
        ]
        if model.provider == "embedded" and model.context:
            # It is not in the body, yet it can cut a reply short.
            self._scope.append(model.context)

    def write(self, request: Request) -> Call:
        decoding = self._arm.decoding
        if decoding.seed is not None and (request.repeat or request.draw):
            seed = decoding.seed + request.repeat + request.draw * _SEEDS_PER_DRAW
            decoding = decoding.model_copy(update={"seed": seed})
        wire = self._provider.build(self._arm.model, decoding, request, self._read)
        body = msgspec.json.encode(wire.body)
        digest = sha256(body)
        named = [self._scope, wire.path, dict(wire.headers), digest, request.repeat, request.draw]
        return Call(
            request, wire, body, digest, hashlib.sha256(msgspec.json.encode(named)).digest()
        )

    def params_sent(self, call: Call) -> dict[str, Any]:
        """Reads the body back, and checks that it holds the frozen messages and nothing else."""
        sent = self._provider.sent(self._arm.model, msgspec.json.decode(call.body))
        messages = call.request.messages
        texts = tuple(message.content for message in messages if message.content)
        images = tuple(file.sha256 for message in messages for file in message.files)
        if sent.texts != texts or sent.images != images:
            what = "images" if sent.texts == texts else "messages"
            raise Unfair(
                f"input_mismatch: the body for {self._arm.name}, sample {call.request.sample_id}, "
                f"does not hold the frozen {what}. Nothing was sent. Check that the model's "
                "extra_body does not replace them."
            )
        return sent.params


def read_reply(model: Model, call: Call, delivery: Delivery, store: Store) -> Completion | Fault:
    # Ollama leaves the images out and answers all the same.
    if delivery.identity.blind and any(message.files for message in call.request.messages):
        return Fault(
            "stop", "the model has no vision, so it never saw the image. Choose one that has"
        )
    answer = provider_for(model).parse(model, call.wire.body or {}, delivery.reply)
    if isinstance(answer, Fault):
        return answer
    completion = replace(
        answer.completion,
        identity=delivery.identity,
        worker=delivery.worker,
        hardware=delivery.hardware,
    )
    return with_images(completion, answer.images, store) if answer.images else completion


def with_images(completion: Completion, images: tuple[bytes, ...], store: Store) -> Completion:
    from evenhand.samples.images import decoded

    files = []
    for number, data in enumerate(images, 1):
        media_type, size = decoded(data) or ("application/octet-stream", None)
        files.append(store.put(data, f"output-{number}", media_type, size))
        if size is None and completion.status == "ok":
            reason = "the returned image does not decode"
            completion = replace(completion, status="invalid_output", reason=reason)
    return replace(completion, files=tuple(files))
