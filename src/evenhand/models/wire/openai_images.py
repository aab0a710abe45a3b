"""The wire format of OpenAI's Images API: a generation, or an edit where there are images."""

from collections.abc import Mapping

import msgspec
from msgspec import UNSET

from evenhand.config.model import Decoding, Model
from evenhand.core.errors import InputError
from evenhand.core.records.calls import Request, Usage
from evenhand.models.wire import dialects
from evenhand.models.wire.base import (
    Answer,
    Fault,
    Form,
    Json,
    Provider,
    ReadFile,
    Sent,
    WireReply,
    WireRequest,
)
from evenhand.models.wire.faults import opened
from evenhand.models.wire.spelling import Spelling, same_names
from evenhand.models.wire.status import Said, conclude
from evenhand.models.wire.turns import data_url, read_back
from evenhand.models.wire.untrusted import count, image_bytes, objects, text

_SPELLING = Spelling(
    "OpenAI's Images API",
    plumbing=("model", "prompt", "images"),
    paths=same_names("size quality") | {"format": "output_format"},
)


class OpenAIImages(Provider):
    def base_url(self, model: Model) -> str | None:
        return dialects.dialect_of(model).base_url

    def auth(self, model: Model, key: str) -> Mapping[str, str]:
        return dialects.auth(model, key)

    def unsupported(self, model: Model, decoding: Decoding) -> Mapping[str, str]:
        return _SPELLING.unsupported(model, decoding, {})

    def build(
        self, model: Model, decoding: Decoding, request: Request, read: ReadFile
    ) -> WireRequest:
        if [message.role for message in request.messages] != ["user"] or request.tools:
            raise InputError(
                f'Sample "{request.sample_id}": {model.id} takes one user message, with no system '
                "message, earlier turns or tools. Put all of the text in the prompt."
            )
        (message,) = request.messages
        body: Json = {"model": model.id, "prompt": message.content}
        if message.files:
            body["images"] = [{"image_url": data_url(file, read)} for file in message.files]
        path = dialects.path_to(model, "images/edits" if message.files else "images/generations")
        body = _SPELLING.write(body, model, decoding, request, {})
        # Azure documents its edits only as forms.
        as_form = message.files and model.dialect == "azure"
        return WireRequest(path, body, form=_form(body) if as_form else None)

    def sent(self, model: Model, body: Json) -> Sent:
        images = (text(image, "image_url") for image in objects(body, "images"))
        return read_back(_SPELLING.read(body), [text(body, "prompt")], images)

    def parse(self, model: Model, body: Json, reply: WireReply) -> Answer | Fault:
        data = opened(model, reply)
        if not isinstance(data, dict):
            return data
        images = [text(item, "b64_json") for item in objects(data, "data")]
        if not any(images) and text(data, "data", 0, "url"):
            return Fault(
                "stop",
                "The server sent a link in place of the image. Add "
                "`extra_body: {response_format: b64_json}` to the model file.",
            )
        usage = data.get("usage")
        said = Said(
            images=tuple(map(image_bytes, filter(None, images))),
            wants_image=True,
            revised_prompt=text(data, "data", 0, "revised_prompt"),
            served_model=text(data, "model"),
            usage=Usage(
                count(usage, "input_tokens"),
                count(usage, "output_tokens"),
                cached_tokens=count(usage, "input_tokens_details", "cached_tokens") or UNSET,
                image_input_tokens=count(usage, "input_tokens_details", "image_tokens") or UNSET,
                image_output_tokens=count(usage, "output_tokens_details", "image_tokens") or UNSET,
            ),
        )
        return conclude(said, "done")


def _form(body: Json) -> Form:
    """Made from the body, so that it holds just what is hashed and read back."""
    urls = [text(image, "image_url") for image in objects(body, "images")]
    kinds = [url.removeprefix("data:").partition(";")[0] for url in urls]
    images = (
        (f"{n}.{kind.rpartition('/')[2]}", image_bytes(url), kind)
        for n, (url, kind) in enumerate(zip(urls, kinds, strict=True))
    )
    fields = {key: value for key, value in body.items() if key != "images"}
    return (
        *((key, (None, _written(value), None)) for key, value in fields.items()),
        *(("image[]" if len(urls) > 1 else "image", image) for image in images),
    )


def _written(value: object) -> bytes:
    return value.encode() if isinstance(value, str) else msgspec.json.encode(value)
