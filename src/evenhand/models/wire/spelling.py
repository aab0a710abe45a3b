"""Spells the decoding keys for an API. One table writes a body, reads it back and finds gaps."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import msgspec

from evenhand.config.model import Decoding, Model
from evenhand.core.errors import InputError
from evenhand.core.records.calls import Request
from evenhand.models.wire.base import Json
from evenhand.models.wire.untrusted import at

Fields = Mapping[str, Any]
"""Values by their dotted path in a body."""


@dataclass(frozen=True, eq=False)
class Spelling:
    api: str
    plumbing: tuple[str, ...]
    """The paths in a body that are not parameters."""
    paths: Mapping[str, str]
    """Where each key goes whose value is sent as it is."""
    choices: Mapping[str, Mapping[Any, Fields]] = field(default_factory=dict)
    """For each other key, the fields that stand for each value that the API takes."""
    beside: Mapping[str, Fields] = field(default_factory=dict)
    """The fixed fields that go with a key in `paths`."""

    def unsupported(
        self, model: Model, decoding: Decoding, ignored: Mapping[str, str]
    ) -> dict[str, str]:
        """Return each set decoding key that would not reach the model, and why.

        `ignored` has the keys that the API can spell but this model would not honour.
        """
        reasons = {
            key: self._why_not(model, key, value) or ignored.get(key)
            for key, value in _set_keys(decoding).items()
        }
        return {key: reason for key, reason in reasons.items() if reason}

    def write(
        self,
        body: Json,
        model: Model,
        decoding: Decoding,
        request: Request,
        ignored: Mapping[str, str],
    ) -> Json:
        """Add to a body the parameters that the model honours, and its extra_body."""
        values = _set_keys(decoding)
        if request.json_schema is not None:
            values["json_schema"] = request.json_schema
            if why := self._why_not(model, "json_schema", request.json_schema):
                raise InputError(
                    f"{model.id}: this study asks for replies in a JSON schema, but {why}. "
                    "Choose a model that takes one."
                )
        for key, value in values.items():
            if key not in ignored and not self._why_not(model, key, value):
                for path, part in self._fields(key, value).items():
                    _put(body, path.split("."), part)
        return _merged(body, model.extra_body)

    def read(self, body: Json) -> Json:
        """Return the parameters in a body: under Decoding's names, and the rest under their own."""
        return dict(_read(self, msgspec.json.encode(_without(body, self.plumbing))))

    def _named(self, rest: Json) -> Json:
        params = {}
        for key, path in self.paths.items():
            if rest and (value := at(rest, *path.split("."))) is not None:
                params[key] = value
                rest = _without(rest, tuple(self._fields(key, value)))
        for key, choices in self.choices.items() if rest else ():
            matches = [value for value, fields in choices.items() if _holds(rest, fields)]
            if matches:
                params[key] = max(matches, key=lambda value: len(choices[value]))
                rest = _without(rest, tuple(choices[params[key]]))
        # A field that has a decoding key's name but not its place is not that parameter.
        placed = {*self.paths, *self.choices}
        return params | {f"extra_body.{k}" if k in placed else k: v for k, v in rest.items()}

    def _fields(self, key: str, value: Any) -> Fields:
        if key in self.paths:
            return {**self.beside.get(key, {}), self.paths[key]: value}
        return self.choices[key].get(value, {}) if key in self.choices else {}

    def _why_not(self, model: Model, key: str, value: Any) -> str | None:
        if key in model.ignores:
            return f"the model file lists {key} under ignores"
        if fields := self._fields(key, value):
            taken = any(at(model.extra_body, *path.split(".")) is not None for path in fields)
            return f"the model file's extra_body sets {key} in its place" if taken else None
        if key in self.choices:
            known = ", ".join(str(choice).lower() for choice in self.choices[key])
            return f"{self.api} takes only these for {key}: {known}"
        return f"{self.api} has no {key}"


@lru_cache(maxsize=1024)
def _read(spelling: Spelling, parameters: bytes) -> Json:
    """An arm sends the same parameters with call after call."""
    return spelling._named(msgspec.json.decode(parameters))


def same_names(names: str, under: str = "") -> dict[str, str]:
    """Return the paths of the keys that an API spells as we do. `names` has spaces between."""
    return {name: under + name for name in names.split()}


def _set_keys(decoding: Decoding) -> Json:
    return {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in vars(decoding).items()
        if value is not None and value != () and key != "repeats"
    }


def _holds(body: Json, fields: Fields) -> bool:
    return all(at(body, *path.split(".")) == value for path, value in fields.items())


def _put(body: Json, path: list[str], value: Any) -> None:
    for step in path[:-1]:
        body = body.setdefault(step, {})
    body[path[-1]] = value


def _merged(body: Json, extra: Json) -> Json:
    merged = dict(body)
    for key, value in extra.items():
        both = isinstance(value, dict) and isinstance(body.get(key), dict)
        merged[key] = _merged(body[key], value) if both else deepcopy(value)
    return merged


def _without(body: Json, paths: tuple[str, ...]) -> Json:
    """A copy that lacks the dotted paths, and any object that they leave empty."""
    rest = dict(body)
    for path in paths:
        first, _, below = path.partition(".")
        if below and not isinstance(rest.get(first), dict):
            continue
        if below and (left := _without(rest[first], (below,))):
            rest[first] = left
        else:
            rest.pop(first, None)
    return rest
