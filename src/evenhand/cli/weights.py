"""The command `evenhand gguf`, which gives the path of a model's converted weights."""

from pathlib import Path

from evenhand.cli.options import Overrides
from evenhand.cli.terminal import say
from evenhand.core.errors import InputError


def gguf(overrides: Overrides = None) -> int:
    """Print the path of the embedded model's GGUF file, for Ollama or llama-server to load."""
    from evenhand.config.compose import compose
    from evenhand.config.model import Model
    from evenhand.config.validation import validated
    from evenhand.models.backends.weights import gguf_path

    model = validated(Model, compose(Path("conf"), overrides or []).get("model"), "model")
    if model.provider != "embedded":
        raise InputError(f"{model.id} is no embedded model. Name one, like model=smollm2.")
    say(str(gguf_path(model, Path()).resolve()))
    return 0
