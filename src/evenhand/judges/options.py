"""Checks a judge's options against its function's signature, and converts them once."""

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any, get_type_hints

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from evenhand.core.errors import InputError, suggest
from evenhand.judges.base import Options


def bind(function: Callable[..., Any], given: Options, key: str) -> dict[str, Any]:
    """Return every option of `function`, with its default where `given` has none."""
    signature = list(inspect.signature(function).parameters.values())
    positional = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
    if len(signature) < 2 or signature[1].kind not in positional:
        raise InputError(f"{key}: a judge takes (sample, reply), and then its options.")
    named = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    defaults = {each.name: each.default for each in signature[2:] if each.kind in named}
    takes_any = signature[-1].kind is Parameter.VAR_KEYWORD
    for name in given:
        if name not in defaults and not takes_any:
            advice = suggest(name, defaults) or "It has none, so remove the key."
            raise InputError(f"{key}.{name} is no option of this judge. {advice}")
    for name, default in defaults.items():
        if default is Parameter.empty and name not in given:
            raise InputError(f"{key}.{name} is missing. Add it beside the judge's name.")
    hints = _hints(function) if given else {}
    return defaults | {
        name: _converted(value, hints.get(name, Any), f"{key}.{name}")
        for name, value in given.items()
    }


def _hints(function: Callable[..., Any]) -> dict[str, Any]:
    try:
        return get_type_hints(function, include_extras=True)
    except (NameError, TypeError):  # names that exist only for a type checker
        return {}


def _converted(value: Any, hint: Any, key: str) -> Any:
    try:
        return TypeAdapter(hint).validate_python(value)
    except PydanticUserError:  # a class of the user's, which pydantic cannot check
        return value
    except ValidationError as error:
        fault = max(error.errors(), key=lambda fault: len(fault["loc"]))
        place = "".join(f".{part}" for part in fault["loc"] if "[" not in str(part))
        message = fault["msg"].removeprefix("Value error, ").rstrip(".")
        quote = fault["type"] == "string_type" and isinstance(fault["input"], int | float)
        advice = " Put it in quotes, or YAML reads it as a number or a boolean." if quote else ""
        raise InputError(f"{key}{place}: {message}.{advice}") from None
