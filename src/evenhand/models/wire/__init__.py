"""One file for each wire format. Each builds requests and parses replies, and does no I/O."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evenhand.config.model import Model
    from evenhand.models.wire.base import Provider

FORMATS = {
    "embedded": "openai.OpenAI",
    "ollama": "ollama.Ollama",
    "openai": "openai.OpenAI",
    "openai_responses": "openai_responses.OpenAIResponses",
    "anthropic": "anthropic.Anthropic",
    "gemini": "gemini.Gemini",
    "openai_images": "openai_images.OpenAIImages",
}


def provider_for(model: "Model") -> "Provider":
    """Return the wire format that a model is served in."""
    return _load(FORMATS[model.provider])


@cache
def _load(path: str) -> "Provider":
    module, name = path.split(".")
    provider: Provider = getattr(import_module(f"{__name__}.{module}"), name)()
    return provider
