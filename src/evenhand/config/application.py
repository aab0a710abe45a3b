"""The keys of a model file that make the user's own application an arm."""

from typing import Any

from pydantic import ConfigDict, Field

from evenhand.config.base import ConfigSection

_OF_ALL = ("options", "output", "folder")
_OWN = {"python": ("target",), "http": ("headers", "body"), "command": ("command",)}
APPLICATIONS = tuple(_OWN)


class Application(ConfigSection):
    model_config = ConfigDict(serialize_by_alias=True)

    target: str | None = Field(default=None, alias="_target_")
    """For `python`: the dotted path of `answer(request, **options)`."""
    options: dict[str, Any] = Field(default_factory=dict)
    """An application's settings: a function's keyword arguments, or `options` in the request."""
    watch: tuple[str, ...] = ()
    """Files, folders and packages, such as a server's weights, whose change calls it again."""
    folder: str | None = None
    """Where `_target_`, `watch` and `command` are looked for, if not in the study's folder."""
    headers: dict[str, str] = Field(default_factory=dict)
    """For `http`. `{api_key}` stands for the key that api_key_env names."""
    body: Any = None
    """For `http`: the JSON to post, whose texts are templates. By default, the whole request."""
    output: str | None = None
    """The dotted path of the answer in an application's reply, where that is not `output`."""
    command: tuple[str, ...] = ()
    """For `command`: the program and its arguments, as a list. No shell reads it."""


def misplaced_key(model: Application, provider: str) -> str | None:
    """Name a key that is set though this provider would never read it."""
    read = ("watch", *_OF_ALL, *_OWN[provider]) if provider in _OWN else ("watch",)
    for key, field in Application.model_fields.items():
        if getattr(model, key) and key not in read:
            readers = ", ".join(name for name, own in _OWN.items() if key in (*_OF_ALL, *own))
            return f"{field.alias or key} is for provider {readers}, not {provider}. Remove it."
    return None
