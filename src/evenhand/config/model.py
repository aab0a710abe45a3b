"""Defines the keys of a model file and of a decoding file."""

from typing import Any, Literal

from pydantic import Field, field_validator

from evenhand.config.application import Application
from evenhand.config.base import ConfigSection
from evenhand.config.samples import Outputs
from evenhand.core.errors import suggest

ProviderName = str
"""models/backends/__init__.py knows which there are."""
Dialect = Literal["generic", "openai", "azure", "openrouter", "deepseek", "vllm", "llama.cpp"]

DEFAULT_CONTEXT = 4096
"""Where a model file gives none. Ollama's own default would depend on the machine's GPU."""

_RESERVED = frozenset(
    {"model", "messages", "contents", "system", "systemInstruction", "prompt", "images"}
    | {"stream", "truncate", "shift", "n"}
)


class Price(ConfigSection):
    """In US dollars."""

    input_per_million: float = Field(default=0, ge=0)
    """For a million input tokens."""
    output_per_million: float = Field(default=0, ge=0)
    """For a million output tokens, thinking included."""
    per_image: float = Field(default=0, ge=0)
    """For one image that is made, in place of its output tokens."""
    cached_input_per_million: float | None = Field(default=None, ge=0)
    """For input tokens that were read from the server's cache. By default, as other input."""
    cache_write_per_million: float | None = Field(default=None, ge=0)
    """For input tokens that were written to that cache. By default, as other input."""
    image_input_per_million: float | None = Field(default=None, ge=0)
    """For the tokens of input images. By default, as other input."""
    image_output_per_million: float | None = Field(default=None, ge=0)
    """For the tokens of an image that is made. Where they are counted, it replaces per_image."""


class Model(Application):
    provider: ProviderName
    """The API or engine that answers, such as ollama, openai, openai_responses or anthropic."""
    id: str
    """The model's name. For `embedded`: a hub repo, a GGUF file or a safetensors folder."""
    base_url: str | tuple[str, ...] | None = None
    """The server's address. Several are replicas of one model."""
    api_key_env: str | None = None
    """The variable, in the environment or .env, that holds the key."""
    access: Literal["official_direct", "self_hosted", "relay"] = "self_hosted"
    """Whose server it is. A relay's score is that route's, and the report says so."""
    digest: str | None = None
    """The weights' digest or its start. A server that reports another stops the run."""
    version: str | None = None
    """Your word that the model is the same while this text is. Its answers then need no probe."""
    price: Price | None = None
    """What its calls cost. A budget needs it."""
    doc_url: str | None = None
    """The page that these settings come from, recorded in the protocol."""
    doc_checked_at: str | None = None
    """When that page was last read."""
    family: str | None = None
    """Such as gpt or qwen, to notice a judge from an arm's own family."""
    context: int | None = Field(default=None, gt=0)
    """The context window that `embedded` and `ollama` are asked for."""
    dialect: Dialect = "generic"
    """Which server speaks OpenAI's protocol here, and so which parameters it has."""
    api_version: str | None = None
    """Anthropic's API version, or a dated one of Azure's. Without it, Azure's v1 API is used."""
    max_tokens_field: str | None = None
    """The token limit's name, for a chat server that has its own."""
    ignores: tuple[str, ...] = ()
    """Decoding keys that this model rejects, or accepts and ignores."""
    extra_body: dict[str, Any] = Field(default_factory=dict)
    """Fields that are added to every request."""
    tool_format: Literal["native", "json"] = "native"
    """`json` describes tools in the prompt, for a model whose template has none."""
    sizes: tuple[str, ...] = ()
    """The sizes that an image model makes natively, such as 1024x1024."""
    edits: bool = False
    """Whether an image model takes an input image."""
    revision: str | None = None
    """The hub repo's commit."""
    file: str | None = None
    """The GGUF file in a hub repo."""
    quantisation: Literal["F16", "Q8_0", "Q4_0"] | None = None
    """What `embedded` converts safetensors to."""
    outputs: Outputs | None = None
    """What `recorded` plays: `path` to `encoding` as in `samples`, and `prompt_extract`."""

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

    @property
    def writes_text(self) -> bool:
        return self.provider != "openai_images"


class Decoding(ConfigSection):
    """None is not sent, and leaves the choice to the server."""

    temperature: float | None = Field(default=None, ge=0)
    """0 takes the likeliest token, and higher is more random."""
    top_p: float | None = Field(default=None, ge=0, le=1)
    """Sample only from the likeliest tokens that add up to this."""
    top_k: int | None = None
    """Sample only from so many of the likeliest tokens."""
    min_p: float | None = Field(default=None, ge=0, le=1)
    """Leave out tokens that are less likely than this share of the likeliest."""
    presence_penalty: float | None = None
    """Holds back any token that has been used."""
    frequency_penalty: float | None = None
    """Holds back a token by how often it has been used."""
    repeat_penalty: float | None = None
    """The open-weights servers' penalty on repeats, where 1 is none."""
    max_tokens: int | None = Field(default=None, gt=0)
    """The most tokens for thinking and answer together."""
    seed: int | None = None
    """Each repeat adds 1."""
    stop: tuple[str, ...] | None = None
    """Texts at which the reply ends."""
    think: bool | Literal["minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    """Whether, or how hard, a model that can think does so."""
    json_schema: dict[str, Any] | None = None
    """A schema that every reply must fit."""
    repeats: int = Field(default=1, gt=0)
    """Calls for each sample."""
    size: str | None = Field(default=None, pattern=r"^[1-9]\d*x[1-9]\d*$")
    """Of an image to make, such as 1024x1024."""
    quality: str | None = None
    """Of an image, such as low, medium or high."""
    format: Literal["png", "jpeg", "webp"] | None = None
    """An image's file type."""
