"""A model file and a decoding file."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from evenhand.config.application import Application
from evenhand.config.base import Section
from evenhand.config.samples import Outputs
from evenhand.errors import suggest

ProviderName = str
"""backends/__init__.py knows which there are."""
Dialect = Literal["generic", "openai", "azure", "openrouter", "deepseek", "vllm", "llama.cpp"]

DEFAULT_CONTEXT = 4096
"""Where a model file gives none. Ollama's own default would depend on the machine's GPU."""

_RESERVED = frozenset(
    {"model", "messages", "contents", "system", "systemInstruction", "prompt", "images"}
    | {"stream", "truncate", "shift", "n"}
)


class Price(Section):
    """In US dollars."""

    input_per_million: float = Field(default=0, ge=0)
    output_per_million: float = Field(default=0, ge=0)
    per_image: float = Field(default=0, ge=0)


class Model(Application):
    provider: ProviderName
    id: str
    """For `embedded`: a hub repo, or the path of a GGUF file or a safetensors folder."""
    base_url: str | tuple[str, ...] | None = None
    """Several are replicas of one model."""
    api_key_env: str | None = None
    access: Literal["official_direct", "self_hosted", "relay"] = "self_hosted"
    digest: str | None = None
    """The weights' digest or its start. A server that reports another stops the run."""
    price: Price | None = None
    doc_url: str | None = None
    doc_checked_at: str | None = None
    family: str | None = None
    context: int | None = Field(default=None, gt=0)
    """The context window that `embedded` and `ollama` are asked for."""
    dialect: Dialect = "generic"
    api_version: str | None = None
    max_tokens_field: str | None = None
    ignores: tuple[str, ...] = ()
    """Decoding keys that this model rejects, or accepts and ignores."""
    extra_body: dict[str, Any] = Field(default_factory=dict)
    tool_format: Literal["native", "json"] = "native"
    """`json` describes tools in the prompt, for a model whose template has none."""
    sizes: tuple[str, ...] = ()
    """The sizes that an image model makes natively, such as 1024x1024."""
    edits: bool = False
    """Whether an image model takes an input image."""
    revision: str | None = None
    file: str | None = None
    """The GGUF file in a hub repo."""
    quantisation: Literal["F16", "Q8_0", "Q4_0"] | None = None
    """What `embedded` converts safetensors to."""
    outputs: Outputs | None = None
    """The file that `recorded` plays."""

    @field_validator("ignores")
    @classmethod
    def _are_decoding_keys(cls, keys: tuple[str, ...]) -> tuple[str, ...]:
        known = Decoding.model_fields.keys() - {"repeats"}
        for key in keys:
            if key not in known:
                raise ValueError(f'"{key}" is not a key that is sent. {suggest(key, known)}')
        return keys

    @field_validator("extra_body")
    @classmethod
    def _leaves_the_request_alone(cls, extra: dict[str, Any]) -> dict[str, Any]:
        if taken := sorted(extra.keys() & _RESERVED):
            raise ValueError(
                f"evenhand decides {', '.join(taken)}, so that every arm gets the same input and "
                "gives one whole reply. Remove it from extra_body."
            )
        return extra

    @model_validator(mode="after")
    def _azure_has_a_version(self) -> Self:
        if self.dialect == "azure" and not self.api_version:
            raise ValueError('dialect azure needs api_version, such as "2025-04-01-preview".')
        return self


class Decoding(Section):
    """None is not sent, and leaves the choice to the server."""

    temperature: float | None = Field(default=None, ge=0)
    top_p: float | None = Field(default=None, ge=0, le=1)
    top_k: int | None = None
    min_p: float | None = Field(default=None, ge=0, le=1)
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    repeat_penalty: float | None = None
    max_tokens: int | None = Field(default=None, gt=0)
    seed: int | None = None
    stop: tuple[str, ...] | None = None
    think: bool | Literal["minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    json_schema: dict[str, Any] | None = None
    repeats: int = Field(default=1, gt=0)
    size: str | None = Field(default=None, pattern=r"^[1-9]\d*x[1-9]\d*$")
    quality: str | None = None
    format: Literal["png", "jpeg", "webp"] | None = None
