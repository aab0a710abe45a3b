"""Whole replies of the hosted APIs, and checks of bodies against the types in the vendors' SDKs.

Only the SDKs' types are used. No client is made, so they send nothing.
"""

import base64
import json
import sys
from collections import abc
from functools import cache
from importlib import import_module
from types import UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from pydantic import BaseModel
from typing_extensions import get_type_hints, is_typeddict

from support import pictures

REQUESTS = {
    "openai": "openai.types.chat.completion_create_params.CompletionCreateParamsNonStreaming",
    "openai_responses": (
        "openai.types.responses.response_create_params.ResponseCreateParamsNonStreaming"
    ),
    "openai_images": "openai.types.image_generate_params.ImageGenerateParamsNonStreaming",
    "image_edit": "openai.types.image_edit_params.ImageEditParamsNonStreaming",
    "anthropic": "anthropic.types.message_create_params.MessageCreateParamsNonStreaming",
}
REPLIES = {
    "openai": "openai.types.chat.ChatCompletion",
    "openai_responses": "openai.types.responses.Response",
    "openai_images": "openai.types.ImagesResponse",
    "anthropic": "anthropic.types.Message",
}


def request_faults(api, body):
    """Where a body departs from what the vendor's SDK would let a user send."""
    if api != "gemini":
        return faults(body, _named(REQUESTS[api]))
    # This SDK has no one type for the body, but its parts refuse unknown keys by themselves.
    types = import_module("google.genai.types")
    parts = {
        "contents": types.Content,
        "systemInstruction": types.Content,
        "tools": types.Tool,
        "generationConfig": types.GenerationConfig,
    }
    for key in body.keys() & parts:
        for part in body[key] if isinstance(body[key], list) else [body[key]]:
            # imageConfig is among the settings that this SDK's GenerationConfig may lack.
            kind = types.GenerateContentConfig if "imageConfig" in part else parts[key]
            kind.model_validate_json(json.dumps(part))
    return sorted(body.keys() - parts.keys() - {"continuationToken"})


def reply_faults(api, body, whole=True):
    """Without `whole`, a reply may leave out fields that the real server always gives."""
    if api != "gemini":
        return faults(body, _named(REPLIES[api]), whole)
    types = import_module("google.genai.types")
    types.GenerateContentResponse.model_validate_json(json.dumps(body))
    return []


def _named(path):
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)


