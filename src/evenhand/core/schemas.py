"""Checks a JSON Schema, and a text against one. Nothing is ever fetched."""

from functools import lru_cache
from typing import Any

import msgspec

from evenhand.core.deadlines import OutOfTime, within
from evenhand.core.errors import InputError
from evenhand.core.text import excerpt

_MOST_S = 5.0


def check_schema(schema: Any) -> None:
    """Raise ValueError, with the remedy, unless this is a JSON Schema that stands by itself."""
    _validator(msgspec.json.encode(schema))


def misfit(schema: Any, text: str) -> str | None:
    """Say why a text is not JSON that fits the schema, or return None where it is."""
    from jsonschema.exceptions import best_match

    validator = _validator(msgspec.json.encode(schema))
    try:
        value = msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return "it is not JSON"
    try:
        fault = within(_MOST_S, best_match, validator.iter_errors(value))
    except (RecursionError, OverflowError):
        return "it is too deep or too large to check"
    except OutOfTime:
        raise InputError(
            f"A JSON schema took over {_MOST_S:g} seconds on {excerpt(text)}, which is the limit. "
            "Rewrite any `pattern` in it with no repeat inside a repeat, as (a+)+ has."
        ) from None
    return None if fault is None else f"at {fault.json_path[:100]}, {fault.message[:200]}"


@lru_cache(maxsize=256)
def _validator(written: bytes) -> Any:
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry
    from referencing.jsonschema import DRAFT202012, specification_with

    schema = msgspec.json.decode(written)
    if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
        raise ValueError('a schema is an object, such as {"type": "object"}. Write it out in full')
    kind = validators.validator_for(schema, default=Draft202012Validator)
    # An empty registry, since jsonschema's own would fetch a $ref from the network.
    registry: Registry[Any] = Registry()
    try:
        kind.check_schema(schema)
        root = specification_with(schema.get("$schema", ""), DRAFT202012).create_resource(schema)
        _check_references(root, registry.resolver_with_root(root), set())
        validator = kind(schema, registry=registry)
        validator.is_valid({})
    except SchemaError as error:
        place, why = error.json_path[:100], error.message[:200]
        raise ValueError(f"it is no JSON Schema: at {place}, {why}. Correct it") from None
    except RecursionError:
        raise ValueError("the schema refers to itself without end. Correct its $ref") from None
    return validator


def _check_references(part: Any, resolver: Any, seen: set[int]) -> None:
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    if not isinstance(part.contents, dict) or id(part.contents) in seen:
        return
    seen.add(id(part.contents))
    for inner in part.subresources():
        _check_references(inner, resolver.in_subresource(inner), seen)
    for name in filter(None, map(part.contents.get, ("$ref", "$dynamicRef"))):
        try:
            found = resolver.lookup(str(name))
        except (Unresolvable, ValueError):
            raise ValueError(
                f"the schema's $ref {excerpt(str(name))} leads to nothing inside it, and none is "
                "fetched. Copy that part into the schema's $defs"
            ) from None
        _check_references(DRAFT202012.create_resource(found.contents), found.resolver, seen)
