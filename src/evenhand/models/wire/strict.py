"""Writes a choice of JSON objects in the form that OpenAI's strict schemas allow.

The root must be one object, and every property must be required.
"""

from typing import Any

from msgspec.structs import replace

from evenhand.core.errors import InputError
from evenhand.core.records.calls import Request
from evenhand.models.wire.base import Json

CHOICE = "action"
"""The one key that the chosen object then stands under."""

_TYPES = {str: "string", int: "integer", bool: "boolean", type(None): "null"}


def with_strict_schema(request: Request) -> Request:
    """Rewrite a request's schema in the form that OpenAI's strict mode allows."""
    if request.json_schema is None or "anyOf" not in request.json_schema:
        return request
    root = {"type": "object", "properties": {CHOICE: request.json_schema}, "required": [CHOICE]}
    return replace(request, json_schema=_strict(root))


def takes_null(schema: Json) -> bool:
    """Return whether a schema allows null."""
    choices = schema.get("anyOf", [schema])
    return any(one.get("type") == "null" or None in one.get("enum", ()) for one in choices)


def _strict(schema: Json) -> Json:
    if "anyOf" in schema:
        return schema | {"anyOf": list(map(_strict, schema["anyOf"]))}
    if isinstance(schema.get("items"), dict):
        return schema | {"items": _strict(schema["items"])}
    if "enum" in schema and "type" not in schema:
        return {"type": _type_of(schema["enum"]), **schema}
    if schema.get("type") != "object":
        return schema
    if "properties" not in schema:
        raise InputError(
            "OpenAI's schemas cannot hold a tool's dict parameter. Set model.tool_format=native."
        )
    properties = {
        name: _strict(part if name in schema.get("required", ()) else _or_null(part))
        for name, part in schema["properties"].items()
    }
    closed = {"required": list(properties), "additionalProperties": False}
    return schema | {"properties": properties, **closed}


def _or_null(schema: Json) -> Json:
    if takes_null(schema):
        return schema
    return {"anyOf": [*schema.get("anyOf", [schema]), {"type": "null"}]}


def _type_of(values: list[Any]) -> str | list[str]:
    types = list(dict.fromkeys(_TYPES[type(value)] for value in values))
    return types[0] if len(types) == 1 else types