def faults(value, kind, whole=True, path=""):
    """The SDKs pass unknown keys, and check a list only as it is read, so this walks the types."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Annotated, Required, NotRequired):
        return faults(value, arguments[0], whole, path)
    if origin in (Union, UnionType):
        nearest = None
        for choice in arguments:
            if not (found := faults(value, choice, whole, path)):
                return []
            nearest = max(nearest or found, found, key=lambda each: min(map(len, each)))
        return nearest
    if isinstance(value, dict) and (fields := _fields(kind)):
        types, required = fields
        odd = (value.keys() - types.keys()) | (required - value.keys() if whole else set())
        return [f"{path}.{key}" for key in sorted(odd)] or [
            fault
            for key in value
            for fault in faults(value[key], types[key], whole, f"{path}.{key}")
        ]
    if isinstance(value, list) and _is_list(origin):
        return [fault for item in value for fault in faults(item, arguments[0], whole, f"{path}[]")]
    if origin is Literal:
        return [] if value in arguments else [path]
    plain = (int, float) if kind is float else origin or kind
    is_plain = plain in (str, int, bool, dict, type(None), (int, float))
    return [] if kind in (Any, object) or (is_plain and isinstance(value, plain)) else [path]


def _is_list(origin):
    return origin in (list, abc.Iterable, abc.Sequence) or "Sequence" in str(origin)


@cache
def _fields(kind):
    if is_typeddict(kind):
        types = get_type_hints(kind, vars(sys.modules[kind.__module__]), include_extras=True)
        return types, {key for key, each in types.items() if get_origin(each) is Required}
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        fields = {field.alias or key: field for key, field in kind.model_fields.items()}
        types = {key: field.annotation for key, field in fields.items()}
        return types, {key for key, field in fields.items() if field.is_required()}
    return None


def picture():
    return base64.b64encode(pictures.encoded(pictures.upright())).decode()


# Each reply below counts 1,000 tokens in, of which 600 were read from the cache and, where the
# API says so, 100 written to it; and 50 out, of which 30 were thinking.
def chat(text="9", calls=()):
    made = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for id, name, given in calls
    ]
    message = {"role": "assistant", "content": text or None, "tool_calls": made or None}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": "served",
        "choices": [
            {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
        ],
        "usage": {
            "prompt_tokens": 1000,
            "prompt_tokens_details": {"cached_tokens": 600, "cache_write_tokens": 100},
            "completion_tokens": 50,
            "completion_tokens_details": {"reasoning_tokens": 30},
            "total_tokens": 1050,
        },
    }


def message_item(text, **fields):
    part = {"type": "output_text", "text": text, "annotations": []}
    item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
    return item | {"content": [part]} | fields


def response(text="9", calls=(), **fields):
    summary = [{"type": "summary_text", "text": "Hm."}]
    items = [{"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "signed"}]
    items += [message_item(text)] if text else []
    items += [
        {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(given)}
        for id, name, given in calls
    ]
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 0,
        "model": "served",
        "status": "completed",
        "error": None,
        "incomplete_details": None,
        "output": items,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": 1000,
            "input_tokens_details": {"cached_tokens": 600, "cache_write_tokens": 100},
            "output_tokens": 50,
            "output_tokens_details": {"reasoning_tokens": 30},
            "total_tokens": 1050,
        },
    } | fields


def claude(text="9", calls=()):
    blocks = [{"type": "thinking", "thinking": "Hm.", "signature": "signed"}]
    blocks += [{"type": "text", "text": text}] if text else []
    blocks += [{"type": "tool_use", "id": id, "name": name, "input": a} for id, name, a in calls]
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "served",
        "content": blocks,
        "stop_reason": "tool_use" if calls else "end_turn",
        "usage": {
            "input_tokens": 300,
            "cache_read_input_tokens": 600,
            "cache_creation_input_tokens": 100,
            "output_tokens": 50,
            "output_tokens_details": {"thinking_tokens": 30},
        },
    }


def gemini(text="9", calls=(), **candidate):
    parts = [{"text": text}] if text else []
    parts += [
        {"functionCall": {"id": id, "name": name, "args": given}, "thoughtSignature": "c2lnbmVk"}
        for id, name, given in calls
    ]
    content = {"role": "model", "parts": parts}
    return {
        "candidates": [{"content": content, "finishReason": "STOP"} | candidate],
        "modelVersion": "served",
        "usageMetadata": {
            "promptTokenCount": 1000,
            "cachedContentTokenCount": 600,
            "candidatesTokenCount": 20,
            "thoughtsTokenCount": 30,
        },
    }


TEXT = {"openai": chat, "openai_responses": response, "anthropic": claude, "gemini": gemini}


# These count 100 tokens of text and 200 of an image in, and 1,000 of an image out.
def gemini_image():
    """With 20 tokens of words and 30 of thinking."""
    image = {"inlineData": {"mimeType": "image/png", "data": picture()}}
    usage = {
        "promptTokenCount": 300,
        "promptTokensDetails": [
            {"modality": "TEXT", "tokenCount": 100},
            {"modality": "IMAGE", "tokenCount": 200},
        ],
        "candidatesTokenCount": 1020,
        "candidatesTokensDetails": [{"modality": "IMAGE", "tokenCount": 1000}],
        "thoughtsTokenCount": 30,
    }
    return gemini(content={"role": "model", "parts": [image]}) | {"usageMetadata": usage}


def gpt_image():
    usage = {
        "input_tokens": 300,
        "input_tokens_details": {"text_tokens": 100, "image_tokens": 200},
        "output_tokens": 1000,
        "total_tokens": 1300,
    }
    return {"created": 0, "data": [{"b64_json": picture()}], "usage": usage}
