"""Defines the keys that say where samples come from, and how they are prepared."""

import re
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from evenhand.config.base import ConfigSection

JOIN = (
    "To read several JSON Lines files, or CSV files with one header, join them first: "
    "awk 1 a.jsonl b.jsonl > all.jsonl"
)


class Source(ConfigSection):
    """A table: a file, a folder of files, or a URL with its hash."""

    path: str | None = None
    """A file or a folder."""
    url: str | None = None
    """A published file, in place of `path`."""
    sha256: str | None = Field(default=None, pattern="^[0-9a-f]{64}$")
    """That file's hash, which `url` needs."""
    columns: dict[str, str] = Field(default_factory=dict)
    """Our name for a column, and the file's name or dotted path for it."""
    rows: str | None = None
    """The dotted path of the list of rows in a JSON file."""
    sheet: str | None = None
    """The sheet of a workbook."""
    encoding: str | None = None
    """Of a file that is not UTF-8 or UTF-16."""

    @field_validator("path", mode="before")
    @classmethod
    def _is_one_table(cls, value: Any) -> Any:
        # On the command line, a list comes as its text.
        is_text_of_a_list = isinstance(value, str) and re.fullmatch(r"\[[^,]*,.*\]", value)
        if isinstance(value, list | tuple) or is_text_of_a_list:
            raise ValueError(f"give one file. {JOIN}")
        return value


class Outputs(Source):
    """A table of recorded outputs."""

    prompt_extract: str | None = None
    """Takes the question out of the recorded prompt and the sample's, to match them."""


class Preprocess(ConfigSection):
    """Done once to every image, at freeze."""

    max_side: int | None = Field(default=None, gt=0)
    """A larger image is scaled down to this, and keeps its shape."""
    size: str | None = Field(default=None, pattern=r"^[1-9]\d*x[1-9]\d*$")
    """Every image is stretched to exactly this."""
    format: Literal["png", "jpeg", "webp"] = "png"
    """What the frozen images are saved as."""

    @model_validator(mode="after")
    def _one_way_to_resize(self) -> Self:
        if self.max_side and self.size:
            raise ValueError("max_side and size are both set. Set one of them to null.")
        return self


class Samples(Source):
    hub: str | None = Field(default=None, pattern=r"^[\w.-]+(/[\w.-]+)?$")
    """A data set on the Hugging Face hub, as OWNER/NAME, in place of `path`."""
    revision: str | None = None
    """Its commit. A branch is resolved once, and written down in ledger/hub.json."""
    subset: str | None = None
    """Its subset, where it has several."""
    split: str | None = None
    """Its split, where it has several."""
    choices: str | tuple[str, ...] | None = None
    """For multiple choice: a column that lists the options, or a column for each."""
    reference_is: Literal["letter", "text", "index_from_0", "index_from_1"] | None = None
    """How the reference names a choice, where the table does not show that."""
    last_turn: Literal["reference"] | None = Field(default=None, exclude_if=lambda one: one is None)
    """`reference` takes the last assistant turn off `messages`: its text, or its tool calls."""
    extract: str | None = None
    """A regex. The reference is the first group of its last match."""
    where: dict[str, Any] | None = None
    """Only the rows with these values, such as {split: dev}. A list allows any of its values."""
    holdout: float | dict[str, Any] | None = None
    """The part to set aside for `run --confirm`: a share like 0.5, or values like {split: test}."""
    confirm: bool | Literal["show"] = False
    """Set by `run --confirm` to run on the held-out part, and to `show` by `--confirm --show`."""
    limit: int | None = Field(default=None, gt=0)
    """Draw this many. A higher limit keeps the earlier draw."""
    seed: int = 0
    """Of the draw that `limit` makes."""
    base_dir: str | None = None
    """What the `file` column is relative to, if not the table's own folder."""
    cluster: str | None = None
    """The column that groups samples which are not independent."""
    training_data: tuple[str, ...] = ()
    """Files and folders to search for copies of the samples."""
    preprocess: Preprocess = Preprocess()
    store: Literal["git", "dvc"] = "git"
    """`dvc` puts the samples and their files under DVC, unless git tracks them."""
    source: str | None = None
    """Where the samples come from, for the report."""
    leakage: str | None = None
    """Whether a model may have seen them, for the report."""

    @field_validator("where", "holdout", mode="before")
    @classmethod
    def _names_rows(cls, value: Any, info: ValidationInfo) -> Any:
        is_holdout = info.field_name == "holdout"
        if value is None or (is_holdout and isinstance(value, float) and 0 < value < 1):
            return value
        if not (isinstance(value, dict) and value and all(map(_is_plain, value.values()))):
            share = "a share between 0 and 1, or " if is_holdout else ""
            raise ValueError(f"give {share}columns and their values, like {{split: [dev, test]}}")
        return {str(column): one for column, one in value.items()}

    @field_validator("confirm", mode="before")
    @classmethod
    def _is_a_way_to_confirm(cls, value: Any) -> Any:
        if value not in (None, False, True, "show"):
            raise ValueError("give true, false or show")
        return value or False


def _is_plain(value: Any) -> bool:
    values = value if isinstance(value, list) else [value]
    return bool(values) and not any(isinstance(one, list | dict) for one in values)
