"""The keys of a model file that make the user's own application an arm."""

from typing import Any

from pydantic import ConfigDict, Field

from evenhand.config.base import Section

APPLICATIONS = ("python", "http", "command")


class Application(Section):
    model_config = ConfigDict(serialize_by_alias=True)

    target: str | None = Field(default=None, alias="_target_")
    """For `python`: the dotted path of `answer(request, **options)`."""
    options: dict[str, Any] = Field(default_factory=dict)
    watch: tuple[str, ...] = ()
    """Files, folders and packages whose change runs the arm again."""
    headers: dict[str, str] = Field(default_factory=dict)
    body: Any = None
    output: str | None = None
    """For `http`: the dotted path of the answer in the reply."""
    command: tuple[str, ...] = ()
