"""Renders the JSON that is posted to a service, each value by itself, so that text stays text."""

import re
from collections.abc import Callable
from typing import Any

import jinja2
from jinja2 import meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from evenhand.config.secrets import PLACEHOLDER
from evenhand.models.wire.base import Json

_KEY = "_api_key"
_ONE_EXPRESSION = re.compile(r"\{\{(?!-)((?:(?!\}\}).)*)(?<!-)\}\}", re.DOTALL)
_JINJA = ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True)

_Render = Callable[[Json], Any]


class Body:
    def __init__(self, tree: Any) -> None:
        self.variables: set[str] = set()
        self._render = self._compiled(tree)

    @property
    def holds_key(self) -> bool:
        return _KEY in self.variables

    def render(self, values: Json, key: str = PLACEHOLDER) -> Any:
        """Fill the body's templates in for one request."""
        return self._render(values | {_KEY: key})

    def _compiled(self, tree: Any) -> _Render:
        if isinstance(tree, dict):
            named = {name: self._compiled(one) for name, one in tree.items()}
            return lambda values: {name: one(values) for name, one in named.items()}
        if isinstance(tree, list):
            items = [self._compiled(one) for one in tree]
            return lambda values: [one(values) for one in items]
        if not isinstance(tree, str):
            return lambda _: tree
        # In the template and not in what it makes, where a sample could ask for the key.
        source = tree.replace(PLACEHOLDER, "{{ " + _KEY + " }}")
        self.variables |= meta.find_undeclared_variables(_JINJA.parse(source))
        if whole := _ONE_EXPRESSION.fullmatch(source):
            # A value that is one expression keeps its type, so `messages` is sent as a list.
            expression = _JINJA.compile_expression(whole[1], undefined_to_none=False)
            return lambda values: _defined(expression(values))
        return _JINJA.from_string(source).render


def _defined(value: Any) -> Any:
    return str(value) if isinstance(value, jinja2.Undefined) else value  # which raises
